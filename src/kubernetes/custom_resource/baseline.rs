//! What our last write left, by which a status from before it is told from one that answers it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tokio::time::Instant;

use crate::condition::{Snapshot, reports_generation};
use crate::kubernetes::object;
use crate::lifecycle::digest;

/// How long a controller that reports no generation gets to react, before its old status is believed.
const DOUBT: Duration = Duration::from_secs(15);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    pub generation: Option<i64>,
    /// Set if the write raised the generation of an object whose controller reports none.
    old_status: Option<OldStatus>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldStatus {
    digest: String,
    /// Milliseconds since 1970: the doubt may outlast this run.
    doubted_until: u64,
}

impl Baseline {
    pub fn after_create(written: &Json) -> Self {
        Self { generation: object::generation(written), old_status: None }
    }

    pub fn after_change(written: &Json) -> Self {
        let needs_doubt =
            object::generation(written).is_some() && written["status"].is_object() && !reports_generation(written);
        let old_status = needs_doubt.then(|| OldStatus {
            digest: status_digest(written),
            doubted_until: (since_1970() + DOUBT).as_millis() as u64,
        });
        Self { generation: object::generation(written), old_status }
    }

    fn doubt_left(&self) -> Option<Duration> {
        let left = Duration::from_millis(self.old_status.as_ref()?.doubted_until).checked_sub(since_1970())?;
        // More is left only if another machine's clock wrote it.
        (left <= DOUBT).then_some(left)
    }

    pub fn end_of_doubt(&self) -> Option<Instant> {
        self.doubt_left().map(|left| Instant::now() + left + Duration::from_millis(10))
    }

    /// Remembers a change of the status, so that a return to the old one counts as news.
    pub fn snapshot<'a>(&mut self, live: &'a Json) -> Snapshot<'a> {
        self.old_status.take_if(|old| old.digest != status_digest(live));
        let doubt = "that status is from before our change, and the controller reports no observedGeneration";
        Snapshot {
            generation: self.generation,
            doubt: self.doubt_left().map(|_| doubt),
            failures_are_stale: self.old_status.is_some(),
            ..object::snapshot_of(live, true)
        }
    }
}

fn status_digest(live: &Json) -> String {
    digest(&[live["status"].to_string().as_bytes()])
}

fn since_1970() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
