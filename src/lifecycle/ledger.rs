//! What a create or update has to show for itself if it stops this instant.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;

use super::Resource;
use crate::pulumi::Value;

/// A resource records its id and state here before each mutation. Whatever ends the operation after that, be
/// it an error, a panic, a timeout or Ctrl-C, the engine is told of the object, so `?` is always safe.
pub struct Ledger<R: Resource> {
    page: Mutex<Page<R>>,
    /// Fires at the first record.
    pub(super) begun: CancellationToken,
}

pub(super) struct Page<R: Resource> {
    pub entry: Option<(String, R::State)>,
    pub last_seen: Option<Value>,
    pub marked: bool,
}

/// What stood in the ledger before a record.
pub struct Receipt<R: Resource>(Option<(String, R::State)>);

impl<R: Resource> Ledger<R> {
    pub(super) fn new() -> Self {
        Self { page: Mutex::new(Page { entry: None, last_seen: None, marked: false }), begun: CancellationToken::new() }
    }

    fn page(&self) -> MutexGuard<'_, Page<R>> {
        self.page.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, id: impl ToString, state: &R::State) -> Receipt<R> {
        self.begun.cancel();
        Receipt(self.page().entry.replace((id.to_string(), state.clone())))
    }

    /// Only for a mutation that the server is known to have refused.
    pub fn retract(&self, receipt: Receipt<R>) {
        self.page().entry = receipt.0;
    }

    pub fn state(&self) -> Option<R::State> {
        self.page().entry.as_ref().map(|(_, state)| state.clone())
    }

    /// Notes that the object gets the "creating" mark, so that [`Resource::settle`] is called.
    pub fn note_mark(&self) {
        self.page().marked = true;
    }

    pub fn is_marked(&self) -> bool {
        self.page().marked
    }

    /// Sets the outputs to store if the operation fails.
    pub fn observe(&self, outputs: &R::Outputs) {
        self.page().last_seen = Some(Value::of(outputs));
    }

    pub(super) fn close(self) -> Page<R> {
        self.page.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
