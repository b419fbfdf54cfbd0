//! What one wait has gathered about its causes, and what it should fetch next.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::cause::Run;
use super::deleted::DeletedPods;
use super::errands::{Fetched, Trip};
use super::evidence::{Due, Errand, Evidence, Urgency};
use super::excerpt::latest_line;
use super::logs::Logs;
use super::report::Diagnosis;
use super::trace::Trace;
use super::tracer::Tracer;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::object;
use crate::kubernetes::survey::Survey;
use crate::lifecycle::Operation;
use crate::pulumi::Cut;

/// A pod's containers share 12 KiB for their termination messages.
const SURELY_WHOLE_BYTES: usize = 1000;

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
    /// That of the errand that was given last.
    urgency: Urgency,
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
        Self {
            cluster,
            operation,
            surveys,
            since,
            typos,
            shows_logs,
            logs,
            deleted_pods,
            due,
            urgency: Urgency::Usual,
            diagnosis,
        }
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
        let (last_words, is_log_forbidden) = (self.last_words(&next), self.is_log_forbidden(&next));
        (next.last_words, next.is_log_forbidden) = (last_words.unwrap_or_default(), is_log_forbidden);
        self.surveys.retain(|namespace, _| namespaces.contains(namespace));
        self.due = self.due_logs(&next).into_iter().chain(due).collect();
        self.diagnosis = next.into();
    }

    /// The first cause's latest output, if its container runs.
    fn last_words(&self, diagnosis: &Diagnosis) -> Option<String> {
        let trace = diagnosis.causes().next()?;
        let (output, source) =
            trace.cause.output.as_ref().filter(|it| it.run == Run::Running).zip(trace.log_source())?;
        let log = self.logs.lines(&source)?;
        let of_probe = self.redacted(&output.of_probe);
        let lines = [("probe", of_probe.last()), ("log", latest_line(log))];
        Some(lines.into_iter().filter_map(|(who, line)| Some(format!("; its {who} says: {}", line?.trim()))).collect())
    }

    /// For the output that the kubelet reports. It cuts a long one at either end, and does not say so.
    fn redacted(&self, output: &str) -> Vec<String> {
        let is_long = output.len() > SURELY_WHOLE_BYTES;
        self.operation.redact_log(output, Cut { start: is_long, end: is_long })
    }

    fn is_log_forbidden(&self, diagnosis: &Diagnosis) -> bool {
        let mut sources = diagnosis.causes().filter_map(Trace::log_source).filter(|_| self.shows_logs);
        sources.any(|it| self.cluster.surveys.logs_are_forbidden.of(&it.namespace).load(Ordering::Relaxed))
    }

    fn due_logs(&self, diagnosis: &Diagnosis) -> Vec<Due> {
        let due = |trace: &Trace| {
            let (pod, source) =
                trace.pod.as_ref().filter(|it| self.shows_logs && !it.is_gone).zip(trace.log_source())?;
            let last = self.logs.last_read(&source);
            let is_decisive = (pod.is_of_a_job || source.run != Run::Running) && self.logs.lacks(&source);
            let urgency = if is_decisive { Urgency::Decisive } else { Urgency::Usual };
            (last < Some(self.since)).then_some(Due { errand: Errand::Log(source), last, urgency })
        };
        diagnosis.causes().filter_map(due).collect()
    }

    /// The most pressing errand. Each is given once for each diagnosis.
    pub fn next_errand(&mut self, has_ended: bool) -> Option<BoxFuture<'a, Option<Fetched>>> {
        let (index, _) = self.due.iter().enumerate().min_by_key(|(_, due)| (due.urgency, due.last))?;
        let due = self.due.remove(index);
        let priority = due.priority(has_ended);
        self.urgency = due.urgency;
        let trip = Trip { cluster: self.cluster, operation: self.operation, priority, since: self.since };
        Some(trip.run(due.errand, due.last).boxed())
    }

    /// Whether the errand that was given last is to make way, because it may be in a long queue.
    pub fn has_more_pressing_errand(&self) -> bool {
        self.urgency != Urgency::Decisive && self.due.iter().any(|due| due.urgency == Urgency::Decisive)
    }

    /// Until the next look.
    pub fn postpone_errands(&mut self) {
        self.due.clear();
    }

    pub fn warn_of_unread_logs(&self) {
        for source in self.diagnosis.causes().filter_map(Trace::log_source).filter(|_| self.shows_logs) {
            if self.logs.lines(&source).is_none() {
                let why = "all waits share less than one request a second, so try this resource alone with --target";
                self.operation.warn(format!("the log of {} has not been read in time: {why}", source.pod));
            }
        }
    }

    /// Shows what the blamed containers have printed. Their Secrets can be masked only once their log has been read.
    pub fn show_logs(&self) {
        for trace in self.diagnosis.causes() {
            let (Some(output), Some(source)) = (&trace.cause.output, trace.log_source()) else { continue };
            let (log, pod) = (self.logs.lines(&source), &source.pod);
            if log.is_none() && !output.secrets.is_empty() {
                continue;
            }
            if self.shows_logs || !output.message_may_be_log {
                self.operation
                    .show_redacted(format!("the termination message of {pod}"), &self.redacted(&output.message));
            }
            if self.shows_logs {
                self.operation
                    .show_redacted(format!("what the probe of {pod} printed"), &self.redacted(&output.of_probe));
                // The run may have learnt more secrets since the log was read and redacted.
                self.operation.show_log(format!("the last log lines of {pod}"), &log.unwrap_or_default().join("\n"));
            }
        }
    }
}
