//! Networks on a host, for the ownership driver.

use anyhow::{Context, Result};
use futures::FutureExt;
use serde_json::json;

use super::hosts::update_live_hosts;
use super::inputs::{Inputs, Outputs};
use super::mapping::{Part, exclusive_parts};
use super::plan::Network;
use crate::condition::{Judgement, Snapshot};
use crate::libvirt::definition::{Definition, Wanted};
use crate::libvirt::objects::{NETWORK, Object, spell_uuid};
use crate::libvirt::owner;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::watch::watch;
use crate::libvirt::xml::{Element, Tree};
use crate::lifecycle::{
    Claim, Desired, Imported, Lookup, ObjectState, ObjectStore, Operation, Origin, Owned, Owner, Ownership, Prior,
    refuse_overlap,
};
use crate::machine::{self, condition, is_meant_to_be_stopped, refuse_restart};
use crate::pulumi::Value;
use crate::remote::{Write, WriteError};

const UNDEFINE: u32 = 49;

fn outputs(object: &Object) -> Outputs {
    Outputs { uuid: spell_uuid(&object.handle.uuid), bridge: object.saved.value("bridge/@name") }
}

fn judge(operation: &Operation, object: &Object) -> Judgement {
    let (phase, active) =
        (if object.is_active { "Active" } else { "Inactive" }, condition("Active", object.is_active, ""));
    let own = json!({"uuid": spell_uuid(&object.handle.uuid), "xml": object.saved.to_xml()});
    let document = machine::document(&object.handle.name, phase, &[active], None, ("libvirt", &own));
    machine::judge(operation.criteria(), &Snapshot::of(&document), "network", object.is_active)
}

fn wanted<'a>(Desired { inputs, ignored, .. }: &'a Desired<Network>, owner: &'a Owner) -> Wanted<'a, Inputs> {
    Wanted { parts: inputs, xml: inputs.xml.as_deref(), autostart: *inputs.autostart, ignored, owner }
}

impl Network {
    /// libvirt would define such a network, and then refuse to start it for as long as the old one is there.
    async fn require_room_beside(
        &self,
        operation: &Operation,
        old: &Definition,
        new: &Element,
        starts: bool,
    ) -> Result<()> {
        let Some(live) = old.get(&self.0, operation, &NETWORK).await?.filter(|live| old.covers(live)) else {
            return Ok(());
        };
        refuse_overlap(&old.address(), &exclusive_parts(&live.saved, live.is_active), &exclusive_parts(new, starts))
    }

    async fn start(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, Definition>,
        live: Object,
    ) -> Result<Object> {
        let (libvirt, inputs) = (&*self.0, &desired.inputs);
        let was_given = desired.old.as_ref().is_some_and(|old| old.inputs.autostart.is_some());
        own.report(&outputs(&live));
        own.set_autostart(libvirt, operation, &NETWORK, &live, *inputs.autostart, was_given).await?;
        let stops = live.is_active && (own.restart_due || !*inputs.active);
        if stops {
            libvirt.switch(operation, &NETWORK, &live.handle, false).await?;
        }
        own.restart_due = false;
        if *inputs.active && (stops || !live.is_active) {
            let started = libvirt.switch(operation, &NETWORK, &live.handle, true).await;
            started.with_context(|| format!("cannot start the network {}", own.name))?;
        } else if *inputs.active && inputs.xml.is_absent() {
            update_live_hosts(libvirt, operation, &live).await?;
        }
        Ok(live)
    }
}

impl ObjectStore for Network {
    type Backend = Libvirt;
    type Live = Object;

    fn backend(&self) -> &Libvirt {
        &self.0
    }

    async fn locate(
        &self,
        _: &Operation,
        inputs: &Inputs,
        old: Option<&Definition>,
        claim: Claim,
    ) -> Result<Definition> {
        Definition::new(inputs.name.as_deref().unwrap_or_default(), inputs.xml.as_deref(), old, claim)
    }

    async fn get(&self, operation: &Operation, state: &Definition) -> Result<Lookup<Object>> {
        Ok(Lookup::of(state.get(&self.0, operation, &NETWORK).await?, owner::ownership))
    }

    async fn create(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, Definition>,
        owner: &Owner,
    ) -> Write<Option<Object>> {
        own.require_free_uuid(&self.0, operation, &NETWORK).await.map_err(WriteError::Refused)?;
        let draft = own.draft(&wanted(desired, owner), None).map_err(WriteError::Refused)?;
        if let Some(replaced) = &desired.replaced {
            let room = self.require_room_beside(operation, replaced, draft.document(), *desired.inputs.active);
            room.await.map_err(WriteError::Refused)?;
        }
        own.define(&self.0, operation, draft).await.map(|()| None)
    }

    async fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, Definition>,
        live: Object,
        owner: &Owner,
    ) -> Write<Object> {
        let (inputs, origin) = (&desired.inputs, own.origin());
        own.recall(&live, origin);
        let draft = own.draft(&wanted(desired, owner), Some(&live.saved)).map_err(WriteError::Refused)?;
        let cold = draft.changed_inputs(Some(Part::Hosts));
        if *inputs.active && live.is_active && !cold.is_empty() {
            // Nothing uses a leftover yet.
            if *inputs.allow_restart != Some(true) && origin != Origin::Leftover {
                refuse_restart(&cold, &inputs.active).map_err(WriteError::Refused)?;
            }
            own.restart_due = true;
        }
        own.define(&self.0, operation, draft).await?;
        Ok(own.read(&self.0, operation, &NETWORK).await?)
    }

    async fn make_ready(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, Definition>,
        live: Object,
    ) -> Result<Outputs> {
        let live = if desired.only_waits { live } else { self.start(operation, desired, own, live).await? };
        if !*desired.inputs.active {
            return Ok(outputs(&live));
        }
        let state = &**own;
        let goal = |seen: &Option<Object>| match seen.as_ref().filter(|object| state.covers(object)) {
            Some(object) => judge(operation, object),
            None => Judgement::deleted(state.address().subject),
        };
        let mut watch = watch(&self.0, state.uuid(), false, || self.0.object(&NETWORK, state.uuid()).boxed());
        Ok(outputs(&operation.wait_until_ready(&mut watch, goal).await?.context("it is gone")?))
    }

    async fn unmark(&self, operation: &Operation, own: &Owned<'_, Definition>) -> Result<()> {
        own.unmark(&self.0, operation, &NETWORK).await
    }

    async fn remove(
        &self,
        operation: &Operation,
        _: &Self::Inputs,
        own: &Owned<'_, Definition>,
        live: Option<Object>,
    ) -> Result<()> {
        let Some(live) = live else { return Ok(()) };
        self.0.switch(operation, &NETWORK, &live.handle, false).await?;
        own.undefine(&self.0, operation, &NETWORK, (UNDEFINE, live.handle.arguments())).await
    }

    fn drift(inputs: &Inputs, _: &Definition, live: &Object, raw: &mut Value) {
        inputs.drift(&live.saved, raw);
        inputs.autostart.get().inspect(|_| raw.set(inputs.autostart.path(), Value::Bool(live.autostart)));
        raw.set(inputs.active.path(), Value::Bool(live.is_active));
    }

    async fn inspect(
        &self,
        operation: &Operation,
        old: &Prior<Self>,
        _: &mut Definition,
        live: Object,
    ) -> Result<(Outputs, Judgement)> {
        let is_stopped = is_meant_to_be_stopped(old, &old.inputs.active, live.is_active);
        Ok((outputs(&live), if is_stopped { Judgement::READY } else { judge(operation, &live) }))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Ownership)> {
        let (state, object) = Definition::import(&self.0, operation, &NETWORK, id, claim).await?;
        let inputs = json!({"name": state.name, "active": object.is_active});
        Ok((Imported { inputs, outputs: outputs(&object), state }, owner::ownership(&object)))
    }
}
