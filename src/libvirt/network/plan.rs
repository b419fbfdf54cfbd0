//! What is known of a network without asking the daemon.

use std::sync::Arc;

use anyhow::Result;

use super::inputs::{Inputs, Outputs};
use crate::condition::Vocabulary;
use crate::libvirt::definition::Definition;
use crate::libvirt::dialect::{foresee_restart, sure_change, touches_any};
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::watch::ROOTS;
use crate::lifecycle::{Check, Description, Forecast, Operation, Plan, Prior, Readiness};
use crate::pulumi::{Declaration, Diff, NameRules, Value};

const VOCABULARY: Vocabulary =
    Vocabulary { types: &["Active"], phases: &["Active", "Inactive"], roots: ROOTS, ..Vocabulary::OPEN };

pub struct Network(pub Arc<Libvirt>);

impl Plan for Network {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = Definition;

    fn description(&self) -> Description {
        Description {
            token: "ready:libvirt:Network",
            inputs: Declaration::of::<Inputs>(),
            outputs: Declaration::of::<Outputs>(),
            naming: Some(NameRules { max_length: 63, lowercase: false }),
            readiness: Some(Readiness { vocabulary: VOCABULARY, rechecks: false }),
            detects_drift: true,
        }
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        inputs.check(check);
    }

    /// A replacement would have the same addresses, which two networks cannot have at once.
    fn diff(_: &Prior<Self>, _: &Inputs, diff: &mut Diff) -> Result<()> {
        diff.delete_before_replace = true;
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
        if old.unfinished.is_none() && *old.inputs.active {
            let before = &old.inputs;
            let pairs = [
                (&before.mode, &new.mode),
                (&before.bridge, &new.bridge),
                (&before.dns_domain, &new.dns_domain),
                (&before.xml, &new.xml),
            ];
            foresee_restart(&pairs.map(|(before, after)| sure_change(before, after)), &new.allow_restart, &new.active)?;
        }
        forecast.set(&["uuid"], old.state.uuid().into());
        if old.is_current() && !touches_any(diff, &[new.mode.marks(), new.bridge.marks(), new.xml.marks()]) {
            forecast.keep("bridge");
        }
        Ok(())
    }

    fn conceal(_: Option<&Definition>, _: &Value, _: &mut Value) {}
}
