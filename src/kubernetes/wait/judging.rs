//! Judges a selection as a whole: whether enough objects are ready, or whether none is left.

use serde_json::Value as Json;

use super::inputs::Inputs;
use super::tally::{MAX_OBJECTS_SHOWN, Tally};
use crate::condition::{Judgement, Snapshot, Verdict};
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::diagnosis::Diagnosis;
use crate::kubernetes::freshness::Freshness;
use crate::kubernetes::object;
use crate::kubernetes::watch::Selection;
use crate::lifecycle::Operation;

pub struct Judge<'a> {
    inputs: &'a Inputs,
    operation: &'a Operation,
    namespace: &'a str,
    pub freshness: Freshness<'a>,
    /// The verdicts on the selection before this one.
    pub tally: Tally,
}

impl<'a> Judge<'a> {
    pub fn new(inputs: &'a Inputs, cluster: &'a Cluster, operation: &'a Operation, namespace: &'a str) -> Self {
        Self { inputs, operation, namespace, freshness: Freshness::new(cluster, operation), tally: Tally::default() }
    }

    pub fn judge(&mut self, selection: &Selection, diagnosis: &Diagnosis) -> Judgement {
        let (inputs, tally) = (self.inputs, &mut self.tally);
        let judge = |live: &Json| {
            if self.operation.is_past_last_look() {
                return Judgement::pending("a verdict", "the conditions take too long on so many objects");
            }
            let snapshot = selection.snapshot(live, *inputs.ignore_observed_generation);
            let snapshot = Snapshot { pods_stuck_for: diagnosis.pods_stuck_for(live), ..snapshot };
            let written_at = selection.write_times(live).spec.filter(|_| !*inputs.ignore_observed_generation);
            self.freshness.judge(self.operation.criteria(), snapshot, written_at)
        };
        match &selection.changed {
            Some(changed) if changed.len() <= 1 => tally.update(selection, judge),
            _ => selection.work_through(|| tally.update(selection, judge)),
        }
        if inputs.is_absent() && !tally.has_failure() {
            return what_is_left(&inputs.kind, selection);
        }
        let Some(kind) = &selection.kind else {
            let fact = format!("the cluster has no kind {} in {}", *inputs.kind, *inputs.api_version);
            return Judgement::pending(inputs.subject(), fact);
        };
        let (count, least) = (tally.count(), inputs.min_count.unwrap_or(1) as usize);
        let place = match (kind.namespaced, inputs.spans_namespaces()) {
            (false, _) => String::new(),
            (true, true) => " in all namespaces".to_owned(),
            (true, false) => format!(" in the namespace {}", self.namespace),
        };
        match (count, inputs.name.get()) {
            (0, Some(_)) if selection.by_name.is_empty() => {
                Judgement::pending(inputs.subject(), format!("there is no such object{place}"))
            }
            (0, Some(_)) => Judgement::pending(inputs.subject(), "it is being deleted"),
            _ if count < least && !tally.has_failure() && *inputs.all == Some(true) => Judgement::pending(
                format!("at least {least} of the kind {}", *inputs.kind),
                format!("the cluster has {count}{place}"),
            ),
            _ if count < least && !tally.has_failure() => Judgement::pending(
                format!("at least {least} of {}", inputs.subject()),
                format!("the selector finds {count}{place}"),
            ),
            _ => tally.judgement(inputs.name.is_none()),
        }
    }
}

fn what_is_left(kind: &str, selection: &Selection) -> Judgement {
    let lines = selection.by_name.iter().take(MAX_OBJECTS_SHOWN).map(|(name, live)| {
        if object::is_terminating(live) {
            object::why_still_there(format_args!("{kind} {name}"), live)
        } else {
            format!("{kind} {name} still exists, and nothing has deleted it yet")
        }
    });
    let more = selection.by_name.len().saturating_sub(MAX_OBJECTS_SHOWN);
    let verdict = if selection.by_name.is_empty() { Verdict::Ready } else { Verdict::Pending };
    Judgement { verdict, ..Judgement::READY }
        .with_notes(lines.chain((more > 0).then(|| format!("{more} more are left"))))
}
