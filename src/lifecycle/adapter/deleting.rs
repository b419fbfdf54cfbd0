//! The engine's Delete.

use anyhow::{Result, ensure};

use super::contested::ContestedName;
use super::context::Context;
use super::memory::PendingCreate;
use super::replacing;
use super::secrecy::redactor;
use crate::lifecycle::operation::Operation;
use crate::lifecycle::resource::{DeleteCause, Prior, Resource};
use crate::lifecycle::waiting::Waiting;
use crate::pulumi::{Call, Reason, Stored, Urn};

pub async fn delete<R: Resource>(context: &Context<R>, call: Call, stored: Stored) -> Result<(), Reason> {
    let redactor = redactor(context, Some(&stored), None);
    let as_reason = |error| redactor.redact(format!("{error:#}"));
    let old = context.open(&stored).map_err(as_reason)?;
    let (token, key) = (context.description.token, context.resource.placement(&old.state).key);
    refuse_if_still_declared(context, &call, &old, &key).map_err(as_reason)?;
    let (creates, importer, cause) = {
        let memory = context.run.memory();
        match memory.replacement_of(&call.urn, token, &old.id) {
            Some(own) => {
                (vec![PendingCreate { replaced: Some(stored.outputs.clone()), ..own }], None, DeleteCause::Replacement)
            }
            None => {
                let cause = memory.cause_of_delete(&call.urn, &context.nesting_of(&old));
                (memory.replacements_behind_delete(&call.urn), memory.importer_of(&call.urn, token, &key), cause)
            }
        }
    };
    for create in creates {
        replacing::before_deleting(context, &call, create).await?;
    }
    // An explicit limit for the delete is meant to stand, however short the waits for readiness are.
    let waiting = if R::waits_at_delete(&old.inputs) { old.waiting.clone() } else { Waiting::default() };
    let waiting = Waiting { timeout: call.timeout.or(old.waiting.timeout), ..waiting };
    let redactor = redactor.except(waiting.criteria.descriptions());
    let operation = Operation::new(call, redactor, waiting, context.defaults.ready_timeout);
    if let Some(importer) = importer {
        let name = Urn(&importer).name();
        operation.inform(format!("its object is not deleted, because the resource {name} has imported it"));
        return Ok(());
    }
    operation
        .supervise(context.resource.delete(&operation, &old, &cause))
        .await
        .map_err(|error| operation.reason(error))
}

fn refuse_if_still_declared<R: Resource>(context: &Context<R>, call: &Call, old: &Prior<R>, key: &str) -> Result<()> {
    let names =
        [Some(ContestedName::of_key(context, call, key)), ContestedName::of_inputs(context, call, &old.raw_inputs)];
    ensure!(
        !names.iter().flatten().any(ContestedName::is_recorded),
        "it is not deleted, because another resource declares an object of this name and has failed to create it. If \
         that is this resource under a new name, give it the option aliases: [\"{}\"]",
        call.urn
    );
    Ok(())
}
