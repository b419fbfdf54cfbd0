//! What is known of the child's wait without asking a cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde_json::json;

use super::inputs::{Inputs, Outputs};
use super::state::State;
use super::target::{Connection, Target};
use crate::kubernetes::client::Settings;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::object::{self, VOCABULARY};
use crate::lifecycle::{Container, Containment, Description, Operation, Plan, PlannedOutputs, Prior, Readiness};
use crate::pulumi::{Diff, Path, Value};
use crate::registry::Registry;

pub const TOKEN: &str = "ready:kubernetes:WaitForTargets";

pub struct WaitForTargets {
    /// Our own provider's settings. Those that choose a cluster are replaced by each target's.
    settings: Settings,
    /// By connection, so that all the waits in one cluster share their watches.
    clusters: Registry<OnceLock<Arc<Cluster>>>,
}

impl WaitForTargets {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: Settings { kube_namespace: None, ..settings.clone() }, clusters: Registry::default() }
    }

    pub(super) fn clusters(&self, inputs: &Inputs) -> Vec<Arc<Cluster>> {
        let connect = |connection: &Connection| {
            let Connection { kubeconfig, context: kube_context, cluster: cluster_override } = connection.clone();
            let settings = Settings { kubeconfig, kube_context, cluster_override, ..self.settings.clone() };
            Arc::clone(self.clusters.of(&json!(connection).to_string()).get_or_init(|| Cluster::new(settings).into()))
        };
        inputs.connections.items().iter().flatten().map(connect).collect()
    }
}

pub fn saved_objects(old: &Prior<WaitForTargets>) -> &[Value] {
    old.outputs.field("objects").map_or(&[], Value::items)
}

/// Whether a target's provider has written it since the last wait, although it may be as it was then.
fn has_news(new: &Inputs, old: &Prior<WaitForTargets>) -> bool {
    // A state of an earlier release has no times, but its inputs have gained them in a run without changes.
    let before = BTreeMap::from_iter(old.inputs.write_times().chain(&old.state.written));
    let is_later = |(uid, at)| before.get(uid).is_some_and(|before| *before != at);
    let objects = saved_objects(old);
    let has_passed = |target: &Option<Target>| target.as_ref().is_some_and(|it| old.state.has_passed(it, objects));
    old.state.has_lost_release || new.write_times().any(is_later) || !new.targets.items().iter().all(has_passed)
}

impl Plan for WaitForTargets {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    const DESCRIPTION: Description =
        Description { readiness: Some(Readiness::of(VOCABULARY)), ..Description::of(TOKEN) };

    fn diff(old: &Prior<Self>, new: &Inputs, diff: &mut Diff) -> Result<()> {
        new.shared.repetition.amend(diff);
        // A release has no uid by which another cluster would show.
        let may_have_moved = new.releases().next().is_some() && diff.touches(new.connections.path());
        diff.needs_update |= may_have_moved || has_news(new, old);
        Ok(())
    }

    fn preview(
        operation: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        planned: &mut PlannedOutputs<'_>,
    ) -> Result<()> {
        new.refuse_unprobeable(operation.criteria())?;
        new.shared.repetition.announce(operation, old.map(|(_, diff)| diff));
        let only_reconnects = |(old, diff): (&Prior<Self>, &Diff)| {
            old.is_current()
                && !diff.needs_update
                && diff.changes.keys().all(|path| path.starts_with(new.connections.path()))
        };
        if old.is_some_and(only_reconnects) {
            ["objects", "status"].into_iter().for_each(|key| planned.keep(key));
        }
        Ok(())
    }

    /// What has passed of a release goes with it when it is uninstalled.
    fn containment(&self, inputs: &Inputs, _: Option<&State>) -> Containment {
        let inside = inputs.releases().filter_map(|target| Container::named("release", target.name.as_ref())).collect();
        Containment { inside, ..Containment::default() }
    }

    fn conceal(_: Option<&State>, inputs: &Value, outputs: &mut Value) {
        for (index, secrets) in inputs.field("__secrets").map_or(&[][..], Value::items).iter().enumerate() {
            let path = Path::of(&["objects"]).index(index);
            outputs.get_mut(&path).into_iter().for_each(|object| object.conceal_like(secrets));
            object::conceal_in_anothers(outputs, &path);
            if let Some(status) = outputs.get_mut(&Path::of(&["status"])).filter(|_| index == 0) {
                let is_all_secret = matches!(secrets, Value::Secret(_));
                status.conceal_like(if is_all_secret {
                    secrets
                } else {
                    secrets.field("status").unwrap_or(&Value::Null)
                });
            }
        }
    }
}
