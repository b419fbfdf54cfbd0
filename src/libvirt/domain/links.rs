//! Finds a running domain's NICs that a change of their network has left behind. Only a new start mends those.

use std::net::IpAddr;

use super::leases;
use crate::libvirt::objects::{DOMAIN, Handle, NETWORK, parse_uuid};
use crate::libvirt::rpc::{Libvirt, RpcError};
use crate::libvirt::xml::{Element, Tree};

const PORT_BY_UUID: u32 = 405;
const NO_PORT: u32 = 107;

/// What is wrong with the first such NIC.
pub async fn first_fault(libvirt: &Libvirt, domain: &Handle) -> Result<Option<String>, RpcError> {
    for (index, nic) in libvirt.live_xml(&DOMAIN, domain).await?.all("devices/interface").into_iter().enumerate() {
        if let Some(fault) = fault(libvirt, nic).await? {
            return Ok(Some(format!("net{index} {fault}")));
        }
    }
    Ok(None)
}

/// `nic` is from the live XML.
pub async fn fault(libvirt: &Libvirt, nic: &Element) -> Result<Option<String>, RpcError> {
    let Some(name) = nic.value("source/@network") else { return Ok(None) };
    let Some(network) = libvirt.handle(&NETWORK, &name).await? else { return Ok(None) };
    let live = libvirt.live_xml(&NETWORK, &network).await?;
    // A network that uses a bridge of the host leaves that alone when it stops.
    let has_own_bridge =
        live.value("forward/@mode").is_none_or(|mode| ["nat", "route", "open"].contains(&mode.as_str()));
    if let Some(port) = nic.value("source/@portid").as_deref().and_then(parse_uuid).filter(|_| has_own_bridge) {
        match libvirt.call(PORT_BY_UUID, network.arguments().fixed(&port)).await {
            Err(error) if error.is(NO_PORT) => {
                return Ok(Some(format!("is on no bridge, because the network {name} has been stopped under it")));
            }
            Err(RpcError::Refused(_)) | Ok(_) => {}
            Err(error) => return Err(error),
        }
    }
    let Some(mac) = nic.value("mac/@address") else { return Ok(None) };
    let is_own = |host: &&Element| host.attribute("mac").is_some_and(|own| own.eq_ignore_ascii_case(&mac));
    let reserved = live.all("ip/dhcp/host").into_iter().find(is_own).and_then(|host| host.attribute("ip"));
    let Some(reserved) = reserved.and_then(|address| address.parse::<IpAddr>().ok()) else { return Ok(None) };
    let leased =
        leases::in_network(libvirt, &network, Some(&mac)).await?.into_iter().filter(|lease| lease.address.is_ipv4());
    let newest = leased.max_by_key(|lease| lease.expiry).filter(|lease| lease.address != reserved);
    // Until another guest's lease of it has ended, a new start would only get another address again.
    if newest.is_some() && leases::in_network(libvirt, &network, None).await?.iter().any(|it| it.address == reserved) {
        return Ok(None);
    }
    Ok(newest
        .map(|lease| format!("still has the address {}, and the network {name} gives it {reserved}", lease.address)))
}
