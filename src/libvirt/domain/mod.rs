//! `libvirt:Domain`: a virtual machine that is waited for until it has a usable address.

pub mod addresses;
mod converge;
mod dialect;
mod inputs;
mod seed;
mod view;

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::addresses::Lease;
use self::dialect::DomainXml;
pub use self::inputs::mac_fault;
use self::inputs::{Inputs, Outputs};
use self::view::View;
use super::Libvirt;
use super::definition::{self, Definition};
use super::dialect::{Dialect, foresee_restart, live_inputs};
use super::objects::DOMAIN;
use super::rpc::RpcError;
use crate::condition::Vocabulary;
use crate::lifecycle::{Found, Ledger, Marked, Operation, Prior, Refreshed, Resource, Server, Want};
use crate::machine::DEFAULT_STOP_SECONDS;
use crate::pulumi::{Diff, NameRules, Path, Problem, Value};

const UNDEFINE: u32 = 231;
/// With its managed save, its snapshots' and checkpoints' metadata, and its firmware's variables.
const UNDEFINE_FLAGS: u32 = 1 | 2 | 4 | 16;

pub struct Domain(pub Arc<Libvirt>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    definition: Definition,
    /// Its cloud-init seeds, as `pool/name`. Each is recorded before it is made.
    seeds: Vec<String>,
    /// The leases that its NICs had when we last started it. They do not count until they are renewed.
    old_leases: Vec<Lease>,
    /// Kept here because, after a failed update, the engine holds the old inputs.
    stop_timeout_seconds: u64,
}

impl Resource for Domain {
    const TOKEN: &'static str = "ready:libvirt:Domain";
    const NAME: Option<(&'static [&'static str], NameRules)> =
        Some((&["name"], NameRules { max_length: 63, lowercase: false }));
    const IDENTITY: &'static [&'static [&'static str]] = &[&["name"]];
    const VOCABULARY: Option<Vocabulary> = Some(view::VOCABULARY);
    const DETECTS_DRIFT: bool = true;

    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn check(&self, inputs: &mut Value) -> Vec<Problem> {
        [super::dialect::check::<DomainXml>(inputs), inputs::check(inputs)].concat()
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.0.target().ok()?.server)
    }

    fn home(state: &mut State) -> &mut Server {
        &mut state.definition.claim.server
    }

    fn why_nothing_waits(inputs: &Value) -> Option<&'static str> {
        inputs.is_false("running").then_some("with running set to false nothing waits")
    }

    fn plan(old: &Prior<Self>, _: &Value, diff: &mut Diff) -> Result<()> {
        // Two domains must not write to one disk, or have one MAC or UUID, at the same time.
        diff.delete_before_replace |= ["disks", "nics", "xml"].iter().any(|key| old.inputs.field(key).is_some());
        Ok(())
    }

    fn preview(&self, _: &Operation, old: Option<&Prior<Self>>, inputs: &Value, outputs: &mut Value) -> Result<()> {
        let Some(old) = old else { return Ok(()) };
        foresee_restart(
            old,
            inputs,
            &["type", "memoryMib", "vcpus", "cpuMode", "firmware", "cloudInit", "xml"],
            "running",
        )?;
        outputs.set(&Path::of(&["uuid"]), old.state.definition.uuid().into());
        let diff = Diff::between(&old.inputs, inputs);
        let is_changed = |key: &&str| diff.touches(&Path::of(&[key]));
        if old.unfinished.is_none()
            && !DomainXml::KEYS.iter().copied().chain(["xml", "running", "readyConditions"]).any(|key| is_changed(&key))
        {
            for key in ["status", "ipv4Address", "ipv6Address", "interfaces"] {
                outputs.set(&Path::of(&[key]), old.outputs.field(key).cloned().unwrap_or_default());
            }
        }
        Ok(())
    }

    async fn converge(&self, operation: &Operation, want: &Want<Self>, ledger: &Ledger<Self>) -> Result<Outputs> {
        converge::converge(&self.0, operation, want, ledger).await
    }

    async fn settle(&self, operation: &Operation, state: &State) -> Result<()> {
        state.definition.unmark(&self.0, operation, &DOMAIN).await
    }

    async fn marked_objects(&self, _: &Value) -> Result<Vec<Marked>> {
        definition::marked_objects(&self.0, &DOMAIN).await
    }

    async fn refresh(&self, operation: &Operation, old: &Prior<Self>) -> Result<Refreshed<Self>> {
        let mut state = old.state.clone();

        let Some(object) = state.definition.find(&self.0, operation, &DOMAIN).await? else {
            let server = self.0.server()?;
            // Forgetting it would leave its seed behind.
            let has_only_a_seed = !state.seeds.is_empty()
                && old.unfinished.is_some()
                && state.definition.claim.server.require_same(&server).is_ok();
            return Ok(if has_only_a_seed { Refreshed::Unseen(state) } else { Refreshed::Absent(server) });
        };
        state.definition.claim.server = self.0.server()?;
        let view = View::read_now(&self.0, operation, &state).await?;
        let mut inputs =
            live_inputs::<DomainXml>(&old.inputs, &old.inputs.to_json(), &object, &["memoryMib", "vcpus"], "running");
        if !old.inputs.is_false("running") && !view.is_running() {
            inputs.set(&Path::of(&["running"]), Value::Bool(false));
        }
        Ok(Refreshed::Here(Found { inputs, outputs: view.outputs(&old.outputs), state }))
    }

    fn is_unreachable(error: &anyhow::Error) -> bool {
        RpcError::is_unanswered(error)
    }

    async fn import(&self, operation: &Operation, id: &str) -> Result<Found<Self>> {
        let (definition, object) = Definition::import(&self.0, operation, &DOMAIN, id).await?;
        let inputs = json!({"name": definition.name, "running": object.is_active});
        let state =
            State { definition, seeds: Vec::new(), old_leases: Vec::new(), stop_timeout_seconds: DEFAULT_STOP_SECONDS };
        Ok(Found {
            inputs: inputs.into(),
            outputs: View::read_now(&self.0, operation, &state).await?.outputs(&Value::Null),
            state,
        })
    }

    async fn delete(&self, operation: &Operation, Prior { state, .. }: &Prior<Self>) -> Result<()> {
        let (libvirt, definition) = (&*self.0, &state.definition);
        let remove = async {
            let Some(object) = definition.find(libvirt, operation, &DOMAIN).await? else {
                definition.claim.server.require_same(&libvirt.server()?)?;
                // One with our UUID and another token has taken it over, seed and all.
                let is_taken_over = libvirt.read(operation, &DOMAIN, definition.uuid()).await?.is_some();
                return if is_taken_over { Ok(()) } else { seed::remove(libvirt, operation, &state.seeds).await };
            };
            converge::stop(libvirt, operation, state, &object).await?;
            // First, because once the domain is gone a refresh forgets the resource.
            seed::remove(libvirt, operation, &state.seeds).await?;
            match libvirt.insist(operation, UNDEFINE, object.handle.arguments().u32(UNDEFINE_FLAGS)).await? {
                Err(error) if definition.find(libvirt, operation, &DOMAIN).await?.is_some() => Err(error.into()),
                _ => Ok(()),
            }
        };
        remove.await.with_context(|| format!("cannot delete the domain {}", definition.name))
    }
}
