//! What a program gives and gets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::steps::{Results, Step};
use crate::incus::shared_keys::{Config, Devices};
use crate::lifecycle::check_duration;
use crate::machine::Interfaces;
use crate::pulumi::{Path, Problem, Value};

pub const LONGEST_NAME: usize = 63;

/// An Incus container or virtual machine that is done only when its `steps` have run and its `readyConditions`
/// hold. Its condition types are `Running`, `Ready`, `IPv4`, `IPv6`, `Agent` and `CloudInit`. Import id:
/// `[project/]name`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "`shared_keys` reads some of them by their keys")]
pub struct Inputs {
    /// The instance's name. The default is the resource's name with a random suffix.
    #[schemars(extend("x-replaces" = true))]
    pub name: Option<String>,
    /// An alias or fingerprint on the server, or `remote:alias`, such as `images:debian/12/cloud`. Without one
    /// the instance is empty.
    #[schemars(extend("x-replaces" = true))]
    pub image: Option<String>,
    /// `container` or `virtual-machine`.
    #[serde(default)]
    #[schemars(extend("x-replaces" = true))]
    pub r#type: Type,
    /// A description for people.
    description: Option<String>,
    /// The profiles to apply, in order. The default is `default`; an empty list means none.
    profiles: Option<Vec<String>>,
    /// Config keys to set, such as `limits.cpu`. Those that others set are left alone.
    config: Option<Config>,
    /// Devices by name, each with its properties as in Incus. Those that others add are left alone.
    devices: Option<Devices>,
    /// Whether the instance is to run. If not, nothing starts and nothing waits.
    #[serde(default = "yes")]
    pub running: bool,
    /// The project. The default is the one that it was made in; for a new one, the provider's `incusProject`.
    #[schemars(extend("x-replaces" = true))]
    pub project: Option<String>,
    /// In a cluster: the member, or `@group`, to create it on.
    #[schemars(extend("x-replaces" = true))]
    pub target: Option<String>,
    /// Whether a change that needs a restart may restart the instance, instead of failing.
    #[serde(default)]
    pub allow_restart: bool,
    /// How long the guest gets to shut down before it is stopped by force. The default is `60s`.
    stop_timeout: Option<String>,
    /// Files to write, commands to run and waits in between, in this order. Each runs again only if it changes.
    #[serde(default)]
    pub steps: Vec<Step>,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Type {
    #[default]
    Container,
    VirtualMachine,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The project that it is in.
    pub project: String,
    /// The status as Incus words it, such as `Running`, `Ready` or `Stopped`.
    pub status: String,
    /// A global IPv4 address of one of its own NICs, if it has one. It stays the same while the NIC has it.
    pub ipv4_address: Option<String>,
    /// A global IPv6 address of one of its own NICs, if it has one. It stays the same while the NIC has it.
    pub ipv6_address: Option<String>,
    /// The MAC address of the NIC that has `ipv4Address`, and else of its first NIC.
    pub mac_address: Option<String>,
    /// Its own NICs, by device name.
    pub interfaces: Interfaces,
    /// What each `run` step gave when it last ran, by the step's name.
    pub step_results: Results,
}

pub fn stays_stopped(inputs: &Value) -> bool {
    inputs.is_false("running")
}

pub fn check(inputs: &Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    check_duration(inputs, &Path::of(&["stopTimeout"]), &mut problems);
    if inputs.text_at(&["name"]).is_some_and(|name| !is_valid_name(name)) {
        let rule = "must be 1 to 63 letters, digits and hyphens, with no hyphen at either end, and not a plain number";
        problems.push(Problem::new(Path::of(&["name"]), rule));
    }
    for key in ["image", "project", "target"].into_iter().filter(|key| inputs.text_at(&[key]) == Some("")) {
        problems.push(Problem::new(Path::of(&[key]), "must not be empty; leave it out instead"));
    }
    problems
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        && !name.starts_with('-')
        && !name.ends_with('-')
        && !name.chars().all(|letter| letter.is_ascii_digit())
}
