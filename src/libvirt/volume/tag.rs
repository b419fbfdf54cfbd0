//! Shows who has imported a volume.
//!
//! A volume has no place for a token. So an import leaves a tiny volume beside it, whose name holds the token, and by
//! which a resource that has had the volume before learns that it may no longer delete it.

use anyhow::Result;

use super::plan::State;
use crate::digest::digest;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::volumes::{NewVolume, TAG_PREFIX};
use crate::lifecycle::Operation;

const SMALLEST_VOLUME_BYTES: u64 = 512;

fn prefix(state: &State) -> String {
    format!("{TAG_PREFIX}{:.16}-", digest(&[state.name.as_bytes()]))
}

/// There is more than one only if a run was killed while it changed the tag.
pub async fn tokens(libvirt: &Libvirt, operation: &Operation, state: &State) -> Result<Vec<String>> {
    let (names, prefix) =
        (operation.retry(|| async { Ok(libvirt.volume_names(&state.pool).await?) }).await?, prefix(state));
    Ok(names.iter().filter_map(|name| name.strip_prefix(&prefix)).map(str::to_owned).collect())
}

pub async fn add(libvirt: &Libvirt, operation: &Operation, state: &State, token: &str) -> Result<()> {
    let (pool, name) = (libvirt.require_pool(operation, &state.pool).await?, format!("{}{token}", prefix(state)));
    let tag = NewVolume { name: &name, format: "raw", capacity: SMALLEST_VOLUME_BYTES, backing: None };
    Ok(libvirt.create_volume(operation, &pool, &tag).await?)
}

pub async fn remove_where(
    libvirt: &Libvirt,
    operation: &Operation,
    state: &State,
    test: impl Fn(&str) -> bool,
) -> Result<()> {
    for token in tokens(libvirt, operation, state).await? {
        if test(&token) {
            libvirt.delete_volume(operation, &format!("{}/{}{token}", state.pool, prefix(state))).await?;
        }
    }
    Ok(())
}
