//! The engine's Read, which is a refresh or an import.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::checking::check;
use super::context::{Context, FRESH_IMPORT};
use super::outputs::{Parts, compose};
use super::private::{self, Private};
use super::secrecy::{public_id, redactor};
use crate::lifecycle::operation::Operation;
use crate::lifecycle::resource::{Imported, Prior, Refreshed, Resource};
use crate::lifecycle::waiting::Waiting;
use crate::pulumi::{Call, Diff, Failure, Path, Stored, Value};
use crate::wait::explanation;

/// How long a read goes on trying. It never waits for readiness, so `readyTimeout` is no measure for it.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Gives nothing if the object is gone.
pub async fn read<R: Resource>(context: &Context<R>, call: Call, stored: Stored) -> Result<Option<Stored>, Failure> {
    let redactor = redactor(context, Some(&stored), None);
    let old = private::is_present(&stored.outputs).then(|| context.open(&call.urn, &stored)).transpose();
    let old = old.map_err(|error| redactor.redact(format!("{error:#}")))?;
    let waiting = old.as_ref().map_or_else(Waiting::default, |old| Waiting { timeout: None, ..old.waiting.clone() });
    let mut operation = Operation::new(call, redactor.except(waiting.criteria.descriptions()), waiting, READ_TIMEOUT);
    operation.is_refresh = true;
    operation.run_secrets = Arc::clone(&context.run.secrets);

    // The advice to run `up` again is cut off, because this read may be part of a destroy.
    let unfinished = old.as_ref().and_then(|old| old.unfinished.as_ref()?.split(private::STAYS).next());
    let work = async {
        match &old {
            Some(old) => refresh(context, &operation, &stored, old).await,
            None => import(context, &operation, &stored.id).await.map(Some),
        }
    };
    match (operation.supervise(work).await.map_err(|error| operation.reason(error))?, unfinished) {
        // The engine overwrites its stored errors with ours: silence would turn "not ready" into "fine".
        (Some(resource), Some(reason)) => Err(Failure::Unfinished {
            resource: resource.into(),
            reason: operation.reason(format!("the last `pulumi up` left it unfinished: {reason}")),
        }),
        (found, _) => Ok(found),
    }
}

async fn refresh<R: Resource>(
    context: &Context<R>,
    operation: &Operation,
    stored: &Stored,
    old: &Prior<R>,
) -> Result<Option<Stored>> {
    let mut private = Private { detects_drift: context.detects_drift(), ..Private::read(&stored.outputs)? };
    let is_secret = private::is_secret(&stored.outputs);
    let state = match context.resource.read(operation, old, private.detects_drift == Some(true)).await? {
        Refreshed::Gone => return Ok(None),
        Refreshed::Unseen(state) => state,
        Refreshed::Found { .. } if old.is_only_read() => {
            return import(context, operation, &old.id).await.map(Some);
        }
        // A failed update may have written secrets that the stored inputs know nothing of.
        Refreshed::Found { state, .. } if old.unfinished.is_some() && is_secret => state,
        Refreshed::Found { mut inputs, outputs, state, judgement } => {
            let container = context.containment_of(old).is;
            context.run.memory().note_object(operation.urn(), private::alone(&stored.outputs), container);
            inputs.conceal_like(&stored.inputs);
            for path in Diff::between(&stored.inputs, &inputs).changes.keys() {
                inputs.get_mut(path).into_iter().for_each(|drifted| operation.redactor().conceal_copies(drifted));
            }
            private.unmet = old.unfinished.is_none() && (!judgement.is_ready() || old.waiting.is_broken);
            if private.unmet {
                operation.warn(format!(
                    "it is no longer ready, so its outputs stay as they last passed{}{}",
                    judgement.headline().map(|headline| format!(": {headline}")).unwrap_or_default(),
                    explanation(&judgement)
                ));
            }
            let (computed, has_passed) = (Value::of(&outputs), old.unfinished.is_none() && !private.unmet);
            let parts =
                Parts { inputs: &inputs, computed: &computed, has_passed, earlier: &old.outputs, state: &state };
            let outputs = compose(context, &parts, private, operation.redactor());
            return Ok(Some(Stored {
                id: public_id(context, old.id.clone(), &inputs, operation.urn()),
                inputs,
                outputs,
            }));
        }
    };
    let mut kept = stored.clone();
    private.with_state(&state).store(&mut kept.outputs, is_secret);
    Ok(Some(kept))
}

async fn import<R: Resource>(context: &Context<R>, operation: &Operation, id: &str) -> Result<Stored> {
    let Imported { inputs, outputs, state } = context.resource.import(operation, id).await?;
    context.run.memory().note_import(operation.urn());
    let mut inputs = check(context, &inputs.into(), None).raw;
    inputs.set(&Path::of(&[FRESH_IMPORT]), Value::Bool(true));
    let redactor = operation.redactor().clone().with_secrets_of(&inputs).except_clear_values_of(&inputs);
    let parts = Parts {
        inputs: &inputs,
        computed: &Value::of(&outputs),
        has_passed: true,
        earlier: &Value::Null,
        state: &state,
    };
    let outputs =
        compose(context, &parts, Private { detects_drift: context.detects_drift(), ..Private::default() }, &redactor);
    Ok(Stored { id: id.to_owned(), inputs, outputs })
}
