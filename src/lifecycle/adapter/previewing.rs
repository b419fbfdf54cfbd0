//! The engine's Create and Update at preview.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::checking::begin;
use super::context::{AUTO_NAMED, Context, PreviewChecks};
use super::diffing::compare;
use super::outputs;
use crate::lifecycle::forecast::Forecast;
use crate::lifecycle::objections::{Objections, Prerequisite};
use crate::lifecycle::operation::Operation;
use crate::lifecycle::resource::{Rehearsal, Resource};
use crate::lifecycle::write::NameTaken;
use crate::pulumi::{Call, Flag, Path, Reason, Stored, Value};

/// After this long without an answer, the rest of the preview leaves that server alone.
const REHEARSAL_TIMEOUT: Duration = Duration::from_secs(4);

pub async fn preview<R: Resource>(
    context: &Context<R>,
    call: Call,
    old: Option<Stored>,
    inputs: Value,
    ignored: Vec<Path>,
) -> Result<Value, Reason> {
    let (operation, inputs, raw, warnings) = begin(context, &call, old.as_ref(), &inputs)?;
    warnings.iter().for_each(|warning| operation.warn(warning));
    let is_create = old.is_none();
    let work = async {
        let mut old = old.as_ref().map(|old| context.open(old)).transpose()?;
        old.take_if(|old| context.resource.placement(&old.state).is_elsewhere != Some(false));
        let diff = old.as_ref().map(|old| compare(context, old, &raw)).transpose()?;
        let earlier = old.as_ref().map_or(&Value::Null, |old| &old.outputs);
        let mut forecast = Forecast { outputs: outputs::unknown(context, &raw), earlier };
        context.resource.preview(&operation, old.as_ref().zip(diff.as_ref()), &inputs, &mut forecast).await?;
        if context.defaults.preview_checks != PreviewChecks::Off {
            let has_fixed_name = raw.field(AUTO_NAMED).is_none()
                && context.inputs.paths(Flag::Identity).iter().all(|path| raw.is_known(path));
            let diffed = context.run.memory().placement_of(&call.urn);
            let (is_new, replaced) = (old.is_none() && diffed.is_none(), diffed.filter(|_| is_create));
            let replaced_key = context.run.memory().key_of(&call.urn).filter(|_| is_create);
            let rehearsal = Rehearsal { inputs: &inputs, old: old.as_ref(), ignored: &ignored, replaced };
            rehearse(context, &operation, &rehearsal, replaced_key, is_new && has_fixed_name).await?;
        }
        let name = context.inputs.paths(Flag::Name).pop().and_then(|path| raw.get(&path)?.as_str());
        let container = context.resource.nesting(&inputs, None).is.map(Prerequisite::Container);
        context.run.memory().note_preview(name.map(Prerequisite::from).into_iter().chain(container));
        R::unwanted_outputs(&inputs).iter().for_each(|key| forecast.omit(key));
        outputs::mark_secrets(context, None, &raw, &mut forecast.outputs);
        Ok(forecast.outputs)
    };
    operation.supervise(work).await.map_err(|error| operation.reason(error))
}

async fn rehearse<R: Resource>(
    context: &Context<R>,
    operation: &Operation,
    rehearsal: &Rehearsal<'_, R>,
    replaced_key: Option<String>,
    checks_name: bool,
) -> Result<()> {
    let mut objections = Objections::default();
    let asking = async {
        if let Some(key) = replaced_key {
            context.resource.warn_of_replacing(operation, &key).await?;
        }
        context.resource.rehearse(operation, rehearsal, &mut objections).await?;
        // What has an objection may lack a kind or a project to look in.
        if checks_name
            && objections.0.is_empty()
            && let Err(error) = context.resource.check_name(operation, rehearsal.inputs).await
        {
            objections.refuse(error.downcast::<NameTaken>()?, &[]);
        }
        anyhow::Ok(())
    };
    let limit = (context.description.token, REHEARSAL_TIMEOUT);
    if let Some(Err(error)) = context.run.ask_briefly(operation, limit, asking).await {
        tracing::debug!("the preview goes on without the server: {error:#}");
    }

    let (memory, mut errors) = (context.run.memory(), Vec::new());
    objections.0.retain(|objection| !objection.unless.iter().any(|needed| memory.has_previewed(needed)));
    for objection in objections.0 {
        match objection.is_certain {
            true if context.defaults.preview_checks == PreviewChecks::Strict => errors.push(objection.text),
            true => operation.warn(objection.text),
            false => operation
                .warn(format!("{}\nThat is fine if something earlier in this run provides it.", objection.text)),
        }
    }
    ensure!(errors.is_empty(), "{}\nThis fails the preview because previewChecks is strict.", errors.join("\n"));
    Ok(())
}
