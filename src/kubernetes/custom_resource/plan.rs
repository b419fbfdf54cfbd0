//! What is known of an object without asking the cluster.

use std::sync::Arc;

use anyhow::Result;

use super::inputs::Inputs;
use super::outputs::Outputs;
use super::state::State;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::containment;
use crate::kubernetes::locator::group_of;
use crate::kubernetes::object::{self, VOCABULARY};
use crate::kubernetes::watch::refuse_unprobeable;
use crate::lifecycle::{Containment, Description, Operation, Plan, PlannedOutputs, Prior, Readiness};
use crate::pulumi::{Diff, NameRules, Path, Value};

pub struct CustomResource(pub Arc<Cluster>);

impl CustomResource {
    pub const TOKEN: &str = "ready:kubernetes:CustomResource";
}

fn holds_data(inputs: &Inputs) -> bool {
    containment::holds_data(group_of(&inputs.api_version), &inputs.kind, inputs.spec.get().unwrap_or_default())
}

impl Plan for CustomResource {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    const DESCRIPTION: Description = Description {
        // As long as the strictest built-in kind, CronJob, allows.
        naming: Some(NameRules { max_length: 52, lowercase: true }),
        readiness: Some(Readiness::of(VOCABULARY)),
        digests_at: Some("/baseline/oldStatus"),
        ..Description::of(Self::TOKEN)
    };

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

    fn preview(
        operation: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        planned: &mut PlannedOutputs<'_>,
    ) -> Result<()> {
        if let Some((api_version, kind)) = new.api_version.known().zip(new.kind.known()) {
            refuse_unprobeable(operation.criteria(), api_version, kind)?;
        }
        let state = old.map(|(old, _)| &old.state);
        let uid = state.and_then(|state| state.claim.uid.as_deref());
        planned.set(&["metadata", "uid"], uid.map_or(Value::Unknown, Value::from));
        if !new.metadata.namespace.marks().is_given() {
            let namespace = state.map(|state| state.locator.namespace.as_deref().map_or(Value::Null, Value::from));
            planned.set(&["metadata", "namespace"], namespace.unwrap_or(Value::Unknown));
        }
        if new.kind.known().is_some_and(|kind| kind != "Secret") {
            planned.omit("secretData");
        }
        Ok(())
    }

    fn containment(&self, inputs: &Inputs, state: Option<&State>) -> Containment {
        let (group, spec) = (group_of(&inputs.api_version), inputs.spec.get().unwrap_or_default());
        let is = match (group, inputs.kind.as_str()) {
            containment::NAMESPACE => inputs.metadata.name.as_deref().map(containment::namespace),
            containment::DEFINITION => {
                let defined = spec["group"].as_str().zip(spec["names"]["kind"].as_str());
                defined.map(|(group, kind)| containment::definition_of(group, kind))
            }
            _ => None,
        };
        let namespace = state.and_then(|state| state.locator.namespace.as_deref()).map(containment::namespace);
        let inside = namespace.into_iter().chain([containment::definition_of(group, &inputs.kind)]).collect();
        Containment { is, inside, holds_data: holds_data(inputs) }
    }

    fn conceal(_: Option<&State>, inputs: &Value, outputs: &mut Value) {
        if inputs.field("storeObject").is_some_and(|stores| stores.to_json() == false) {
            ["object", "spec", "otherFields"].iter().for_each(|key| drop(outputs.remove(&Path::of(&[key]))));
        }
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
