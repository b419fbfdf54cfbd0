//! The document that conditions see of a machine or a network, and how it is judged.

use serde_json::{Value as Json, json};

use super::interfaces::Interfaces;
use crate::condition::{Criteria, Judgement, Snapshot};

/// The reason of a condition that will never hold.
pub const FAILED: &str = "Failed";

pub fn snapshot_of(document: &Json) -> Snapshot<'_> {
    Snapshot { final_reason: Some(FAILED), ..Snapshot::of(document) }
}

/// `own` is the back end's name, and all that its server says of the object.
pub fn document(
    name: &str,
    phase: &str,
    conditions: &[Json],
    interfaces: Option<&Interfaces>,
    own: (&str, &Json),
) -> Json {
    let mut document =
        json!({"metadata": {"name": name}, "status": {"phase": phase, "conditions": conditions}, own.0: own.1});
    if let Some(interfaces) = interfaces {
        document["status"]["interfaces"] = json!(interfaces);
    }
    document
}

/// Without ready conditions, a machine or a network is waited for until it runs.
pub fn judge(criteria: &Criteria, snapshot: &Snapshot, noun: &str, is_running: bool) -> Judgement {
    let judgement = criteria.judge(snapshot);
    if judgement.is_ready() && criteria.ready.is_empty() && !is_running {
        return Judgement::pending(
            format!("the {noun} to run"),
            format!("the status is {}", snapshot.object["status"]["phase"].as_str().unwrap_or_default()),
        );
    }
    judgement
}
