//! What one wait has gathered about its causes, and what it should fetch next.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::deleted::DeletedPods;
use super::errands::{Fetched, Trip};
use super::evidence::{Due, Errand, Evidence};
use super::excerpt::latest_line;
use super::logs::Logs;
use super::report::Diagnosis;
use super::trace::Trace;
use super::tracer::Tracer;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::object;
use crate::kubernetes::survey::{Priority, Survey};
use crate::lifecycle::Operation;

pub struct Inquiry<'a> {
    cluster: &'a Cluster,
    operation: &'a Operation,
    /// By namespace.
    surveys: BTreeMap<String, Arc<Survey>>,
    /// What was read before this is due to be read again.
    since: Instant,
    typos: Vec<String>,
    shows_logs: bool,
    logs: Logs,
    deleted_pods: DeletedPods,
    due: Vec<Due>,
    pub diagnosis: Arc<Diagnosis>,
}

/// A survey of the wait's own namespace.
pub struct Look {
    pub namespace: String,
    pub since: Instant,
    pub survey: Option<Arc<Survey>>,
    pub typos: Vec<String>,
}

impl<'a> Inquiry<'a> {
    pub fn new(cluster: &'a Cluster, operation: &'a Operation) -> Self {
        let (surveys, typos, logs, deleted_pods, due, diagnosis) = Default::default();
        let (since, shows_logs) = (Instant::now(), cluster.settings.pod_logs != Some(false));
        Self { cluster, operation, surveys, since, typos, shows_logs, logs, deleted_pods, due, diagnosis }
    }

    /// For a single question, to which what others have read within `max_age` is a good enough answer.
    pub fn without_logs(cluster: &'a Cluster, operation: &'a Operation, max_age: Duration) -> Self {
        let since = Instant::now().checked_sub(max_age).unwrap_or_else(Instant::now);
        Self { since, shows_logs: false, ..Self::new(cluster, operation) }
    }

    pub fn absorb_look(&mut self, Look { namespace, since, survey, typos }: Look) {
        (self.since, self.typos) = (since, typos);
        // Old pods must not count as stuck.
        self.surveys.insert(namespace, survey.unwrap_or_else(|| Survey::empty(None).into()));
    }

    pub fn absorb(&mut self, fetched: Fetched) {
        match fetched {
            Fetched::Reading => {}
            Fetched::Survey(namespace, survey) => drop(self.surveys.insert(namespace, survey)),
            Fetched::Log(source, lines) => self.logs.keep(&source, lines),
        }
    }

    /// Makes a new diagnosis of these objects. Each comes with whether it is ready.
    pub fn renew<'j>(&mut self, roots: impl Iterator<Item = (&'j Json, bool)>) {
        let evidence =
            Evidence::new(&self.cluster.surveys.readings, &self.surveys, self.since, self.operation.elapsed());
        let mut tracer = Tracer::new(evidence, self.cluster.own_rules().ok().flatten());
        let (mut next, mut all, mut events) = (Diagnosis::default(), Vec::new(), Vec::new());
        for (root, is_ready) in roots {
            let (uid, traces) = (object::uid(root).unwrap_or_default(), tracer.trace(root, is_ready));
            next.stuck.add(uid, &traces, &self.diagnosis.stuck);
            let traces = self.deleted_pods.stand_in(root, traces);
            if !is_ready {
                events.extend(tracer.events_beside(&traces, root));
            }
            all.extend(traces);
        }
        next.set_causes(all, events);
        let Tracer { evidence: Evidence { namespaces, due, mut forbidden, .. }, still_serving, .. } = tracer;
        next.is_link_forbidden = !forbidden.is_empty();
        forbidden.extend(self.surveys.values().flat_map(|survey| survey.forbidden.clone()));
        (next.forbidden, next.typos, next.still_serving) = (forbidden, self.typos.clone(), still_serving);
        let first = next.causes().next().filter(|it| it.cause.output.as_ref().is_some_and(|it| it.is_running));
        next.latest_line = first.and_then(|it| latest_line(self.logs.lines(&it.log_source()?)).cloned());
        self.surveys.retain(|namespace, _| namespaces.contains(namespace));
        self.due = self.due_logs(&next).into_iter().chain(due).collect();
        self.diagnosis = next.into();
    }

    fn due_logs(&self, diagnosis: &Diagnosis) -> Vec<Due> {
        let present = diagnosis.causes().filter(|it| self.shows_logs && it.pod.as_ref().is_some_and(|it| !it.is_gone));
        let sources = present.filter_map(Trace::log_source);
        let all = sources.map(|it| Due { last: self.logs.last_read(&it), errand: Errand::Log(it), is_search: false });
        all.filter(|due| due.last < Some(self.since)).collect()
    }

    /// The most pressing errand. Each is given once for each diagnosis.
    pub fn next_errand(&mut self, has_ended: bool) -> Option<BoxFuture<'a, Option<Fetched>>> {
        let rank = |(_, due): &(usize, &Due)| (due.is_search, due.last);
        let (index, _) = self.due.iter().enumerate().min_by_key(rank)?;
        let due = self.due.remove(index);
        let priority = match (has_ended && !due.is_search, due.is_urgent()) {
            (true, _) => Priority::First,
            (false, true) => Priority::Second,
            (false, false) => Priority::Spare,
        };
        let trip = Trip { cluster: self.cluster, operation: self.operation, priority, since: self.since };
        Some(trip.run(due.errand, due.last).boxed())
    }

    /// Until the next look.
    pub fn postpone_errands(&mut self) {
        self.due.clear();
    }

    /// Shows the termination messages, and the logs that it has.
    pub fn show_logs(&self) {
        for trace in self.diagnosis.causes() {
            let (Some(output), Some(source)) = (&trace.cause.output, trace.log_source()) else { continue };
            if self.shows_logs || !output.message_may_be_log {
                self.operation.show_log(format!("the termination message of {}", source.pod), &output.message);
            }
            self.operation
                .show_log(format!("the last log lines of {}", source.pod), &self.logs.lines(&source).join("\n"));
        }
    }
}
