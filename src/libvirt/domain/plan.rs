//! What is known of a domain without asking the daemon.

use std::sync::Arc;

use anyhow::Result;

use super::inputs::{Inputs, Outputs};
use super::rehearsal::rehearse;
use super::state::State;
use super::view::VOCABULARY;
use crate::libvirt::dialect::{foresee_restart, sure_change, touches_any};
use crate::libvirt::rpc::Libvirt;
use crate::lifecycle::{Check, Description, Forecast, Objections, Operation, Plan, Prior, Readiness, Rehearsal};
use crate::pulumi::{Declaration, Diff, NameRules, Path, Value};

pub struct Domain(pub Arc<Libvirt>);

impl Plan for Domain {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn description(&self) -> Description {
        Description {
            token: "ready:libvirt:Domain",
            inputs: Declaration::of::<Inputs>(),
            outputs: Declaration::of::<Outputs>(),
            naming: Some(NameRules { max_length: 63, lowercase: false }),
            readiness: Some(Readiness { vocabulary: VOCABULARY, rechecks: true }),
            detects_drift: true,
        }
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        inputs.check(check);
    }

    /// Two domains must not write to one disk, or have one MAC or UUID, at the same time.
    fn diff(Prior { inputs: old, .. }: &Prior<Self>, _: &Inputs, diff: &mut Diff) -> Result<()> {
        diff.delete_before_replace |= old.disks.is_some() || old.nics.is_some() || old.xml.is_some();
        Ok(())
    }

    async fn preview(
        &self,
        _: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        forecast: &mut Forecast<'_>,
    ) -> Result<()> {
        let Some((old, diff)) = old else { return Ok(()) };
        if old.unfinished.is_none() && *old.inputs.running {
            let before = &old.inputs;
            let seeds = before.cloud_init.get().zip(new.cloud_init.known().and_then(Option::as_ref));
            let changes = [
                sure_change(&before.name, &new.name),
                sure_change(&before.r#type, &new.r#type),
                sure_change(&before.memory_mib, &new.memory_mib),
                sure_change(&before.vcpus, &new.vcpus),
                sure_change(&before.cpu_mode, &new.cpu_mode),
                sure_change(&before.firmware, &new.firmware),
                sure_change(&before.architecture, &new.architecture),
                sure_change(&before.video, &new.video),
                sure_change(&before.graphics, &new.graphics),
                sure_change(&before.tpm, &new.tpm),
                seeds.filter(|(old, new)| old.files() != new.files()).map(|_| new.cloud_init.path()),
                sure_change(&before.xml, &new.xml),
            ];
            foresee_restart(&changes, &new.allow_restart, &new.running)?;
        }
        forecast.set(&["uuid"], old.state.definition.uuid().into());
        let may_boot = touches_any(diff, &new.parts())
            || touches_any(diff, &[new.name.marks(), new.cloud_init.marks(), new.xml.marks(), new.running.marks()]);
        if old.is_current() && !may_boot && !diff.touches(&Path::of(&["readyConditions"])) {
            ["status", "ipv4Address", "ipv6Address", "interfaces"].into_iter().for_each(|key| forecast.keep(key));
        }
        Ok(())
    }

    async fn rehearse(
        &self,
        operation: &Operation,
        rehearsal: &Rehearsal<'_, Self>,
        objections: &mut Objections,
    ) -> Result<()> {
        rehearse(&self.0, operation, rehearsal, objections).await
    }

    fn conceal(_: Option<&State>, _: &Value, _: &mut Value) {}
}
