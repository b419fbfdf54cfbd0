//! Serves a typed [`Resource`] as a [`Handler`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::leftovers::Leftovers;
use super::outputs::Composer;
use super::planning::{self, Checked};
use super::{AUTO_NAMED, Ledger, Operation, Prior, Refreshed, Resource, Waiting, Want, digest};
use crate::pulumi::schema::ResourceSchema;
use crate::pulumi::{
    Call, Change, Declaration, Diff, Failure, Handler, NameSource, Path, Reason, Redactor, Stored, Value,
};

/// The reason travels twice in a failure's header: for the engine, and in our private state.
const MAX_STORED_REASON_BYTES: usize = 1600;
/// How long a read goes on trying. It never waits for readiness, so `readyTimeout` is no measure for it.
const READ_PATIENCE: Duration = Duration::from_secs(30);
/// Time for the engine to save Create's answer before the "creating" mark comes off.
const SETTLE_AFTER: Duration = Duration::from_millis(250);

/// What the provider's configuration means for every resource.
#[derive(Clone)]
pub struct Defaults {
    pub ready_timeout: Duration,
    pub detect_drift: bool,
    pub secrets: Redactor,
}

pub struct Adapter<R> {
    pub(super) resource: Arc<R>,
    defaults: Defaults,
    pub(super) inputs: Declaration,
    pub(super) outputs: Composer,
    /// By URN. An `onError` hook may call Create again in the same run, and that must go on with the same object.
    unfinished_creates: Mutex<HashMap<String, Stored>>,
    leftovers: Leftovers,
}

impl<R: Resource> Adapter<R> {
    pub fn new(resource: R, defaults: &Defaults) -> Self {
        Self {
            resource: Arc::new(resource),
            defaults: defaults.clone(),
            inputs: planning::declaration::<R>(),
            outputs: Composer::of::<R>(defaults.detect_drift),
            unfinished_creates: Mutex::default(),
            leftovers: Leftovers::default(),
        }
    }

    pub fn schema() -> ResourceSchema {
        ResourceSchema {
            token: R::TOKEN,
            inputs: planning::declaration::<R>(),
            outputs: Composer::of::<R>(false).declaration,
        }
    }

    /// After a failed update, its inputs are only among the outputs.
    fn redactor(&self, old: Option<&Stored>, inputs: &Value) -> Redactor {
        let echoed = old.into_iter().flat_map(|old| old.outputs.entries()).filter(|(key, _)| self.inputs.has(key));
        let values = echoed.map(|(_, input)| input).chain(old.map(|old| &old.inputs)).chain([inputs]);
        values.fold(self.defaults.secrets.clone(), Redactor::with_secrets_of)
    }

    /// None while the configuration does not tell.
    fn reaches_home_of(&self, old: &Prior<R>) -> Option<bool> {
        self.resource.server().map(|now| now.endpoint == old.home.endpoint)
    }

    /// A resource that was made elsewhere gets an update, so that `up` finds out what became of it.
    fn plan(&self, old: &Prior<R>, inputs: &Value) -> anyhow::Result<Diff> {
        let mut diff = planning::diff(&self.inputs, old, inputs)?;
        if self.reaches_home_of(old) == Some(false) {
            diff.changes.insert(Path::of(&["server"]), Change::Updated);
        }
        if old.detects_drift.is_some_and(|told| Some(told) != self.outputs.detects_drift) {
            diff.changes.insert(Path::of(&["detectDrift"]), Change::Updated);
        }
        Ok(diff)
    }

    /// Checks again, because at preview parts of the inputs were not known.
    fn begin(&self, call: &Call, old: Option<&Stored>, inputs: &Value) -> Result<(Operation, Value), Reason> {
        let Checked { inputs, waiting, problems } = planning::check(&*self.resource, &self.inputs, inputs, None);
        let operation = Operation::new(call.clone(), self.redactor(old, &inputs), waiting, self.defaults.ready_timeout);
        if !problems.is_empty() {
            return Err(operation.reason(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")));
        }
        if inputs.is_known(&Path::of(&["readyTimeout"])) {
            operation.check_stable_for()?;
        }
        Ok((operation, inputs))
    }

    async fn create(&self, call: Call, inputs: Value) -> Result<Stored, Failure> {
        let earlier = self.unfinished_creates().remove(&call.urn).filter(|earlier| earlier.inputs == inputs);
        let result = match (self.apply(&call, earlier.as_ref(), &inputs, &[]).await, earlier) {
            (Err(Failure::Clean(reason)), Some(earlier)) => {
                Err(Failure::Unfinished { resource: earlier.into(), reason })
            }
            (result, _) => result,
        };
        if let Err(Failure::Unfinished { resource, .. }) = &result {
            self.unfinished_creates().insert(call.urn, Stored { inputs, ..(**resource).clone() });
        }
        result
    }

    fn unfinished_creates(&self) -> MutexGuard<'_, HashMap<String, Stored>> {
        self.unfinished_creates.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If this fails the mark stays, which is harmless while the stack knows the object.
    fn settle_soon(&self, call: &Call, state: R::State) {
        let (resource, run_ended) = (Arc::clone(&self.resource), call.cancel.clone());
        // Not cancelled with the run, at whose end it may only begin.
        let operation = Operation::new(Call::default(), Redactor::default(), Waiting::default(), READ_PATIENCE);
        call.background.spawn(async move {
            drop(tokio::time::timeout(SETTLE_AFTER, run_ended.cancelled()).await);
            drop(resource.settle(&operation, &state).await);
        });
    }

    async fn apply(
        &self,
        call: &Call,
        old: Option<&Stored>,
        inputs: &Value,
        ignored: &[Path],
    ) -> Result<Stored, Failure> {
        let (operation, inputs) = self.begin(call, old, inputs)?;
        let ledger = Ledger::<R>::new();
        let work = async {
            let want = self.want(&operation, old, inputs.clone(), ignored).await?;
            let outputs = self.resource.converge(&operation, &want, &ledger).await?;
            Ok(Value::of(&outputs))
        };
        let ended = CancellationToken::new();
        // Only once the server has let us in: a second failed login for each resource could get the user banned.
        let tell_of_leftovers = async {
            let is_auto_named = old.is_none() && inputs.field(AUTO_NAMED).is_some();
            ledger.begun.run_until_cancelled(ended.cancelled()).await;
            if is_auto_named && ledger.begun.is_cancelled() {
                self.leftovers.report(&*self.resource, &operation, &inputs, &ended).await;
            }
        };
        let (result, ()) = tokio::join!(operation.supervise(work).inspect(|_| ended.cancel()), tell_of_leftovers);

        let page = ledger.close();
        let Some((id, state)) = page.entry else {
            let error = result.err().unwrap_or_else(|| anyhow::anyhow!("the provider has a bug: nothing was recorded"));
            return Err(operation.reason(error).into());
        };
        if page.marked {
            self.settle_soon(call, state.clone());
        }
        let id = old.map_or_else(|| public_id::<R>(id, &inputs, &call.urn), |old| old.id.clone());
        let stored = |computed: &Value, unfinished| {
            let earlier = old.map(|old| &old.outputs);
            let outputs =
                self.outputs.compose::<R>(&inputs, computed, earlier, &state, unfinished, operation.redactor());
            Stored { id: id.clone(), inputs: inputs.clone(), outputs }
        };
        match result {
            Ok(computed) => Ok(stored(&computed, None)),
            Err(error) => {
                let reason = storable_reason(&operation, &error);
                let computed = page.last_seen.or_else(|| old.map(|old| old.outputs.clone())).unwrap_or_default();
                Err(Failure::Unfinished { resource: stored(&computed, Some(reason.to_string())).into(), reason })
            }
        }
    }

    async fn want(
        &self,
        operation: &Operation,
        old: Option<&Stored>,
        mut inputs: Value,
        ignored: &[Path],
    ) -> anyhow::Result<Want<R>> {
        let old = old.map(Prior::<R>::open).transpose()?;
        let mut only_waits = false;
        if let Some(old) = old.as_ref().filter(|old| old.unfinished.is_none()) {
            only_waits = planning::only_waits_differ(&self.plan(old, &inputs)?);
            if !ignored.is_empty()
                && let Refreshed::Here(live) = self.resource.refresh(operation, old).await?
            {
                keep_live_values(&mut inputs, &live.inputs, ignored);
            }
        }
        let typed = serde_json::from_value(inputs.to_json()).context("the inputs cannot be read")?;
        Ok(Want { inputs: typed, raw_inputs: inputs, old, only_waits })
    }
}

impl<R: Resource> Handler for Adapter<R> {
    fn check(&self, old_inputs: &Value, inputs: &Value, names: &NameSource) -> (Value, Vec<Reason>) {
        let checked = planning::check(&*self.resource, &self.inputs, inputs, Some((old_inputs, names)));
        let redactor = self.redactor(None, inputs).with_secrets_of(&checked.inputs);
        (checked.inputs, checked.problems.iter().map(|problem| redactor.redact(problem)).collect())
    }

    fn diff(&self, old: &Stored, inputs: &Value) -> Result<Diff, Reason> {
        let diff = Prior::open(old).and_then(|old| self.plan(&old, inputs));
        diff.map_err(|error| self.redactor(Some(old), inputs).redact(format!("{error:#}")))
    }

    fn preview(&self, call: &Call, old: Option<&Stored>, inputs: &Value) -> Result<Value, Reason> {
        let (operation, inputs) = self.begin(call, old, inputs)?;
        let old = old.map(Prior::<R>::open).transpose().map_err(|error| operation.reason(error))?;
        let old = old.filter(|old| self.reaches_home_of(old) == Some(true));
        let mut outputs = self.outputs.unknown(&inputs);
        self.resource
            .preview(&operation, old.as_ref(), &inputs, &mut outputs)
            .map_err(|error| operation.reason(error))?;
        self.outputs.mark_secrets::<R>(&inputs, &mut outputs);
        Ok(outputs)
    }

    fn converge(
        &self,
        call: Call,
        old: Option<Stored>,
        inputs: Value,
        ignored: Vec<Path>,
    ) -> BoxFuture<'_, Result<Stored, Failure>> {
        match old {
            Some(old) => async move { self.apply(&call, Some(&old), &inputs, &ignored).await }.boxed(),
            None => self.create(call, inputs).boxed(),
        }
    }

    fn refreshes_before_update(&self) -> bool {
        self.outputs.detects_drift == Some(true)
    }

    fn read(&self, call: Call, old: Stored) -> BoxFuture<'_, Result<Option<Stored>, Failure>> {
        Box::pin(async move {
            let operation =
                Operation::new(call, self.redactor(Some(&old), &Value::Null), Waiting::default(), READ_PATIENCE);
            let work = self.refresh_or_import(&operation, &old);
            match operation.supervise(work).await.map_err(|error| operation.reason(error))? {
                // The engine overwrites its stored errors with ours: silence would turn "not ready" into "fine".
                Some((resource, Some(reason))) => Err(Failure::Unfinished {
                    resource: resource.into(),
                    reason: operation.reason(format!("the last `pulumi up` left it unfinished: {reason}")),
                }),
                found => Ok(found.map(|(resource, _)| resource)),
            }
        })
    }

    fn delete(&self, call: Call, old: Stored) -> BoxFuture<'_, Result<(), Reason>> {
        Box::pin(async move {
            // An explicit limit for the delete is meant to stand, however short the waits for readiness are.
            let timeout = call.timeout.or_else(|| Waiting::read_timeout(&old.inputs, &mut Vec::new()));
            let waiting = Waiting { timeout, ..Waiting::default() };
            let operation =
                Operation::new(call, self.redactor(Some(&old), &Value::Null), waiting, self.defaults.ready_timeout);
            let work = async { self.resource.delete(&operation, &Prior::open(&old)?).await };
            operation.supervise(work).await.map_err(|error| operation.reason(error))
        })
    }
}

/// An id cannot be secret, so one that would spell a secret name gives way to an opaque one.
fn public_id<R: Resource>(id: String, inputs: &Value, urn: &str) -> String {
    if R::IDENTITY.iter().any(|keys| inputs.holds_secret(&Path::of(keys))) { digest(&[urn.as_bytes()]) } else { id }
}

fn storable_reason(operation: &Operation, error: &anyhow::Error) -> Reason {
    let whole = operation.reason(error);
    let stored = whole.shortened(MAX_STORED_REASON_BYTES);
    if stored != whole {
        operation.warn(whole);
    }
    operation.reason(format!("{stored}\nIt stays in the stack, and the next `pulumi up` goes on from here."))
}

fn keep_live_values(inputs: &mut Value, live: &Value, ignored: &[Path]) {
    let drift = Diff::between(&inputs.to_json().into(), &live.to_json().into());
    for path in drift.changes.keys().filter(|path| ignored.iter().any(|pattern| path.is_covered_by(pattern))) {
        // A list that grew or shrank is taken whole.
        let is_inside_both = inputs.get(path).is_some() && live.get(path).is_some();
        let path = if is_inside_both { path.clone() } else { path.up_to_first_list() };
        match live.get(&path) {
            Some(value) => inputs.set(&path, value.clone()),
            None => drop(inputs.remove(&path)),
        }
    }
}
