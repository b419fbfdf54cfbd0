//! What the last write left, by which a status from before it is told from one that answers it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::condition::{Criteria, Judgement, Snapshot, Verdict, reports_generation};
use crate::digest::digest;
use crate::kubernetes::object;

/// How long a controller that reports no generation gets to react, before its old status is believed.
pub const DOUBT: Duration = Duration::from_secs(15);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// Set if the write changed an object whose controller reports no generation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    old_status: Option<OldStatus>,
    #[serde(skip)]
    first_sight: Option<FirstSight>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldStatus {
    digest: String,
    /// Milliseconds since 1970: the doubt may outlast this run.
    doubted_until: u64,
    /// It was first seen some time after someone else's write, so it may already be the answer.
    #[serde(skip)]
    is_presumed: bool,
}

/// How the object stood when this wait first judged it.
#[derive(Clone)]
struct FirstSight {
    /// What the conditions read of the old status.
    readings: Option<Json>,
    /// The entry that said that a progress deadline had passed.
    missed_deadline: Option<Json>,
}

impl Baseline {
    pub fn after_create(written: &Json) -> Self {
        Self { generation: object::generation(written), ..Self::default() }
    }

    /// `written` has the status that the object had at `time`.
    pub fn after_change(written: &Json, time: SystemTime) -> Self {
        let is_reported = object::generation(written).is_some() && reports_generation(written);
        let needs_doubt = written["status"].is_object() && !is_reported;
        let old_status = needs_doubt.then(|| OldStatus {
            digest: status_digest(written),
            doubted_until: (since_1970(time) + DOUBT).as_millis() as u64,
            is_presumed: false,
        });
        Self { old_status, ..Self::after_create(written) }
    }

    /// For an object that someone else has changed at `time`.
    pub fn after_anothers_change(live: &Json, time: SystemTime) -> Self {
        let mut baseline = Self::after_change(live, time);
        baseline.old_status.iter_mut().for_each(|old| old.is_presumed = true);
        baseline
    }

    pub fn doubt_left(&self, now: SystemTime) -> Option<Duration> {
        let left = Duration::from_millis(self.old_status.as_ref()?.doubted_until).checked_sub(since_1970(now))?;
        // More is left only if another machine's clock wrote it.
        (left <= DOUBT).then_some(left)
    }

    /// Whether nothing that the conditions read has changed since the write.
    pub fn is_unanswered(&self) -> bool {
        self.old_status.is_some()
    }

    /// Judges an object by as much of its status as answers its last change. Every wait in a cluster calls this.
    ///
    /// A reported generation decides, and else the `current` of the kind's rule: `Criteria::judge` tests both. Else the
    /// old status is doubted until what the conditions read of it has changed, or until the time for that has run out.
    pub fn judge(&mut self, criteria: &Criteria, snapshot: Snapshot, now: SystemTime) -> Judgement {
        let live = snapshot.object;
        if self.first_sight.is_none() {
            let is_moot = |old: &mut OldStatus| {
                old.digest != status_digest(live)
                    || snapshot.is_current_by_rule().is_some()
                    || !reads_status(criteria, snapshot)
            };
            self.old_status.take_if(is_moot);
        }
        let readings = self.old_status.as_ref().map(|_| readings(criteria, snapshot));
        let deadline = missed_deadline(live);
        let first = self
            .first_sight
            .get_or_insert_with(|| FirstSight { readings: readings.clone(), missed_deadline: deadline.cloned() });
        // Once it has been answered, a return to the old values is not stale.
        self.old_status.take_if(|_| readings != first.readings);
        first.missed_deadline.take_if(|old| deadline != Some(old));
        let has_old_deadline = first.missed_deadline.is_some();

        let is_doubted = self.doubt_left(now).is_some();
        let is_untouched =
            self.old_status.as_ref().is_some_and(|old| !old.is_presumed && old.digest == status_digest(live));
        let doubt = "that status is from before our change, and the controller reports no observedGeneration";
        let snapshot = Snapshot {
            doubt: snapshot.doubt.or(is_doubted.then_some(doubt)),
            failures_are_stale: is_doubted || is_untouched,
            ..snapshot
        };
        if has_old_deadline {
            let mut rest = live.clone();
            rest["status"]["conditions"] =
                object::conditions(live).filter(|entry| Some(*entry) != deadline).cloned().collect();
            if criteria.judge(&Snapshot { object: &rest, ..snapshot }).verdict != Verdict::Failed {
                return criteria.judge(&Snapshot { failures_are_stale: true, ..snapshot });
            }
        }
        criteria.judge(&snapshot)
    }
}

/// What each condition sees, and the entries of `status.conditions` that they test, whose times may be all that changes.
fn readings(criteria: &Criteria, snapshot: Snapshot) -> Json {
    let judgement = criteria.judge(&Snapshot { pods_stuck_for: None, probed: &[], ..snapshot });
    let seen = Vec::from_iter(judgement.conditions.into_iter().map(|finding| finding.seen));
    json!([seen, tested_entries(criteria, snapshot.object)])
}

pub fn tested_entries<'a>(criteria: &Criteria, live: &'a Json) -> Vec<&'a Json> {
    let needs = criteria.needs();
    let is_tested =
        |r#type: &str| needs.has_type(r#type) || (needs.health_rule && ["Ready", "Available"].contains(&r#type));
    object::conditions(live).filter(|entry| entry["type"].as_str().is_some_and(is_tested)).collect()
}

/// They do not if they pass without any, as a Service that is no load balancer does.
fn reads_status(criteria: &Criteria, snapshot: Snapshot) -> bool {
    let mut bare = snapshot.object.clone();
    bare["status"] = json!({});
    let [without, with] = [&bare, snapshot.object].map(|object| criteria.judge(&Snapshot { object, ..snapshot }));
    // A request that has not passed yet must not make it seem that they do.
    let is_all_same = !snapshot.probed.is_empty() && without == with;
    !(is_all_same || (without.is_ready() && with.is_ready()))
}

/// A controller keeps this entry for a moment after it has seen the change that mends the rollout.
fn missed_deadline(live: &Json) -> Option<&Json> {
    object::conditions(live)
        .find(|entry| entry["type"] == "Progressing" && entry["reason"] == "ProgressDeadlineExceeded")
}

/// Whether a write has given the controller nothing to do. Some kinds, such as claims, have no generation to tell.
pub fn is_unchanged(before: &Json, after: &Json) -> bool {
    object::generation(before) == object::generation(after)
        && (object::generation(after).is_some() || before["spec"] == after["spec"])
}

fn status_digest(live: &Json) -> String {
    digest(&[live["status"].to_string().as_bytes()])
}

fn since_1970(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::condition::ProbeResult;
    use crate::lifecycle::Waiting;

    /// Whether a pod passes right after a write, once its request has come to pass and its status has stayed the same.
    fn passes_on_an_old_status(conditions: Json) -> bool {
        let inputs = json!({"readyConditions": conditions}).into();
        let criteria = Waiting::read(&inputs, object::VOCABULARY, &mut Vec::new()).criteria;
        let (pod, now) = (json!({"status": {"phase": "Running"}}), SystemTime::now());
        let mut baseline = Baseline::after_change(&pod, now);
        let [_, is_ready] = [false, true].map(|passed| {
            let result = ProbeResult { passed, ..ProbeResult::failed(passed.to_string()) };
            let probed = &[(criteria.needs().probes.remove(0), result)];
            baseline.judge(&criteria, Snapshot { probed, ..Snapshot::of(&pod) }, now).is_ready()
        });
        is_ready
    }

    #[test]
    fn a_request_neither_casts_doubt_on_an_old_status_nor_lifts_it() {
        assert!(passes_on_an_old_status(json!([{"http": {"port": 80}}])));
        assert!(!passes_on_an_old_status(json!([{"http": {"port": 80}}, {"status": "Running"}])));
    }
}
