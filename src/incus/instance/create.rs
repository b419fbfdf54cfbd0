//! Finds our instance, takes over what a killed run left, or makes a new one. It does not start it.

use anyhow::{Context, Result, anyhow};
use http::Method;
use serde_json::{Value as Json, json};

use super::machine::Machine;
use super::steps::{Progress, Results};
use super::view::{self, View};
use super::{Instance, State, image};
use crate::incus::Incus;
use crate::incus::client::{Url, is_forgotten};
use crate::incus::ownership::{self, CREATING_KEY, TOKEN_KEY};
use crate::incus::shared_keys::{self, Owned};
use crate::lifecycle::{Claim, Ledger, Operation, Want};
use crate::machine::stop_timeout_seconds;

impl<'a> Machine<'a> {
    pub async fn find_or_create(
        incus: &'a Incus,
        operation: &'a Operation,
        want: &'a Want<Instance>,
        ledger: &'a Ledger<Instance>,
    ) -> Result<Self> {
        let (server, old) = (incus.server(operation).await?, want.old.as_ref().map(|old| &old.state));
        let project = want.inputs.project.as_ref().or(old.map(|old| &old.project)).unwrap_or(&incus.target()?.project);
        let mut state = State {
            project: project.clone(),
            name: want.inputs.name.clone().unwrap_or_default(),
            claim: Claim::new(server.clone())?,
            owned: Owned::by(&want.raw_inputs),
            restart_after: None,
            ready_boot: None,
            stop_timeout_seconds: stop_timeout_seconds(&want.raw_inputs),
            imported: false,
            steps: Progress::new(operation.creating_mark()),
        };
        if let Some(old) = old
            && let Some(id) = creation_under_way(incus, operation, old).await?
        {
            drop(incus.outcome(operation, &id, "creating").await?);
        }
        let found = incus.read(operation, &state.full_url()).await?.map(|reply| reply.metadata);
        let live = match (old, found) {
            (Some(old), Some(live)) if old.covers(&live) => {
                let claim = Claim { server, ..old.claim.clone() };
                state = State { claim, stop_timeout_seconds: state.stop_timeout_seconds, ..old.clone() };
                live
            }
            (old, found) => {
                if let Some(old) = old {
                    let (home, existed) = (&old.claim.server, old.claim.uid.is_some());
                    home.allow_making_again(operation, &server, &state.subject(), existed, Some(ownership::ADVICE))?;
                }
                let creation = Creation { incus, operation, want, ledger };
                match found {
                    Some(live) => creation.take_over(&state, live).await?,
                    None => {
                        creation.create(&state).await.with_context(|| format!("cannot create {}", state.subject()))?
                    }
                }
            }
        };
        state.claim.uid = view::uid(&live).map(str::to_owned);
        let view = View::of(live, state.ready_boot.as_deref());
        let results = Results::among(want.old.as_ref().map(|old| &old.outputs), &state.steps);
        let machine = Self { incus, operation, want, ledger, state, view, results };
        if ledger.state().is_some() {
            machine.save();
        }
        Ok(machine)
    }
}

/// Gives the server's operation that is still making the instance, which until then is neither there nor gone. We
/// may never have learnt its id, so it is found by what it works on.
pub async fn creation_under_way(incus: &Incus, operation: &Operation, state: &State) -> Result<Option<String>> {
    if state.claim.uid.is_some() {
        return Ok(None);
    }
    let url = Url::to(&["operations"]).with("project", state.project.as_str()).with("recursion", "1");
    let by_status = incus.read(operation, &url).await?.map(|reply| reply.metadata).unwrap_or_default();
    let own_path = Url::to(&["instances", &state.name]).to_string();
    let is_on_ours = |seen: &&Json| {
        let mut instances = seen["resources"]["instances"].as_array().into_iter().flatten().filter_map(Json::as_str);
        seen["class"] == "task" && instances.any(|url| url.split('?').next() == Some(&own_path))
    };
    let mut unended = ["pending", "running"].iter().filter_map(|status| by_status[status].as_array()).flatten();
    Ok(unended.find(is_on_ours).and_then(|seen| seen["id"].as_str()).map(str::to_owned))
}

struct Creation<'a> {
    incus: &'a Incus,
    operation: &'a Operation,
    want: &'a Want<Instance>,
    ledger: &'a Ledger<Instance>,
}

impl Creation<'_> {
    async fn create(&self, state: &State) -> Result<Json> {
        let Self { incus, operation, want, ledger } = self;
        let mut document = shared_keys::merged(&json!({}), &want.raw_inputs, &Owned::default());
        document["name"] = json!(state.name);
        document["type"] = json!(want.inputs.r#type);
        // An empty list differs from none here.
        document["profiles"] = want.raw_inputs.field("profiles").map(|profiles| profiles.to_json()).unwrap_or_default();
        document["source"] =
            image::source(incus, operation, &state.project, want.inputs.image.as_deref()).await.context("image")?;
        document["config"][TOKEN_KEY] = json!(state.claim.token);
        document["config"][CREATING_KEY] = operation.creating_mark().into();
        let url = Url::to(&["instances"])
            .with("project", state.project.as_str())
            .with("target", want.inputs.target.as_deref());

        let receipt = ledger.record(state.id(), state);
        ledger.note_mark();
        let failure = match incus.write(operation, Method::POST, &url, &document, None).await? {
            Ok(reply) => {
                let id = reply.operation.context("Incus started no operation")?;
                incus.outcome(operation, &id, "creating").await?.err().map(anyhow::Error::from)
            }
            // It may be under way, and the instance appear only once its image has come.
            Err(error) if error.is_transient() => return Err(error.into()),
            Err(error) => Some(error.into()),
        };
        match (state.find(incus, operation).await?, failure) {
            // A create that fails takes its instance with it, so one that is there after a forgotten create is whole.
            (Some(live), failure) => failure.filter(|failure| !is_forgotten(failure)).map_or(Ok(live), Err),
            (None, failure) => {
                ledger.retract(receipt);
                Err(failure.unwrap_or_else(|| anyhow!("it was deleted by someone else")))
            }
        }
    }

    /// With a fresh token, so that no older record of it in the stack can delete it any more.
    async fn take_over(&self, state: &State, live: Json) -> Result<Json> {
        ownership::require_leftover(self.operation, &live, &state.subject(), &state.id())?;
        self.ledger.record(state.id(), state);
        self.ledger.note_mark();
        let former = Claim {
            uid: view::uid(&live).map(str::to_owned),
            token: ownership::token(&live).map(str::to_owned),
            ..state.claim.clone()
        };
        let sign = |live: &Json| {
            let mut document = live.clone();
            document["config"][TOKEN_KEY] = json!(state.claim.token);
            Ok(document)
        };
        super::configure::modify(self.incus, self.operation, &State { claim: former, ..state.clone() }, sign).await?;
        Ok(self
            .incus
            .read(self.operation, &state.full_url())
            .await?
            .context("it was deleted by someone else")?
            .metadata)
    }
}
