//! An instance and its state.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Config, Devices, is_true, or_default, volume_of};

const STOPPED: u32 = 102;
const RUNNING: u32 = 103;
const FROZEN: u32 = 110;
const READY: u32 = 113;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Instance {
    r#type: String,
    pub status: String,
    status_code: u32,
    /// A boot is named by the time at which it began.
    #[serde(rename = "last_used_at")]
    pub boot: String,
    pub ephemeral: bool,
    #[serde(deserialize_with = "or_default")]
    pub expanded_config: Config,
    #[serde(deserialize_with = "or_default")]
    pub expanded_devices: Devices,
    #[serde(deserialize_with = "or_default")]
    pub state: InstanceState,
    #[serde(deserialize_with = "or_default")]
    pub snapshots: Vec<Snapshot>,
}

impl Instance {
    pub fn is_running(&self) -> bool {
        self.status_code == RUNNING || self.is_ready()
    }

    pub fn is_ready(&self) -> bool {
        self.status_code == READY
    }

    pub fn is_stopped(&self) -> bool {
        self.status_code == STOPPED
    }

    pub fn is_frozen(&self) -> bool {
        self.status_code == FROZEN
    }

    pub fn is_virtual_machine(&self) -> bool {
        self.r#type == "virtual-machine"
    }

    /// A container of an OCI image, which runs one program instead of an init system.
    pub fn is_application(&self) -> bool {
        self.is_on("volatile.container.oci")
    }

    /// Whether a custom volume is among its devices or those of its profiles.
    pub fn has_volume(&self) -> bool {
        self.expanded_devices.values().any(|device| volume_of(device).is_some())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.expanded_setting(key).is_some_and(is_true)
    }

    /// The value of a config key, whether the instance sets it or one of its profiles.
    pub fn expanded_setting(&self, key: &str) -> Option<&str> {
        self.expanded_config.get(key).map(String::as_str)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct InstanceState {
    pub processes: i64,
    /// By the names that the guest has given its interfaces.
    #[serde(deserialize_with = "or_default")]
    pub network: BTreeMap<String, GuestInterface>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct GuestInterface {
    pub hwaddr: String,
    #[serde(deserialize_with = "or_default")]
    pub addresses: Vec<GuestAddress>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct GuestAddress {
    pub address: String,
    pub scope: String,
}

#[derive(Clone, Deserialize)]
pub struct Snapshot {
    pub name: String,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum InstanceType {
    #[default]
    Container,
    VirtualMachine,
}
