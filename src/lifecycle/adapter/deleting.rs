//! The engine's Delete.

use std::sync::Arc;

use super::context::Context;
use super::notices::Notice;
use super::secrecy::redactor;
use super::{private, replacing};
use crate::lifecycle::operation::Operation;
use crate::lifecycle::resource::{Deletion, Placement, Resource};
use crate::lifecycle::waiting::Waiting;
use crate::pulumi::{Call, Reason, Stored, Urn};

pub async fn delete<R: Resource>(context: &Context<R>, call: Call, stored: Stored) -> Result<(), Reason> {
    let (redactor, urn) = (redactor(context, Some(&stored), None), &call.urn);
    let old = context.open(urn, &stored).map_err(|error| redactor.redact(format!("{error:#}")))?;
    if Notice::of_contested_name(context, &call, &old.raw_inputs).and_then(Notice::poster).is_some() {
        return Err(redactor.redact(format!(
            "it is not deleted, because another resource declares an object of this name and has failed to create it. \
             If that is this resource under a new name, give it the option aliases: [\"{urn}\"]"
        )));
    }
    let (token, Placement { key, .. }) = (R::DESCRIPTION.token, context.resource.placement(&old.state));
    let (creates, importer, deletion) = {
        let (mut memory, containment) = (context.run.memory(), context.containment_of(&old));
        if let Some(own) = memory.replacement_of(urn, token, &old.id) {
            memory.note_object(&own, private::alone(&stored.outputs), containment.is);
            (vec![own], None, Deletion { old, is_replacement: true })
        } else {
            // The delete of a declared resource is the last step of its replacement.
            let creates = memory.replacements_behind_delete(urn);
            let is_replacement =
                memory.is_declared(urn) || !creates.is_empty() || Notice::of_new_container(&call).poster().is_some();
            (creates, memory.importer_of(urn, token, &key), Deletion { old, is_replacement })
        }
    };
    for create in creates {
        replacing::before_deleting(context, &call, &create).await?;
    }
    let holds_at_delete = R::DESCRIPTION.readiness.is_some_and(|readiness| readiness.holds_at_delete);
    let waiting = if holds_at_delete { deletion.old.waiting.clone() } else { Waiting::default() };
    // An explicit limit for the delete is meant to stand, however short the waits for readiness are.
    let waiting = Waiting { timeout: call.timeout.or(deletion.old.waiting.timeout), ..waiting };
    let redactor = redactor.except(waiting.criteria.descriptions());
    let mut operation = Operation::new(call, redactor, waiting, context.defaults.ready_timeout);
    operation.run_secrets = Arc::clone(&context.run.secrets);
    if let Some(importer) = importer {
        let name = Urn(&importer).name();
        operation.inform(format!("its object is not deleted, because the resource {name} has imported it"));
        return Ok(());
    }
    operation.supervise(context.resource.delete(&operation, &deletion)).await.map_err(|error| operation.reason(error))
}
