//! How a network's inputs stand in its XML.

use std::net::IpAddr;

use ipnet::{IpAdd, IpNet, IpSub};
use serde::Serialize;

use super::inputs::Inputs;
use crate::libvirt::mapping::XmlMapping;
use crate::libvirt::objects::{Calls, NETWORK};
use crate::libvirt::xml::{Element, Tree, element};
use crate::pulumi::Value;

/// libvirt refuses a larger DHCP range.
const LARGEST_RANGE: u32 = 0xfffd;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Mode,
    Bridge,
    Addresses,
    Dhcp,
    DnsDomain,
    Hosts,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct HostXml {
    ip: Option<IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mac: Option<String>,
}

fn mode(document: &Element) -> &str {
    document.all("forward").first().map_or("isolated", |forward| forward.attribute("mode").unwrap_or("nat"))
}

fn subnets(document: &Element) -> Vec<IpNet> {
    let read = |ip: &Element| {
        let by_mask = || ipnet::ip_mask_to_prefix(ip.attribute("netmask")?.parse().ok()?).ok();
        let prefix = ip.attribute("prefix").and_then(|prefix| prefix.parse().ok()).or_else(by_mask)?;
        Some(IpNet::new(ip.attribute("address")?.parse().ok()?, prefix).ok()?.trunc())
    };
    document.all("ip").into_iter().filter_map(read).collect()
}

/// The subnets, the host's addresses in them and the bridge, which no other network may have at the same time.
pub fn exclusive_parts(network: &Element, is_active: bool) -> Vec<String> {
    let own_bridge = network.value("bridge/@name").filter(|_| makes_a_bridge(network));
    let subnets = subnets(network).into_iter().map(|subnet| format!("the subnet {subnet}"));
    let addresses =
        network.all("ip").into_iter().filter_map(|ip| Some(format!("the address {}", ip.attribute("address")?)));
    subnets
        .chain(addresses)
        .filter(|_| is_active)
        .chain(own_bridge.map(|bridge| format!("the bridge {bridge}")))
        .collect()
}

fn has_dhcp(document: &Element) -> bool {
    !document.all("ip/dhcp").is_empty()
}

fn hosts(document: &Element) -> Vec<HostXml> {
    let read = |host: &Element| HostXml {
        ip: host.attribute("ip").and_then(|ip| ip.parse().ok()),
        name: host.value("@name"),
        mac: host.value("@mac"),
    };
    let mut hosts: Vec<_> = document.all("ip/dhcp/host").into_iter().map(read).collect();
    hosts.sort();
    hosts
}

fn makes_a_bridge(document: &Element) -> bool {
    ["isolated", "nat", "route", "open"].contains(&mode(document))
}

fn default_bridge(document: &Element) -> Option<String> {
    makes_a_bridge(document).then(|| format!("virbr-{:.8}", document.value("uuid").unwrap_or_default()))
}

impl Inputs {
    fn hosts_as_xml(&self) -> Vec<HostXml> {
        let hosts = self.hosts.items().iter().map(|host| HostXml {
            ip: host.ip.parse().ok(),
            name: host.name.get().cloned(),
            mac: host.mac.as_deref().map(str::to_lowercase),
        });
        let mut hosts: Vec<_> = hosts.collect();
        hosts.sort();
        hosts
    }

    /// Puts the live value into `raw` for each part that has drifted.
    pub fn drift(&self, saved: &Element, raw: &mut Value) {
        for (part, _) in Self::PARTS.iter().filter(|(part, _)| self.is_given(*part) && !self.is_in(*part, saved)) {
            let (path, live) = match part {
                Part::Mode => (self.mode.path(), mode(saved).into()),
                Part::Bridge => (self.bridge.path(), Value::of(&saved.value("bridge/@name"))),
                Part::Addresses => {
                    (self.addresses.path(), Value::of(&subnets(saved).iter().map(IpNet::to_string).collect::<Vec<_>>()))
                }
                Part::Dhcp => (self.dhcp.path(), Value::Bool(has_dhcp(saved))),
                Part::DnsDomain => (self.dns_domain.path(), Value::of(&saved.value("domain/@name"))),
                Part::Hosts => (self.hosts.path(), Value::of(&hosts(saved))),
            };
            raw.set(path, live);
        }
    }
}

impl XmlMapping for Inputs {
    type Part = Part;

    const CALLS: &Calls = &NETWORK;
    const PARTS: &[(Part, &str)] = &[
        (Part::Mode, "mode"),
        (Part::Bridge, "bridge"),
        (Part::Addresses, "addresses"),
        (Part::Dhcp, "dhcp"),
        (Part::DnsDomain, "dnsDomain"),
        (Part::Hosts, "hosts"),
    ];

    fn template() -> Element {
        element("network", &[])
    }

    fn is_given(&self, part: Part) -> bool {
        match part {
            Part::Mode => self.mode.is_some(),
            Part::Bridge => self.bridge.is_some(),
            Part::Addresses => self.addresses.is_some(),
            // Without a subnet it has no place in the XML.
            Part::Dhcp => self.dhcp.is_some() && !self.subnets().is_empty(),
            Part::DnsDomain => self.dns_domain.is_some(),
            Part::Hosts => self.hosts.is_some(),
        }
    }

    fn is_in(&self, part: Part, document: &Element) -> bool {
        match part {
            Part::Mode => mode(document) == self.mode.as_deref().unwrap_or("nat"),
            Part::Bridge => {
                document.value("bridge/@name") == self.bridge.get().cloned().or_else(|| default_bridge(document))
            }
            Part::Addresses => subnets(document) == self.subnets(),
            Part::Dhcp => has_dhcp(document) != self.dhcp_subnets().is_empty(),
            Part::DnsDomain => document.value("domain/@name") == *self.dns_domain,
            Part::Hosts => hosts(document) == self.hosts_as_xml(),
        }
    }

    fn write(&self, part: Part, document: &mut Element) {
        match part {
            Part::Mode => {
                let mode = self.mode.as_deref().or(Some("nat")).filter(|mode| *mode != "isolated");
                document.replace("forward", mode.map(|mode| element("forward", &[("mode", mode)])));
            }
            Part::Bridge => {
                document.replace("bridge", self.bridge.get().map(|name| element("bridge", &[("name", name)])))
            }
            Part::DnsDomain => {
                document.replace(
                    "domain",
                    self.dns_domain.get().map(|name| element("domain", &[("name", name), ("localOnly", "yes")])),
                );
            }
            Part::Addresses | Part::Dhcp => {
                let served = self.dhcp_subnets();
                document.replace(
                    "ip",
                    self.subnets().into_iter().map(|subnet| ip_element(subnet, served.contains(&subnet))),
                );
                self.write(Part::Hosts, document);
            }
            Part::Hosts => write_hosts(document, &self.hosts_as_xml()),
        }
    }

    /// libvirt would choose a bridge's name itself, and gives networks that are defined at once the same one.
    fn complete(document: &mut Element, _: Option<&Element>) {
        if let Some(name) = default_bridge(document).filter(|_| document.value("bridge/@name").is_none()) {
            document.ensure("bridge").set("name", &name);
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

fn write_hosts(document: &mut Element, hosts: &[HostXml]) {
    let to_element = |HostXml { ip, name, mac }: &HostXml| {
        let attributes = [("name", name.clone()), ("mac", mac.clone()), ("ip", ip.map(|ip| ip.to_string()))];
        let mut host = element("host", &[]);
        host.attributes.extend(attributes.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        host
    };
    for subnet in document.each_mut("ip") {
        let is_ipv6 = subnet.attribute("family") == Some("ipv6");
        if let Some(dhcp) = subnet.get_mut_child("dhcp") {
            dhcp.replace(
                "host",
                hosts.iter().filter(|host| host.ip.is_some_and(|ip| ip.is_ipv6() == is_ipv6)).map(to_element),
            );
        }
    }
}
