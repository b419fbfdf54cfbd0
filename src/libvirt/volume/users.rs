//! Finds what would lose its data if a volume were deleted or written to. libvirt itself prevents neither.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use crate::libvirt::objects::{DOMAIN, Listing, POOL};
use crate::libvirt::pools::Storage;
use crate::libvirt::rpc::{Libvirt, RpcError, is_refusal};
use crate::libvirt::volumes::{StoredVolume, layers};
use crate::libvirt::xml::{Element, Tree};
use crate::lifecycle::Operation;

pub async fn require_unused(libvirt: &Libvirt, operation: &Operation, volume: &StoredVolume) -> Result<()> {
    refresh_pool_of(libvirt, operation, volume).await?;
    let search = || async { Ok(tokio::try_join!(domains(libvirt, volume), overlays(libvirt, volume))?) };
    let (domains, overlays) = operation.retry(search).await.context("cannot tell whether it is in use")?;
    let users: Vec<_> = domains.into_iter().chain(overlays).collect();
    ensure!(
        users.is_empty(),
        "it is in use by {}. Detach or delete what uses it and run this again, or keep the volume with the option \
         retainOnDelete. A disk that is to be replaced under its domain must be auto-named instead",
        users.join(", ")
    );
    Ok(())
}

/// For a domain that is about to be made and started. Writing to the base of an overlay ruins the overlay.
pub async fn require_writable(libvirt: &Libvirt, operation: &Operation, volume: &StoredVolume) -> Result<()> {
    refresh_pool_of(libvirt, operation, volume).await?;
    let search = || async { Ok(tokio::try_join!(libvirt.list(&DOMAIN, Listing::Live), overlays(libvirt, volume))?) };
    let (running, overlays) = operation.retry(search).await.context("cannot tell whether it is in use")?;
    ensure!(
        overlays.is_empty(),
        "{} is the base of {}, which holds newer data and which a write to the base would ruin. Declare that file as the \
         disk instead, or delete it",
        volume.path,
        Vec::from_iter(overlays).join(", ")
    );
    if let Some((domain, _)) = running.iter().find(|(_, document)| reads(document, volume)) {
        bail!(
            "{} is in use by the running domain {}. If this one replaces that, set the option deleteBeforeReplace",
            volume.path,
            domain.name
        );
    }
    Ok(())
}

/// libvirt does not list the overlay of a snapshot until then. It refuses while another volume is being made.
async fn refresh_pool_of(libvirt: &Libvirt, operation: &Operation, volume: &StoredVolume) -> Result<()> {
    let pool = libvirt.require_pool(operation, &volume.pool).await?;
    if Storage::of(&pool.saved) == Storage::Files
        && let Err(error) = libvirt.refresh_pool(operation, &pool.handle).await
        && !is_refusal(error.error())
    {
        return Err(error.into());
    }
    Ok(())
}

async fn domains(libvirt: &Libvirt, volume: &StoredVolume) -> Result<BTreeSet<String>, RpcError> {
    let (running, with_saved_memory, defined) = tokio::try_join!(
        libvirt.list(&DOMAIN, Listing::Live),
        libvirt.list(&DOMAIN, Listing::WithSavedMemory),
        libvirt.list(&DOMAIN, Listing::Saved),
    )?;
    let all = running.into_iter().chain(with_saved_memory).chain(defined);
    let users = all.filter(|(_, document)| reads(document, volume));
    Ok(users.map(|(domain, _)| format!("the domain {}", domain.name)).collect())
}

/// Whether the volume is one of the domain's disks, or an image below one.
fn reads(domain: &Element, volume: &StoredVolume) -> bool {
    let images = domain.all("devices/disk").into_iter().flat_map(layers);
    images.filter_map(|layer| layer.get_child("source")).any(|source| volume.is_named_by(source))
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
