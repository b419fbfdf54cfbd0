//! What is known of the steps before they run.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::inputs::Inputs;
use super::state::State;
use crate::incus::client::{Incus, Url};
use crate::incus::guest::VOCABULARY;
use crate::incus::steps::Outputs;
use crate::lifecycle::{Check, Description, Forecast, Nesting, Objections, Operation, Plan, Prior, Rehearsal};
use crate::pulumi::{Diff, Path, Value};

pub struct Steps(pub Arc<Incus>);

impl Plan for Steps {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn description(&self) -> Description {
        Description { detects_drift: true, ..Description::of_wait::<Inputs, Outputs>("ready:incus:Steps", VOCABULARY) }
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        inputs.check(check);
    }

    fn diff(old: &Prior<Self>, new: &Inputs, diff: &mut Diff) -> Result<()> {
        if new.project.get().is_none_or(|project| *project == old.state.project) {
            diff.update_in_place(new.project.path());
        }
        // In one instance, the old delete steps must not undo what the new steps have done.
        diff.delete_before_replace |= diff.replacing.is_empty();
        new.schedule().amend(&old.state.steps, diff);
        Ok(())
    }

    async fn preview(
        &self,
        operation: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        forecast: &mut Forecast<'_>,
    ) -> Result<()> {
        let Some((old, diff)) = old else {
            new.schedule().forecast(operation, None, forecast);
            return Ok(());
        };
        let mut progress = old.state.progress_with(new);
        if old.is_fresh_import {
            progress.assume_once_steps_have_run(operation, new.steps.items());
        }
        let runs_steps = new.schedule().forecast(operation, Some((&progress, &old.outputs)), forecast);
        if !new.project.marks().is_given() {
            forecast.keep("project");
        }
        // An update with no change is due because the instance is made again. A step may change any address.
        let waits_anew = ["readyConditions", "triggers"].iter().any(|key| diff.touches(&Path::of(&[key])));
        if old.is_current() && !diff.changes.is_empty() && !runs_steps && !waits_anew {
            ["status", "ipv4Address", "ipv6Address", "macAddress", "interfaces"]
                .iter()
                .for_each(|key| forecast.keep(key));
        }
        Ok(())
    }

    async fn rehearse(
        &self,
        operation: &Operation,
        Rehearsal { inputs, old, .. }: &Rehearsal<'_, Self>,
        objections: &mut Objections,
    ) -> Result<()> {
        let Some((name, project)) = inputs.instance.known().zip(inputs.project.known()) else { return Ok(()) };
        let project = self.0.project(project.as_deref(), old.map(|old| &old.state.project))?;
        let url = Url::instance(project, name);
        objections.note_missing(self.0.require(operation, &url, "instance", name).await.context("instance")).map(drop)
    }

    fn nesting(&self, inputs: &Inputs, state: Option<&State>) -> Nesting {
        let project = (inputs.project.get(), state.map(|state| &state.project));
        Nesting {
            inside: Vec::from_iter(self.0.container("instance", project, inputs.instance.known())),
            ..Nesting::default()
        }
    }

    fn conceal(state: Option<&State>, _: &Value, outputs: &mut Value) {
        state.inspect(|state| state.steps.conceal_results(outputs));
    }
}
