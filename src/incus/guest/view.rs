//! An instance at one moment, and the snapshot of it that conditions see.

use std::net::IpAddr;

use serde_json::Value as Json;

use crate::condition::Vocabulary;
use crate::incus::api::{Config, Document, Instance};
use crate::incus::client::{ApiError, Reply};
use crate::machine::{self, Interface, Interfaces, condition};

pub const VOCABULARY: Vocabulary = Vocabulary {
    types: &["Running", "Ready", "IPv4", "IPv6", "Agent", "CloudInit"],
    phases: &["Running", "Ready", "Stopped", "Frozen", "Error"],
    implied_phases: &[("Ready", "Running")],
    own_forms: &["command", "tcpPort", "http"],
    roots: &["metadata", "status", "incus"],
    ..Vocabulary::OPEN
};

pub const READY_KEY: &str = "volatile.last_state.ready";

#[derive(Clone)]
pub struct View {
    pub live: Instance,
    /// The parts of the instance that can be written.
    pub document: Document,
    /// All that the API gives, for conditions.
    whole: Json,
    pub is_ready: bool,
    pub has_agent: bool,
    pub interfaces: Interfaces,
}

impl View {
    pub(super) fn of(mut reply: Reply, ready_boot: Option<&str>) -> Result<Self, ApiError> {
        let live = reply.decode()?;
        if let Some(fields) = reply.metadata.as_object_mut() {
            fields.retain(|key, _| key != "snapshots" && key != "backups");
        }
        Ok(Self::from_parts(live, reply.decode()?, reply.metadata, ready_boot))
    }

    fn from_parts(live: Instance, document: Document, whole: Json, ready_boot: Option<&str>) -> Self {
        // A guest that withdraws its signal sets the key to false. A daemon that restarts removes it.
        let was_ready = ready_boot == Some(&live.boot) && document.setting(READY_KEY) != Some("false");
        let has_agent = live.is_running() && (live.state.processes > 0 || !live.is_virtual_machine());
        let is_ready = live.is_ready() || (was_ready && live.is_running());
        Self { is_ready, interfaces: interfaces(&live, &document, has_agent), has_agent, live, document, whole }
    }

    pub fn ready_boot(&self) -> Option<String> {
        self.is_ready.then(|| self.live.boot.clone())
    }

    pub(super) fn withdraw_ready(&mut self) {
        (self.is_ready, self.live.status) = (false, "Running".to_owned());
    }

    pub fn status(&self) -> &str {
        if self.is_ready { "Ready" } else { &self.live.status }
    }

    /// It changes when the instance is made again, but not when it is rebuilt.
    pub fn uuid(&self) -> Option<&str> {
        self.document.setting("volatile.uuid")
    }

    /// The addresses that the configuration gives this NIC, as the guest would report them.
    pub fn declared_addresses(&self, device: &str) -> Vec<String> {
        self.live.expanded_devices.get(device).map(declared_addresses).unwrap_or_default()
    }

    pub fn can_read_files(&self) -> bool {
        self.has_agent || !self.live.is_virtual_machine()
    }

    /// `cloud_init` is that condition's entry, if it was asked for.
    pub(super) fn snapshot(&self, cloud_init: Option<Json>) -> Json {
        let (running, status) = (self.live.is_running(), self.status());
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
        let name = self.document.name.as_deref().unwrap_or_default();
        machine::document(name, status, &conditions, Some(&self.interfaces), ("incus", &self.whole))
    }
}

/// Only single addresses count, and not `none` or a list.
pub fn declared_addresses(device: &Config) -> Vec<String> {
    let given = ["ipv4.address", "ipv6.address"].into_iter().filter_map(|key| device.get(key)?.parse::<IpAddr>().ok());
    given.map(|address| address.to_string()).collect()
}

/// The guest names its interfaces as it likes and adds its own, such as `docker0`, so they are matched by MAC.
fn interfaces(live: &Instance, document: &Document, has_agent: bool) -> Interfaces {
    let nics =
        live.expanded_devices.iter().filter(|(_, device)| device.get("type").is_some_and(|r#type| r#type == "nic"));
    let interfaces = nics.filter_map(|(name, device)| {
        let configured = |key: &str| device.get(key).or_else(|| document.config.get(&format!("volatile.{name}.{key}")));
        // A NIC that is passed through keeps a MAC of its own, which only the guest tells.
        let by_name = || Some(&live.state.network.get(configured("name").unwrap_or(name))?.hwaddr);
        let mut interface = Interface::new(configured("hwaddr").or_else(by_name)?);
        // A bridge in the guest takes over both the MAC and the addresses of its port.
        let own = live.state.network.values().filter(|seen| seen.hwaddr.eq_ignore_ascii_case(&interface.mac));
        let addresses: Vec<_> =
            own.flat_map(|seen| &seen.addresses).filter(|address| address.scope == "global").collect();
        for address in addresses.iter().filter_map(|address| address.address.parse::<IpAddr>().ok()) {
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
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::pulumi::Value;

    fn virtual_machine(processes: i64) -> View {
        let address = |address, scope| json!({"address": address, "scope": scope});
        let own =
            [address("fe80::1", "link"), address("2001:db8::216:3eff:fe00:1", "global"), address("ff02::2", "global")];
        let live = json!({
            "type": "virtual-machine",
            "status_code": 103,
            "config": {"volatile.eth0.hwaddr": "00:16:3E:00:00:01"},
            "expanded_devices": {"eth0": {"type": "nic"}, "root": {"type": "disk"}},
            "state": {"processes": processes, "network": {
                "docker0": {"hwaddr": "02:42:00:00:00:01", "addresses": [address("172.17.0.1", "global")]},
                "enp5s0": {"hwaddr": "00:16:3e:00:00:01", "addresses": own},
            }},
        });
        View::from_parts(Instance::deserialize(&live).unwrap(), Document::deserialize(&live).unwrap(), live, None)
    }

    #[test]
    fn only_global_addresses_of_own_nics_count_by_device_name() {
        let expected = json!({"eth0": {"mac": "00:16:3e:00:00:01", "ipv4": [], "ipv6": ["2001:db8::216:3eff:fe00:1"]}});
        assert_eq!(virtual_machine(12).snapshot(None)["status"]["interfaces"], expected);
    }

    #[test]
    fn an_address_that_incus_only_guesses_does_not_count() {
        assert_eq!(virtual_machine(-1).interfaces.chosen_addresses(&Value::Null), [None, None]);
    }
}
