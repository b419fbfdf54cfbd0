//! Refresh, import and delete: the operations that start by finding the instance.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::create::creation_under_way;
use super::steps::{Progress, Results};
use super::view::{self, View};
use super::{Instance, State, power};
use crate::incus::shared_keys::{self, Owned};
use crate::incus::{Incus, ownership};
use crate::lifecycle::{Claim, Found, Operation, Prior, Refreshed, random_token};
use crate::machine::DEFAULT_STOP_SECONDS;
use crate::pulumi::{Path, Value};

pub async fn refresh(incus: &Incus, operation: &Operation, old: &Prior<Instance>) -> Result<Refreshed<Instance>> {
    let (server, mut state) = (incus.server(operation).await?, old.state.clone());

    if creation_under_way(incus, operation, &state).await?.is_some() {
        return Ok(Refreshed::Unseen(state));
    }
    let Some(live) = state.find(incus, operation).await? else {
        return Ok(Refreshed::Absent(server));
    };
    let view = View::of(live, state.ready_boot.as_deref());
    (state.claim.server, state.claim.uid) = (server, view::uid(&view.live).map(str::to_owned));
    state.ready_boot = view.ready_boot();
    let url = state.url();
    state.steps.notice_changed_files(incus, operation, &url, &view, &old.inputs).await;

    let mut inputs = shared_keys::live_inputs(&old.inputs, &view.live);
    inputs.set(&Path::of(&["running"]), Value::Bool(view::is_running(&view.live)));
    let outputs = view.outputs(&state.project, &old.outputs, Results::among(Some(&old.outputs), &state.steps));
    Ok(Refreshed::Here(Found { inputs, outputs, state }))
}

pub async fn import(incus: &Incus, operation: &Operation, id: &str) -> Result<Found<Instance>> {
    let (project, name) = ownership::parse_id(id, 1, "[project/]name")?;
    let mut state = State {
        project: project.unwrap_or(&incus.target()?.project).to_owned(),
        name: name.concat(),
        claim: Claim { server: incus.server(operation).await?, uid: None, token: None },
        owned: Owned::default(),
        restart_after: None,
        ready_boot: None,
        stop_timeout_seconds: DEFAULT_STOP_SECONDS,
        imported: true,
        steps: Progress::new(random_token()?),
    };
    let found = incus.read(operation, &state.full_url()).await?;
    let view = View::of(found.with_context(|| format!("there is no instance {}", state.id()))?.metadata, None);
    state.claim.uid = view::uid(&view.live).map(str::to_owned);
    ensure!(state.claim.uid.is_some(), "{} has no volatile.uuid to know it by; start it once", state.subject());
    state.claim.token = ownership::token(&view.live).map(str::to_owned);
    state.ready_boot = view.ready_boot();

    let mut inputs = shared_keys::describing(&view.live);
    (inputs["name"], inputs["type"]) = (json!(state.name), view.live["type"].clone());
    inputs["running"] = view::is_running(&view.live).into();
    if let Some(project) = project {
        inputs["project"] = project.into();
    }
    Ok(Found { inputs: inputs.into(), outputs: view.outputs(&state.project, &Value::Null, Results::default()), state })
}

pub async fn delete(incus: &Incus, operation: &Operation, state: &State) -> Result<()> {
    let remove = async {
        let server = incus.server(operation).await?;
        if let Some(id) = creation_under_way(incus, operation, state).await? {
            drop(incus.outcome(operation, &id, "waiting for its creation to end").await?);
        }
        let Some(live) = state.find(incus, operation).await? else { return state.claim.server.require_same(&server) };
        // The server would refuse too, but only after we had stopped it.
        ensure!(
            live["expanded_config"]["security.protection.delete"] != "true",
            "it has security.protection.delete set"
        );
        power::stop(incus, operation, state, &live).await?;
        let deleted = incus.delete(operation, &state.url()).await;
        // An ephemeral instance deletes itself at the same time.
        if deleted.is_err() && state.find(incus, operation).await?.is_none() { Ok(()) } else { deleted }
    };
    remove.await.with_context(|| format!("cannot delete {}", state.subject()))
}
