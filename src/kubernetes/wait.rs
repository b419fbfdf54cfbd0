//! `kubernetes:Wait`: waits for objects that something else made. It never writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::cluster::Cluster;
use super::diagnosis::{Diagnosed, Diagnosis, Role};
use super::discovery::is_built_in;
use super::object::VOCABULARY;
use super::rehearsal::rehearse_kind;
use super::tally::Tally;
use super::watch::{Query, Selection, Watch};
use super::{locator, object};
use crate::condition::{Criteria, Judgement};
use crate::lifecycle::{
    Absence, Applied, Backend, Check, Description, Desired, Forecast, Imported, Ledger, Nesting, Objections, Operation,
    Placement, Plan, Prior, Readiness, Refreshed, Rehearsal, Resource, Server, refuse_misdirected,
};
use crate::pulumi::{Declaration, Diff, Input, Path, Value};
use crate::wait::{Cause, WaitError};

/// Pulumi's default for `--parallel`. A wait holds one of those workers for as long as it lasts.
const WORKERS_PER_CORE: usize = 4;

pub struct Wait(pub Arc<Cluster>);

/// Waits for Kubernetes objects that something else made, such as Helm, an operator or another provider. It
/// never writes or deletes. It waits when it is created and when an input changes. An object or a kind that
/// is absent is not ready yet; without `readyConditions`, it is enough to exist.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The objects' API group and version, such as `apps/v1`.
    api_version: Input<String>,
    /// The objects' kind, such as `Deployment`.
    kind: Input<String>,
    /// The objects' namespace. The default is the provider's `kubeNamespace`, and else the context's.
    namespace: Input<Option<String>>,
    /// The one object to wait for. Give either this or selectors.
    name: Input<Option<String>>,
    /// Selects objects by their labels, such as `app=web,tier!=cache`. All of them must be ready.
    label_selector: Input<Option<String>>,
    /// Selects objects by their fields, such as `reason=Issued`. All of them must be ready.
    field_selector: Input<Option<String>>,
    /// With selectors: how many objects there must at least be, by default one. Those being deleted do not count.
    #[schemars(range(min = 1))]
    min_count: Input<Option<u32>>,
    /// Any values. When one changes, the wait is made again.
    triggers: Input<Option<Vec<Json>>>,
    /// Whether to trust a status although its `observedGeneration` is behind the object's generation.
    #[schemars(extend("default" = false))]
    ignore_observed_generation: Input<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The objects as they were when they passed, sorted by name.
    #[schemars(extend("x-observed" = true))]
    objects: Vec<Json>,
    /// The first of `objects`.
    #[schemars(extend("x-observed" = true))]
    object: Option<Json>,
    /// The status of the first object.
    #[schemars(extend("x-observed" = true))]
    status: Option<Json>,
    /// If the first object is a Secret: its entries that are UTF-8, decoded.
    #[schemars(extend("x-secret" = true, "x-observed" = true))]
    secret_data: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    /// Where it last waited. If the provider's configuration points elsewhere, it waits again there.
    server: Server,
    namespace: String,
}

impl Plan for Wait {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn description(&self) -> Description {
        Description {
            token: "ready:kubernetes:Wait",
            inputs: Declaration::of::<Inputs>(),
            outputs: Declaration::of::<Outputs>(),
            naming: None,
            readiness: Some(Readiness { vocabulary: VOCABULARY, rechecks: false }),
            detects_drift: false,
            holds_data: false,
        }
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        locator::check(&inputs.api_version, &inputs.kind, [&inputs.namespace, &inputs.name], check);
        let selectors = [&inputs.label_selector, &inputs.field_selector];
        for selector in selectors.into_iter().filter(|input| input.get().is_some_and(|given| given.trim().is_empty())) {
            check.refuse(selector, "must not be empty, which would select every object");
        }
        if inputs.name.is_some() {
            let others = selectors.map(Input::marks).into_iter().chain([inputs.min_count.marks()]);
            for other in others.filter(|other| other.is_surely_given()) {
                check.refuse_at(other.path().clone(), "does not go with name");
            }
        } else if !selectors.into_iter().chain([&inputs.name]).any(|input| input.marks().is_given()) {
            check.refuse(&inputs.name, "is required, unless labelSelector or fieldSelector is given");
        }
    }

    fn diff(_: &Prior<Self>, _: &Inputs, _: &mut Diff) -> Result<()> {
        Ok(())
    }

    async fn preview(
        &self,
        operation: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        _: &mut Forecast<'_>,
    ) -> Result<()> {
        if old.is_some_and(|(_, diff)| diff.touches(new.triggers.path())) {
            operation.status("its triggers have changed, so it will wait again");
        }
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

    fn nesting(_: &Inputs, _: Option<&State>) -> Nesting {
        Nesting::default()
    }

    fn holds_digests(_: &State) -> bool {
        false
    }

    fn conceal(_: Option<&State>, _: &Value, outputs: &mut Value) {
        object::conceal_secret(outputs, &Path::of(&["object"]));
        for index in 0..outputs.field("objects").map_or(0, |objects| objects.items().len()) {
            object::conceal_secret(outputs, &Path::of(&["objects"]).index(index));
        }
    }
}

impl Resource for Wait {
    fn placement(&self, state: &State) -> Placement {
        let is_elsewhere = self.0.configured().map(|now| now.endpoint != state.server.endpoint);
        Placement { is_elsewhere, ..Placement::default() }
    }

    async fn validate(&self, _: &Operation, _: &Inputs, _: Option<&State>) -> Result<()> {
        Ok(())
    }

    async fn check_name(&self, _: &Operation, _: &Inputs) -> Result<()> {
        Ok(())
    }

    async fn apply(
        &self,
        operation: &Operation,
        desired: Desired<Self>,
        ledger: &mut Ledger<State>,
    ) -> Result<Applied<Self>> {
        let (inputs, server) = (&desired.inputs, self.0.identify(operation).await?);
        if let Some(old) = &desired.old {
            refuse_misdirected(&self.0.policy(), &inputs.subject(), &old.state.server, &server)?;
        }
        let (api_version, kind) = (inputs.api_version.as_str(), inputs.kind.as_str());
        let look_up = || async { Ok(self.0.kind(operation, api_version, kind).await?) };
        if is_built_in(api_version) && operation.persist(look_up).await?.is_none() {
            bail!(self.0.missing_kind(api_version, kind).await);
        }
        // It keeps the default namespace that it began with. A failed update shows its inputs only among the outputs.
        let was_default =
            |old: &&Prior<Self>| old.inputs.namespace.is_none() && old.outputs.get(inputs.namespace.path()).is_none();
        let kept = desired.old.as_ref().filter(was_default).map(|old| &old.state.namespace);
        let namespace = inputs.namespace.get().or(kept).cloned().map_or_else(|| self.0.default_namespace(), Ok)?;
        let (query, state) = (inputs.query(&namespace), State { server, namespace });
        // An update that fails has changed nothing, so it leaves the resource as it was.
        if desired.old.is_none() {
            ledger.record(operation.creating_mark(), state.clone());
        }
        let source = Diagnosed::new(Watch::new(&self.0, operation, query), operation);
        let (mut tally, mut most_waits) = (Tally::default(), 0);
        let goal = |selection: &Selection, diagnosis: &Diagnosis| {
            most_waits = most_waits.max(Arc::strong_count(&self.0.waits) - 1);
            inputs.judge(operation.criteria(), selection, diagnosis, &mut tally, &state.namespace)
        };
        let waited = source.until_ready(Role::Onlooker, goal).await;
        let passed =
            waited.map_err(|error| if tally.count() == 0 { mention_workers(error, most_waits) } else { error })?;
        ledger.record(operation.creating_mark(), state);
        Ok(Applied::Passed(outputs(&passed)))
    }

    async fn settle(&self, _: &Operation, _: State) -> Result<()> {
        Ok(())
    }

    async fn read(&self, operation: &Operation, old: &Prior<Self>, _: bool) -> Result<Refreshed<Self>> {
        let (server, State { server: home, namespace }) = (self.0.identify(operation).await?, &old.state);
        if home.absence_from(&server) != Absence::Gone {
            refuse_misdirected(&self.0.policy(), &old.inputs.subject(), home, &server)?;
            operation.warn(format!("not refreshed: {}", home.contrast(&server)));
            return Ok(Refreshed::Unseen(old.state.clone()));
        }
        let mut watch = Watch::new(&self.0, operation, old.inputs.query(namespace));
        let selection = operation.wait(&mut watch, |_| Judgement::READY).await?;
        Ok(Refreshed::Found {
            inputs: old.raw_inputs.clone(),
            outputs: outputs(&selection),
            state: State { server, namespace: namespace.clone() },
            judgement: old.inputs.judge(
                operation.criteria(),
                &selection,
                &Diagnosis::default(),
                &mut Tally::default(),
                namespace,
            ),
        })
    }

    async fn import(&self, _: &Operation, _: &str) -> Result<Imported<Self>> {
        bail!("a Wait stands for nothing in the cluster, so there is nothing to import or get; declare it instead")
    }

    async fn delete(&self, _: &Operation, _: &Prior<Self>) -> Result<()> {
        Ok(())
    }
}

impl Inputs {
    fn query(&self, namespace: &str) -> Query {
        Query {
            api_version: self.api_version.to_string(),
            kind: self.kind.to_string(),
            namespace: Some(namespace.to_owned()),
            name: self.name.get().cloned(),
            label_selector: self.label_selector.get().cloned(),
            field_selector: self.field_selector.get().cloned(),
        }
    }

    fn subject(&self) -> String {
        let selectors: Vec<_> =
            [&self.label_selector, &self.field_selector].into_iter().filter_map(Input::get).cloned().collect();
        format!(
            "{} {}",
            *self.kind,
            self.name.get().cloned().unwrap_or_else(|| format!("with {}", selectors.join(",")))
        )
    }

    /// `tally` has the verdicts on the selection before this one.
    fn judge(
        &self,
        criteria: &Criteria,
        selection: &Selection,
        diagnosis: &Diagnosis,
        tally: &mut Tally,
        namespace: &str,
    ) -> Judgement {
        let lacks_status_subresource = selection.kind.as_ref().is_some_and(|kind| !kind.has_status_subresource);
        tally.update(selection, |live| {
            let mut snapshot = object::snapshot_of(live, *self.ignore_observed_generation);
            snapshot.generation = snapshot.generation.map(|live| live - i64::from(lacks_status_subresource));
            snapshot.pods_stuck_for = diagnosis.pods_stuck_for(live);
            criteria.judge(&snapshot)
        });
        let Some(kind) = &selection.kind else {
            return Judgement::pending(
                self.subject(),
                format!("the cluster has no kind {} in {}", *self.kind, *self.api_version),
            );
        };
        let (count, least) = (tally.count(), self.min_count.unwrap_or(1) as usize);
        let place = if kind.namespaced { format!(" in the namespace {namespace}") } else { String::new() };
        match (count, self.name.get()) {
            (0, Some(_)) if selection.by_name.is_empty() => {
                Judgement::pending(self.subject(), format!("there is no such object{place}"))
            }
            (0, Some(_)) => Judgement::pending(self.subject(), "it is being deleted"),
            _ if count < least && !tally.has_failure() => Judgement::pending(
                format!("at least {least} of {}", self.subject()),
                format!("the selector finds {count}{place}"),
            ),
            _ => tally.judgement(self.name.is_none()),
        }
    }
}

/// For a wait that has found nothing, while `waits` were under way at once.
fn mention_workers(mut error: anyhow::Error, waits: usize) -> anyhow::Error {
    let workers = WORKERS_PER_CORE * std::thread::available_parallelism().map_or(1, usize::from);
    if let Some(WaitError { cause: Cause::TimedOut, judgement: Some(judgement), .. }) = error.downcast_mut()
        // With more than that, --parallel has been raised already.
        && waits == workers
    {
        judgement.notes.push(format!(
            "{waits} waits were under way, and by default Pulumi runs only {workers} operations at a time here. If this \
             stack creates the object, it may never have had its turn: give the Wait the option dependsOn, or raise --parallel."
        ));
    }
    error
}

fn living(selection: &Selection) -> impl Iterator<Item = &Json> {
    selection.objects().filter(|live| !object::is_terminating(live))
}

fn outputs(selection: &Selection) -> Outputs {
    let objects: Vec<_> = living(selection).map(object::for_output).collect();
    let first = objects.first();
    Outputs {
        object: first.cloned(),
        status: first.and_then(|first| first.get("status")).cloned(),
        secret_data: first.and_then(object::secret_data),
        objects,
    }
}
