//! Says what an update will leave as it is, so that dependents show no change for it.

use anyhow::Result;

use super::inputs::stays_stopped;
use super::{Instance, configure, steps};
use crate::lifecycle::{Operation, Prior};
use crate::machine::{refuse_restart, restart_is_refused};
use crate::pulumi::{Diff, Path, Value};

pub fn preview(
    operation: &Operation,
    old: Option<&Prior<Instance>>,
    inputs: &Value,
    outputs: &mut Value,
) -> Result<()> {
    let due = steps::announce_due(operation, inputs, old.map(|old| &old.state.steps));
    let Some(old) = old else { return Ok(()) };
    old.state.owned.warn_of_kept_keys(operation, &old.inputs, inputs);
    if inputs.field("project").is_none() {
        outputs.set(&Path::of(&["project"]), old.state.project.as_str().into());
    }

    let (before, after) = (old.inputs.to_json(), inputs.to_json());
    let was_running = matches!(old.outputs.text_at(&["status"]), Some("Running" | "Ready"));
    let restarts =
        if was_running && !stays_stopped(inputs) { configure::needing_restart(&before, &after) } else { Vec::new() };
    // After a failed update the old inputs are not what is live, so only the update itself can tell.
    if old.unfinished.is_none() {
        configure::warn_of_cloud_init(operation, &before, &after);
        if restart_is_refused(inputs, "running") {
            refuse_restart(restarts.iter().filter(|path| inputs.is_known(path)), "running")?;
        }
    }

    let diff = Diff::between(&old.inputs, inputs);
    let changes = |key| diff.touches(&Path::of(&[key]));
    let same_boot = old.unfinished.is_none() && !changes("running") && restarts.is_empty();
    let has_nic_change =
        [&old.inputs, inputs].into_iter().filter_map(|inputs| inputs.field("devices")).any(|devices| {
            let is_changed_nic = |(name, device): (&String, &Value)| {
                device.text_at(&["type"]).is_none_or(|r#type| r#type == "nic" || r#type == "none")
                    && diff.touches(&Path::of(&["devices", name]))
            };
            *devices.revealed() == Value::Unknown || devices.entries().any(is_changed_nic)
        });
    let same_nics = !has_nic_change && !changes("profiles");
    let waits_anew = changes("readyConditions") || !due.is_empty();

    for (key, stays) in [
        ("status", same_boot && (!waits_anew || old.outputs.text_at(&["status"]) == Some("Ready"))),
        ("macAddress", same_nics && old.unfinished.is_none()),
        ("interfaces", same_boot && same_nics && (!waits_anew || old.outputs.field("ipv4Address").is_some())),
        ("ipv4Address", same_boot && same_nics),
        ("ipv6Address", same_boot && same_nics),
    ] {
        match old.outputs.field(key) {
            Some(earlier) if stays => outputs.set(&Path::of(&[key]), earlier.clone()),
            None if stays && !waits_anew => outputs.set(&Path::of(&[key]), Value::Null),
            _ => {}
        }
    }
    outputs.set(&Path::of(&["stepResults"]), steps::foreseen_results(inputs, &due, &old.outputs));
    Ok(())
}
