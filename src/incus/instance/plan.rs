//! What is known of an instance without asking the server.

use std::sync::Arc;

use anyhow::Result;

use super::inputs::{Inputs, LONGEST_NAME, Outputs};
use super::preview::preview;
use super::rehearsal::rehearse;
use super::state::State;
use crate::incus::client::Incus;
use crate::incus::guest::VOCABULARY;
use crate::lifecycle::{
    Check, Container, Description, Forecast, Nesting, Objections, Operation, Plan, Prior, Readiness, Rehearsal,
};
use crate::pulumi::{Change, Declaration, Diff, NameRules, Path, Value};

pub struct Instance(pub Arc<Incus>);

impl Plan for Instance {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn description(&self) -> Description {
        Description {
            token: "ready:incus:Instance",
            inputs: Declaration::of::<Inputs>(),
            outputs: Declaration::of::<Outputs>(),
            naming: Some(NameRules { max_length: LONGEST_NAME, lowercase: false }),
            readiness: Some(Readiness { vocabulary: VOCABULARY, rechecks: true }),
            detects_drift: true,
            holds_data: false,
        }
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        inputs.check(check);
    }

    fn diff(old: &Prior<Self>, new: &Inputs, diff: &mut Diff) -> Result<()> {
        if new.project.get().is_none_or(|project| *project == old.state.project) {
            diff.update_in_place(new.project.path());
        }
        // The server cannot give these back, so after an import they are only filled in.
        for (before, after) in [(&old.inputs.image, &new.image), (&old.inputs.target, &new.target)] {
            if old.state.imported && (before.is_absent() || after.is_absent()) {
                diff.update_in_place(after.path());
            }
        }
        // Two instances must not write to one volume at the same time.
        diff.delete_before_replace |= old.inputs.volumes().next().is_some();
        for index in new.schedule().due(&old.state.steps) {
            let step = new.steps.path().index(index);
            if !diff.touches(&step) {
                diff.changes.insert(step, Change::Updated);
            }
        }
        Ok(())
    }

    async fn preview(
        &self,
        operation: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        forecast: &mut Forecast<'_>,
    ) -> Result<()> {
        let schedule = new.schedule();
        let due = schedule.due(&old.map(|(old, _)| old.state.steps.clone()).unwrap_or_default());
        schedule.announce(operation, &due);
        let Some((old, diff)) = old else { return Ok(()) };
        forecast.set(&["stepResults"], schedule.foreseen_results(&due, old.outputs.field("stepResults")));
        preview(operation, old, new, diff, !due.is_empty(), forecast)
    }

    async fn rehearse(
        &self,
        operation: &Operation,
        rehearsal: &Rehearsal<'_, Self>,
        objections: &mut Objections,
    ) -> Result<()> {
        rehearse(&self.0, operation, rehearsal, objections).await
    }

    fn nesting(_: &Inputs, state: Option<&State>) -> Nesting {
        Nesting {
            is: None,
            inside: Container::named("project", state.map(|state| &state.project)).into_iter().collect(),
        }
    }

    fn conceal(state: Option<&State>, _: &Value, outputs: &mut Value) {
        let names = state.into_iter().flat_map(|state| state.steps.secret_results());
        names.for_each(|name| outputs.conceal(&Path::of(&["stepResults", name])));
    }
}
