//! Asks the daemon what a domain's inputs refer to.

use anyhow::{Context, Result, bail};

use super::dialect::{DiskXml, DomainXml, NicXml};
use super::inputs::{Disk, Inputs, Nic};
use crate::libvirt::objects::{NETWORK, parse_uuid};
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::rpc::xdr::Encoder;
use crate::libvirt::xml::Tree;
use crate::lifecycle::{Missing, Operation};

const READ_CAPABILITIES: u32 = 7;

/// Also gives the pool of the first disk that has one. The seed is left to the caller.
pub async fn resolve(libvirt: &Libvirt, operation: &Operation, inputs: &Inputs) -> Result<(DomainXml, Option<String>)> {
    let (mut disks, mut nics, mut pool) = (Vec::new(), Vec::new(), None);
    for disk in inputs.disks.items() {
        disks.push(resolve_disk(libvirt, operation, disk, &mut pool).await?);
    }
    for nic in inputs.nics.items() {
        nics.push(resolve_nic(libvirt, operation, nic).await?);
    }
    let mut has_kvm = false;
    if inputs.r#type.is_absent() {
        let host = operation.retry(|| async { Ok(libvirt.xml(READ_CAPABILITIES, Encoder::default()).await?) }).await?;
        has_kvm = host.all("guest/arch/domain").iter().any(|domain| domain.attribute("type") == Some("kvm"));
    }
    let parts = DomainXml {
        r#type: inputs.r#type.get().cloned(),
        default_type: if has_kvm { "kvm" } else { "qemu" },
        memory_mib: *inputs.memory_mib,
        vcpus: *inputs.vcpus,
        cpu_mode: inputs.cpu_mode.get().cloned(),
        is_efi: inputs.firmware.get().map(|firmware| firmware == "efi"),
        disks: inputs.disks.get().map(|_| disks),
        nics: inputs.nics.get().map(|_| nics),
        boot: inputs.boot.get().cloned(),
        seed: None,
    };
    Ok((parts, pool))
}

async fn resolve_disk(
    libvirt: &Libvirt,
    operation: &Operation,
    disk: &Disk,
    pool: &mut Option<String>,
) -> Result<DiskXml> {
    let input = if disk.volume.is_some() { &disk.volume } else { &disk.path };
    let named = input.as_deref().unwrap_or_default();
    let (path, is_qcow2, is_block) =
        match libvirt.volume_named(operation, named).await.with_context(|| input.path().to_string())? {
            Some(volume) => {
                pool.get_or_insert(volume.pool);
                (volume.path, volume.format == "qcow2", volume.is_block_device)
            }
            None if disk.volume.is_some() => bail!("{}: there is no volume {named}", input.path()),
            None => (named.to_owned(), named.ends_with(".qcow2"), named.starts_with("/dev/")),
        };
    let device = disk.device.as_deref().unwrap_or("disk");
    let bus = disk.bus.as_deref().unwrap_or(if device == "cdrom" { "sata" } else { "virtio" });
    let format = if is_qcow2 { "qcow2" } else { "raw" };
    Ok(DiskXml { path, format: format.to_owned(), is_block, device: device.to_owned(), bus: bus.to_owned() })
}

pub async fn require_network(libvirt: &Libvirt, operation: &Operation, nic: &Nic) -> Result<()> {
    match nic.network.get() {
        Some(name) if libvirt.read(operation, &NETWORK, name).await?.is_none() => {
            Err(Missing::error(name, format!("{}: there is no network {name}", nic.network.path())))
        }
        _ => Ok(()),
    }
}

async fn resolve_nic(libvirt: &Libvirt, operation: &Operation, nic: &Nic) -> Result<NicXml> {
    let mut network = nic.network.get().cloned();
    // A network's id is its UUID.
    if let Some(uuid) = nic.network.get().filter(|named| parse_uuid(named).is_some()) {
        network = libvirt.read(operation, &NETWORK, uuid).await?.map(|network| network.handle.name).or(network);
    }
    Ok(NicXml { network, bridge: nic.bridge.get().cloned(), mac: nic.mac.as_deref().map(str::to_lowercase) })
}
