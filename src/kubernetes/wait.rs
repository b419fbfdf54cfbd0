//! `kubernetes:Wait`: waits for objects that something else made. It never writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::warnings::WithWarnings;
use super::watch::{Query, Sighting, Watch};
use super::{Cluster, VOCABULARY, locator, object};
use crate::condition::{Criteria, Vocabulary};
use crate::lifecycle::{Found, Ledger, Operation, Prior, Refreshed, Resource, Server, Want};
use crate::pulumi::{NameRules, Path, Problem, Value};
use crate::wait::{Standing, Unmet};

const MOST_OBJECTS_SHOWN: usize = 3;

pub struct Wait(pub Arc<Cluster>);

/// Waits for Kubernetes objects that something else made, such as Helm, an operator or another provider. It
/// never writes or deletes. It waits when it is created and when an input changes. An object or a kind that
/// is absent is not ready yet; without `readyConditions`, it is enough to exist.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The objects' API group and version, such as `apps/v1`.
    api_version: String,
    /// The objects' kind, such as `Deployment`.
    kind: String,
    /// The objects' namespace. The default is the provider's `kubeNamespace`, and else the context's.
    namespace: Option<String>,
    /// The one object to wait for. Give either this or selectors.
    name: Option<String>,
    /// Selects objects by their labels, such as `app=web,tier!=cache`. All of them must be ready.
    label_selector: Option<String>,
    /// Selects objects by their fields, such as `reason=Issued`. All of them must be ready.
    field_selector: Option<String>,
    /// With selectors: how many objects there must at least be, by default one. Those being deleted do not count.
    #[schemars(range(min = 1))]
    min_count: Option<u32>,
    /// Any values. When one changes, the wait is made again.
    #[expect(dead_code, reason = "only its changing matters")]
    triggers: Option<Vec<Json>>,
    /// Whether to trust a status although its `observedGeneration` is behind the object's generation.
    #[serde(default)]
    ignore_observed_generation: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The objects as they were when they passed, sorted by name.
    objects: Vec<Json>,
    /// The first of `objects`.
    object: Option<Json>,
    /// The status of the first object.
    status: Option<Json>,
    /// If the first object is a Secret: its entries that are text, decoded.
    #[schemars(extend("x-secret" = true))]
    secret_data: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    /// Where it last waited. Pointed elsewhere, it waits again.
    server: Server,
    namespace: String,
}

impl Resource for Wait {
    const TOKEN: &'static str = "ready:kubernetes:Wait";
    const NAME: Option<(&'static [&'static str], NameRules)> = None;
    const IDENTITY: &'static [&'static [&'static str]] = &[];
    const VOCABULARY: Option<Vocabulary> = Some(VOCABULARY);

    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn check(&self, inputs: &mut Value) -> Vec<Problem> {
        let mut problems = locator::check(inputs, &Path::default());
        let mut refuse = |key, message| problems.push(Problem::new(Path::of(&[key]), message));
        let selectors = ["labelSelector", "fieldSelector"];
        for key in selectors.into_iter().filter(|key| inputs.text_at(&[key]).is_some_and(|text| text.trim().is_empty()))
        {
            refuse(key, "must not be empty, which would select every object");
        }
        if inputs.text_at(&["name"]).is_some() {
            let given = |key: &&str| inputs.field(key).is_some() && inputs.is_known(&Path::of(&[key]));
            selectors
                .into_iter()
                .chain(["minCount"])
                .filter(given)
                .for_each(|key| refuse(key, "does not go with name"));
        } else if selectors.iter().chain(&["name"]).all(|key| inputs.field(key).is_none()) {
            refuse("name", "is required, unless labelSelector or fieldSelector is given");
        }
        problems
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.0.target().ok()?.server)
    }

    fn home(state: &mut State) -> &mut Server {
        &mut state.server
    }

    fn conceal(_: &State, outputs: &mut Value) {
        object::conceal_secret(outputs, &Path::of(&["object"]));
        for index in 0..outputs.field("objects").map_or(0, |objects| objects.items().len()) {
            object::conceal_secret(outputs, &Path::of(&["objects"]).index(index));
        }
    }

    async fn converge(&self, operation: &Operation, want: &Want<Self>, ledger: &Ledger<Self>) -> Result<Outputs> {
        let inputs = &want.inputs;
        let kept =
            want.old.as_ref().filter(|old| old.inputs.field("namespace").is_none()).map(|old| &old.state.namespace);
        let namespace = inputs.namespace.as_ref().or(kept).cloned().map_or_else(|| self.0.default_namespace(), Ok)?;
        let query = inputs.query(&namespace);
        ledger.record(
            operation.creating_mark(),
            &State { server: self.0.target()?.server.clone(), namespace: namespace.clone() },
        );

        let mut source = WithWarnings::new(Watch::new(&self.0, operation, query.clone()), &self.0, query);
        let goal = |sighting: &Sighting| inputs.standing(operation.criteria(), sighting, &namespace);
        Ok(outputs(&operation.wait_until_ready(&mut source, goal).await?))
    }

    async fn refresh(&self, operation: &Operation, old: &Prior<Self>) -> Result<Refreshed<Self>> {
        let inputs: Inputs = serde_json::from_value(old.inputs.to_json())?;
        let mut watch = Watch::new(&self.0, operation, inputs.query(&old.state.namespace));
        let sighting = operation.wait(&mut watch, |_| Standing::Met).await?;
        // Dependents were given these outputs, and would break on none.
        if living(&sighting).next().is_none() {
            operation.warn(format!("there is no {} now; the outputs stay as they were", inputs.subject()));
            return Ok(Refreshed::Unseen(old.state.clone()));
        }
        Ok(Refreshed::Here(Found { inputs: old.inputs.clone(), outputs: outputs(&sighting), state: old.state.clone() }))
    }

    async fn import(&self, _: &Operation, _: &str) -> Result<Found<Self>> {
        bail!("a Wait stands for nothing in the cluster, so there is nothing to import or get; declare it instead")
    }

    async fn delete(&self, _: &Operation, _: &Prior<Self>) -> Result<()> {
        Ok(())
    }
}

impl Inputs {
    fn query(&self, namespace: &str) -> Query {
        Query {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            namespace: Some(namespace.to_owned()),
            name: self.name.clone(),
            label_selector: self.label_selector.clone(),
            field_selector: self.field_selector.clone(),
        }
    }

    fn subject(&self) -> String {
        let selectors: Vec<_> = [&self.label_selector, &self.field_selector].into_iter().flatten().cloned().collect();
        format!("{} {}", self.kind, self.name.clone().unwrap_or_else(|| format!("with {}", selectors.join(","))))
    }

    fn standing(&self, criteria: &Criteria, sighting: &Sighting, namespace: &str) -> Standing {
        let Some(kind) = &sighting.kind else {
            return Standing::pending(self.subject(), format!("no kind {} in {}", self.kind, self.api_version));
        };
        let (mut pending, mut failed) = (Vec::new(), Vec::new());
        for live in living(sighting) {
            let mut snapshot = object::snapshot_of(live, self.ignore_observed_generation);
            snapshot.generation = snapshot.generation.map(|live| live - i64::from(!kind.has_status_subresource));
            match Standing::from(criteria.judge(&snapshot)) {
                Standing::Met => {}
                Standing::Pending(unmet) => pending.push(self.about(live, unmet)),
                Standing::Failed(unmet) => failed.push(self.about(live, unmet)),
            }
        }
        let (count, least) = (living(sighting).count(), self.min_count.unwrap_or(1) as usize);
        let place = if kind.namespaced { format!(" in the namespace {namespace}") } else { String::new() };
        let standing = match (count, &self.name) {
            _ if !failed.is_empty() => Standing::Failed(first_few(failed)),
            (0, Some(_)) if sighting.by_name.is_empty() => {
                Standing::pending(self.subject(), format!("no such object{place}"))
            }
            (0, Some(_)) => Standing::pending(self.subject(), "it being deleted"),
            _ if count < least => {
                Standing::pending(format!("at least {least} of {}", self.subject()), format!("{count}{place}"))
            }
            _ if !pending.is_empty() => Standing::Pending(first_few(pending)),
            _ => Standing::Met,
        };
        standing.with_notes(sighting.warnings.clone())
    }

    /// Among several objects, each line says which it is about.
    fn about(&self, live: &Json, mut unmet: Vec<Unmet>) -> Vec<Unmet> {
        for line in unmet.iter_mut().filter(|_| self.name.is_none()) {
            if let Unmet::Wish { wanted, .. } = line {
                *wanted += &format!(" on {}", object::name(live));
            }
        }
        unmet
    }
}

fn first_few(mut by_object: Vec<Vec<Unmet>>) -> Vec<Unmet> {
    if by_object.len() > MOST_OBJECTS_SHOWN {
        let more = by_object.split_off(MOST_OBJECTS_SHOWN).len();
        by_object.push(vec![Unmet::Note(format!("and so on for {more} more"))]);
    }
    by_object.concat()
}

fn living(sighting: &Sighting) -> impl Iterator<Item = &Json> {
    sighting.objects().filter(|live| !object::is_terminating(live))
}

fn outputs(sighting: &Sighting) -> Outputs {
    let objects: Vec<_> = living(sighting).map(object::for_output).collect();
    let first = objects.first();
    Outputs {
        object: first.cloned(),
        status: first.and_then(|first| first.get("status")).cloned(),
        secret_data: first.and_then(object::secret_data),
        objects,
    }
}
