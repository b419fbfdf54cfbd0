//! Gives a domain another name. It keeps its UUID, and so its TPM, its firmware's variables and its snapshots.

use anyhow::{Context, Result, ensure};

use super::inputs::Inputs;
use super::platform::has_efi;
use crate::libvirt::objects::{DOMAIN, Object};
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::xml::{Element, Tree, element};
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

/// libvirt before 9.2 does not save the path of the EFI variables, and derives it from the name at each start. This
/// gives the element that keeps the path as it is, if the saved XML lacks one.
pub async fn pinned_nvram(libvirt: &Libvirt, operation: &Operation, object: &Object) -> Result<Option<Element>> {
    if !has_efi(&object.saved) || object.saved.value("os/nvram").is_some() {
        return Ok(None);
    }
    ensure!(
        object.is_active,
        "name: libvirt tells where a domain's EFI variables are only while it runs, and a rename would lose them. \
         Start it with `virsh start {}`, and run this again",
        object.handle.name
    );
    let live = operation.retry(|| async { Ok(libvirt.live_xml(&DOMAIN, &object.handle).await?) }).await?;
    Ok(live.value("os/nvram").map(|path| element("nvram", &[]).with_text(&path)))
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
