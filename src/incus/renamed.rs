//! An object that someone has renamed is not gone, and making it again would leave its data behind.

use anyhow::{Result, bail};

use super::api::Document;
use super::client::{Incus, Url};
use crate::lifecycle::{Lookup, Operation};

/// For an object that is not at its name. One that is found is neither changed nor deleted, because whoever renamed it
/// may have meant to take it away from the stack.
pub async fn look_among<Live>(
    incus: &Incus,
    operation: &Operation,
    collection: Url,
    subject: &str,
    is_ours: impl Fn(&Document) -> bool,
) -> Result<Lookup<Live>> {
    let listed = incus.list::<Document>(operation, collection).await?;
    let Some(name) = listed.into_iter().find(is_ours).and_then(|live| live.name) else {
        return Ok(Lookup::NotFound);
    };
    let message = format!(
        "someone has renamed {subject} to {name}, or has left only this copy of it. Rename it back; or let go of it \
         with `pulumi state delete`, and then import it if the stack is to keep it"
    );
    if !operation.is_refresh() {
        bail!(message);
    }
    operation.warn(message);
    Ok(Lookup::Undecided)
}
