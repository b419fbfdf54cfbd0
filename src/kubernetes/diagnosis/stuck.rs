//! Times the pods that are stuck, for `podsStuckFor`.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::cause::Severity;
use super::trace::Trace;

#[derive(Default)]
pub struct StuckTimes {
    /// Since when each pod has been stuck, by its uid.
    since: HashMap<String, Instant>,
    /// For how long all the unready pods of each object have been stuck, by the object's uid.
    pub of_objects: HashMap<String, Duration>,
}

impl StuckTimes {
    pub fn add(&mut self, object_uid: &str, traces: &[Trace], earlier: &Self) {
        let pods = traces.iter().filter_map(|trace| Some((trace.pod.as_ref()?, trace.cause.severity)));
        let times = pods.filter(|(pod, _)| pod.counts).map(|(pod, severity)| {
            let since = earlier.since.get(&pod.uid).copied().unwrap_or(pod.seen);
            // A crash loop goes on while its container runs, but only the next crash proves that.
            if severity <= Severity::BetweenCrashes {
                self.since.insert(pod.uid.clone(), since);
            }
            (severity == Severity::Stuck).then(|| pod.seen - since)
        });
        self.of_objects.extend(times.min().flatten().map(|least| (object_uid.to_owned(), least)));
    }
}
