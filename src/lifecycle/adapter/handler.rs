//! Hands each call of the engine to the file that serves it.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::context::{Context, Defaults};
use super::run::Run;
use super::secrecy::redactor;
use super::{applying, checking, deleting, diffing, previewing, reading, replacing};
use crate::lifecycle::resource::Resource;
use crate::pulumi::schema::ResourceSchema;
use crate::pulumi::{Call, Diff, Failure, Handler, NameSource, Path, Reason, Stored, Value};

pub struct Adapter<R>(Arc<Context<R>>);

impl<R: Resource> Adapter<R> {
    /// All the resource types of one provider share a `run`.
    pub fn new(resource: R, defaults: &Defaults, run: &Arc<Run>) -> Self {
        Self(Arc::new(Context::new(resource, defaults, run)))
    }

    pub fn schema(&self) -> ResourceSchema {
        ResourceSchema {
            token: R::DESCRIPTION.token,
            inputs: self.0.inputs.clone(),
            outputs: self.0.outputs.clone(),
            is_component: false,
        }
    }
}

impl<R: Resource> Handler for Adapter<R> {
    fn check(&self, urn: &str, old_inputs: &Value, inputs: &Value, names: &NameSource) -> (Value, Vec<Reason>) {
        let checked = checking::check(&self.0, inputs, Some((old_inputs, names)));
        self.0.run.secrets.note(&checked.raw);
        match checked.inputs.filter(|_| checked.problems.is_empty() && old_inputs.entries().next().is_none()) {
            Some(inputs) => {
                let container = self.0.resource.containment(&inputs, None).is;
                self.0.run.memory().announce_create(urn, replacing::preflight_of(&self.0, &checked.raw), container);
            }
            None => self.0.run.memory().note_check(urn),
        }
        if checked.problems.is_empty() {
            return (checked.raw, Vec::new());
        }
        let redactor = redactor(&self.0, None, Some(&checked.raw)).with_secrets_of(inputs);
        (checked.raw, checked.problems.iter().map(|problem| redactor.redact(problem)).collect())
    }

    fn validate_replacement(&self, call: Call, is_handover: bool) -> BoxFuture<'_, Result<(), Reason>> {
        replacing::before_planning(&self.0, call, is_handover).boxed()
    }

    fn diff(&self, call: Call, old: Stored, inputs: Value) -> BoxFuture<'_, Result<Diff, Reason>> {
        async move {
            let diff = diffing::diff(&self.0, call, &old, &inputs).await;
            diff.map_err(|error| redactor(&self.0, Some(&old), Some(&inputs)).redact(format!("{error:#}")))
        }
        .boxed()
    }

    fn preview(
        &self,
        call: Call,
        old: Option<Stored>,
        inputs: Value,
        ignored: Vec<Path>,
    ) -> BoxFuture<'_, Result<Value, Reason>> {
        previewing::preview(&self.0, call, old, inputs, ignored).boxed()
    }

    fn apply(
        &self,
        call: Call,
        old: Option<Stored>,
        inputs: Value,
        ignored: Vec<Path>,
    ) -> BoxFuture<'_, Result<Stored, Failure>> {
        applying::apply(&self.0, call, old, inputs, ignored).boxed()
    }

    fn refreshes_before_update(&self) -> bool {
        self.0.detects_drift() == Some(true)
    }

    fn read(&self, call: Call, old: Stored) -> BoxFuture<'_, Result<Option<Stored>, Failure>> {
        reading::read(&self.0, call, old).boxed()
    }

    fn delete(&self, call: Call, old: Stored) -> BoxFuture<'_, Result<(), Reason>> {
        deleting::delete(&self.0, call, old).boxed()
    }
}
