//! Follows owner references down from an object to the pods of its current revision.

use std::collections::HashSet;

use super::cause::{Cause, Severity};
use crate::kubernetes::survey::{Metadata, Owner, Pod, Survey};

const MAX_DEPTH: usize = 6;

/// The kinds and names of the owners below the first. ReplicaSets are left out, because nobody writes those.
type Via = Vec<String>;

#[derive(Default)]
pub struct Descendants<'a> {
    /// The pods that may hold it up.
    pub pods: Vec<(Via, &'a Pod)>,
    /// What keeps an owner from having its pods.
    pub obstacles: Vec<(Via, Cause)>,
    /// How many pods of its earlier revisions are ready, if it has such revisions.
    pub still_serving: Option<usize>,
    /// A deleted pod of any revision. A StatefulSet waits for that, and so does the strategy `Recreate`.
    pub terminating: Option<&'a Pod>,
    visited: HashSet<&'a str>,
}

impl<'a> Descendants<'a> {
    pub fn of(root: &Owner, survey: &'a Survey) -> Self {
        let (still_serving, terminating) = (still_serving(root, survey), terminating(root, survey));
        let mut descendants = Self { still_serving, terminating, ..Self::default() };
        // A pod that is waited for, and is ready, may yet have to finish.
        let itself =
            survey.pods.get(&root.metadata.uid).filter(|pod| pod.is_suspect() || pod.spec.restart_policy != "Always");
        descendants.pods.extend(itself.map(|pod| (Vec::new(), pod)));
        descendants.descend(root, survey, &[]);
        // A restart that is over matters only if nothing else does.
        let holds_up = |(_, pod): &(Via, &Pod)| pod.is_unready() || pod.is_of_a_job();
        if descendants.pods.iter().any(holds_up) {
            descendants.pods.retain(holds_up);
        }
        descendants.pods.sort_by_key(|(_, pod)| &pod.metadata.name);
        descendants
    }

    fn descend(&mut self, parent: &Owner, survey: &'a Survey, via: &[String]) {
        let observed = parent.status["observedGeneration"].as_i64();
        let is_stale = parent.api_version == "apps/v1" && observed < parent.metadata.generation;
        if via.len() > MAX_DEPTH || is_stale || (parent.kind == "Job" && parent.condition("Complete").is_some()) {
            return;
        }
        let pods = pods_of(parent, survey);
        // A failed pod counts only for a Job, because any other owner has replaced it.
        let suspects =
            pods.iter().filter(|pod| pod.is_suspect() && (pod.status.phase != "Failed" || parent.kind == "Job"));
        let (current, earlier): (Vec<&Pod>, Vec<&Pod>) = suspects.partition(|pod| is_current(&pod.metadata, parent));
        let may_block = parent.kind == "StatefulSet" && !current.iter().any(|pod| pod.is_unready());
        let blocker = earlier.iter().find(|pod| may_block && pod.is_unready()).map(|pod| {
            let name = &pod.metadata.name;
            let brief = format!("pod {name} of an earlier revision is not ready");
            Cause::new(Severity::Faulty, &brief, format!("{brief}, and may hold up the rollout until you delete it"))
        });
        self.obstacles.extend(refusal(parent, &pods, survey).or(blocker).map(|cause| (via.to_vec(), cause)));
        self.pods.extend(current.into_iter().map(|pod| (via.to_vec(), pod)));

        let owners = owners_of(parent, survey);
        for child in &owners {
            // Other parents keep their earlier ReplicaSets and Jobs too, but have no revision that we can read.
            let keeps_history = parent.kind == "CronJob" || (child.kind == "ReplicaSet" && parent.kind != "Deployment");
            let is_newer = |other: &&Owner| {
                other.kind == child.kind && other.metadata.creation_timestamp > child.metadata.creation_timestamp
            };
            let is_history = keeps_history && owners.iter().any(is_newer);
            let is_wanted =
                child.metadata.deletion_timestamp.is_none() && !is_history && is_current(&child.metadata, parent);
            if is_wanted && self.visited.insert(&child.metadata.uid) {
                let step = (child.kind != "ReplicaSet").then(|| format!("{} {}", child.kind, child.metadata.name));
                self.descend(child, survey, &[via, step.as_slice()].concat());
            }
        }
    }
}

fn pods_of<'a>(parent: &Owner, survey: &'a Survey) -> Vec<&'a Pod> {
    survey.children_of(&parent.metadata.uid).iter().filter_map(|uid| survey.pods.get(uid)).collect()
}

fn owners_of<'a>(parent: &Owner, survey: &'a Survey) -> Vec<&'a Owner> {
    survey
        .children_of(&parent.metadata.uid)
        .iter()
        .filter_map(|uid| survey.owners.get(uid).map(AsRef::as_ref))
        .collect()
}

fn still_serving(workload: &Owner, survey: &Survey) -> Option<usize> {
    let (mut sets, mut pods) = (owners_of(workload, survey), pods_of(workload, survey));
    sets.retain(|set| set.kind == "ReplicaSet" && !is_current(&set.metadata, workload));
    pods.retain(|pod| !is_current(&pod.metadata, workload));
    pods.extend(sets.iter().flat_map(|set| pods_of(set, survey)));
    let serving = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none() && !pod.is_unready());
    (!sets.is_empty() || !pods.is_empty()).then(|| serving.count())
}

fn terminating<'a>(workload: &Owner, survey: &'a Survey) -> Option<&'a Pod> {
    let owners = owners_of(workload, survey).into_iter().chain([workload]);
    let deleted =
        owners.flat_map(|owner| pods_of(owner, survey)).filter(|pod| pod.metadata.deletion_timestamp.is_some());
    deleted.min_by_key(|pod| &pod.metadata.deletion_timestamp)
}

fn is_current(child: &Metadata, parent: &Owner) -> bool {
    let (label, revisions) = (|key| child.labels.get(key).map(String::as_str), &parent.metadata.annotations);
    match (parent.api_version.as_str(), parent.kind.as_str()) {
        ("apps/v1", "Deployment") => child.annotations.of_deployment == revisions.of_deployment,
        ("apps/v1", "DaemonSet") => label("pod-template-generation") == revisions.of_daemon_set.as_deref(),
        ("apps/v1", "StatefulSet") => label("controller-revision-hash") == parent.status["updateRevision"].as_str(),
        _ => true,
    }
}

/// Why a quota or an admission check refuses the owner's pods.
fn refusal(owner: &Owner, pods: &[&Pod], survey: &Survey) -> Option<Cause> {
    let message = if ["Deployment", "ReplicaSet"].contains(&owner.kind.as_str()) {
        owner.condition("ReplicaFailure")?["message"].as_str()?
    } else {
        // An event stays for an hour, so it counts only if no pod has been created since.
        let event = survey.events_of(&owner.metadata.uid).iter().find(|event| event.reason == "FailedCreate")?;
        pods.iter().all(|pod| pod.metadata.creation_timestamp.as_ref() <= event.time()).then_some(&event.message)?
    };
    // The start names a pod that never came to exist.
    let why = message.split_once(" is forbidden: ").map_or(message, |(_, why)| why);
    let why = why.strip_prefix("Error creating: ").unwrap_or(why);
    // The server fills the field in again from its older twin, `serviceAccount`.
    let advice = match why.contains("serviceaccount \"") && !why.contains("\"default\"") {
        true => ". To do without it, set serviceAccountName to default: removing that field keeps the old name.",
        false => "",
    };
    Some(Cause::new(Severity::Faulty, why, format!("its pods are refused: {why}{advice}")))
}
