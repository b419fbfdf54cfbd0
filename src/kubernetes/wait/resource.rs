//! A `Wait` through its life.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::inputs::{Inputs, Outputs};
use super::judging::Judge;
use super::waiting::{refuse_impossible_kind, wait};
use crate::condition::Judgement;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::diagnosis::Diagnosis;
use crate::kubernetes::object::{self, VOCABULARY};
use crate::kubernetes::place::Place;
use crate::kubernetes::rehearsal::rehearse_kind;
use crate::kubernetes::watch::Watch;
use crate::lifecycle::{
    Absence, Applied, Backend, Check, DeleteCause, Description, Desired, Forecast, Ledger, Objections, Operation,
    Placement, Plan, Prior, Refreshed, Rehearsal, Resource,
};
use crate::pulumi::{Diff, Path, Value};

pub struct Wait(pub Arc<Cluster>);

impl Plan for Wait {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = Place;

    fn description(&self) -> Description {
        Description::of_wait::<Inputs, Outputs>("ready:kubernetes:Wait", VOCABULARY)
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        inputs.check(check);
    }

    fn diff(_: &Prior<Self>, new: &Inputs, diff: &mut Diff) -> Result<()> {
        new.repetition.amend(diff);
        Ok(())
    }

    async fn preview(
        &self,
        operation: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        _: &mut Forecast<'_>,
    ) -> Result<()> {
        new.repetition.announce(operation, old.map(|(_, diff)| diff).filter(|_| !new.is_at_delete()));
        Ok(())
    }

    async fn rehearse(
        &self,
        operation: &Operation,
        rehearsal: &Rehearsal<'_, Self>,
        objections: &mut Objections,
    ) -> Result<()> {
        rehearse_kind(&self.0, operation, (&rehearsal.inputs.api_version, &rehearsal.inputs.kind), objections)
            .await
            .map(drop)
    }

    fn holds_digests(_: &Place) -> bool {
        false
    }

    fn conceal(_: Option<&Place>, _: &Value, outputs: &mut Value) {
        object::conceal_secret(outputs, &Path::of(&["object"]));
        for index in 0..outputs.field("objects").map_or(0, |objects| objects.items().len()) {
            object::conceal_secret(outputs, &Path::of(&["objects"]).index(index));
        }
    }
}

impl Resource for Wait {
    fn placement(&self, place: &Place) -> Placement {
        place.placement(&self.0)
    }

    async fn apply(
        &self,
        operation: &Operation,
        Desired { inputs, old, .. }: Desired<Self>,
        ledger: &mut Ledger<Place>,
    ) -> Result<Applied<Self>> {
        let place = Place::find(&self.0, operation, &inputs.subject(), &inputs.namespace, old.as_ref()).await?;
        refuse_impossible_kind(&self.0, operation, &inputs).await?;
        // An update that fails has changed nothing, so it leaves the resource as it was.
        if old.is_none() {
            ledger.record(operation.opaque_id(), place.clone());
        }
        let outputs = if inputs.is_at_delete() {
            Outputs::default()
        } else {
            Outputs::of(&wait(&self.0, operation, &inputs, &place.namespace).await?)
        };
        ledger.record(operation.opaque_id(), place);
        Ok(Applied::Passed(outputs))
    }

    async fn read(&self, operation: &Operation, old: &Prior<Self>, _: bool) -> Result<Refreshed<Self>> {
        let (inputs, unseen) = (&old.inputs, Ok(Refreshed::Unseen(old.state.clone())));
        if inputs.is_at_delete() {
            return unseen;
        }
        let Some(place) = old.state.revisit(&self.0, operation, &inputs.subject()).await? else { return unseen };
        let mut watch = Watch::new(&self.0, operation, inputs.query(&place.namespace));
        let selection = operation.wait(&mut watch, |_| Judgement::READY).await?;
        let judgement =
            Judge::new(inputs, operation.criteria(), &place.namespace).judge(&selection, &Diagnosis::default());
        Ok(Refreshed::Found {
            inputs: old.raw_inputs.clone(),
            outputs: Outputs::of(&selection),
            state: place,
            judgement,
        })
    }

    fn waits_at_delete(inputs: &Inputs) -> bool {
        inputs.is_at_delete()
    }

    async fn delete(&self, operation: &Operation, old: &Prior<Self>, _: &DeleteCause) -> Result<()> {
        if !old.inputs.is_at_delete() {
            return Ok(());
        }
        let (Place { server: home, namespace }, policy) = (&old.state, self.0.policy());
        let why_not = match self.0.identify(operation).await {
            Ok(server) if home.absence_from(&server) == Absence::Gone => {
                return wait(&self.0, operation, &old.inputs, namespace).await.map(drop).map_err(|error| {
                    anyhow!(
                        "{error:#}\nIt stays in the stack, and so does what it depends on. The same command waits \
                         again. To go on without this wait: pulumi state delete '{}'",
                        operation.urn()
                    )
                });
            }
            Ok(server) => home.contrast(&server),
            Err(error) if ApiError::is_unanswered(&error) => format!("{error:#}"),
            Err(error) => return Err(error),
        };
        ensure!(policy.forgets, "{why_not}. {}", policy.advice_if_gone);
        operation.warn(format!("it is forgotten without its wait: {why_not}"));
        Ok(())
    }
}
