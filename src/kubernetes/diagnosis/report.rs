//! The causes that hold up a wait's objects, with identical ones grouped, and how a judgement tells them.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::Value as Json;

use super::cause::quotable;
use super::progress::Progress;
use super::stuck::StuckTimes;
use super::trace::Trace;
use crate::condition::{Finding, Judgement, Verdict, Wording};
use crate::kubernetes::object;
use crate::kubernetes::survey::Event;

const MAX_CAUSES: usize = 4;
const MAX_EVENTS: usize = 3;

struct CauseGroup {
    first: Trace,
    pods: usize,
}

#[derive(Default)]
pub struct Diagnosis {
    groups: Vec<CauseGroup>,
    /// The objects' own Warning events, the latest first.
    events: Vec<String>,
    /// What the role may not list.
    pub(super) forbidden: BTreeSet<String>,
    pub(super) is_link_forbidden: bool,
    pub(super) is_log_forbidden: bool,
    /// The fields that conditions name and the kind's schema lacks.
    pub(super) typos: Vec<String>,
    pub(super) stuck: StuckTimes,
    /// How many pods of an earlier revision are ready, in an update.
    pub(super) still_serving: Option<usize>,
    /// What the first cause's container has printed last. It is for the status line alone, which is never stored.
    pub(super) last_words: String,
}

impl Diagnosis {
    pub fn pods_stuck_for(&self, object: &Json) -> Option<Duration> {
        self.stuck.of_objects.get(object::uid(object)?).copied()
    }

    /// How long ago the pods were seen that it names.
    pub(super) fn age(&self) -> Option<Duration> {
        self.causes().filter_map(|trace| trace.pod.as_ref()).find(|pod| !pod.is_gone).map(|pod| pod.seen.elapsed())
    }

    pub(super) fn set_causes(&mut self, traces: Vec<Trace>, mut events: Vec<&Event>) {
        let mut places = HashMap::new();
        for trace in traces {
            let pods = usize::from(trace.pod.is_some());
            let place = *places.entry((trace.path.clone(), trace.cause.sentence.clone())).or_insert(self.groups.len());
            match self.groups.get_mut(place) {
                Some(group) => group.pods += pods,
                None => self.groups.push(CauseGroup { first: trace, pods }),
            }
        }
        self.groups.sort_by_key(|group| (group.first.cause.severity, std::cmp::Reverse(group.pods)));
        // What is merely starting is left out once something has a fault.
        let has_fault = self.has_fault();
        self.groups.retain(|group| !has_fault || group.first.cause.is_fault());
        events.sort_by(|a, b| b.time().cmp(&a.time()));
        let spelled =
            events.iter().map(|event| quotable(&format!("Warning event {}: {}", event.reason, event.message)));
        self.events = spelled.take(MAX_EVENTS).collect();
    }

    /// The first trace of each cause that is shown.
    pub(super) fn causes(&self) -> impl Iterator<Item = &Trace> {
        self.groups.iter().take(MAX_CAUSES).map(|group| &group.first)
    }

    /// `object` is the one that the wait is for, unless it has a selector.
    pub fn explain(&self, mut judgement: Judgement, object: Option<&Json>) -> Judgement {
        if judgement.unmet().next().is_none() {
            return judgement;
        }
        let progress = object.and_then(Progress::of);
        let Wording { headline: own_headline, cause: own_cause, .. } = *judgement.wording.take().unwrap_or_default();
        let headline = own_headline.or_else(|| Some(headline(object?, progress.as_ref(), judgement.verdict)));
        // An object's own conditions are more current than its events.
        let explains_itself = object.into_iter().flat_map(object::conditions).any(|entry| entry["message"].is_string());
        // An event may be long past, so what is seen now stands beside it.
        let fact =
            judgement.unmet().map(|finding| finding.brief().0).find(|fact| !fact.is_empty() && progress.is_none());
        let event = self.events.first().filter(|_| !explains_itself);
        let event = event.map(|event| Vec::from_iter([event.clone()].into_iter().chain(fact)).join("; "));
        let cause = self.typos.first().cloned().or_else(|| self.brief()).or(event);
        if let Some(progress) = &progress {
            let awaits_counts = |finding: &Finding| finding.is_by_built_in_rule && finding.verdict == Verdict::Pending;
            let counts = judgement.conditions.iter_mut().filter(|finding| awaits_counts(finding));
            counts.for_each(|finding| finding.fact = format!("it has {}", progress.spelled()));
            // The headline and the causes say it all.
            judgement.conditions.retain(|finding| cause.is_none() || !awaits_counts(finding));
        }
        let cause = cause.map(|cause| match progress.as_ref().filter(|_| self.typos.is_empty()) {
            Some(progress) => format!("{}: {cause}", progress.brief()),
            None => cause,
        });
        judgement.wording = Some(Box::new(Wording { headline, cause: cause.or(own_cause), advice: None }));
        let serving = self.still_serving.filter(|_| object.is_some() && !self.groups.is_empty()).map(spelled_serving);
        let root = object.map(|it| format!("{} {}", it["kind"].as_str().unwrap_or_default(), object::name(it)));
        judgement.with_notes(self.lines(root).chain(serving).chain(self.about_access(progress.is_some())))
    }

    fn about_access(&self, lacks_pods: bool) -> impl Iterator<Item = String> {
        let may_be_hidden = !self.has_fault() && (self.is_link_forbidden || (lacks_pods && !self.forbidden.is_empty()));
        let forbidden = Vec::from_iter(self.forbidden.iter().map(String::as_str)).join(" or ");
        let of_cause = may_be_hidden.then(|| format!("the cause may be hidden: this user may not list {forbidden}"));
        let of_log = self.is_log_forbidden.then(|| "no log is shown: this user may not get pods/log".to_owned());
        of_log.into_iter().chain(of_cause)
    }

    fn has_fault(&self) -> bool {
        self.causes().any(|trace| trace.cause.is_fault())
    }

    /// In few words, which stay the same for as long as the fault does.
    pub(super) fn first_fault(&self) -> Option<String> {
        self.brief().filter(|_| self.has_fault())
    }

    fn brief(&self) -> Option<String> {
        let Trace { path, cause, .. } = self.causes().next()?;
        let holder = path.last().map(|holder| format!("{holder}: "));
        Some(holder.unwrap_or_default() + &cause.brief + &self.last_words)
    }

    fn lines(&self, root: Option<String>) -> impl Iterator<Item = String> {
        let causes = self.groups.iter().take(MAX_CAUSES).flat_map(move |group| group.lines(root.clone()));
        let others = self.groups.len().saturating_sub(MAX_CAUSES);
        let others = (others > 0).then(|| "there are more causes, which are not shown".to_owned());
        self.typos.iter().cloned().chain(causes).chain(others).chain(self.events.iter().cloned())
    }
}

impl CauseGroup {
    fn lines(&self, root: Option<String>) -> impl Iterator<Item = String> + use<> {
        let Trace { path, pod, cause } = &self.first;
        let who = match (pod, self.pods) {
            (None, _) => root.filter(|_| path.is_empty()),
            (Some(pod), 1) if pod.is_terminating => Some(format!("pod {}, before it was deleted", pod.name)),
            (Some(pod), 1) => Some(format!("pod {}", pod.name)),
            (Some(_), count) => Some(format!("{count} pods")),
        };
        let way = Vec::from_iter(path.iter().cloned().chain(who)).join(" → ");
        let restarts = match cause.output.as_ref().map_or(0, |output| output.restarts) {
            0 => String::new(),
            1 => ", 1 restart".to_owned(),
            count => format!(", {count} restarts"),
        };
        let line = format!("{way}{}{}{restarts}", if way.is_empty() { "" } else { ": " }, cause.sentence);
        let log = self.first.log_source().filter(|_| pod.as_ref().is_some_and(|pod| !pod.is_terminating));
        [line].into_iter().chain(log.map(|log| format!("more: {}", log.command())))
    }
}

fn headline(object: &Json, progress: Option<&Progress>, verdict: Verdict) -> String {
    let state = match progress {
        Some(progress) => format!("has {}", progress.spelled()),
        None => if verdict == Verdict::Failed { "has failed" } else { "is not ready" }.to_owned(),
    };
    let place = object::key(object::namespace(object), object::name(object));
    format!("{} {place} {state}", object["kind"].as_str().unwrap_or_default())
}

fn spelled_serving(count: usize) -> String {
    match count {
        0 => "no pod of an earlier revision still serves".to_owned(),
        1 => "1 pod of an earlier revision still serves".to_owned(),
        _ => format!("{count} pods of an earlier revision still serve"),
    }
}
