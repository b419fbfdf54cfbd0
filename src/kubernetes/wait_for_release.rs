//! `kubernetes:WaitForRelease`: waits for a Helm release and all its objects. It never writes.

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::cluster::Cluster;
use super::group::{Goal, Group, Member};
use super::helm::{self, Release, Skip, Versions};
use super::locator;
use super::object::{self, VOCABULARY};
use super::place::Place;
use crate::condition::Criteria;
use crate::lifecycle::{Backend, Check, Checkable, Description, Operation, Readiness};
use crate::pulumi::Input;
use crate::waiter::{Earlier, Repetition, Sighting, Waiter};

pub struct WaitForRelease(pub Arc<Cluster>);

/// Waits until a Helm 3 or 4 release is deployed and every object of its manifest is healthy at the same moment. It
/// needs no `helm`, and never writes or deletes. A release that does not exist is not ready yet, and one that has
/// failed fails the wait. `failConditions` are tested on each object.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The release's name.
    name: Input<String>,
    /// The release's namespace. The default is the provider's `kubeNamespace`, and else the context's.
    namespace: Input<Option<String>>,
    /// The version of the chart that the deployed revision must have. Until it has, the wait continues.
    chart_version: Input<Option<String>>,
    /// The `appVersion` of the chart that the deployed revision must have. Until it has, the wait continues.
    app_version: Input<Option<String>>,
    /// The objects not to wait for, each as `Kind` or `Kind/name`.
    skip: Input<Option<Vec<String>>>,
    #[serde(flatten)]
    repetition: Repetition,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Outputs {
    /// The revision that passed.
    #[schemars(extend("x-observed" = true, "x-public" = true))]
    revision: u32,
    /// The objects that passed, in the manifest's order. Those in `skip` are not among them.
    #[schemars(extend("x-observed" = true))]
    resources: Vec<ReleaseObject>,
}

/// An object of a Helm release.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:kubernetes:ReleaseObject")]
struct ReleaseObject {
    /// Its API group and version.
    api_version: String,
    /// Its kind.
    kind: String,
    /// Its namespace, if its kind has namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    /// Its name.
    name: String,
}

impl Outputs {
    pub fn of((objects, revision): (Vec<&Json>, Option<u32>)) -> Self {
        let text = |value: &Json| value.as_str().map(str::to_owned);
        let resources = objects.into_iter().map(|live| ReleaseObject {
            api_version: text(&live["apiVersion"]).unwrap_or_default(),
            kind: text(&live["kind"]).unwrap_or_default(),
            namespace: text(&live["metadata"]["namespace"]),
            name: object::name(live).to_owned(),
        });
        Self { revision: revision.unwrap_or_default(), resources: resources.collect() }
    }
}

impl Inputs {
    fn subject(&self) -> String {
        format!("the release {}", *self.name)
    }
}

impl WaitForRelease {
    fn group<'a>(
        &'a self,
        operation: &'a Operation,
        inputs: &Inputs,
        place: &Place,
        healthy: &'a Criteria,
    ) -> Group<'a> {
        let mut release = Release::new(&inputs.name, &place.namespace, None, inputs.skip.items());
        release.versions =
            Versions { version: inputs.chart_version.get().cloned(), app_version: inputs.app_version.get().cloned() };
        Group::new(operation, [Member::new(&self.0, operation, Goal::Release(release), healthy)], healthy)
    }
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        let Self { name, namespace, skip, .. } = self;
        name.known().and_then(|known| helm::name_fault(known)).inspect(|fault| check.refuse(name, *fault));
        namespace.get().and_then(|known| locator::name_fault(known)).inspect(|fault| check.refuse(namespace, *fault));
        Skip::check_all(skip, check);
    }
}

impl Waiter for WaitForRelease {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type Place = Place;
    type Link = ();

    const DESCRIPTION: Description = Description {
        readiness: Some(Readiness { takes_ready_conditions: false, ..Readiness::of(VOCABULARY) }),
        digests_at: None,
        ..Description::of("ready:kubernetes:WaitForRelease")
    };

    fn repetition(inputs: &Inputs) -> &Repetition {
        &inputs.repetition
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
        Ok((Place::find(&self.0, operation, &inputs.subject(), &inputs.namespace, old).await?, ()))
    }

    async fn wait(&self, operation: &Operation, inputs: &Inputs, (place, ()): (&mut Place, ())) -> Result<Outputs> {
        let healthy = operation.criteria().with_only_healthy();
        let mut group = self.group(operation, inputs, place, &healthy);
        group.until_ready().await?;
        Ok(Outputs::of(group.seen_of(0)))
    }

    async fn look(&self, operation: &Operation, inputs: &Inputs, place: &Place) -> Result<Option<Sighting<Self>>> {
        let Some(place) = place.revisit(&self.0, operation, &inputs.subject()).await? else { return Ok(None) };
        let healthy = operation.criteria().with_only_healthy();
        let mut group = self.group(operation, inputs, &place, &healthy);
        let judgement = group.look().await?;
        Ok(Some(Sighting { outputs: Outputs::of(group.seen_of(0)), judgement, place }))
    }
}
