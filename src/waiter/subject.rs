//! What a type that only waits supplies.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::repetition::Repetition;
use crate::condition::Judgement;
use crate::lifecycle::{Checkable, Description, Findings, Operation};
use crate::pulumi::{Path, Value};

/// What one look has shown.
pub struct Sighting<W: Waiter> {
    pub outputs: W::Outputs,
    pub judgement: Judgement,
    pub place: W::Place,
}

/// Where a resource has last waited, and with which inputs.
pub struct Earlier<'a, Place> {
    pub place: &'a Place,
    /// A failed update shows its inputs only among the outputs.
    pub(super) inputs_and_outputs: [&'a Value; 2],
    pub has_same_inputs: bool,
}

impl<Place> Earlier<'_, Place> {
    pub fn was_given(&self, input: &Path) -> bool {
        self.inputs_and_outputs.iter().any(|values| values.get(input).is_some())
    }
}

pub trait Waiter: Sized + Send + Sync + 'static {
    type Inputs: Checkable + DeserializeOwned + JsonSchema + Send + Sync;
    /// The default is what it has while its wait is left to the delete.
    type Outputs: Default + Serialize + JsonSchema + Send;
    /// Where it waits. This is its whole state, and so a stored format.
    type Place: Serialize + DeserializeOwned + Clone + Send + Sync;
    /// What `locate` has prepared for `wait`.
    type Link: Send;

    const DESCRIPTION: Description;

    fn repetition(inputs: &Self::Inputs) -> &Repetition;

    /// If so, the driver calls `wait_at_delete`, and neither `wait` nor `look`.
    fn is_at_delete(_: &Self::Inputs) -> bool {
        false
    }

    /// For a preview, in which any input may be unknown.
    fn preflight(&self, _: &Operation, _: &Self::Inputs, _: &mut Findings) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Finds the mistakes that show only beside the conditions. It asks no server, and any input may be unknown.
    fn validate(_: &Operation, _: &Self::Inputs) -> Result<()> {
        Ok(())
    }

    /// Marks the outputs that are secret, and drops those that the inputs ask not to store.
    fn conceal(_inputs: &Value, _outputs: &mut Value) {}

    /// Whether the provider's configuration leads away from the place, if that can be told without connecting.
    fn is_elsewhere(&self, _: &Self::Place) -> Option<bool> {
        Some(false)
    }

    /// An error here leaves a new resource out of the stack.
    fn locate(
        &self,
        operation: &Operation,
        inputs: &Self::Inputs,
        old: Option<Earlier<'_, Self::Place>>,
    ) -> impl Future<Output = Result<(Self::Place, Self::Link)>> + Send;

    /// What it notes in the place is kept also if the wait of a create fails.
    fn wait(
        &self,
        operation: &Operation,
        inputs: &Self::Inputs,
        at: (&mut Self::Place, Self::Link),
    ) -> impl Future<Output = Result<Self::Outputs>> + Send;

    /// For a refresh. Gives nothing if it cannot look.
    fn look(
        &self,
        operation: &Operation,
        inputs: &Self::Inputs,
        place: &Self::Place,
    ) -> impl Future<Output = Result<Option<Sighting<Self>>>> + Send;

    fn wait_at_delete(
        &self,
        _: &Operation,
        _: &Self::Inputs,
        _: &Self::Place,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}
