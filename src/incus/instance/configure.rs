//! Changes an instance's configuration in place.

use anyhow::{Context, Result, anyhow};

use super::inputs::Inputs;
use super::plan::Instance;
use super::restart::{needing_restart, warn_of_cloud_init};
use super::state::State;
use crate::incus::api::Document;
use crate::incus::client::Incus;
use crate::incus::guest::{Guest, View};
use crate::incus::marks;
use crate::incus::shared_keys::Earlier;
use crate::lifecycle::{Desired, Operation, Origin, Owned, Signature, Write, WriteError};
use crate::machine::{refuse_restart, stop_timeout_seconds};

pub async fn configure(
    incus: &Incus,
    operation: &Operation,
    desired: &Desired<Instance>,
    own: &mut Owned<'_, State>,
    mut view: View,
    signature: &Signature,
) -> Write<View> {
    let (inputs, guest, origin, wanted) = (&desired.inputs, own.guest(incus), own.origin(), desired.inputs.declared());
    let earlier = desired
        .old
        .as_ref()
        .map(|old| Earlier { declared: old.inputs.declared(), is_fresh_import: old.is_fresh_import });
    own.stop_timeout_seconds = stop_timeout_seconds(&inputs.stop_timeout);
    own.keys.extend_for_update(&wanted, earlier.as_ref(), &view.document, origin);
    if origin == Origin::Leftover {
        own.keys.extend_for_unrecorded_leftover(&view.document);
    }
    earlier.inspect(|earlier| own.keys.warn_of_kept_keys(operation, earlier, &wanted));
    let keys = own.keys.clone();
    let change = |document: &mut Document| {
        wanted.merge_into(document, &keys);
        marks::sign(document, signature);
    };

    let (before, mut after, is_virtual_machine) =
        (view.document.clone(), view.document.clone(), view.live.is_virtual_machine());
    change(&mut after);
    warn_of_cloud_init(operation, &before, &after);
    let reasons = needing_restart(is_virtual_machine, &before, &after);
    let restarts = *inputs.running && !view.live.is_stopped() && !reasons.is_empty();
    // Nothing uses a leftover yet.
    if restarts && *inputs.allow_restart != Some(true) && origin != Origin::Leftover {
        refuse_restart(&reasons, &inputs.running).map_err(WriteError::Refused)?;
    }
    let stops = !view.live.is_stopped() && (!*inputs.running || (restarts && is_virtual_machine));
    let was_due = own.restart_after.clone();
    if stops {
        view = stop(&guest, operation, inputs, &view).await?;
    } else if restarts {
        own.restart_after = Some(view.live.boot.clone());
    }
    if after != before {
        let written = guest
            .modify(operation, change)
            .await
            .map_err(|error| error.context(format!("cannot update {}", guest.subject())));
        if let Err(error @ (WriteError::Refused(_) | WriteError::Failed(_))) = written {
            // Only what the server took needs a restart.
            if needing_restart(is_virtual_machine, &before, &read(&guest, operation, &view).await?.document).is_empty()
            {
                own.restart_after = was_due;
            }
            return Err(if stops { WriteError::Failed(error.into()) } else { error });
        }
        written?;
        view = read(&guest, operation, &view).await?;
    }
    own.keys = wanted.keys();
    Ok(view)
}

async fn stop(guest: &Guest<'_>, operation: &Operation, inputs: &Inputs, view: &View) -> Write<View> {
    if view.live.ephemeral {
        return Err(WriteError::Refused(anyhow!(
            "running: {} is ephemeral, and stopping would delete it",
            guest.subject()
        )));
    }
    guest.stop(operation, &view.live, stop_timeout_seconds(&inputs.stop_timeout)).await?;
    Ok(read(guest, operation, view).await?)
}

async fn read(guest: &Guest<'_>, operation: &Operation, last: &View) -> Result<View> {
    guest.read(operation, last.ready_boot().as_deref()).await?.with_context(|| format!("{} is gone", guest.subject()))
}
