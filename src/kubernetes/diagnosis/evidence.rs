//! What one pass over the links can see without a request, and what it would like to have read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::logs::LogSource;
use crate::kubernetes::survey::{Answer, Priority, Reading, Readings, Request, Survey};

/// The most requests that one pass asks for, by their purpose.
const MAX_LINKED: usize = 24;
const MAX_SEARCHED: usize = 100;
const MAX_NAMESPACES: usize = 4;
/// After this long, what a link leads to is read again even if the budget is tight.
const OVERDUE: Duration = Duration::from_secs(30);
/// An older reading may be from another wait, and is not believed.
const OUTDATED: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To see how an object stands.
    Status,
    /// To find where the kind of a link lives.
    Discovery,
    /// To find owned objects that no link names. An answer is good for this long.
    Search(Duration),
}

#[derive(Clone)]
pub enum Errand {
    Read(Request),
    Survey(String),
    Log(LogSource),
}

/// An errand whose result is missing or old.
#[derive(Clone)]
pub struct Due {
    pub errand: Errand,
    /// When it was last run.
    pub last: Option<Instant>,
    pub urgency: Urgency,
}

/// In the order in which errands are run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Nothing else can tell the cause.
    Decisive,
    Usual,
    Search,
}

impl Due {
    pub fn priority(&self, has_wait_ended: bool) -> Priority {
        match self.urgency {
            Urgency::Search => Priority::Spare,
            Urgency::Decisive => Priority::First,
            Urgency::Usual if has_wait_ended && self.last.is_none() => Priority::First,
            Urgency::Usual if has_wait_ended || self.last.is_none_or(|last| last.elapsed() > OVERDUE) => {
                Priority::Second
            }
            Urgency::Usual => Priority::Spare,
        }
    }
}

pub struct Evidence<'a> {
    readings: &'a Readings,
    /// By namespace.
    surveys: &'a BTreeMap<String, Arc<Survey>>,
    /// What was read before this is due to be read again.
    since: Instant,
    /// How long the wait has lasted.
    pub waited: Duration,
    linked: Vec<Request>,
    searched: Vec<Request>,
    pub namespaces: BTreeSet<String>,
    pub due: Vec<Due>,
    /// The kinds that a link leads to, and that the role may not list.
    pub forbidden: BTreeSet<String>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        readings: &'a Readings,
        surveys: &'a BTreeMap<String, Arc<Survey>>,
        since: Instant,
        waited: Duration,
    ) -> Self {
        let (linked, searched, namespaces, due, forbidden) = Default::default();
        Self { readings, surveys, since, waited, linked, searched, namespaces, due, forbidden }
    }

    pub fn read(&mut self, request: Request, purpose: Purpose) -> Option<Arc<Reading>> {
        let is_search = matches!(purpose, Purpose::Search(_));
        let (asked, most) = if is_search { (&mut self.searched, MAX_SEARCHED) } else { (&mut self.linked, MAX_LINKED) };
        let is_new = !asked.contains(&request);
        if is_new && asked.len() >= most {
            return None;
        }
        asked.extend(is_new.then(|| request.clone()));
        let latest = self.readings.of(&request).latest();
        let is_due = latest.as_ref().is_none_or(|latest| match (&latest.answer, purpose) {
            (Answer::Forbidden, _) => false,
            (_, Purpose::Search(max_age)) => latest.taken.elapsed() > max_age,
            (Answer::Found(_), Purpose::Discovery) => latest.taken.elapsed() > OUTDATED,
            _ => latest.taken < self.since,
        });
        if is_due && is_new {
            let last = latest.as_ref().map(|latest| latest.taken);
            let urgency = if is_search { Urgency::Search } else { Urgency::Usual };
            self.due.push(Due { errand: Errand::Read(request), last, urgency });
        }
        latest.filter(|latest| !is_due || purpose != Purpose::Status || latest.taken.elapsed() < OUTDATED)
    }

    pub fn survey(&mut self, namespace: &str) -> Option<&'a Survey> {
        let survey = self.surveys.get(namespace).map(AsRef::as_ref);
        if self.namespaces.len() < MAX_NAMESPACES && self.namespaces.insert(namespace.to_owned()) {
            let last = survey.map(|survey| survey.taken);
            let due = Due { errand: Errand::Survey(namespace.to_owned()), last, urgency: Urgency::Usual };
            self.due.extend((last < Some(self.since)).then_some(due));
        }
        survey
    }

    /// The namespaces that have been surveyed, and in which this object owns something.
    pub fn namespaces_with_children_of(&self, uid: &str) -> Vec<&'a str> {
        let with_children = self.surveys.iter().filter(|(_, survey)| !survey.children_of(uid).is_empty());
        with_children.map(|(namespace, _)| namespace.as_str()).collect()
    }
}
