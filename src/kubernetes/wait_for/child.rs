//! The resource that waits for a `WaitFor`. It is not in the schema, so no program declares one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::state::State;
use super::target::{Connection, Target, Written};
use crate::condition::Criteria;
use crate::kubernetes::client::Settings;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::group::{Goal, Group, Member, Object};
use crate::kubernetes::helm::{self, History, OwnRevision, Release, Skip};
use crate::kubernetes::locator::Locator;
use crate::kubernetes::object::{self, LAST_APPLIED_ANNOTATION, VOCABULARY};
use crate::kubernetes::wait_for_release;
use crate::kubernetes::watch::refuse_unprobeable;
use crate::lifecycle::{
    Applied, Check, Checkable, Container, Containment, Description, Desired, Ledger, Operation, Plan, PlannedOutputs,
    Prior, Readiness, Refreshed, Resource,
};
use crate::pulumi::{Diff, Input, Path, Value};
use crate::registry::Registry;
use crate::waiter::{Repetition, by_one_deadline};

pub const TOKEN: &str = "ready:kubernetes:WaitForTargets";

pub struct WaitForTargets {
    /// Our own provider's settings. Those that choose a cluster are replaced by each target's.
    settings: Settings,
    /// By connection, so that all the waits in one cluster share their watches.
    clusters: Registry<OnceLock<Arc<Cluster>>>,
}

/// The inputs that the component passes on as they are.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Shared {
    #[serde(flatten)]
    repetition: Repetition,
    /// The objects of a release or a chart not to wait for, each as `Kind` or `Kind/name`.
    skip: Input<Option<Vec<String>>>,
    /// Whether to trust a status although it may be from before the target's last change.
    ignore_observed_generation: Input<Option<bool>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    /// New credentials are no reason to wait again, and another cluster shows in the targets' uids.
    #[schemars(extend("x-input-only" = true, "x-policy" = true))]
    #[schemars(with = "Input<Option<Vec<Connection>>>")]
    connections: Input<Option<Vec<Option<Connection>>>>,
    #[schemars(extend("x-input-only" = true))]
    #[schemars(with = "Input<Option<Vec<Target>>>")]
    targets: Input<Option<Vec<Option<Target>>>>,
    #[serde(rename = "__written")]
    #[schemars(extend("x-input-only" = true))]
    written: Input<Option<Vec<Written>>>,
    #[serde(flatten)]
    shared: Shared,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The targets' objects as they were when they passed, in the order of `targets`. For a release it is a summary,
    /// whose `status` has `revision` and `resources`.
    #[schemars(extend("x-observed" = true))]
    objects: Vec<Json>,
    /// The status of the first target.
    #[schemars(extend("x-observed" = true))]
    status: Option<Json>,
}

impl WaitForTargets {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: Settings { kube_namespace: None, ..settings.clone() }, clusters: Registry::default() }
    }

    fn clusters(&self, inputs: &Inputs) -> Vec<Arc<Cluster>> {
        let connect = |connection: &Connection| {
            let Connection { kubeconfig, context: kube_context, cluster: cluster_override } = connection.clone();
            let settings = Settings { kubeconfig, kube_context, cluster_override, ..self.settings.clone() };
            Arc::clone(self.clusters.of(&json!(connection).to_string()).get_or_init(|| Cluster::new(settings).into()))
        };
        inputs.connections.items().iter().flatten().map(connect).collect()
    }
}

impl Inputs {
    fn targets(&self) -> impl Iterator<Item = &Target> {
        self.targets.items().iter().flatten()
    }

    fn releases(&self) -> impl Iterator<Item = &Target> {
        self.targets().filter(|target| target.revision.is_some())
    }

    fn refuse_unprobeable(&self, criteria: &Criteria) -> Result<()> {
        let objects = self.targets().filter(|target| target.revision.is_none());
        let mut kinds = objects.filter_map(|target| target.api_version.as_ref().zip(target.kind.as_ref()));
        kinds.try_for_each(|(api_version, kind)| refuse_unprobeable(criteria, api_version, kind))
    }

    fn targets_as_written(&self) -> impl Iterator<Item = (&Target, Option<&Written>)> {
        let targets = self.targets.items().iter().enumerate();
        targets.filter_map(|(index, target)| Some((target.as_ref()?, self.written.items().get(index))))
    }

    /// Whether a target's provider has written it since the last wait, although it may be as it was then.
    fn has_news_for(&self, old: &Prior<WaitForTargets>) -> bool {
        // A state of an earlier release has no times, but its inputs have gained them in a run without changes.
        let before = BTreeMap::from_iter(old.inputs.write_times().chain(&old.state.written));
        let is_later = |(uid, at)| before.get(uid).is_some_and(|before| *before != at);
        let objects = old.outputs.field("objects").map_or(&[][..], Value::items);
        let has_passed = |target: &Option<Target>| target.as_ref().is_some_and(|it| old.state.has_passed(it, objects));
        old.state.has_lost_release || self.write_times().any(is_later) || !self.targets.items().iter().all(has_passed)
    }

    fn write_times(&self) -> impl Iterator<Item = (&String, &String)> {
        self.targets_as_written().filter_map(|(target, written)| target.uid.as_ref().zip(written?.at.as_ref()))
    }

    fn group<'a>(
        &self,
        clusters: &'a [Arc<Cluster>],
        operation: &'a Operation,
        healthy: &'a Criteria,
        old: Option<&Prior<WaitForTargets>>,
    ) -> Result<Group<'a>> {
        let members = self.targets_as_written().map(|(target, written)| {
            let goal = self.goal(target, written, old)?;
            Ok(Member::new(cluster_of(target, clusters)?, operation, goal, operation.criteria()))
        });
        Ok(Group::new(operation, members.collect::<Result<Vec<_>>>()?, healthy))
    }

    fn goal(&self, target: &Target, written: Option<&Written>, old: Option<&Prior<WaitForTargets>>) -> Result<Goal> {
        let [api_version, kind, name] =
            [&target.api_version, &target.kind, &target.name].map(|text| text.clone().unwrap_or_default());
        if let Some(number) = target.revision {
            if let Some(fault) = helm::name_fault(&name) {
                bail!("the name of a target {fault}");
            }
            let namespace = target.namespace.as_deref().unwrap_or("default");
            let own = OwnRevision {
                number,
                chart_version: written.and_then(|written| written.chart_version.clone()),
                values_digest: written.and_then(|written| written.values_digest.clone()),
            };
            let mut release = Release::new(&name, namespace, Some(own), self.shared.skip.items());
            release.history = old.map(|old| old.state.releases.clone()).unwrap_or_default();
            return Ok(Goal::Release(release));
        }
        let mut object = Object {
            uid: target.uid.clone(),
            ignores_generation: *self.shared.ignore_observed_generation == Some(true),
            ..Object::named(Locator { api_version, kind, namespace: target.namespace.clone(), name })
        };
        if object.is_job() && written.is_some_and(|written| written.is_complete == Some(true)) {
            object.completed = Some(object.locator.as_object());
        }
        if let Some((old, uid)) = old.zip(target.uid.as_deref()).filter(|_| object.is_job())
            && old.state.passed.get(uid) == Some(&target.spec_digest)
        {
            let saved = old.outputs.field("objects").map_or(&[][..], Value::items);
            let saved = saved.iter().find(|it| it.str_at(&["metadata", "uid"]) == Some(uid));
            // A failure may have had no room for the outputs.
            object.completed = Some(saved.map_or_else(|| object.locator.as_object(), Value::to_json));
        }
        Ok(Goal::Object(object))
    }

    fn outputs(&self, group: &Group) -> Outputs {
        let objects = self.targets().enumerate().map(|(index, target)| match group.seen_of(index) {
            seen if target.revision.is_some() => json!({
                "apiVersion": "helm.sh/v3",
                "kind": "Release",
                "metadata": {"name": target.name, "namespace": target.namespace},
                "status": wait_for_release::Outputs::of(seen),
            }),
            (objects, _) => objects.first().map(|live| without_applied_copy(live)).unwrap_or_default(),
        });
        let objects = Vec::from_iter(objects);
        Outputs { status: objects.first().and_then(|first| first.get("status")).cloned(), objects }
    }
}

fn cluster_of<'a>(target: &Target, clusters: &'a [Arc<Cluster>]) -> Result<&'a Cluster> {
    Ok(clusters.get(target.connection as usize).context("a target has no cluster")?)
}

/// Drops kubectl's last-applied annotation, which holds the target's secrets in clear.
fn without_applied_copy(live: &Json) -> Json {
    let mut object = object::for_output(live);
    let annotations = object.pointer_mut("/metadata/annotations").and_then(Json::as_object_mut);
    annotations.map(|annotations| annotations.remove(LAST_APPLIED_ANNOTATION));
    object
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        Skip::check_all(&self.shared.skip, check);
    }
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
        diff.needs_update |= may_have_moved || new.has_news_for(old);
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

impl Resource for WaitForTargets {
    async fn went_with_container(&self, _: &Operation, old: &Prior<Self>) -> Result<bool> {
        let clusters = self.clusters(&old.inputs);
        // A state of an earlier release does not tell which revisions have passed.
        for target in old.inputs.targets().filter(|_| !old.state.releases.revisions.is_empty()) {
            if let Goal::Release(release) = old.inputs.goal(target, None, Some(old))?
                && release.was_installed_again(cluster_of(target, &clusters)?).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn apply(
        &self,
        operation: &Operation,
        Desired { inputs, old, .. }: Desired<Self>,
        ledger: &mut Ledger<State>,
    ) -> Result<Applied<Self>> {
        if let Some(name) = inputs.targets().find_map(|target| target.skipped.as_ref()) {
            bail!("the target {name} has not been created. With --target, name it too");
        }
        inputs.refuse_unprobeable(operation.criteria())?;
        if inputs.releases().next().is_some() && operation.criteria().has_other_than_healthy() {
            operation.warn("readyConditions are not tested on the objects of a release, which must be healthy");
        }
        // Also for an update: the targets have changed, so going back to the old inputs must wait too.
        let mut state = old.as_ref().map(|old| old.state.clone()).unwrap_or_default();
        ledger.record(operation, state.clone());
        let (clusters, healthy) = (self.clusters(&inputs), operation.criteria().with_only_healthy());
        let mut group = inputs.group(&clusters, operation, &healthy, old.as_ref())?;
        let waited = by_one_deadline(operation, group.until_ready()).await;
        let passed = inputs.targets().filter_map(|target| Some((target.uid.clone()?, target.spec_digest.clone())));
        if let Err(error) = waited {
            // A Job may expire while the rest is being mended.
            let completed = BTreeSet::from_iter(group.completed_jobs());
            state.passed.extend(passed.filter(|(uid, _)| completed.contains(uid)));
            state.releases.jobs.extend(group.history().jobs);
            ledger.record(operation, state);
            return Err(error);
        }
        let written = inputs.write_times().map(|(uid, at)| (uid.clone(), at.clone())).collect();
        let releases = History { jobs: BTreeSet::new(), ..group.history() };
        ledger.record(operation, State { passed: passed.collect(), written, releases, has_lost_release: false });
        Ok(Applied::Passed(inputs.outputs(&group)))
    }

    /// A cluster that cannot be read is for the targets' own providers to complain of.
    async fn read(&self, operation: &Operation, old: &Prior<Self>, _: bool) -> Result<Refreshed<Self>> {
        let (clusters, healthy) = (self.clusters(&old.inputs), operation.criteria().with_only_healthy());
        let (mut group, mut state) = (old.inputs.group(&clusters, operation, &healthy, Some(old))?, old.state.clone());
        Ok(match group.look().await {
            Ok(judgement) => {
                let (deployed, passed) = (group.history().revisions, &mut state.releases.revisions);
                // A state of an earlier release does not tell which revisions have passed.
                if passed.is_empty() && old.unfinished.is_none() {
                    passed.clone_from(&deployed);
                }
                state.has_lost_release |= deployed.len() < old.inputs.releases().count() || deployed != *passed;
                let (inputs, outputs) = (old.raw_inputs.clone(), old.inputs.outputs(&group));
                Refreshed::Found { inputs, outputs, state, judgement }
            }
            Err(error) => {
                operation.warn(format!("not refreshed: {error:#}"));
                Refreshed::Unseen(state)
            }
        })
    }
}
