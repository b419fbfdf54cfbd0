//! What is going wrong in a namespace: its pods, their owners and its Warning events. All slow waits there share one.

mod budget;
mod readings;
mod shapes;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::time::Instant;

use self::budget::Budget;

pub use self::budget::Priority;
pub use self::readings::{Answer, Reading, Readings, Request};
pub use self::shapes::{Claim, ContainerSpec, ContainerStatus, Event, Metadata, Owner, Pod, Reference, Termination};
use crate::registry::Registry;

/// Its maps are by uid, unless they say otherwise.
pub struct Survey {
    pub taken: Instant,
    pub pods: HashMap<String, Pod>,
    /// False if they could not be listed.
    pub has_pods: bool,
    pub owners: HashMap<String, Arc<Owner>>,
    /// When the owners were listed, which may have been for an earlier survey.
    pub owners_listed: Instant,
    /// The uids of the pods and owners that each object owns.
    pub children: HashMap<String, Vec<String>>,
    /// The latest first.
    pub events: HashMap<String, Vec<Event>>,
    /// By name.
    pub claims: HashMap<String, Claim>,
    /// The kinds that the role may not list, which are not asked for again.
    pub forbidden: BTreeSet<String>,
}

impl Survey {
    /// `earlier` is the last survey of the same namespace.
    pub fn empty(earlier: Option<&Self>) -> Self {
        Self {
            taken: Instant::now(),
            pods: HashMap::new(),
            has_pods: false,
            owners: HashMap::new(),
            owners_listed: Instant::now(),
            children: HashMap::new(),
            events: HashMap::new(),
            claims: HashMap::new(),
            forbidden: earlier.map(|earlier| earlier.forbidden.clone()).unwrap_or_default(),
        }
    }

    pub fn events_of(&self, uid: &str) -> &[Event] {
        self.events.get(uid).map_or(&[], Vec::as_slice)
    }

    pub fn children_of(&self, uid: &str) -> &[String] {
        self.children.get(uid).map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
pub struct Surveys {
    /// By namespace. Each is locked while a new survey is being taken.
    pub latest: Registry<tokio::sync::Mutex<Option<Arc<Survey>>>>,
    pub readings: Readings,
    /// By namespace.
    pub logs_are_forbidden: Registry<AtomicBool>,
    /// Whether a pod's Secret has been asked for, by the names of the namespace, the pod and the Secret.
    pub secrets_read: Registry<AtomicBool>,
    pub budget: Budget,
}
