//! The resource that waits for a `WaitFor`. It is not in the schema, so no program declares one.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value as Json, json};

use super::inputs::{Inputs, Outputs};
use super::plan::{WaitForTargets, saved_objects};
use super::state::State;
use super::target::{Target, Written};
use crate::condition::Criteria;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::group::{Goal, Group, Member, Object};
use crate::kubernetes::helm::{self, History, OwnRevision, Release};
use crate::kubernetes::locator::Locator;
use crate::kubernetes::object::{self, LAST_APPLIED_ANNOTATION};
use crate::kubernetes::wait_for_release;
use crate::lifecycle::{Applied, Desired, Ledger, Operation, Prior, Refreshed, Resource};
use crate::pulumi::Value;
use crate::waiter::by_one_deadline;

impl Inputs {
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
            let saved = saved_objects(old).iter().find(|it| it.str_at(&["metadata", "uid"]) == Some(uid));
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
