//! What is known of an object without asking the cluster.

use std::sync::Arc;

use anyhow::Result;

use super::inputs::{self, Inputs};
use super::outputs::Outputs;
use super::rehearsal::dry_run;
use super::state::State;
use crate::kubernetes::baseline::Baseline;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::locator::group_of;
use crate::kubernetes::nesting;
use crate::kubernetes::object::{self, VOCABULARY};
use crate::kubernetes::rehearsal::rehearse_kind;
use crate::lifecycle::{
    Check, Description, Forecast, Nesting, Objections, Operation, Plan, Prior, Readiness, Rehearsal,
};
use crate::pulumi::{Declaration, Diff, NameRules, Path, Value};

pub struct CustomResource(pub Arc<Cluster>);

impl CustomResource {
    pub const TOKEN: &str = "ready:kubernetes:CustomResource";
}

fn holds_data(inputs: &Inputs) -> bool {
    nesting::holds_data(group_of(&inputs.api_version), &inputs.kind, inputs.spec.get().unwrap_or_default())
}

impl Plan for CustomResource {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn description(&self) -> Description {
        Description {
            token: Self::TOKEN,
            inputs: Declaration::of::<Inputs>(),
            outputs: Declaration::of::<Outputs>(),
            // As long as the strictest built-in kind, CronJob, allows.
            naming: Some(NameRules { max_length: 52, lowercase: true }),
            readiness: Some(Readiness { vocabulary: VOCABULARY, rechecks: false }),
            detects_drift: false,
        }
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        inputs::check(inputs, check);
    }

    fn diff(old: &Prior<Self>, new: &Inputs, diff: &mut Diff) -> Result<()> {
        let (recorded, namespace) = (&old.state.locator, &new.metadata.namespace);
        if namespace.get().zip(recorded.namespace.as_ref()).is_none_or(|(new, recorded)| new == recorded) {
            diff.update_in_place(namespace.path());
        }
        if new.api_version.known().is_some_and(|new| group_of(new) != group_of(&recorded.api_version)) {
            diff.replace_for(new.api_version.path());
        }
        // Its namespace usually changes because that is replaced, which says nothing of what is to become of the data.
        if holds_data(&old.inputs) && diff.replacing.iter().all(|path| path == namespace.path()) {
            diff.refuse_replacing(&recorded.to_string())?;
        }
        Ok(())
    }

    async fn preview(
        &self,
        _: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        forecast: &mut Forecast<'_>,
    ) -> Result<()> {
        let state = old.map(|(old, _)| &old.state);
        let uid = state.and_then(|state| state.claim.uid.as_deref());
        forecast.set(&["metadata", "uid"], uid.map_or(Value::Unknown, Value::from));
        if !new.metadata.namespace.marks().is_given() {
            let namespace = state.map(|state| state.locator.namespace.as_deref().map_or(Value::Null, Value::from));
            forecast.set(&["metadata", "namespace"], namespace.unwrap_or(Value::Unknown));
        }
        if new.kind.known().is_some_and(|kind| kind != "Secret") {
            forecast.omit("secretData");
        }
        Ok(())
    }

    async fn rehearse(
        &self,
        operation: &Operation,
        rehearsal: &Rehearsal<'_, Self>,
        objections: &mut Objections,
    ) -> Result<()> {
        let named = (&rehearsal.inputs.api_version, &rehearsal.inputs.kind);
        let Some(kind) = rehearse_kind(&self.0, operation, named, objections).await? else { return Ok(()) };
        dry_run(&self.0, operation, &kind, rehearsal, objections).await
    }

    fn nesting(&self, inputs: &Inputs, state: Option<&State>) -> Nesting {
        let (group, spec) = (group_of(&inputs.api_version), inputs.spec.get().unwrap_or_default());
        let is = match (group, inputs.kind.as_str()) {
            ("", "Namespace") => inputs.metadata.name.as_deref().map(nesting::namespace),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                let defined = spec["group"].as_str().zip(spec["names"]["kind"].as_str());
                defined.map(|(group, kind)| nesting::definition_of(group, kind))
            }
            _ => None,
        };
        let namespace = state.and_then(|state| state.locator.namespace.as_deref()).map(nesting::namespace);
        let inside = namespace.into_iter().chain([nesting::definition_of(group, &inputs.kind)]).collect();
        Nesting { is, deletes_contents: true, inside, holds_data: holds_data(inputs) }
    }

    fn unwanted_outputs(inputs: &Inputs) -> &'static [&'static str] {
        if *inputs.store_object == Some(false) { &["object", "spec", "otherFields"] } else { &[] }
    }

    fn holds_digests(state: &State) -> bool {
        state.baseline.as_ref().is_some_and(Baseline::holds_digest)
    }

    fn conceal(_: Option<&State>, inputs: &Value, outputs: &mut Value) {
        let at = Path::of(&["object"]);
        if let Some(object) = outputs.get_mut(&at) {
            [Some(inputs), inputs.field("otherFields")]
                .into_iter()
                .flatten()
                .for_each(|model| object.conceal_like(model));
        }
        object::conceal_secret(outputs, &at);
    }
}
