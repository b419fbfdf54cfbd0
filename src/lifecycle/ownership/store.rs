//! What a back end supplies so that the driver can own its objects.

use std::ops::{Deref, DerefMut};

use anyhow::Result;
use serde::Serialize;

use super::claim::{Claim, Signature, Stamp};
use crate::condition::Judgement;
use crate::lifecycle::connector::Refusal;
use crate::lifecycle::ledger::Reporter;
use crate::lifecycle::leftovers::Marked;
use crate::lifecycle::operation::Operation;
use crate::lifecycle::resource::{Desired, Imported, Plan, Prior};
use crate::lifecycle::server::Server;
use crate::lifecycle::write::Write;
use crate::pulumi::Value;

/// A server's client, which all its resource types share.
pub trait Backend: Send + Sync {
    type Refusal: Refusal;

    /// Where the provider's configuration leads, if that can be told. It does not connect.
    fn configured(&self) -> Option<&Server>;

    /// Connects, and gives the configured server with the identity that it reports.
    fn identify(&self, operation: &Operation) -> impl Future<Output = Result<Server>> + Send;

    fn policy(&self) -> Policy;

    /// Whether the configuration leads to another server than `home`, if that can be told without connecting.
    fn leads_away_from(&self, home: &Server) -> Option<bool> {
        self.configured().map(|now| now.endpoint != home.endpoint)
    }
}

/// What to do and to say when the server is not the one that an object was made on.
pub struct Policy {
    /// How to get back to the right server, or to move to this one.
    pub advice: &'static str,
    /// How to get rid of a resource whose server is gone for good.
    pub advice_if_gone: &'static str,
    /// The user has allowed forgetting such a resource, and creating it on whichever server answers.
    pub forgets: bool,
    /// Whether a refresh on a server that the environment chose is an error, instead of a warning.
    pub fails_refresh: bool,
}

/// A resource's state, as far as the driver needs it.
pub trait Record {
    fn claim(&self) -> &Claim;
    fn claim_mut(&mut self) -> &mut Claim;
    /// Whether the server has confirmed that the object exists.
    fn was_created(&self) -> bool;
    /// The creating mark, if it stays on the server for a replacement to find. A rename makes the next `up` renew it.
    fn lasting_mark(&self) -> Option<&str> {
        None
    }
}

/// How an object is named.
pub struct Address {
    /// The resource's id.
    pub id: String,
    /// It is made of names alone, so it stays the same if the object is made again.
    pub import_id: String,
    /// For messages, such as `the instance web`.
    pub subject: String,
    pub name: String,
    /// The same for all the objects that [`ObjectStore::list_marked`] finds together.
    pub collection: String,
}

pub enum Lookup<Live> {
    /// An object has the name, and it may be someone else's.
    Found(Live),
    /// The server itself has said that there is none.
    NotFound,
    /// Only in a refresh: the object is neither there nor gone, as while the server is still working on its create.
    Undecided,
}

/// How the resource came by the object that it is about to update.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The stack has had it since it was created, or since an import's first write.
    Known,
    /// The stack's own create, whose answer never came.
    Unanswered,
    /// This is the first write since it was imported.
    Imported,
    /// A killed run of this resource made it, and no dependent has been given it.
    Leftover,
    /// A replacement that did not finish has left it to be deleted, and the program has gone back to it.
    Replaced,
}

/// The state of a resource whose object is its own. Only the driver makes one, and only the methods that take one
/// may write. Whatever is changed in it is what the engine is told, however the operation ends.
pub struct Owned<'a, State> {
    pub(super) state: &'a mut State,
    pub(super) outputs: &'a mut Option<Value>,
    pub(super) origin: Origin,
}

impl<State> Owned<'_, State> {
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// As [`Reporter::report`].
    pub fn report(&mut self, outputs: &impl Serialize) {
        self.split().1.report(outputs);
    }

    /// For work that reports while it holds parts of the state.
    pub fn split(&mut self) -> (&mut State, Reporter<'_>) {
        (self.state, Reporter(self.outputs))
    }
}

impl<State> Deref for Owned<'_, State> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

impl<State> DerefMut for Owned<'_, State> {
    fn deref_mut(&mut self) -> &mut State {
        self.state
    }
}

/// One kind of object on a server. A create or an update calls `create` or `update`, then `start`, then `wait`. If
/// only the wait's inputs have changed, it calls `wait` alone.
pub trait ObjectStore: Plan<State: Record> {
    type Backend: Backend;
    type Live: Send + Sync;

    /// Whether `create` refuses a name that is taken, at once and with `AlreadyExists`, which saves a read.
    const CREATE_IS_EXCLUSIVE: bool;

    fn backend(&self) -> &Self::Backend;

    fn address(state: &Self::State) -> Address;

    fn stamp(live: &Self::Live) -> Stamp;

    /// The state of a new object with these inputs. `old` is that of an object which has gone.
    fn locate(
        &self,
        operation: &Operation,
        inputs: &Self::Inputs,
        old: Option<&Self::State>,
        claim: Claim,
    ) -> impl Future<Output = Result<Self::State>> + Send;

    fn get(
        &self,
        operation: &Operation,
        state: &Self::State,
    ) -> impl Future<Output = Result<Lookup<Self::Live>>> + Send;

    /// The objects beside this one that have a "creating" mark, whoever's it is.
    fn list_marked(
        &self,
        operation: &Operation,
        state: &Self::State,
    ) -> impl Future<Output = Result<Vec<Marked>>> + Send;

    /// Fails if it can tell without writing that `create` would. The object that is replaced still exists.
    fn check_create(
        &self,
        operation: &Operation,
        inputs: &Self::Inputs,
        state: &Self::State,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Gives the object if the server's answer holds it.
    fn create(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<Self::State>,
        signature: &Signature,
    ) -> impl Future<Output = Write<Option<Self::Live>>> + Send;

    fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<Self::State>,
        live: Self::Live,
        signature: &Signature,
    ) -> impl Future<Output = Write<Self::Live>> + Send;

    /// All that comes between the write and the wait, such as booting a machine and running its steps.
    fn start(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<Self::State>,
        live: Self::Live,
    ) -> impl Future<Output = Result<Self::Live>> + Send;

    /// Gives the outputs of the snapshot that passed. It writes nothing.
    fn wait(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<Self::State>,
        live: Self::Live,
    ) -> impl Future<Output = Result<Self::Outputs>> + Send;

    fn unmark(&self, operation: &Operation, own: &Owned<Self::State>) -> impl Future<Output = Result<()>> + Send;

    /// Returns once the object has really gone.
    fn remove(
        &self,
        operation: &Operation,
        inputs: &Self::Inputs,
        own: &Owned<Self::State>,
        live: Self::Live,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Puts the live value into `raw`, which is `inputs` with their marks, wherever one has drifted.
    fn drift(inputs: &Self::Inputs, state: &Self::State, live: &Self::Live, raw: &mut Value);

    /// For a refresh: judges the object once, and gives the outputs of that snapshot.
    fn inspect(
        &self,
        operation: &Operation,
        old: &Prior<Self>,
        state: &mut Self::State,
        live: Self::Live,
    ) -> impl Future<Output = Result<(Self::Outputs, Judgement)>> + Send;

    fn describe(
        &self,
        operation: &Operation,
        id: &str,
        claim: Claim,
    ) -> impl Future<Output = Result<(Imported<Self>, Stamp)>> + Send;

    /// Whether something that the object was in may have been made again. It is asked in every run, so it must be cheap.
    fn may_have_new_container(&self, _: &Operation, _old: &Prior<Self>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }

    /// The other objects that hold data, and that the server would delete with this one.
    fn data_inside(&self, _: &Operation, _: &Self::State) -> impl Future<Output = Result<Vec<String>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Whether the snapshot that these outputs keep passes the operation's conditions. Most outputs keep none.
    fn passed_before(&self, _operation: &Operation, _outputs: &Value) -> bool {
        false
    }

    /// Whether an object that has passed with the `old` inputs may be gone, and is not to be created again for the
    /// `new` ones. Most must exist.
    fn may_have_expired(_old: &Self::Inputs, _new: &Self::Inputs) -> bool {
        false
    }

    /// Whether the resource has made more than its object, which `remove_accessories` then removes. Most have not.
    fn has_accessories(_state: &Self::State) -> bool {
        false
    }

    /// Says what is left undone because the object has gone by other means. For most that is nothing.
    fn note_absence(_operation: &Operation, _inputs: &Self::Inputs, _state: &Self::State) {}

    /// Called instead of `remove` if the object has gone.
    fn remove_accessories(&self, _: &Operation, _: &Owned<Self::State>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}
