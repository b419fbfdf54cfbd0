//! Adds to a selection what `healthy` needs beyond its objects.

use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::Instant;

use super::query::Selection;
use crate::condition::Criteria;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::health::{PodChecks, PodReader, has_pods};

const WHILE_INCOMPLETE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Learner {
    pods: PodChecks,
    /// When to learn the facts again, if they were incomplete or pods have yet to stay up.
    pub due: Option<Instant>,
}

impl Learner {
    /// Gives nothing if the conditions need no facts.
    pub fn of(criteria: &Criteria) -> Option<Self> {
        criteria.needs().health_rule.then(Self::default)
    }

    pub async fn learn(&mut self, selection: &mut Selection, reader: &PodReader<'_>) -> Result<(), ApiError> {
        let Some(kind) = &selection.kind else { return Ok(()) };
        let mut facts = reader.cluster.health_facts(kind, selection.objects()).await?;
        let passes_otherwise = |live: &&Json| {
            has_pods(live) && Criteria::healthy().judge(&facts.added_to(selection.snapshot(live, false))).is_ready()
        };
        let workloads =
            selection.objects().filter(passes_otherwise).map(|live| (live, selection.write_times(live).status));
        let pods_due = self.pods.renew(reader, workloads.collect()).await?;
        facts.unproven_pods = self.pods.unproven();
        // What was missing may have come, and that concerns every object.
        selection.changed.take_if(|_| self.due.is_some());
        self.due = facts.is_incomplete.then(|| Instant::now() + WHILE_INCOMPLETE).into_iter().chain(pods_due).min();
        selection.facts = facts.into();
        Ok(())
    }
}
