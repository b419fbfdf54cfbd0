//! What the adapter asks of a resource type.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::check::Checkable;
use super::description::{Containment, Description};
use super::ledger::Ledger;
use super::leftovers::Leftovers;
use super::operation::Operation;
use super::planned::PlannedOutputs;
use super::preflight::{Findings, Stage};
use super::waiting::Waiting;
use crate::condition::Judgement;
use crate::pulumi::{Declaration, Diff, Flag, Path, Value};

/// The part of a resource type that asks no server. It runs at preview too, where any input may be unknown.
pub trait Plan: Sized + Send + Sync + 'static {
    /// Their doc comments, defaults and flags are the schema's.
    type Inputs: Checkable + DeserializeOwned + JsonSchema + Send + Sync;
    /// What is added to the inputs, or stands in their place, among the outputs.
    type Outputs: Serialize + JsonSchema + Send;
    /// A stored format: see `private`.
    type State: Serialize + DeserializeOwned + Clone + Send + Sync;

    const DESCRIPTION: Description;

    /// Amends the difference of the inputs, in which those flagged `x-replaces` already replace.
    fn diff(old: &Prior<Self>, new: &Self::Inputs, diff: &mut Diff) -> Result<()>;

    /// Fills in what is known before acting. There is no `old` for an object that is new, or on another server.
    fn preview(
        operation: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Self::Inputs,
        planned: &mut PlannedOutputs,
    ) -> Result<()>;

    /// There is no `state` for an object that is still to be made.
    fn containment(&self, _inputs: &Self::Inputs, _state: Option<&Self::State>) -> Containment {
        Containment::default()
    }

    /// Marks the outputs that are secret by what they are, or that copy a secret input under another name. It also
    /// drops those that the inputs ask not to store.
    fn conceal(_state: Option<&Self::State>, _inputs: &Value, _outputs: &mut Value) {}
}

/// The part that acts. A type that owns an object implements `ObjectStore` instead, and gets this from the driver.
/// The defaults are those of a type that only waits.
pub trait Resource: Plan {
    /// Tells where the object is, without connecting.
    fn placement(&self, _state: &Self::State) -> Placement {
        Placement { is_elsewhere: Some(false), ..Placement::default() }
    }

    /// Asks the server why the change would fail, and changes nothing. An error means that the server could not tell.
    fn preflight(&self, _: &Operation, _: Proposal<Self>, _: &mut Findings) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Whether its object has gone with a container that has been made again since. Diff asks this in every run.
    fn went_with_container(&self, _: &Operation, _old: &Prior<Self>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }

    /// Makes the live object what is desired, whether it exists or not, and waits for it.
    fn apply(
        &self,
        operation: &Operation,
        desired: Desired<Self>,
        ledger: &mut Ledger<Self::State>,
    ) -> impl Future<Output = Result<Applied<Self>>> + Send;

    /// Takes the "creating" mark off, once the engine knows of the object.
    fn settle(&self, _operation: &Operation, _state: Self::State) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Never waits for readiness. `is_routine` is set for a resource that is read before every `up`.
    fn read(
        &self,
        operation: &Operation,
        old: &Prior<Self>,
        is_routine: bool,
    ) -> impl Future<Output = Result<Refreshed<Self>>> + Send;

    fn import(&self, _operation: &Operation, _id: &str) -> impl Future<Output = Result<Imported<Self>>> + Send {
        async { Err(anyhow!("a wait stands for no object, so there is nothing to import or get; declare it instead")) }
    }

    /// Returns once the object has really gone.
    fn delete(&self, _operation: &Operation, _: &Deletion<Self>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

/// A delete, with what the run has shown of its cause.
pub struct Deletion<R: Plan> {
    pub old: Prior<R>,
    pub is_replacement: bool,
}

/// Where a resource's object is, and how firmly the resource holds it.
#[derive(Default)]
pub struct Placement {
    /// The provider's configuration leads to another server than the one that it was made on. None if that cannot
    /// be told.
    pub is_elsewhere: Option<bool>,
    /// The same for two resources of one type exactly if they stand for the same object.
    pub key: String,
    /// Its create has had no answer, so the object of its name may be someone else's.
    pub is_unconfirmed: bool,
    /// Set from an import until the first write, which makes the object ours alone.
    pub is_pending_import: bool,
    /// In a pending import the token is another resource's, which can still delete the object.
    pub has_token: bool,
}

/// A resource as the last operation left it.
pub struct Prior<R: Plan> {
    pub id: String,
    /// The mark for the resource's present URN, which a rename changes.
    pub creating_mark: String,
    /// After a failed update these are the inputs from before it, and not what is live.
    pub inputs: R::Inputs,
    /// The same inputs, with their secret marks.
    pub raw_inputs: Value,
    /// After a failure, large ones are missing.
    pub outputs: Value,
    pub state: R::State,
    /// Why the last operation did not succeed.
    pub unfinished: Option<String>,
    /// The last refresh found the conditions unmet, so the outputs are older than it.
    pub is_unmet: bool,
    /// The inputs are what an import has read, and no program has had its say yet.
    pub is_fresh_import: bool,
    pub is_elsewhere: bool,
    /// What the engine was last told. It learns of a change only from an update.
    pub(super) detects_drift: Option<bool>,
    pub(super) waiting: Waiting,
}

impl<R: Plan> Prior<R> {
    /// Whether the outputs say how the object is now, as far as the stack knows.
    pub fn is_current(&self) -> bool {
        self.unfinished.is_none() && !self.is_unmet
    }

    /// Whether it comes from `.get()`, which may read anyone's object. The engine keeps no inputs for that.
    pub(super) fn is_only_read(&self) -> bool {
        self.raw_inputs.entries().next().is_none()
    }
}

/// A create or an update that may come.
pub struct Proposal<'a, R: Plan> {
    pub stage: Stage,
    pub inputs: &'a R::Inputs,
    pub old: Option<&'a Prior<R>>,
    /// The patterns of `ignoreChanges`.
    pub ignored: &'a [Path],
    /// As in [`Desired`].
    pub replaced: Option<R::State>,
    /// It is a create, and its name is known and not automatic.
    pub(super) has_fixed_name: bool,
}

impl<'a, R: Plan> Proposal<'a, R> {
    pub(super) fn of_create(stage: Stage, inputs: &'a R::Inputs) -> Self {
        Self { stage, inputs, old: None, ignored: &[], replaced: None, has_fixed_name: false }
    }
}

pub struct Desired<R: Plan> {
    pub inputs: R::Inputs,
    pub old: Option<Prior<R>>,
    /// The patterns of `ignoreChanges`. What is live there is to stay.
    pub ignored: Vec<Path>,
    /// Only wait inputs were edited, or a recheck is due, so nothing is to be written.
    pub only_waits: bool,
    pub raw_inputs: Value,
    pub(super) declaration: Arc<Declaration>,
    /// The object that this create replaces, if a Diff or a refresh has told us.
    pub replaced: Option<R::State>,
    /// Set for the create of an auto-named object.
    pub(super) leftovers: Option<Arc<Leftovers>>,
}

impl<R: Plan> Desired<R> {
    /// The outputs from before this operation, or null.
    pub fn earlier_outputs(&self) -> &Value {
        self.old.as_ref().map_or(&Value::Null, |old| &old.outputs)
    }

    /// Whether it is due for another reason than an edit or an earlier failure. An edit that needs no work is none.
    pub fn is_unedited(&self) -> bool {
        let policies = self.declaration.paths(Flag::Policy);
        let has_same_inputs = |old: &Prior<R>| {
            Diff::between(&old.raw_inputs, &self.raw_inputs)
                .changes
                .keys()
                .all(|path| path.is_covered_by_any(&policies))
        };
        self.old.as_ref().is_some_and(|old| old.unfinished.is_none() && has_same_inputs(old))
    }

    /// It is false for an update, even if the name is automatic.
    pub fn is_auto_named(&self) -> bool {
        self.leftovers.is_some()
    }

    /// The values of the inputs that only a create can set, but for those that name the object.
    pub(super) fn create_only_values(&self) -> Json {
        let inputs = &self.declaration;
        let mut paths = inputs.paths(Flag::Replaces);
        paths.retain(|path| !inputs.paths(Flag::Identity).contains(path));
        paths.iter().filter_map(|path| Some((path.to_string(), self.raw_inputs.get(path)?.to_json()))).collect()
    }

    /// Takes the values at the ignored paths from `live`, which is these inputs as they have drifted.
    pub(super) fn keep_live_values(&mut self, mut live: Value) -> Result<()> {
        live.conceal_like(&self.raw_inputs);
        let drift = Diff::between(&self.raw_inputs.to_json().into(), &live.to_json().into());
        for path in drift.changes.keys().filter(|path| path.is_covered_by_any(&self.ignored)) {
            // A list that grew or shrank is taken whole.
            let is_inside_both = self.raw_inputs.get(path).is_some() && live.get(path).is_some();
            let path = if is_inside_both { path.clone() } else { path.up_to_first_list() };
            match live.get(&path) {
                Some(value) => self.raw_inputs.set(&path, value.clone()),
                None => drop(self.raw_inputs.remove(&path)),
            }
        }
        self.inputs = self.declaration.decode(&self.declaration.conform(&self.raw_inputs).value)?;
        Ok(())
    }
}

pub enum Applied<R: Plan> {
    /// The state is in the ledger.
    Passed(R::Outputs),
    /// There was nothing to write and nothing to wait for, so the outputs and the state stay.
    Unchanged,
}

pub enum Refreshed<R: Plan> {
    Found {
        /// The inputs that would describe the live object.
        inputs: Value,
        outputs: R::Outputs,
        state: R::State,
        /// The judgement of the snapshot that the outputs come from.
        judgement: Judgement,
    },
    Gone,
    /// Nothing could be learnt of the object, so all stays as stored, but for this state.
    Unseen(R::State),
}

impl<R: Plan> Refreshed<R> {
    /// The read before every `up` must not block the rest of the stack, or a change of our configuration.
    pub fn unless_unanswered(
        read: Result<Self>,
        operation: &Operation,
        old: &Prior<R>,
        is_excused: impl Fn(&anyhow::Error) -> bool,
    ) -> Result<Self> {
        match read {
            Err(error) if is_excused(&error) => {
                operation.warn(format!("not refreshed: {error:#}"));
                Ok(Self::Unseen(old.state.clone()))
            }
            read => read,
        }
    }
}

pub struct Imported<R: Plan> {
    pub inputs: Json,
    pub outputs: R::Outputs,
    pub state: R::State,
}
