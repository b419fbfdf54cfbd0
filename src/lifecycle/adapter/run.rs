//! What one run of the engine has told us so far. Its calls carry little context, but they all reach one process, and
//! their order says the rest:
//!
//! - Check comes only for a resource that the program declares, and before its Diff.
//! - A Check without old inputs announces a Create. A Delete of that resource before the Create is a replacement's.
//! - Before such a Delete, the engine probes each dependent with a Diff that has unknowns and no Check before it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::lull::Lull;
use crate::lifecycle::description::Container;
use crate::lifecycle::leftovers::Leftovers;
use crate::lifecycle::objections::Prerequisite;
use crate::lifecycle::resource::Placement;
use crate::pulumi::{Call, Reason, Stored, Value};

/// Checks a create that is to come. It takes the stored outputs of what that replaces, if they are at hand.
pub type CreateValidator = Arc<dyn Fn(Call, Option<Value>) -> BoxFuture<'static, Result<(), Reason>> + Send + Sync>;

#[derive(Default)]
pub struct Run {
    memory: Mutex<Memory>,
    pub(super) lull: Lull,
    pub(super) leftovers: Arc<Leftovers>,
}

/// Maps and sets are by URN, unless they say otherwise.
#[derive(Default)]
pub(super) struct Memory {
    pub checked: HashSet<String>,
    pub imported: HashSet<String>,
    /// What each declared resource had when it was diffed.
    pub diffed: HashMap<String, Diffed>,
    /// The key of each object that a refresh has found. With `--replace` there is no Diff to learn it from.
    pub refreshed: HashMap<String, String>,
    pub announced_creates: HashMap<String, CreateValidator>,
    pub last_announced: Option<String>,
    /// The containers that are created anew in this run, and so without what was in them.
    pub renewed: Vec<Container>,
    /// The dependents that were probed. Those that we had deleted name the resource whose replacement caused that.
    pub probed: HashMap<String, Option<String>>,
    /// The declared resources that have imported an object and not written to it yet, by its type and key.
    pub importers: HashMap<(&'static str, String), String>,
    /// The resources whose create has found its name taken, by the type and key of the object that has it.
    pub claimants: HashMap<(&'static str, String), String>,
    /// An `onError` hook has the engine retry with the state from before the failure.
    pub unfinished: HashMap<String, Stored>,
    /// What `up` would create or change, as far as this preview has come.
    pub previewed: HashSet<Prerequisite>,
    /// Each back end has a token, which is cancelled once its server has left this preview without an answer.
    pub silent_servers: HashMap<&'static str, CancellationToken>,
}

pub(super) struct Diffed {
    pub token: &'static str,
    pub id: String,
    pub placement: Placement,
    pub container: Option<Container>,
    /// The output `__ready`, which is kept only if an input has changed.
    pub private: Option<Value>,
}

impl Run {
    pub(super) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Memory {
    /// The key of the object that a resource had when the run began.
    pub fn key_of(&self, urn: &str) -> Option<String> {
        self.diffed.get(urn).map(|diffed| &diffed.placement.key).or(self.refreshed.get(urn)).cloned()
    }

    /// The URN of the create that follows this delete. The delete's own is the old one if there is an alias.
    pub fn replacement_of(&self, urn: &str, token: &str, id: &str) -> Option<String> {
        let replaces_it = |new: &&String| match self.diffed.get(*new) {
            Some(diffed) => diffed.token == token && diffed.id == id,
            None => *new == urn,
        };
        self.announced_creates.keys().find(replaces_it).cloned()
    }
}
