//! How a network's inputs stand in its XML.

use std::net::IpAddr;

use ipnet::{IpAdd, IpNet, IpSub};
use serde_json::{Value as Json, json};

use super::inputs::{dhcp_subnets, ip, subnets};
use crate::libvirt::dialect::{Dialect, items};
use crate::libvirt::objects::{Calls, NETWORK};
use crate::libvirt::xml::{Element, Tree, element};

/// libvirt refuses a larger DHCP range.
const LARGEST_RANGE: u32 = 0xfffd;

pub struct NetworkXml;

impl Dialect for NetworkXml {
    const CALLS: &Calls = &NETWORK;
    const KEYS: &[&str] = &["mode", "bridge", "addresses", "dhcp", "dnsDomain", "hosts"];

    fn template() -> Element {
        element("network", &[])
    }

    fn describe(document: &Element) -> Json {
        let subnets = document.all("ip").into_iter().filter_map(|ip| {
            let by_mask = || ipnet::ip_mask_to_prefix(ip.attribute("netmask")?.parse().ok()?).ok();
            let prefix = ip.attribute("prefix").and_then(|prefix| prefix.parse().ok()).or_else(by_mask)?;
            Some(IpNet::new(ip.attribute("address")?.parse().ok()?, prefix).ok()?.trunc().to_string())
        });
        let host = |host: &Element| json!({"ip": host.attribute("ip"), "name": host.attribute("name"), "mac": host.attribute("mac")});
        let mut hosts: Vec<_> = document.all("ip/dhcp/host").into_iter().map(host).collect();
        hosts.sort_by_key(ip);
        json!({
            "mode": document.all("forward").first().map_or("isolated", |forward| forward.attribute("mode").unwrap_or("nat")),
            "bridge": document.value("bridge/@name"),
            "addresses": subnets.collect::<Vec<_>>(),
            "dhcp": if document.all("ip").is_empty() { Json::Null } else { json!(!document.all("ip/dhcp").is_empty()) },
            "dnsDomain": document.value("domain/@name"),
            "hosts": hosts,
        })
    }

    /// libvirt would choose a bridge's name itself, and gives networks that are defined at once the same one.
    fn complete(document: &mut Element, _inputs: &Json) {
        let makes_a_bridge =
            document.value("forward/@mode").is_none_or(|mode| ["nat", "route", "open"].contains(&&*mode));
        if makes_a_bridge && document.value("bridge/@name").is_none() {
            let name = format!("virbr-{:.8}", document.value("uuid").unwrap_or_default());
            document.ensure("bridge").attributes.insert("name".to_owned(), name);
        }
    }

    fn write(document: &mut Element, key: &str, inputs: &Json) {
        let text = inputs[key].as_str();
        match key {
            "mode" => document.replace(
                "forward",
                text.or(Some("nat"))
                    .filter(|mode| *mode != "isolated")
                    .map(|mode| element("forward", &[("mode", mode)])),
            ),
            "bridge" => document.replace("bridge", text.map(|name| element("bridge", &[("name", name)]))),
            "dnsDomain" => {
                document.replace("domain", text.map(|name| element("domain", &[("name", name), ("localOnly", "yes")])))
            }
            "hosts" => write_hosts(document, inputs),
            _ => {
                document.replace(
                    "ip",
                    subnets(inputs)
                        .into_iter()
                        .map(|subnet| ip_element(subnet, dhcp_subnets(inputs).contains(&subnet))),
                );
                write_hosts(document, inputs);
            }
        }
    }
}

fn ip_element(subnet: IpNet, has_dhcp: bool) -> Element {
    let at = |offset: u32| -> IpAddr {
        match subnet {
            IpNet::V4(subnet) => {
                subnet.network().saturating_add(offset).min(subnet.broadcast().saturating_sub(1u32)).into()
            }
            IpNet::V6(subnet) => subnet.network().saturating_add(u128::from(offset)).min(subnet.broadcast()).into(),
        }
    };
    let range = element("range", &[("start", &at(2).to_string()), ("end", &at(LARGEST_RANGE).to_string())]);
    let family = if subnet.addr().is_ipv4() { "ipv4" } else { "ipv6" };
    element("ip", &[("family", family), ("address", &at(1).to_string()), ("prefix", &subnet.prefix_len().to_string())])
        .with(has_dhcp.then(|| element("dhcp", &[]).with([range])))
}

fn write_hosts(document: &mut Element, inputs: &Json) {
    for subnet in document.each_mut("ip") {
        let is_ipv6 = subnet.attribute("family") == Some("ipv6");
        let hosts =
            items(inputs, "hosts").filter(|host| ip(host).is_some_and(|ip| ip.is_ipv6() == is_ipv6)).map(|host| {
                element(
                    "host",
                    &["name", "mac", "ip"]
                        .into_iter()
                        .filter_map(|key| Some((key, host[key].as_str()?)))
                        .collect::<Vec<_>>(),
                )
            });
        if let Some(dhcp) = subnet.get_mut_child("dhcp") {
            dhcp.replace("host", hosts);
        }
    }
}
