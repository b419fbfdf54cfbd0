//! `incus:Instance`: a container or a virtual machine, set up by steps and waited for.

mod configure;
mod create;
mod image;
mod inputs;
mod lookup;
mod machine;
mod power;
mod preview;
mod probes;
mod steps;
mod view;
mod watch;

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use self::inputs::{Inputs, Outputs};
use self::machine::Machine;
pub use self::view::{VOCABULARY, snapshot_of};
use super::client::{ApiError, Url};
use super::shared_keys::{self, Owned};
use super::{Incus, ownership};
use crate::condition::Vocabulary;
use crate::lifecycle::{Claim, Found, Ledger, Marked, Operation, Prior, Refreshed, Resource, Server, Want};
use crate::pulumi::{Change, Diff, NameRules, Path, Problem, Value};

pub struct Instance(pub Arc<Incus>);

/// A boot is named by the time at which it began.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    project: String,
    name: String,
    claim: Claim,
    owned: Owned,
    /// A boot that must end, because the configuration has changed under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    restart_after: Option<String>,
    /// The boot in which the guest signalled Ready. The daemon forgets that when it restarts.
    #[serde(skip_serializing_if = "Option::is_none")]
    ready_boot: Option<String>,
    /// Kept here because, after a failed update, the engine holds the old inputs.
    stop_timeout_seconds: u64,
    imported: bool,
    steps: steps::Progress,
}

impl State {
    fn id(&self) -> String {
        format!("{}/{}", self.project, self.name)
    }

    fn subject(&self) -> String {
        format!("the instance {}", self.name)
    }

    fn url(&self) -> Url {
        Url::to(&["instances", &self.name]).with("project", self.project.as_str())
    }

    /// Gives the instance together with its state.
    fn full_url(&self) -> Url {
        self.url().with("recursion", "1")
    }

    fn covers(&self, live: &Json) -> bool {
        self.claim.covers(view::uid(live), ownership::token(live))
    }

    /// Gives nothing for a stranger's instance of the same name, either.
    async fn find(&self, incus: &Incus, operation: &Operation) -> Result<Option<Json>> {
        Ok(incus.read(operation, &self.full_url()).await?.map(|reply| reply.metadata).filter(|live| self.covers(live)))
    }
}

impl Resource for Instance {
    const TOKEN: &'static str = "ready:incus:Instance";
    const NAME: Option<(&'static [&'static str], NameRules)> =
        Some((&["name"], NameRules { max_length: inputs::LONGEST_NAME, lowercase: false }));
    const IDENTITY: &'static [&'static [&'static str]] = &[&["name"], &["project"]];
    const PLACE: &'static [&'static [&'static str]] = &[&["project"]];
    const VOCABULARY: Option<Vocabulary> = Some(VOCABULARY);
    const INPUTS_ONLY: &'static [&'static str] = &["steps"];
    const DETECTS_DRIFT: bool = true;

    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn check(&self, inputs: &mut Value) -> Vec<Problem> {
        [inputs::check(inputs), shared_keys::check(inputs), steps::check(inputs)].concat()
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.0.target().ok()?.server)
    }

    fn home(state: &mut State) -> &mut Server {
        &mut state.claim.server
    }

    fn why_nothing_waits(inputs: &Value) -> Option<&'static str> {
        inputs::stays_stopped(inputs).then_some("with running set to false nothing waits")
    }

    fn needs_replacing(input: &Path, new: Option<&Value>, old: &Prior<Self>) -> bool {
        match input.root() {
            Some("project") => new.and_then(Value::as_text).is_some_and(|project| project != old.state.project),
            // The server cannot give these back, so after an import they are only filled in.
            Some("image" | "target") => !old.state.imported || (new.is_some() && old.inputs.get(input).is_some()),
            _ => true,
        }
    }

    fn plan(old: &Prior<Self>, inputs: &Value, diff: &mut Diff) -> Result<()> {
        // Two instances must not write to one volume at the same time.
        let mut devices = old.inputs.field("devices").into_iter().flat_map(Value::entries);
        diff.delete_before_replace |=
            devices.any(|(_, device)| device.field("pool").and(device.field("source")).is_some());
        for index in steps::due(inputs, &old.state.steps) {
            let step = Path::of(&["steps"]).index(index);
            if !diff.touches(&step) {
                diff.changes.insert(step, Change::Updated);
            }
        }
        Ok(())
    }

    fn preview(
        &self,
        operation: &Operation,
        old: Option<&Prior<Self>>,
        inputs: &Value,
        outputs: &mut Value,
    ) -> Result<()> {
        preview::preview(operation, old, inputs, outputs)
    }

    fn conceal(state: &State, outputs: &mut Value) {
        state.steps.secret_results().for_each(|name| outputs.conceal(&Path::of(&["stepResults", name])));
    }

    async fn converge(&self, operation: &Operation, want: &Want<Self>, ledger: &Ledger<Self>) -> Result<Outputs> {
        let mut machine = Machine::find_or_create(&self.0, operation, want, ledger).await?;
        if !want.inputs.running {
            machine.stop().await?;
        }
        if !want.only_waits {
            machine.configure().await?;
        }
        machine.recall_steps();
        machine.run_steps_before_boot().await?;
        if want.inputs.running {
            machine.start().await?;
            machine.run_steps().await?;
        }
        machine.finish_steps().await?;
        if want.inputs.running {
            machine.wait_until_ready().await?;
        }
        machine.save();
        Ok(machine.outputs())
    }

    async fn settle(&self, operation: &Operation, state: &State) -> Result<()> {
        let unmark = |live: &Json| Ok(shared_keys::without_config_key(live, ownership::CREATING_KEY));
        configure::modify(&self.0, operation, state, unmark).await
    }

    async fn marked_objects(&self, inputs: &Value) -> Result<Vec<Marked>> {
        let project = inputs.text_at(&["project"]).unwrap_or(&self.0.target()?.project);
        ownership::marked_objects(&self.0, Url::to(&["instances"]).with("project", project), &[project.to_owned()])
            .await
    }

    async fn refresh(&self, operation: &Operation, old: &Prior<Self>) -> Result<Refreshed<Self>> {
        lookup::refresh(&self.0, operation, old).await
    }

    fn is_unreachable(error: &anyhow::Error) -> bool {
        ApiError::is_unanswered(error)
    }

    async fn import(&self, operation: &Operation, id: &str) -> Result<Found<Self>> {
        lookup::import(&self.0, operation, id).await
    }

    async fn delete(&self, operation: &Operation, old: &Prior<Self>) -> Result<()> {
        lookup::delete(&self.0, operation, &old.state).await
    }
}
