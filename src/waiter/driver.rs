//! Makes a [`Resource`] of any [`Waiter`].

use anyhow::{Result, anyhow};

use super::deadline::by_one_deadline;
use super::subject::{Earlier, Sighting, Waiter};
use crate::lifecycle::{
    Applied, Deletion, Description, Desired, Findings, Ledger, Operation, Placement, Plan, PlannedOutputs, Prior,
    Proposal, Refreshed, Resource, Stage,
};
use crate::pulumi::{Diff, Value};

pub struct Driver<W>(pub W);

impl<W: Waiter> Plan for Driver<W> {
    type Inputs = W::Inputs;
    type Outputs = W::Outputs;
    type State = W::Place;

    const DESCRIPTION: Description = W::DESCRIPTION;

    fn diff(_: &Prior<Self>, new: &W::Inputs, diff: &mut Diff) -> Result<()> {
        if !W::is_at_delete(new) {
            W::repetition(new).amend(diff);
        }
        Ok(())
    }

    fn preview(
        operation: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &W::Inputs,
        _: &mut PlannedOutputs<'_>,
    ) -> Result<()> {
        if !W::is_at_delete(new) {
            W::repetition(new).announce(operation, old.map(|(_, diff)| diff));
        }
        W::validate(operation, new)
    }

    fn conceal(_: Option<&W::Place>, inputs: &Value, outputs: &mut Value) {
        W::conceal(inputs, outputs);
    }
}

impl<W: Waiter> Resource for Driver<W> {
    fn placement(&self, place: &W::Place) -> Placement {
        Placement { is_elsewhere: self.0.is_elsewhere(place), ..Placement::default() }
    }

    async fn preflight(&self, operation: &Operation, new: Proposal<'_, Self>, findings: &mut Findings) -> Result<()> {
        // A wait is made whatever the server has, so nothing holds back its replacement.
        if new.stage == Stage::Preview { self.0.preflight(operation, new.inputs, findings).await } else { Ok(()) }
    }

    async fn apply(
        &self,
        operation: &Operation,
        Desired { inputs, raw_inputs, old, .. }: Desired<Self>,
        ledger: &mut Ledger<W::Place>,
    ) -> Result<Applied<Self>> {
        let earlier = old.as_ref().map(|old| Earlier {
            place: &old.state,
            inputs_and_outputs: [&old.raw_inputs, &old.outputs],
            has_same_inputs: Diff::between(&old.raw_inputs, &raw_inputs).changes.is_empty(),
        });
        let (mut place, link) = by_one_deadline(operation, self.0.locate(operation, &inputs, earlier)).await?;
        W::validate(operation, &inputs)?;
        if W::is_at_delete(&inputs) {
            ledger.record(operation, place);
            return Ok(Applied::Passed(W::Outputs::default()));
        }
        // An update that fails has changed nothing, so it leaves the resource as it was.
        if old.is_none() {
            ledger.record(operation, place.clone());
        }
        let waited = by_one_deadline(operation, self.0.wait(operation, &inputs, (&mut place, link))).await;
        if old.is_none() || waited.is_ok() {
            ledger.record(operation, place);
        }
        waited.map(Applied::Passed)
    }

    async fn read(&self, operation: &Operation, old: &Prior<Self>, _: bool) -> Result<Refreshed<Self>> {
        if W::is_at_delete(&old.inputs) {
            return Ok(Refreshed::Unseen(old.state.clone()));
        }
        Ok(match self.0.look(operation, &old.inputs, &old.state).await? {
            Some(Sighting { outputs, judgement, place }) => {
                Refreshed::Found { inputs: old.raw_inputs.clone(), outputs, state: place, judgement }
            }
            None => Refreshed::Unseen(old.state.clone()),
        })
    }

    async fn delete(&self, operation: &Operation, Deletion { old, .. }: &Deletion<Self>) -> Result<()> {
        if !W::is_at_delete(&old.inputs) {
            return Ok(());
        }
        let waited = by_one_deadline(operation, self.0.wait_at_delete(operation, &old.inputs, &old.state)).await;
        waited.map_err(|error| {
            anyhow!(
                "{error:#}\nIt stays in the stack, and so does what it depends on. The same command waits again. To go on \
                 without this wait: pulumi state delete '{}'",
                operation.urn()
            )
        })
    }
}
