//! A network's inputs, and their checks.

use std::net::IpAddr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::libvirt::dialect::items;
use crate::libvirt::domain::mac_fault;
use crate::pulumi::{Path, Problem, Value};

/// A libvirt virtual network. A plain `pulumi up` starts it again if it is inactive, as after a reboot of the
/// host. Its condition type is `Active`. Import id: its name or UUID.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "those that stand in the XML are read by their keys")]
pub struct Inputs {
    /// The network's name. The default is the one in `xml`, and else the resource's name with a random suffix.
    #[schemars(extend("x-replaces" = true))]
    name: Option<String>,
    /// `nat`, the default; `route`; `isolated`; or `bridge`, for a bridge that the host already has.
    #[schemars(extend("enum" = ["nat", "route", "isolated", "bridge"]))]
    mode: Option<String>,
    /// The name of its bridge on the host. The default is `virbr-` and the start of the network's UUID, unless the
    /// mode is `bridge`.
    bridge: Option<String>,
    /// Its subnets, such as `10.17.3.0/24`. The host takes the first usable address of each.
    addresses: Option<Vec<String>>,
    /// Whether it hands out addresses, from the first subnet of each family. The default is true.
    dhcp: Option<bool>,
    /// The DNS domain of its guests.
    dns_domain: Option<String>,
    /// Fixed addresses for guests. They change without a restart.
    hosts: Option<Vec<Host>>,
    /// The whole `<network>` element, instead of the inputs from `mode` to `hosts`.
    xml: Option<String>,
    /// Whether the network is to be active.
    #[serde(default = "yes")]
    pub active: bool,
    /// Whether libvirt starts it when the host boots.
    autostart: Option<bool>,
    /// Whether a change that needs a restart may restart the network, instead of failing. A restart cuts its
    /// running guests off until they are restarted too.
    #[serde(default)]
    pub allow_restart: bool,
}

fn yes() -> bool {
    true
}

/// A fixed address in a network. It needs a `mac` or a `name`.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "ready:libvirt:Host")]
#[expect(dead_code, reason = "they are read by their keys")]
struct Host {
    /// The guest's host name.
    name: Option<String>,
    /// The MAC address of the guest's NIC.
    mac: Option<String>,
    /// The address, in one of the network's subnets.
    ip: String,
}

pub fn subnets(inputs: &Json) -> Vec<IpNet> {
    items(inputs, "addresses").filter_map(|subnet| subnet.as_str()?.parse().ok()).collect()
}

/// The first subnet of each family has the DHCP server.
pub fn dhcp_subnets(inputs: &Json) -> Vec<IpNet> {
    let first = |is_ipv4| subnets(inputs).into_iter().find(|subnet| subnet.addr().is_ipv4() == is_ipv4);
    [first(true), first(false)].into_iter().flatten().filter(|_| inputs["dhcp"] != false).collect()
}

pub fn ip(host: &Json) -> Option<IpAddr> {
    host["ip"].as_str()?.parse().ok()
}

/// The inputs, spelled as libvirt gives them back.
pub fn comparable(inputs: &Value) -> Json {
    let mut inputs = inputs.to_json();
    if inputs.get("addresses").is_some() {
        inputs["addresses"] = subnets(&inputs).iter().map(|subnet| subnet.trunc().to_string()).collect();
    }
    // Without a subnet it has no place in the XML.
    if subnets(&inputs).is_empty() {
        inputs.as_object_mut().map(|inputs| inputs.remove("dhcp"));
    }
    if let Some(hosts) = inputs.get_mut("hosts").and_then(Json::as_array_mut) {
        for host in hosts.iter_mut() {
            *host = json!({"ip": ip(host), "name": host["name"], "mac": host["mac"].as_str().map(str::to_lowercase)});
        }
        hosts.sort_by_key(ip);
    }
    inputs
}

pub fn check(marked: &Value) -> Vec<Problem> {
    let (inputs, mut problems) = (marked.to_json(), Vec::new());
    let mut refuse = |path: Path, message: &str| problems.push(Problem::new(path, message));
    let is_known = |key| marked.is_known(&Path::of(&[key]));
    for (index, subnet) in items(&inputs, "addresses").enumerate() {
        let is_usable = |subnet: IpNet| subnet.prefix_len() + 2 <= subnet.max_prefix_len();
        if subnet.as_str().is_some_and(|text| !text.parse().is_ok_and(is_usable)) {
            refuse(
                Path::of(&["addresses"]).index(index),
                "must be a subnet with room for a guest, such as 10.17.3.0/24",
            );
        }
    }
    for (index, host) in items(&inputs, "hosts").enumerate() {
        let at = Path::of(&["hosts"]).index(index);
        let is_served = ip(host).is_some_and(|ip| dhcp_subnets(&inputs).iter().any(|subnet| subnet.contains(&ip)));
        if host["ip"].is_string() && !is_served && is_known("addresses") && is_known("dhcp") {
            refuse(at.key("ip"), "must be an address in a subnet that has DHCP");
        }
        match host["mac"].as_str() {
            Some(_) if ip(host).is_some_and(|ip| ip.is_ipv6()) => {
                refuse(at.key("mac"), "does not go with an IPv6 address; use name")
            }
            Some(mac) => mac_fault(mac).into_iter().for_each(|fault| refuse(at.key("mac"), fault)),
            None if host["name"].is_null() && marked.is_known(&at) => refuse(at, "needs a mac or a name"),
            None => {}
        }
    }
    if inputs["mode"] == "bridge" {
        if marked.field("bridge").is_none() {
            refuse(Path::of(&["bridge"]), "is required with the mode bridge");
        }
        for key in ["addresses", "dnsDomain"].into_iter().filter(|key| marked.field(key).is_some()) {
            refuse(Path::of(&[key]), "does not go with the mode bridge, in which libvirt runs nothing");
        }
    }
    problems
}
