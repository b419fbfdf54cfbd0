//! What a back end implements for each resource type.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Ledger, Marked, Operation, Server};
use crate::condition::Vocabulary;
use crate::pulumi::{Diff, NameRules, Path, Problem, Value};

/// The methods that take a [`Value`] run at preview too, where any part of it may be unknown.
pub trait Resource: Sized + Send + Sync + 'static {
    const TOKEN: &'static str;
    /// The input that is filled in by auto-naming, and the server's rules for it.
    const NAME: Option<(&'static [&'static str], NameRules)>;
    /// The inputs that tell two objects apart. A replacement that changes none must delete first.
    const IDENTITY: &'static [&'static [&'static str]];
    /// The inputs that say where [`Self::marked_objects`] looks.
    const PLACE: &'static [&'static [&'static str]] = &[];
    /// Set if the resource takes `readyConditions` and the other wait inputs.
    const VOCABULARY: Option<Vocabulary> = None;
    /// The inputs that are not repeated among the outputs.
    const INPUTS_ONLY: &'static [&'static str] = &[];
    /// Whether a plain `pulumi up` is to refresh it first, unless the provider's `detectDrift` is false.
    const DETECTS_DRIFT: bool = false;

    /// Its doc comments, defaults and `x-replaces` marks are the schema's.
    type Inputs: DeserializeOwned + JsonSchema + Send + Sync;
    /// What is added to the inputs, or stands in their place, among the outputs.
    type Outputs: Serialize + JsonSchema + Send;
    /// A stored format: see `private`.
    type State: Serialize + DeserializeOwned + Clone + Send + Sync;

    /// Finds the mistakes that the declaration of the inputs cannot express. It may mark inputs as secret.
    fn check(&self, inputs: &mut Value) -> Vec<Problem>;

    /// Where the provider's configuration leads, if that can be told. It does not connect.
    fn server(&self) -> Option<&Server>;

    /// The server that the object was made on.
    fn home(state: &mut Self::State) -> &mut Server;

    /// Whether a refresh ended so because the server could not be asked. It matters only with `DETECTS_DRIFT`.
    fn is_unreachable(_error: &anyhow::Error) -> bool {
        false
    }

    /// Says why, if nothing would wait with these inputs.
    fn why_nothing_waits(_inputs: &Value) -> Option<&'static str> {
        None
    }

    /// Asked when an input that is declared to replace has changed to a known value, or to none.
    fn needs_replacing(_input: &Path, _new: Option<&Value>, _old: &Prior<Self>) -> bool {
        true
    }

    /// Amends the difference of the inputs by what only the state shows.
    fn plan(_old: &Prior<Self>, _inputs: &Value, _diff: &mut Diff) -> Result<()> {
        Ok(())
    }

    /// Fills in what is known before acting. `outputs` comes with the inputs, and all else unknown. There is no
    /// `old` for an object that is new, or that was made on another server.
    fn preview(
        &self,
        _operation: &Operation,
        _old: Option<&Prior<Self>>,
        _inputs: &Value,
        _outputs: &mut Value,
    ) -> Result<()> {
        Ok(())
    }

    /// Where else among the outputs the input at this path appears, so that a secret is marked there too.
    fn copy_of(_input: &Path) -> Option<Path> {
        None
    }

    /// Marks the outputs that are secret by what they are.
    fn conceal(_state: &Self::State, _outputs: &mut Value) {}

    /// Makes the live object what is wanted, whether it exists or not, and waits for it.
    fn converge(
        &self,
        operation: &Operation,
        want: &Want<Self>,
        ledger: &Ledger<Self>,
    ) -> impl Future<Output = Result<Self::Outputs>> + Send;

    /// Takes the "creating" mark off, once the engine knows of the object.
    fn settle(&self, _operation: &Operation, _state: &Self::State) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// The objects that have a "creating" mark, whoever's it is, where an object with these inputs would be.
    fn marked_objects(&self, _inputs: &Value) -> impl Future<Output = Result<Vec<Marked>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Never waits for readiness.
    fn refresh(&self, operation: &Operation, old: &Prior<Self>)
    -> impl Future<Output = Result<Refreshed<Self>>> + Send;

    fn import(&self, operation: &Operation, id: &str) -> impl Future<Output = Result<Found<Self>>> + Send;

    /// Returns once the object has really gone.
    fn delete(&self, operation: &Operation, old: &Prior<Self>) -> impl Future<Output = Result<()>> + Send;
}

/// A resource as the last operation left it.
pub struct Prior<R: Resource> {
    pub id: String,
    /// After a failed update these are the inputs from before it, and not what is live.
    pub inputs: Value,
    /// After a failure, large ones are missing.
    pub outputs: Value,
    pub state: R::State,
    /// Why the last operation did not succeed.
    pub unfinished: Option<String>,
    pub(super) home: Server,
    /// What the engine was last told. It learns of a change only from an update.
    pub(super) detects_drift: Option<bool>,
}

pub struct Want<R: Resource> {
    pub inputs: R::Inputs,
    /// The inputs with their secret marks.
    pub raw_inputs: Value,
    pub old: Option<Prior<R>>,
    /// Only wait inputs were edited, so the object is to be left as it is.
    pub only_waits: bool,
}

pub struct Found<R: Resource> {
    /// The inputs that would describe the live object.
    pub inputs: Value,
    pub outputs: R::Outputs,
    pub state: R::State,
}

pub enum Refreshed<R: Resource> {
    Here(Found<R>),
    /// This server says that it has no such object. Whether that means gone is not the back end's to say.
    Absent(Server),
    /// Nothing could be learnt of the object, so all stays as stored, but for this state.
    Unseen(R::State),
}
