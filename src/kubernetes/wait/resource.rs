//! What a `Wait` waits for, and when.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::inputs::{Inputs, Outputs};
use super::judging::Judge;
use super::waiting::{refuse_impossible_kind, wait};
use crate::condition::Judgement;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::diagnosis::Diagnosis;
use crate::kubernetes::object::{self, VOCABULARY};
use crate::kubernetes::place::Place;
use crate::kubernetes::preflight::preflight_kind;
use crate::kubernetes::watch::{Watch, refuse_unprobeable};
use crate::lifecycle::{Backend, Description, Findings, Operation, Readiness, Stage};
use crate::pulumi::{Path, Value};
use crate::waiter::{Earlier, Repetition, Sighting, Waiter};

pub struct Wait(pub Arc<Cluster>);

impl Waiter for Wait {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type Place = Place;
    type Link = ();

    const DESCRIPTION: Description = Description {
        readiness: Some(Readiness { holds_at_delete: true, ..Readiness::of(VOCABULARY) }),
        digests_at: None,
        ..Description::of("ready:kubernetes:Wait")
    };

    fn repetition(inputs: &Inputs) -> &Repetition {
        &inputs.timing.repetition
    }

    fn is_at_delete(inputs: &Inputs) -> bool {
        inputs.timing.is_at_delete()
    }

    fn conceal(inputs: &Value, outputs: &mut Value) {
        if inputs.field("storeObject").is_some_and(|stores| stores.to_json() == false) {
            outputs.remove(&Path::of(&["object"]));
            outputs.set(&Path::of(&["objects"]), Value::List(Vec::new()));
        }
        object::conceal_in_anothers(outputs, &Path::of(&["object"]));
        for index in 0..outputs.field("objects").map_or(0, |objects| objects.items().len()) {
            object::conceal_in_anothers(outputs, &Path::of(&["objects"]).index(index));
        }
    }

    async fn preflight(&self, operation: &Operation, inputs: &Inputs, findings: &mut Findings) -> Result<()> {
        preflight_kind(&self.0, operation, (&inputs.api_version, &inputs.kind), Stage::Preview, findings)
            .await
            .map(drop)
    }

    fn validate(operation: &Operation, inputs: &Inputs) -> Result<()> {
        let kind = inputs.api_version.known().zip(inputs.kind.known());
        kind.map_or(Ok(()), |(api_version, kind)| refuse_unprobeable(operation.criteria(), api_version, kind))
    }

    fn is_elsewhere(&self, place: &Place) -> Option<bool> {
        self.0.leads_away_from(&place.server)
    }

    async fn locate(
        &self,
        operation: &Operation,
        inputs: &Inputs,
        old: Option<Earlier<'_, Place>>,
    ) -> Result<(Place, ())> {
        let place = Place::find(&self.0, operation, &inputs.subject(), &inputs.namespace, old).await?;
        refuse_impossible_kind(&self.0, operation, inputs).await?;
        Ok((place, ()))
    }

    async fn wait(&self, operation: &Operation, inputs: &Inputs, (place, ()): (&mut Place, ())) -> Result<Outputs> {
        Ok(Outputs::of(&wait(&self.0, operation, inputs, &place.namespace).await?))
    }

    async fn look(&self, operation: &Operation, inputs: &Inputs, place: &Place) -> Result<Option<Sighting<Self>>> {
        let Some(place) = place.revisit(&self.0, operation, &inputs.subject()).await? else { return Ok(None) };
        let mut watch = Watch::new(&self.0, operation, inputs.query(&place.namespace));
        let selection = operation.wait(&mut watch, |_| Judgement::READY).await?;
        let judgement =
            Judge::new(inputs, &self.0, operation, &place.namespace).judge(&selection, &Diagnosis::default());
        Ok(Some(Sighting { outputs: Outputs::of(&selection), judgement, place }))
    }

    async fn wait_at_delete(&self, operation: &Operation, inputs: &Inputs, place: &Place) -> Result<()> {
        let (Place { server: home, namespace }, policy) = (place, self.0.policy());
        let why_not = match self.0.identify(operation).await {
            Ok(server) if home.is(&server) => return wait(&self.0, operation, inputs, namespace).await.map(drop),
            Ok(server) => home.contrast(&server),
            Err(error) if ApiError::is_unanswered(&error) => format!("{error:#}"),
            Err(error) => return Err(error),
        };
        ensure!(policy.forgets, "{why_not}. {}", policy.advice_if_gone);
        operation.warn(format!("it is forgotten without its wait: {why_not}"));
        Ok(())
    }
}
