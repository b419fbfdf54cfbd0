//! `libvirt:Network`: a virtual network that is started again if it is found inactive.

mod dialect;
mod inputs;

use std::sync::Arc;

use anyhow::{Context, Result};
use futures::FutureExt;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use self::dialect::NetworkXml;
use self::inputs::Inputs;
use super::Libvirt;
use super::definition::{self, Definition};
use super::dialect::{Dialect, foresee_restart, live_inputs};
use super::objects::{NETWORK, Object, spell_uuid};
use super::rpc::RpcError;
use super::watch::watch;
use super::xml::{Element, Tree};
use crate::condition::{Snapshot, Vocabulary};
use crate::lifecycle::{Found, Ledger, Marked, Operation, Prior, Refreshed, Resource, Server, Want};
use crate::machine::{self, condition};
use crate::pulumi::{Diff, NameRules, Path, Problem, Value};
use crate::wait::Standing;

const UNDEFINE: u32 = 49;
const UPDATE: u32 = 291;
const DELETE_ENTRY: u32 = 2;
const ADD_ENTRY: u32 = 3;
const DHCP_HOSTS: u32 = 4;
const AFFECT_LIVE: u32 = 1;
/// Daemons before 7.2 lack it, and take an update's command and section in each other's place.
const UPDATE_ORDER_FEATURE: u32 = 16;

pub struct Network(pub Arc<Libvirt>);

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The network's UUID.
    uuid: String,
    /// The name of its bridge on the host.
    bridge: Option<String>,
}

fn outputs(object: &Object) -> Outputs {
    Outputs { uuid: spell_uuid(&object.handle.uuid), bridge: object.saved.value("bridge/@name") }
}

impl Network {
    async fn read(&self, operation: &Operation, state: &Definition) -> Result<Object> {
        state.find(&self.0, operation, &NETWORK).await?.with_context(|| format!("the network {} is gone", state.name))
    }

    /// Defining a network again changes only what it will be, so its DHCP server is told of each host.
    async fn update_live_hosts(&self, operation: &Operation, object: &Object) -> Result<()> {
        let (live, is_in_order) =
            (self.0.live_xml(&NETWORK, &object.handle).await?, self.0.supports(UPDATE_ORDER_FEATURE).await?);
        for (index, (now, wanted)) in live.all("ip").into_iter().zip(object.saved.all("ip")).enumerate() {
            let (now, wanted) = (now.all("dhcp/host"), wanted.all("dhcp/host"));
            let only_in = |these: &[&Element], those: &[&Element]| {
                these.iter().filter(|host| !those.contains(host)).map(|host| host.to_xml()).collect::<Vec<_>>()
            };
            let deleted = only_in(&now, &wanted).into_iter().map(|host| (DELETE_ENTRY, host));
            for (command, host) in
                deleted.chain(only_in(&wanted, &now).into_iter().map(|host| (ADD_ENTRY, host))).collect::<Vec<_>>()
            {
                let (first, second) = if is_in_order { (command, DHCP_HOSTS) } else { (DHCP_HOSTS, command) };
                let arguments =
                    object.handle.arguments().u32(first).u32(second).u32(index as u32).text(&host).u32(AFFECT_LIVE);
                self.0.insist(operation, UPDATE, arguments).await?.context("hosts")?;
            }
        }
        Ok(())
    }

    async fn wait(&self, operation: &Operation, state: &Definition) -> Result<()> {
        let read = || self.0.object(&NETWORK, state.uuid()).boxed();
        let goal = |seen: &Option<Object>| {
            let Some(object) = seen.as_ref().filter(|object| state.covers(object)) else {
                return Standing::deleted(format!("the network {}", state.name));
            };
            let phase = if object.is_active { "Active" } else { "Inactive" };
            let (active, own) = (
                condition("Active", object.is_active, ""),
                json!({"uuid": state.uuid(), "xml": object.saved.to_xml()}),
            );
            let document = machine::document(&state.name, phase, &[active], None, ("libvirt", &own));
            machine::standing(operation.criteria(), &Snapshot::of(&document), "network", object.is_active)
        };
        operation.wait_until_ready(&mut watch(&self.0, state.uuid(), false, read), goal).await.map(drop)
    }
}

impl Resource for Network {
    const TOKEN: &'static str = "ready:libvirt:Network";
    const NAME: Option<(&'static [&'static str], NameRules)> =
        Some((&["name"], NameRules { max_length: 63, lowercase: false }));
    /// None: a replacement would have the same addresses, which two networks cannot have at once.
    const IDENTITY: &'static [&'static [&'static str]] = &[];
    const VOCABULARY: Option<Vocabulary> = Some(Vocabulary {
        types: &["Active"],
        phases: &["Active", "Inactive"],
        roots: super::ROOTS,
        ..Vocabulary::OPEN
    });
    const DETECTS_DRIFT: bool = true;

    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = Definition;

    fn check(&self, inputs: &mut Value) -> Vec<Problem> {
        [super::dialect::check::<NetworkXml>(inputs), inputs::check(inputs)].concat()
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.0.target().ok()?.server)
    }

    fn home(state: &mut Definition) -> &mut Server {
        &mut state.claim.server
    }

    fn why_nothing_waits(inputs: &Value) -> Option<&'static str> {
        inputs.is_false("active").then_some("with active set to false nothing waits")
    }

    fn plan(_: &Prior<Self>, _: &Value, diff: &mut Diff) -> Result<()> {
        diff.delete_before_replace = true;
        Ok(())
    }

    fn preview(&self, _: &Operation, old: Option<&Prior<Self>>, inputs: &Value, outputs: &mut Value) -> Result<()> {
        let Some(old) = old else {
            return Ok(());
        };
        let diff = Diff::between(&old.inputs, inputs);
        foresee_restart(old, inputs, &["mode", "bridge", "dnsDomain", "xml"], "active")?;
        outputs.set(&Path::of(&["uuid"]), old.state.uuid().into());
        if !["mode", "bridge", "xml"].iter().any(|key| diff.touches(&Path::of(&[key]))) && old.unfinished.is_none() {
            outputs.set(&Path::of(&["bridge"]), old.outputs.field("bridge").cloned().unwrap_or_default());
        }
        Ok(())
    }

    async fn converge(&self, operation: &Operation, want: &Want<Self>, ledger: &Ledger<Self>) -> Result<Outputs> {
        let (inputs, old) = (inputs::comparable(&want.raw_inputs), want.old.as_ref());
        let (mut state, found) =
            Definition::claim::<NetworkXml>(&self.0, operation, &inputs, old.map(|old| &old.state)).await?;
        let saved = found.as_ref().map(|object| &object.saved);
        let draft = state.draft::<NetworkXml>(operation, &inputs, saved, old.map(|old| &old.state))?;
        if draft.is_due(want.only_waits) {
            let cold: Vec<_> = draft.changed.iter().copied().filter(|key| *key != "hosts").collect();
            if want.inputs.active && found.is_some_and(|object| object.is_active) && !cold.is_empty() {
                if !want.inputs.allow_restart {
                    machine::refuse_restart(&cold, "active")?;
                }
                state.restart_due = true;
            }
            state.begin::<NetworkXml>(&inputs);
            state.define(&self.0, operation, &NETWORK, &draft, (ledger, &state)).await?;
        }
        state.end::<NetworkXml>(&inputs);
        ledger.record(state.uuid(), &state);

        let object = self.read(operation, &state).await?;
        ledger.observe(&outputs(&object));
        definition::set_autostart(&self.0, operation, &NETWORK, &object, &inputs, old.map(|old| &old.inputs)).await?;
        let stops = object.is_active && (state.restart_due || !want.inputs.active);
        if stops {
            self.0.switch(operation, &NETWORK, &object.handle, false).await?;
        }
        state.restart_due = false;
        ledger.record(state.uuid(), &state);
        if want.inputs.active {
            if stops || !object.is_active {
                self.0
                    .switch(operation, &NETWORK, &object.handle, true)
                    .await
                    .with_context(|| format!("cannot start the network {}", state.name))?;
            } else if inputs.get("xml").is_none() {
                self.update_live_hosts(operation, &object).await?;
            }
            self.wait(operation, &state).await?;
        }
        Ok(outputs(&object))
    }

    async fn settle(&self, operation: &Operation, state: &Definition) -> Result<()> {
        state.unmark(&self.0, operation, &NETWORK).await
    }

    async fn marked_objects(&self, _: &Value) -> Result<Vec<Marked>> {
        definition::marked_objects(&self.0, &NETWORK).await
    }

    async fn refresh(&self, operation: &Operation, old: &Prior<Self>) -> Result<Refreshed<Self>> {
        let mut state = old.state.clone();

        let Some(object) = state.find(&self.0, operation, &NETWORK).await? else {
            return Ok(Refreshed::Absent(self.0.server()?));
        };
        state.claim.server = self.0.server()?;
        let inputs = live_inputs::<NetworkXml>(
            &old.inputs,
            &inputs::comparable(&old.inputs),
            &object,
            NetworkXml::KEYS,
            "active",
        );
        Ok(Refreshed::Here(Found { inputs, outputs: outputs(&object), state }))
    }

    fn is_unreachable(error: &anyhow::Error) -> bool {
        RpcError::is_unanswered(error)
    }

    async fn import(&self, operation: &Operation, id: &str) -> Result<Found<Self>> {
        let (state, object) = Definition::import(&self.0, operation, &NETWORK, id).await?;
        let inputs = json!({"name": state.name, "active": object.is_active});
        Ok(Found { inputs: inputs.into(), outputs: outputs(&object), state })
    }

    async fn delete(&self, operation: &Operation, Prior { state, .. }: &Prior<Self>) -> Result<()> {
        let remove = async {
            let Some(object) = state.find(&self.0, operation, &NETWORK).await? else {
                return state.claim.server.require_same(&self.0.server()?);
            };
            self.0.switch(operation, &NETWORK, &object.handle, false).await?;
            match self.0.insist(operation, UNDEFINE, object.handle.arguments()).await? {
                Err(error) if state.find(&self.0, operation, &NETWORK).await?.is_some() => Err(error.into()),
                _ => Ok(()),
            }
        };
        remove.await.with_context(|| format!("cannot delete the network {}", state.name))
    }
}
