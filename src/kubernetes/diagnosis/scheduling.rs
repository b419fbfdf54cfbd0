//! Why a pod has no node.

use super::cause::{Cause, Severity};
use super::claims::why_unbound;
use crate::kubernetes::survey::{Pod, Survey};

/// The scheduler's words for a node that lacks a label.
pub const SELECTOR_MISMATCH: &str = "node affinity/selector";

pub fn why_unscheduled(pod: &Pod, survey: &Survey) -> Cause {
    let verdict = pod.condition("PodScheduled").map_or("", |scheduled| &scheduled.message);
    // What follows only says that evicting other pods, or freeing their devices, would not help.
    let end = [" preemption:", " no new claims to deallocate"].iter().filter_map(|words| verdict.find(words)).min();
    let verdict = verdict[..end.unwrap_or(verdict.len())].trim_end_matches(['.', ' ']);
    for claim in pod.claim_names().filter_map(|name| survey.claims.get(name)) {
        if let Some(why) = why_unbound(claim, survey.events_of(&claim.metadata.uid)) {
            return Cause::plain(Severity::Faulty, format!("claim \"{}\" is not bound: {why}", claim.metadata.name));
        }
    }
    if verdict.is_empty() {
        return Cause::plain(Severity::Starting, "no node has been chosen yet");
    }
    let (why, demands) =
        (verdict.split_once("nodes are available: ").map_or(verdict, |it| it.1), demands(pod, verdict));
    Cause::new(
        Severity::Faulty,
        format!("no node fits: {why}{demands}"),
        format!("cannot be scheduled: {verdict}{demands}"),
    )
}

/// The values that the scheduler's verdict is about, and that it leaves out.
fn demands(pod: &Pod, verdict: &str) -> String {
    let lacking = Vec::from_iter(verdict.split(", ").filter_map(|part| Some(part.split_once("Insufficient ")?.1)));
    let mut demands = String::new();
    for container in pod.containers() {
        for (resource, amount) in container.resources.requests.iter().filter(|(it, _)| lacking.contains(&it.as_str())) {
            demands += &format!("; container \"{}\" requests {amount} of {resource}", container.name);
        }
    }
    let selector = Vec::from_iter(selector_terms(pod)).join(",");
    if verdict.contains(SELECTOR_MISMATCH) && !selector.is_empty() {
        demands += &format!("; its nodeSelector is {selector}");
    }
    demands
}

pub fn selector_terms(pod: &Pod) -> impl Iterator<Item = String> {
    pod.spec.node_selector.iter().map(|(key, value)| format!("{key}={value}"))
}
