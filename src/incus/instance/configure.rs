//! Changes an instance's configuration in place, and knows which changes need a restart.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;

use super::State;
use super::machine::Machine;
use super::view::{self, READY_KEY};
use crate::incus::Incus;
use crate::incus::client::ApiError;
use crate::incus::shared_keys::{self, Owned};
use crate::lifecycle::Operation;
use crate::machine::refuse_restart;
use crate::pulumi::Path;

/// A container accepts these while it runs, and goes on without them. The server's own `liveupdate` flags are no
/// guide: they are also "no" for keys such as `boot.autostart`, which need no restart to do their job.
const CONTAINER_READS_AT_BOOT: [&str; 10] = [
    "limits.kernel.",
    "linux.sysctl.",
    "nvidia.",
    "oci.",
    "raw.idmap",
    "raw.lxc",
    "raw.seccomp",
    "security.idmap.",
    "security.privileged",
    "security.syscalls.",
];

/// A running virtual machine refuses all other keys.
const VIRTUAL_MACHINE_TAKES_LIVE: [&str; 13] = [
    "boot.",
    "cloud-init.",
    "cluster.evacuate",
    "environment.",
    "image.",
    "limits.cpu",
    "limits.memory",
    "security.agent.metrics",
    "security.guestapi",
    "security.protection.",
    "snapshots.",
    "user.",
    "volatile.",
];
const VIRTUAL_MACHINE_COLD_KEYS: [&str; 2] = ["limits.memory.hugepages", "limits.cpu.nodes"];
const VIRTUAL_MACHINE_COLD_DEVICES: [&str; 3] = ["tpm", "pci", "gpu"];

fn changed_keys<'a>(before: &'a Json, after: &'a Json, map: &'a str) -> impl Iterator<Item = &'a String> {
    let keys: BTreeSet<_> = [before, after]
        .into_iter()
        .filter_map(|document| document[map].as_object())
        .flat_map(|map| map.keys())
        .collect();
    keys.into_iter().filter(move |key| before[map][key] != after[map][key])
}

/// The inputs whose change, from one document to the other, takes effect only in a new boot.
pub fn needing_restart(before: &Json, after: &Json) -> Vec<Path> {
    let is_virtual_machine = view::is_virtual_machine(before);
    let has_prefix = |key: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
    let keys = changed_keys(before, after, "config").filter(|key| match is_virtual_machine {
        true => !has_prefix(key, &VIRTUAL_MACHINE_TAKES_LIVE) || has_prefix(key, &VIRTUAL_MACHINE_COLD_KEYS),
        false => has_prefix(key, &CONTAINER_READS_AT_BOOT),
    });
    let is_cold = |device: &Json| VIRTUAL_MACHINE_COLD_DEVICES.iter().any(|r#type| device["type"] == *r#type);
    let devices = changed_keys(before, after, "devices")
        .filter(|name| is_virtual_machine && (is_cold(&before["devices"][name]) || is_cold(&after["devices"][name])));
    keys.map(|key| Path::of(&["config", key])).chain(devices.map(|name| Path::of(&["devices", name]))).collect()
}

pub fn warn_of_cloud_init(operation: &Operation, before: &Json, after: &Json) {
    for key in changed_keys(before, after, "config").filter(|key| key.starts_with("cloud-init.")) {
        let advice = "name it in the resource option replaceOnChanges to get one";
        operation
            .warn(format!("{}: the change takes effect only in a new instance; {advice}", Path::of(&["config", key])));
    }
}

impl Machine<'_> {
    pub async fn configure(&mut self) -> Result<()> {
        let (inputs, wanted) = (&self.want.raw_inputs, Owned::by(&self.want.raw_inputs));
        let document = shared_keys::merged(&self.view.live, inputs, &self.state.owned);
        if let Some(old) = &self.want.old {
            self.state.owned.warn_of_kept_keys(self.operation, &old.inputs, inputs);
        }
        if document != self.view.live {
            warn_of_cloud_init(self.operation, &self.view.live, &document);
            let was_due = self.state.restart_after.clone();
            self.prepare_restart(&document).await?;
            self.state.owned = self.state.owned.and(&wanted);
            self.save();
            let change = |live: &Json| Ok(shared_keys::merged(live, inputs, &self.state.owned));
            let result = modify(self.incus, self.operation, &self.state, change).await;
            if result.as_ref().is_err_and(|error| !ApiError::is_unanswered(error)) {
                // Only what the server took needs a restart.
                let before = self.view.live.clone();
                self.read_again().await?;
                if needing_restart(&before, &self.view.live).is_empty() {
                    self.state.restart_after = was_due;
                    self.save();
                }
            }
            result.with_context(|| format!("cannot update {}", self.state.subject()))?;
            self.read_again().await?;
        }
        self.state.owned = wanted;
        Ok(())
    }

    async fn prepare_restart(&mut self, document: &Json) -> Result<()> {
        let reasons = needing_restart(&self.view.live, document);
        if reasons.is_empty() || view::is_stopped(&self.view.live) {
            return Ok(());
        }
        if !self.want.inputs.allow_restart {
            refuse_restart(&reasons, "running")?;
        }
        if view::is_virtual_machine(&self.view.live) {
            return self.stop().await;
        }
        self.state.restart_after = Some(view::boot(&self.view.live).to_owned());
        Ok(())
    }
}

/// [`Incus::modify`] for our instance and no other.
///
/// The server checks the ETag first and writes a moment later, so a write can undo a Ready that the guest
/// signalled in between. The guest will not signal again, so we put it back.
pub async fn modify(
    incus: &Incus,
    operation: &Operation,
    state: &State,
    change: impl Fn(&Json) -> Result<Json>,
) -> Result<()> {
    let mut events = operation.retry(|| async { Ok(incus.subscribe(&state.project, &state.name).await?) }).await?;
    let change_ours = |live: &Json| {
        ensure!(state.covers(live), "it was deleted and made again by someone else");
        change(live)
    };
    let wrote = incus.modify(operation, &state.url(), change_ours).await?;
    let events = events.drain();
    let signalled = events.iter().any(|event| &*event.action == "instance-ready");
    if wrote && signalled && events.iter().all(|event| ["instance-ready", "instance-updated"].contains(&&*event.action))
    {
        let restore = |live: &Json| {
            let mut document = live.clone();
            document["config"][READY_KEY] = "true".into();
            Ok(document)
        };
        incus.modify(operation, &state.url(), restore).await?;
    }
    Ok(())
}
