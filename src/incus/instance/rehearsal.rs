//! What a preview asks the server about the things that an instance names.

use std::time::Duration;

use anyhow::{Context, Result};

use super::image::Source;
use super::inputs::Inputs;
use super::state::State;
use crate::incus::client::{Incus, Url};
use crate::lifecycle::{Objections, Operation, Plan, Rehearsal};

const REMOTE_PATIENCE: Duration = Duration::from_secs(3);

pub async fn rehearse<R: Plan<Inputs = Inputs, State = State>>(
    incus: &Incus,
    operation: &Operation,
    Rehearsal { inputs, old, .. }: &Rehearsal<'_, R>,
    objections: &mut Objections,
) -> Result<()> {
    let Some(given) = inputs.project.known() else { return Ok(()) };
    let project = given.as_ref().or(old.map(|old| &old.state.project)).unwrap_or(&incus.target()?.project);
    if objections.note_missing(incus.require_project(operation, project).await)?.is_none() {
        return Ok(());
    }
    for (_, name) in inputs.profiles.known_items() {
        objections.note_missing(require_profile(incus, operation, project, name).await)?;
    }
    incus.rehearse_devices(operation, project, &inputs.declared().devices, objections).await?;
    // An instance outlasts its image.
    if let Some(image) = inputs.image.known().filter(|_| old.is_none()) {
        let lookup = async { Source::find(incus, operation, project, image.as_deref()).await?.check().await };
        // A slow remote must not be taken for a silent server.
        let lookup = tokio::time::timeout(REMOTE_PATIENCE, lookup).await?;
        objections.note_missing(lookup.context("image"))?;
    }
    Ok(())
}

pub async fn require_profile(incus: &Incus, operation: &Operation, project: &str, name: &str) -> Result<()> {
    let url = Url::to(&["profiles", name]).with("project", project);
    incus.require(operation, &url, "profile", name).await.context("profiles")
}
