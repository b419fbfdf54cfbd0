//! Asks a libvirt network's DHCP server which addresses it has leased.

use std::net::IpAddr;

use super::addresses::{self, Lease};
use crate::libvirt::objects::{Handle, NETWORK};
use crate::libvirt::rpc::{Libvirt, RpcError};
use crate::libvirt::xml::{Element, Tree};
use crate::pulumi::Value;

const LIST_LEASES: u32 = 341;

/// The leases that the NIC's network lists for its MAC.
pub async fn of_nic(libvirt: &Libvirt, nic: &Element) -> Result<Vec<Lease>, RpcError> {
    let Some(mac) = nic.value("mac/@address") else { return Ok(Vec::new()) };
    in_network_of(libvirt, nic, Some(&mac)).await
}

async fn in_network_of(libvirt: &Libvirt, nic: &Element, mac: Option<&str>) -> Result<Vec<Lease>, RpcError> {
    let Some(network) = nic.value("source/@network") else { return Ok(Vec::new()) };
    let Some(network) = libvirt.handle(&NETWORK, &network).await? else { return Ok(Vec::new()) };
    in_network(libvirt, &network, mac).await
}

/// Without a MAC, it gives the leases of all guests.
pub async fn in_network(libvirt: &Libvirt, network: &Handle, mac: Option<&str>) -> Result<Vec<Lease>, RpcError> {
    let answer = libvirt.call(LIST_LEASES, network.arguments().optional_string(mac).u32(1).u32(0)).await?;
    Ok(addresses::leases(&answer)?)
}

/// A saved guest's timers stand still. So it goes on using an address whose lease has expired meanwhile, and may not
/// renew that for half an hour.
pub async fn addresses_before_saving(
    libvirt: &Libvirt,
    nic: &Element,
    earlier: &Value,
) -> Result<Vec<IpAddr>, RpcError> {
    let (mac, others) = (nic.value("mac/@address"), in_network_of(libvirt, nic, None).await?);
    let interfaces = earlier.field("interfaces").into_iter().flat_map(Value::entries).map(|(_, interface)| interface);
    let own = interfaces.filter(|interface| interface.str_at(&["mac"]) == mac.as_deref());
    let lists = own.flat_map(|interface| ["ipv4", "ipv6"].map(|family| interface.field(family))).flatten();
    let addresses = lists.flat_map(Value::items).filter_map(|address| address.as_str()?.parse().ok());
    Ok(addresses.filter(|address| others.iter().all(|lease| lease.address != *address)).collect())
}
