//! What lies under a pool: its directory, and the volumes in it.

use anyhow::{Context, Result, ensure};

use crate::libvirt::objects::{DOMAIN, Listing, Object, POOL};
use crate::libvirt::pools::{Storage, type_of};
use crate::libvirt::rpc::{Libvirt, is_refusal};
use crate::libvirt::volumes::is_own_volume;
use crate::libvirt::xml::{Element, Tree};
use crate::lifecycle::Operation;

const BUILD: u32 = 79;
const DELETE: u32 = 81;
const MAX_NAMED: usize = 5;

/// Only a pool of files is ever built. For the other types that would format disks.
pub async fn make_directory(libvirt: &Libvirt, operation: &Operation, pool: &Object) -> Result<()> {
    Ok(libvirt.write(operation, BUILD, pool.handle.arguments().u32(0)).await?)
}

/// libvirt removes only a directory that is empty.
pub async fn remove_directory(libvirt: &Libvirt, operation: &Operation, pool: &Object) -> Result<()> {
    if Storage::of(&pool.saved) == Storage::Files
        && let Err(error) = libvirt.write(operation, DELETE, pool.handle.arguments().u32(0)).await
    {
        if !is_refusal(error.error()) {
            return Err(error.into());
        }
        operation.inform(format!("its directory stays: {:#}", error.error()));
    }
    Ok(())
}

/// Some of the names of its volumes, as they are now. Directories such as `lost+found` are none.
pub async fn volumes(libvirt: &Libvirt, operation: &Operation, pool: &Object) -> Result<Vec<String>> {
    let pool = &pool.handle.name;
    let (mut names, mut volumes) =
        (operation.retry(|| async { Ok(libvirt.volume_names(pool).await?) }).await?, Vec::new());
    names.sort();
    for name in names {
        if volumes.len() == MAX_NAMED {
            volumes.push("more".to_owned());
            break;
        } else if libvirt.volume(operation, pool, &name).await?.is_some_and(|volume| volume.kind != "dir") {
            volumes.push(name);
        }
    }
    Ok(volumes)
}

/// Fails if it holds volumes that could be deleted. An inactive pool is started for a moment, to look inside.
pub async fn require_empty(libvirt: &Libvirt, operation: &Operation, pool: &Object, advice: &str) -> Result<()> {
    if Storage::of(&pool.saved) == Storage::Given {
        return Ok(());
    }
    let looked = match pool.is_active {
        true => libvirt.refresh_pool(operation, &pool.handle).await.map_err(Into::into),
        false => libvirt.switch(operation, &POOL, &pool.handle, true).await,
    };
    if let Err(error) = looked {
        // libvirt leaves a pool inactive whose storage is gone or out of reach. Nothing there can be lost.
        let now = libvirt.read(operation, &POOL, &pool.handle.name).await?;
        let is_out_of_reach = is_refusal(&error) && now.is_none_or(|pool| !pool.is_active);
        return if is_out_of_reach { Ok(()) } else { Err(error).context("cannot look for its volumes") };
    }
    let volumes = volumes(libvirt, operation, pool).await?;
    if !pool.is_active {
        libvirt.switch(operation, &POOL, &pool.handle, false).await?;
    }
    ensure!(volumes.is_empty(), "it still holds volumes: {}. {advice}", volumes.join(", "));
    Ok(())
}

/// The files of a plain directory are as much there without the pool. But one that a domain has, or that bears our name,
/// may still have to be deleted through it.
pub async fn can_leave_files(libvirt: &Libvirt, operation: &Operation, pool: &Object) -> Result<bool> {
    let name = &pool.handle.name;
    if type_of(&pool.saved) != "dir" {
        return Ok(false);
    }
    libvirt.switch(operation, &POOL, &pool.handle, true).await?;
    let look = || async { Ok(tokio::try_join!(libvirt.volume_names(name), libvirt.list(&DOMAIN, Listing::Saved))?) };
    let (files, domains) = operation.retry(look).await?;
    let directory = format!("{}/", pool.saved.value("target/path").unwrap_or_default());
    let is_inside = |source: &Element| {
        source.attribute("pool") == Some(name) || source.attribute("file").is_some_and(|it| it.starts_with(&directory))
    };
    let is_used = domains.iter().flat_map(|(_, domain)| domain.all("devices/disk/source")).any(is_inside);
    Ok(!is_used && !files.iter().any(|file| is_own_volume(file)))
}
