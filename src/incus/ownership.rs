//! How an Incus object shows whose it is, and what it means when ours is not there.

use anyhow::{Result, anyhow, bail};
use serde_json::Value as Json;

use super::Incus;
use super::client::ApiError;
use crate::lifecycle::{Absence, Claim, Operation, Refreshed, Resource, Server};
use crate::pulumi::{Change, Diff, Path};

pub const OWN_PREFIX: &str = "user.pulumi-ready.";
pub const TOKEN_KEY: &str = "user.pulumi-ready.token";
pub const CREATING_KEY: &str = "user.pulumi-ready.creating";

pub fn token(live: &Json) -> Option<&str> {
    live["config"][TOKEN_KEY].as_str()
}

/// Fails unless the object that has our name is what a killed run of this very resource left.
pub fn require_leftover(operation: &Operation, live: &Json, subject: &str, id: &str) -> Result<()> {
    if live["config"][CREATING_KEY] != operation.creating_mark() {
        bail!(
            "{subject} already exists, and this resource did not make it. Choose another name, or adopt it with \
             the resource option import: \"{id}\" or with `pulumi import`"
        );
    }
    Ok(())
}

/// `existed` tells whether the server ever confirmed the object.
pub fn allow_making_again(
    operation: &Operation,
    claim: &Claim,
    server: &Server,
    subject: &str,
    existed: bool,
) -> Result<()> {
    match claim.absence_from(server) {
        Absence::Gone if !existed => {}
        Absence::Gone => operation.warn(format!("{subject} was deleted by someone else, so it is made again")),
        Absence::Moved => operation.warn(format!("{subject} is made anew: {}", claim.contrast(server))),
        Absence::Misdirected => bail!(
            "{subject} is not on this server: {}. Switch the remote back; or, to make it here, set the provider's \
             incusRemote or incusAddress",
            claim.contrast(server)
        ),
    }
    Ok(())
}

/// A refresh that does not find the object. On another server it leaves the decision to the next update,
/// because a refresh runs with the provider's stored configuration, and failing would keep that from changing.
pub fn not_found<R: Resource>(
    operation: &Operation,
    server: &Server,
    mut state: R::State,
    claim: fn(&mut R::State) -> &mut Claim,
) -> Refreshed<R> {
    let claim = claim(&mut state);
    if claim.absence_from(server) == Absence::Gone {
        return Refreshed::Gone;
    }
    operation.warn(format!("not refreshed: {}", claim.contrast(server)));
    claim.server.endpoint.clear();
    Refreshed::Unseen(state)
}

pub fn is_unreachable(error: &anyhow::Error) -> bool {
    let shortfall = error.downcast_ref::<crate::wait::Shortfall>();
    match shortfall.map(|shortfall| &shortfall.cause) {
        Some(crate::wait::Cause::Broken(inner)) => is_unreachable(inner),
        Some(cause) => matches!(cause, crate::wait::Cause::TimedOut),
        None => matches!(error.downcast_ref(), Some(ApiError::Unreachable { .. } | ApiError::Setup(_))),
    }
}

/// Splits an import id into its optional project and `count` further parts.
pub fn parse_id<'a>(id: &'a str, count: usize, form: &str) -> Result<(Option<&'a str>, Vec<&'a str>)> {
    let mut parts: Vec<_> = id.split('/').collect();
    let project = (parts.len() == count + 1).then(|| parts.remove(0));
    let is_valid = parts.len() == count && parts.iter().chain(&project).all(|part| !["", ".", ".."].contains(part));
    is_valid.then_some((project, parts)).ok_or_else(|| anyhow!("\"{id}\" is not an id; write it as {form}"))
}

impl Incus {
    /// Makes an update of a resource that was made elsewhere, so that `up` finds out what became of it.
    pub(super) fn plan_move(&self, recorded: &Server, diff: &mut Diff) {
        if self.target().is_ok_and(|target| target.server.endpoint != recorded.endpoint) {
            diff.changes.insert(Path::of(&["server"]), Change::Updated);
        }
    }
}
