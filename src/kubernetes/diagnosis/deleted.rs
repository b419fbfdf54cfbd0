//! Keeps what was found of the pods of a Job or a release, because those are deleted when it fails.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value as Json;

use super::trace::{Trace, label};
use crate::kubernetes::helm::{failed_hooks, is_revision};
use crate::kubernetes::object;
use crate::kubernetes::survey::Owner;

/// By the uid of the Job or the revision.
#[derive(Default)]
pub struct DeletedPods(HashMap<String, Vec<Trace>>);

impl DeletedPods {
    /// Once the pods are gone, or tell less than they did because they are being deleted, the last traces stand in.
    pub fn stand_in(&mut self, root: &Json, traces: Vec<Trace>) -> Vec<Trace> {
        let Some(uid) = object::uid(root).filter(|_| root["kind"] == "Job" || is_revision(root)) else { return traces };
        let last = self.0.entry(uid.to_owned()).or_default();
        let worst = |traces: &[Trace]| traces.iter().map(|trace| trace.cause.severity).min();
        let is_going = traces.iter().all(|trace| trace.pod.as_ref().is_some_and(|pod| pod.is_terminating));
        if !is_going || last.is_empty() || worst(&traces).is_some_and(|now| Some(now) < worst(last)) {
            *last = Vec::from_iter(traces.iter().filter(|trace| trace.pod.is_some()).cloned());
            return traces;
        }
        let mut earlier = without_successes(root, last.clone());
        for pod in earlier.iter_mut().filter_map(|trace| trace.pod.as_mut()) {
            pod.is_terminating = true;
            pod.is_gone = !traces.iter().any(|trace| trace.pod.as_ref().is_some_and(|it| it.uid == pod.uid));
        }
        if earlier.is_empty() { traces } else { earlier }
    }
}

/// A pod also leaves the survey by succeeding.
fn without_successes(root: &Json, mut traces: Vec<Trace>) -> Vec<Trace> {
    if is_revision(root) {
        let failed = Vec::from_iter(failed_hooks(root).iter().map(|hook| label(&hook.kind, None, &hook.name)));
        let hook_of =
            |trace: &Trace| trace.path.first().cloned().or_else(|| Some(label("Pod", None, &trace.pod.as_ref()?.name)));
        traces.retain(|trace| hook_of(trace).is_some_and(|hook| failed.contains(&hook)));
    } else if Owner::deserialize(root).is_ok_and(|job| job.condition("Complete").is_some()) {
        traces.clear();
    }
    traces
}
