//! Validates a replacement before anything is deleted for it.

use std::sync::Arc;

use futures::FutureExt;

use super::checking::begin;
use super::context::{Context, PreviewChecks, QUESTION_TIMEOUT};
use super::memory::PendingCreate;
use super::private::stored_state;
use super::run::{CreateValidator, Strictness};
use crate::lifecycle::resource::Resource;
use crate::lifecycle::write::SureRefusal;
use crate::pulumi::{Call, Path, Reason, Value};

const ADVICE: &str = "The old object is kept, because its replacement could not be created.";

pub fn validator<R: Resource>(context: &Arc<Context<R>>, raw: &Value) -> CreateValidator {
    // The run holds the validator, so this must not hold the run in turn.
    let (weak, raw) = (Arc::downgrade(context), raw.clone());
    Arc::new(move |call, replaced, strictness| {
        let (context, raw) = (weak.upgrade(), raw.clone());
        async move {
            let Some(context) = context else { return Ok(()) };
            validate(&context, &call, &raw, replaced, strictness).await
        }
        .boxed()
    })
}

async fn validate<R: Resource>(
    context: &Context<R>,
    call: &Call,
    raw: &Value,
    replaced: Option<Value>,
    strictness: Strictness,
) -> Result<(), Reason> {
    // Only a preview has unknown inputs, and it deletes nothing.
    if !raw.is_known(&Path::default()) {
        return Ok(());
    }
    let (operation, inputs, ..) = begin(context, call, None, raw)?;
    let validation = operation.supervise(async {
        let old = replaced.map(|outputs| stored_state::<R::State>(&outputs)).transpose()?;
        context.resource.validate(&operation, &inputs, old.as_ref()).await
    });
    let failure = match strictness {
        Strictness::AnyFailure => validation.await.err(),
        Strictness::SureRefusals => {
            let limit = (context.description.token, QUESTION_TIMEOUT);
            let answer = context.run.ask_briefly(&operation, limit, validation).await;
            answer.and_then(Result::err).filter(|error| error.is::<SureRefusal>())
        }
    };
    failure.map_or(Ok(()), |error| Err(operation.reason(format!("{error:#}\n{ADVICE}"))))
}

/// For the engine's second Check, which comes before it plans any delete and cannot tell a preview from an update.
/// `is_handover` is set if the Delete may go to another provider, which knows nothing of the replacement.
pub async fn before_planning<R>(context: &Context<R>, call: Call, is_handover: bool) -> Result<(), Reason> {
    let (create, is_preview) = {
        let memory = context.run.memory();
        (memory.pending_replacement(&call.urn), memory.is_preview())
    };
    let Some(PendingCreate { validator, replaced, .. }) = create else { return Ok(()) };
    if is_handover && !is_preview {
        validator(call, replaced, Strictness::AnyFailure).await.map_err(|reason| {
            context.defaults.secrets.redact(format!(
                "{reason}\nIf this is a preview, and something earlier in the run provides what is missing, use --skip-preview."
            ))
        })
    } else if context.defaults.preview_checks != PreviewChecks::Off {
        validator(call, replaced, Strictness::SureRefusals).await
    } else {
        Ok(())
    }
}

pub async fn before_deleting<R>(
    context: &Context<R>,
    call: &Call,
    PendingCreate { urn, validator, replaced }: PendingCreate<CreateValidator>,
) -> Result<(), Reason> {
    let validated = validator(Call { urn: urn.clone(), ..call.clone() }, replaced, Strictness::AnyFailure).await;
    // A create that has begun meanwhile is in its own way.
    if context.run.memory().pending_create(&urn).is_some() { validated } else { Ok(()) }
}
