//! An instance at one moment, and the snapshot of it that conditions see.

use std::net::IpAddr;

use serde_json::Value as Json;

use super::inputs::Outputs;
use super::steps::Results;
use crate::condition::{Snapshot, Vocabulary};
use crate::machine::{self, Interface, Interfaces, condition};
use crate::pulumi::Value;

pub const VOCABULARY: Vocabulary = Vocabulary {
    types: &["Running", "Ready", "IPv4", "IPv6", "Agent", "CloudInit"],
    phases: &["Running", "Ready", "Stopped", "Frozen", "Error"],
    implied_phases: &[("Ready", "Running")],
    own_forms: &["command", "tcpPort"],
    roots: &["metadata", "status", "incus"],
};

pub const READY_KEY: &str = "volatile.last_state.ready";
/// The reason of a condition that will never hold.
pub const FAILED: &str = "Failed";

const STOPPED: u64 = 102;
const RUNNING: u64 = 103;
const FROZEN: u64 = 110;
const READY: u64 = 113;

#[derive(Clone)]
pub struct View {
    /// The instance and its state, as the API gives them.
    pub live: Json,
    pub is_ready: bool,
    pub has_agent: bool,
    pub interfaces: Interfaces,
}

pub fn uid(live: &Json) -> Option<&str> {
    live["config"]["volatile.uuid"].as_str()
}

pub fn boot(live: &Json) -> &str {
    live["last_used_at"].as_str().unwrap_or_default()
}

pub fn is_running(live: &Json) -> bool {
    live["status_code"] == RUNNING || live["status_code"] == READY
}

pub fn is_stopped(live: &Json) -> bool {
    live["status_code"] == STOPPED
}

pub fn is_frozen(live: &Json) -> bool {
    live["status_code"] == FROZEN
}

pub fn is_virtual_machine(live: &Json) -> bool {
    live["type"] == "virtual-machine"
}

pub fn snapshot_of(document: &Json) -> Snapshot<'_> {
    Snapshot { final_reason: Some(FAILED), ..Snapshot::of(document) }
}

impl View {
    pub fn of(mut live: Json, ready_boot: Option<&str>) -> Self {
        if let Some(fields) = live.as_object_mut() {
            fields.retain(|key, _| key != "snapshots" && key != "backups");
        }
        // A guest that withdraws its signal sets the key to false. A daemon that restarts removes it.
        let was_ready = ready_boot == Some(boot(&live)) && live["config"][READY_KEY] != "false";
        let has_processes = live["state"]["processes"].as_i64().is_some_and(|count| count > 0);
        let has_agent = is_running(&live) && (has_processes || !is_virtual_machine(&live));
        Self {
            is_ready: live["status_code"] == READY || (was_ready && is_running(&live)),
            interfaces: interfaces(&live, has_agent),
            has_agent,
            live,
        }
    }

    pub fn ready_boot(&self) -> Option<String> {
        self.is_ready.then(|| boot(&self.live).to_owned())
    }

    pub fn status(&self) -> &str {
        if self.is_ready { "Ready" } else { self.live["status"].as_str().unwrap_or_default() }
    }

    /// `cloud_init` is that condition's entry, if it was asked for.
    pub fn document(&self, cloud_init: Option<Json>) -> Json {
        let (running, status) = (is_running(&self.live), self.status());
        let unless = |holds: bool, message: &'static str| if holds { "" } else { message };
        let [ipv4, ipv6] = self.interfaces.conditions();
        let mut conditions = vec![
            condition("Running", running, ""),
            condition("Ready", self.is_ready, unless(self.is_ready, "the guest has not signalled that it is ready")),
            ipv4,
            ipv6,
            condition("Agent", self.has_agent, unless(self.has_agent, "the agent has not connected")),
        ];
        for entry in conditions.iter_mut().filter(|_| !running) {
            entry["message"] = format!("the instance is {status}").into();
        }
        conditions.extend(cloud_init);
        let name = self.live["name"].as_str().unwrap_or_default();
        machine::document(name, status, &conditions, Some(&self.interfaces), ("incus", &self.live))
    }

    pub fn outputs(&self, project: &str, earlier: &Value, step_results: Results) -> Outputs {
        let [ipv4_address, ipv6_address] = self.interfaces.chosen_addresses(earlier);
        Outputs {
            project: project.to_owned(),
            status: self.status().to_owned(),
            mac_address: self.interfaces.mac_address(ipv4_address.as_ref()),
            interfaces: self.interfaces.clone(),
            ipv4_address,
            ipv6_address,
            step_results,
        }
    }
}

/// The guest names its interfaces as it likes and adds its own, such as `docker0`, so they are matched by MAC.
fn interfaces(live: &Json, has_agent: bool) -> Interfaces {
    let devices =
        live["expanded_devices"].as_object().into_iter().flatten().filter(|(_, device)| device["type"] == "nic");
    let in_guest = || live["state"]["network"].as_object().into_iter().flatten();
    let interfaces = devices.filter_map(|(name, device)| {
        let configured =
            |key: &str| device[key].as_str().or_else(|| live["config"][format!("volatile.{name}.{key}")].as_str());
        // A NIC that is passed through keeps a MAC of its own, which only the guest tells.
        let by_name = || live["state"]["network"][configured("name").unwrap_or(name)]["hwaddr"].as_str();
        let mut interface = Interface::new(configured("hwaddr").or_else(by_name)?);
        // A bridge in the guest takes over both the MAC and the addresses of its port.
        let own = in_guest()
            .filter(|(_, seen)| seen["hwaddr"].as_str().is_some_and(|mac| mac.eq_ignore_ascii_case(&interface.mac)));
        let addresses: Vec<_> = own
            .filter_map(|(_, seen)| seen["addresses"].as_array())
            .flatten()
            .filter(|a| a["scope"] == "global")
            .collect();
        for address in addresses.iter().filter_map(|address| address["address"].as_str()?.parse::<IpAddr>().ok()) {
            // Without the agent, Incus reports the IPv6 address that the guest would derive from its MAC.
            if has_agent || !matches!(address, IpAddr::V6(address) if address.octets()[11..13] == [0xff, 0xfe]) {
                interface.add(address);
            }
        }
        Some((name.clone(), interface))
    });
    Interfaces(interfaces.collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn virtual_machine(processes: i64) -> View {
        let address = |address, scope| json!({"address": address, "scope": scope});
        let own =
            [address("fe80::1", "link"), address("2001:db8::216:3eff:fe00:1", "global"), address("ff02::2", "global")];
        let live = json!({
            "type": "virtual-machine",
            "status_code": RUNNING,
            "config": {"volatile.eth0.hwaddr": "00:16:3E:00:00:01"},
            "expanded_devices": {"eth0": {"type": "nic"}, "root": {"type": "disk"}},
            "state": {"processes": processes, "network": {
                "docker0": {"hwaddr": "02:42:00:00:00:01", "addresses": [address("172.17.0.1", "global")]},
                "enp5s0": {"hwaddr": "00:16:3e:00:00:01", "addresses": own},
            }},
        });
        View::of(live, None)
    }

    #[test]
    fn only_global_addresses_of_own_nics_count_by_device_name() {
        let expected = json!({"eth0": {"mac": "00:16:3e:00:00:01", "ipv4": [], "ipv6": ["2001:db8::216:3eff:fe00:1"]}});
        assert_eq!(virtual_machine(12).document(None)["status"]["interfaces"], expected);
    }

    #[test]
    fn an_address_that_incus_only_guesses_does_not_count() {
        assert_eq!(virtual_machine(-1).interfaces.chosen_addresses(&Value::Null), [None, None]);
    }
}
