//! What a `WaitForCluster` waits for, and when.

use std::sync::Arc;

use anyhow::Result;

use super::inputs::{Inputs, Outputs};
use super::login::{Choice, Login, Origin};
use super::trial::Trial;
use crate::condition::Vocabulary;
use crate::kubernetes::cluster::Cluster;
use crate::lifecycle::{Description, Operation, Readiness};
use crate::wait::{Polled, Polling, SINGLE_TIME_LIMIT};
use crate::waiter::{Earlier, Repetition, Sighting, Waiter};

const VOCABULARY: Vocabulary = Vocabulary { roots: &["status"], is_plain_data: true, ..Vocabulary::OPEN };

/// It takes only the settings from the provider's cluster, and connects by itself.
pub struct WaitForCluster(pub Arc<Cluster>);

impl WaitForCluster {
    fn login(&self, inputs: &Inputs, earlier: Option<&Origin>) -> Result<Login> {
        let choice = Choice { kubeconfig: inputs.kubeconfig.get().cloned(), context: inputs.context.get().cloned() };
        let login = choice.login(&self.0.settings)?;
        earlier.map_or(Ok(()), |earlier| earlier.refuse_stray(&login.origin))?;
        Ok(login)
    }

    async fn look_once(&self, operation: &Operation, inputs: &Inputs, place: &Origin) -> Result<Sighting<Self>> {
        let Login { text: kubeconfig, origin } = self.login(inputs, Some(place))?;
        let trial = Trial::new(operation, inputs, &kubeconfig)?;
        let answer = operation.attempt(trial.attempt(SINGLE_TIME_LIMIT)).await?;
        let judgement = trial.judge(&answer);
        // Unless it has passed, the outputs stay as they were.
        let place = if judgement.is_ready() { origin } else { place.clone() };
        Ok(Sighting { outputs: Outputs { kubeconfig, status: answer.status }, judgement, place })
    }
}

impl Waiter for WaitForCluster {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type Place = Origin;
    /// The kubeconfig.
    type Link = String;

    const DESCRIPTION: Description = Description {
        readiness: Some(Readiness::of(VOCABULARY)),
        ..Description::of("ready:kubernetes:WaitForCluster")
    };

    fn repetition(inputs: &Inputs) -> &Repetition {
        &inputs.repetition
    }

    fn validate(operation: &Operation, _: &Inputs) -> Result<()> {
        operation.criteria().needs().check_status_keys(&["version"]).map_err(anyhow::Error::msg)
    }

    fn is_elsewhere(&self, place: &Origin) -> Option<bool> {
        Some(place.has_changed(&self.0.settings))
    }

    async fn locate(
        &self,
        _: &Operation,
        inputs: &Inputs,
        old: Option<Earlier<'_, Origin>>,
    ) -> Result<(Origin, String)> {
        let Login { text, origin } = self.login(inputs, old.map(|old| old.place))?;
        Ok((origin, text))
    }

    async fn wait(
        &self,
        operation: &Operation,
        inputs: &Inputs,
        (_, kubeconfig): (&mut Origin, String),
    ) -> Result<Outputs> {
        let trial = Trial::new(operation, inputs, &kubeconfig)?;
        let mut attempts = Polling::new(&trial, inputs.cadence.interval());
        let answer = operation.wait_until_ready(&mut attempts, |answer| trial.judge(answer)).await?;
        Ok(Outputs { kubeconfig, status: answer.status })
    }

    async fn look(&self, operation: &Operation, inputs: &Inputs, place: &Origin) -> Result<Option<Sighting<Self>>> {
        let sighting = self.look_once(operation, inputs, place).await;
        Ok(sighting.inspect_err(|error| operation.warn(format!("not refreshed: {error:#}"))).ok())
    }
}
