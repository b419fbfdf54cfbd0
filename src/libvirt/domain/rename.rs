//! Gives a domain another name. It keeps its UUID, and so its TPM, its firmware's variables and its snapshots.

use anyhow::{Context, Result, ensure};

use super::inputs::Inputs;
use crate::libvirt::objects::{DOMAIN, Object};
use crate::libvirt::rpc::Libvirt;
use crate::lifecycle::Operation;

const RENAME: u32 = 358;

/// The name that the program gives, if the domain has another.
pub fn new_name<'a>(inputs: &'a Inputs, object: &Object) -> Option<&'a String> {
    inputs.name.get().filter(|name| **name != object.handle.name)
}

pub async fn require_free(libvirt: &Libvirt, operation: &Operation, name: &str) -> Result<()> {
    ensure!(libvirt.read(operation, &DOMAIN, name).await?.is_none(), "name: the domain {name} already exists");
    Ok(())
}

/// The domain must be shut off.
pub async fn rename(libvirt: &Libvirt, operation: &Operation, object: &Object, name: &str) -> Result<()> {
    let arguments = object.handle.arguments().optional_string(Some(name)).u32(0);
    let Err(error) = libvirt.write(operation, RENAME, arguments).await else { return Ok(()) };
    // libvirt refuses to repeat a rename whose answer was lost.
    match libvirt.read(operation, &DOMAIN, name).await? {
        Some(renamed) if renamed.handle.uuid == object.handle.uuid => Ok(()),
        _ => {
            Err(anyhow::Error::from(error)).with_context(|| format!("cannot rename the domain {}", object.handle.name))
        }
    }
}
