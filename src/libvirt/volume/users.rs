//! Finds what would lose its data if a volume were deleted. libvirt itself deletes a volume that is in use.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use crate::libvirt::objects::{DOMAIN, Listing, POOL};
use crate::libvirt::pools::Storage;
use crate::libvirt::rpc::{Libvirt, RpcError, is_refusal};
use crate::libvirt::volumes::{StoredVolume, layers};
use crate::libvirt::xml::{Element, Tree};
use crate::lifecycle::Operation;

pub async fn require_unused(libvirt: &Libvirt, operation: &Operation, volume: &StoredVolume) -> Result<()> {
    // libvirt does not list the overlay of a snapshot until then. It refuses while another volume is being made.
    let pool = libvirt.require_pool(operation, &volume.pool).await?;
    if Storage::of(&pool.saved) == Storage::Files
        && let Err(error) = libvirt.refresh_pool(operation, &pool.handle).await
        && !is_refusal(error.error())
    {
        return Err(error.into());
    }
    let search = || async { Ok(tokio::try_join!(domains(libvirt, volume), overlays(libvirt, volume))?) };
    let (domains, overlays) = operation.retry(search).await.context("cannot tell whether it is in use")?;
    let users: Vec<_> = domains.into_iter().chain(overlays).collect();
    ensure!(
        users.is_empty(),
        "it is in use by {}. Detach or delete what uses it and run this again, or keep the volume with the option \
         retainOnDelete",
        users.join(", ")
    );
    Ok(())
}

async fn domains(libvirt: &Libvirt, volume: &StoredVolume) -> Result<BTreeSet<String>, RpcError> {
    let (running, with_saved_memory, defined) = tokio::try_join!(
        libvirt.list(&DOMAIN, Listing::Live),
        libvirt.list(&DOMAIN, Listing::WithSavedMemory),
        libvirt.list(&DOMAIN, Listing::Saved),
    )?;
    let all = running.into_iter().chain(with_saved_memory).chain(defined);
    let users = all.filter(|(_, document)| document.all("devices/disk").iter().any(|disk| reads(disk, volume)));
    Ok(users.map(|(domain, _)| format!("the domain {}", domain.name)).collect())
}

/// Whether the volume is the disk, or one of the images below it.
fn reads(disk: &Element, volume: &StoredVolume) -> bool {
    layers(disk).filter_map(|layer| layer.get_child("source")).any(|source| {
        let by_name = source.attribute("pool").zip(source.attribute("volume"));
        // On a network disk, `name` is the path.
        ["file", "dev", "name"].iter().any(|key| source.attribute(key) == Some(&volume.path))
            || by_name == Some((&volume.pool, &volume.name))
    })
}

async fn overlays(libvirt: &Libvirt, volume: &StoredVolume) -> Result<BTreeSet<String>, RpcError> {
    let mut overlays = BTreeSet::new();
    for (pool, document) in libvirt.list(&POOL, Listing::Live).await? {
        if Storage::of(&document) == Storage::Given {
            continue;
        }
        let others = libvirt.volumes_in(&pool).await?.into_iter();
        let on_top = others.filter(|other| other.backing.as_ref().is_some_and(|(path, _)| *path == volume.path));
        overlays.extend(on_top.map(|other| format!("the overlay {}/{}", other.pool, other.name)));
    }
    Ok(overlays)
}
