//! What a program gives.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::incus::api::{Config, Devices, InstanceType, volume_of};
use crate::incus::shared_keys::{self, Declared};
use crate::incus::steps::{self, Schedule, Step};
use crate::lifecycle::{Check, Checkable, check_duration};
use crate::machine::check_switch;
use crate::pulumi::Input;

pub const LONGEST_NAME: usize = 63;

/// An Incus container or virtual machine that is done only when its `steps` have run and its `readyConditions`
/// hold. Its condition types are `Running`, `Ready`, `IPv4`, `IPv6`, `Agent` and `CloudInit`. Import id:
/// `[project/]name`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The instance's name. The default is the resource's name with a random suffix.
    #[schemars(extend("x-replaces" = true, "x-identity" = true, "x-name" = true))]
    pub name: Input<Option<String>>,
    /// An alias or fingerprint on the server, or `remote:alias`, such as `images:debian/12/cloud`. Without one
    /// the instance is empty.
    #[schemars(extend("x-replaces" = true))]
    pub image: Input<Option<String>>,
    /// `container` or `virtual-machine`.
    #[schemars(extend("x-replaces" = true, "default" = "container"))]
    pub r#type: Input<InstanceType>,
    /// A description for people.
    pub description: Input<Option<String>>,
    /// The profiles to apply, in order. The default is `default`; an empty list means none.
    pub profiles: Input<Option<Vec<String>>>,
    /// Config keys to set, such as `limits.cpu`. Those that others set are left alone.
    pub config: Input<Option<Config>>,
    /// Devices by name, each with its properties as in Incus. Those that others add are left alone.
    pub devices: Input<Option<Devices>>,
    /// Whether the instance is to run. If not, nothing starts and nothing waits.
    #[schemars(extend("default" = true))]
    pub running: Input<bool>,
    /// Whether to stop it once its steps have run and its conditions hold, and to start it again only for steps that are
    /// due. This makes it a builder for an `Image`.
    pub stop_when_ready: Input<Option<bool>>,
    /// The project. The default is the one that it was made in; for a new one, the provider's `incusProject`.
    #[schemars(extend("x-replaces" = true, "x-identity" = true))]
    pub project: Input<Option<String>>,
    /// In a cluster: the member, or `@group`, to create it on.
    #[schemars(extend("x-replaces" = true))]
    pub target: Input<Option<String>>,
    /// Whether a change that needs a restart may restart the instance, instead of failing.
    pub allow_restart: Input<Option<bool>>,
    /// How long the guest gets to shut down before it is stopped by force. The default is `60s`.
    pub stop_timeout: Input<Option<String>>,
    /// Files to write, commands to run and waits in between, in this order. Each runs again only if it changes.
    #[schemars(extend("x-input-only" = true))]
    pub steps: Input<Option<Vec<Step>>>,
    /// Steps to run before the instance is deleted. A stopped instance is started for them.
    #[schemars(extend("x-input-only" = true, "x-policy" = true))]
    pub delete_steps: Input<Option<Vec<Step>>>,
}

impl Inputs {
    pub fn declared(&self) -> Declared {
        let declared = Declared::of(&self.description, &self.config).with_devices(&self.devices);
        Declared { profiles: self.profiles.get().cloned(), ..declared }
    }

    pub fn schedule(&self) -> Schedule<'_> {
        let takes_files_while_stopped = self.r#type.known() == Some(&InstanceType::Container);
        let (stays_stopped, stops_when_ready) = (self.running.known() == Some(&false), self.stops_when_ready());
        Schedule { steps: &self.steps, takes_files_while_stopped, stays_stopped, stops_when_ready }
    }

    pub fn stops_when_ready(&self) -> bool {
        *self.stop_when_ready == Some(true)
    }

    /// The addresses of its devices that no other instance can have at the same time.
    pub fn fixed_addresses(&self) -> impl Iterator<Item = &String> {
        self.devices.get().into_iter().flat_map(Devices::values).flat_map(fixed_addresses)
    }

    /// The pool and the name of each custom volume that it uses.
    pub fn volumes(&self) -> impl Iterator<Item = (&String, &String)> {
        self.devices.get().into_iter().flat_map(Devices::values).filter_map(volume_of)
    }
}

pub fn fixed_addresses(device: &Config) -> impl Iterator<Item = &String> {
    let is_on_the_host = device.get("bind").is_none_or(|side| side == "host");
    let given = ["ipv4.address", "ipv6.address", "hwaddr", "listen"].into_iter().filter_map(|key| device.get(key));
    given.filter(move |address| is_on_the_host && !["", "none"].contains(&address.as_str()))
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        && !name.starts_with('-')
        && !name.ends_with('-')
        && !name.chars().all(|letter| letter.is_ascii_digit())
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        check_duration(&self.stop_timeout, &mut check.problems);
        if self.name.get().is_some_and(|name| !is_valid_name(name)) {
            let rule =
                "must be 1 to 63 letters, digits and hyphens, with no hyphen at either end, and not a plain number";
            check.refuse(&self.name, rule);
        }
        for input in [&self.image, &self.project, &self.target].into_iter().filter(|input| input.as_deref() == Some(""))
        {
            check.refuse(input, "must not be empty; leave it out instead");
        }
        check_switch(&self.running, check);
        if self.stops_when_ready() && self.running.known() == Some(&false) {
            check.refuse(&self.stop_when_ready, "does not go with running: false, with which no step would run");
        }
        shared_keys::check_config(&self.config, check);
        shared_keys::check_devices(&self.devices, check);
        steps::check(&self.steps, check);
        steps::check_delete_steps(&self.delete_steps, check);
    }
}
