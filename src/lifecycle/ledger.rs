//! What a create or update has to show for itself if it stops this instant.

use crate::pulumi::Value;

/// The adapter holds it outside the operation. Whatever ends that, be it an error, a panic, a timeout or Ctrl-C, the
/// engine is told of what stands here, so `?` is always safe. While it is empty, nothing has changed.
pub struct Ledger<State> {
    /// The resource's id and state.
    pub(super) entry: Option<(String, State)>,
    /// The outputs to store if the operation fails.
    pub(super) outputs: Option<Value>,
    /// The object bears the "creating" mark, which must come off once the engine knows of it.
    pub(super) is_marked: bool,
}

impl<State> Ledger<State> {
    pub(super) fn new() -> Self {
        Self { entry: None, outputs: None, is_marked: false }
    }

    /// For a resource that owns nothing. The ownership driver does this for all others.
    pub fn record(&mut self, id: String, state: State) {
        self.entry = Some((id, state));
    }
}
