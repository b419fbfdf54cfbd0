//! Pools on a host, for the ownership driver.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::inputs::{Inputs, Outputs};
use super::mapping::is_moved;
use super::plan::{HOW_TO_MOVE, Pool, State, cannot_move, wanted};
use super::storage::{can_leave_files, make_directory, remove_directory, require_empty, volumes};
use crate::condition::Judgement;
use crate::libvirt::definition::Definition;
use crate::libvirt::objects::{Object, POOL, spell_uuid};
use crate::libvirt::owner;
use crate::libvirt::pools::Storage;
use crate::libvirt::rpc::{Libvirt, is_refusal};
use crate::libvirt::xml::Tree;
use crate::lifecycle::{
    Claim, Desired, Findings, Imported, Lookup, ObjectStore, Operation, Owned, Owner, Ownership, Prior, Proposal,
    advise_on_clash,
};
use crate::pulumi::Value;
use crate::remote::{Write, WriteError};

const UNDEFINE: u32 = 82;

fn outputs(pool: &Object) -> Outputs {
    Outputs { uuid: spell_uuid(&pool.handle.uuid), path: pool.saved.value("target/path") }
}

impl Pool {
    async fn activate(&self, operation: &Operation, state: &mut State, pool: &Object) -> Result<()> {
        let start = || self.0.switch(operation, &POOL, &pool.handle, true);
        match start().await {
            Err(error) if is_refusal(&error) && Storage::of(&pool.saved) == Storage::Files => {
                let advice = format!(
                    "If its directory is gone for good, make it again with `virsh pool-build {}`",
                    pool.handle.name
                );
                ensure!(!state.has_started, "{error:#}. {advice}");
                state.made_directory = true;
                make_directory(&self.0, operation, pool).await?;
                start().await
            }
            started => started,
        }
    }

    fn require_path(&self, inputs: &Inputs) -> Result<()> {
        let has_path = inputs.path.is_some() || inputs.xml.is_some();
        let is_session = self.0.destination().is_ok_and(|destination| destination.is_session());
        ensure!(has_path || !is_session, "path: is required in a session, which cannot write to the default");
        Ok(())
    }
}

impl ObjectStore for Pool {
    type Backend = Libvirt;
    type Live = Object;

    fn backend(&self) -> &Libvirt {
        &self.0
    }

    async fn locate(&self, _: &Operation, inputs: &Inputs, old: Option<&State>, claim: Claim) -> Result<State> {
        let name = inputs.name.as_deref().unwrap_or_default();
        let definition = Definition::new(name, inputs.xml.as_deref(), old.map(|old| &old.definition), claim)?;
        Ok(State { definition, has_started: false, made_directory: false })
    }

    async fn get(&self, operation: &Operation, state: &State) -> Result<Lookup<Object>> {
        Ok(Lookup::of(state.definition.get(&self.0, operation, &POOL).await?, owner::ownership))
    }

    async fn preflight(
        &self,
        operation: &Operation,
        Proposal { inputs, old, ignored, .. }: &Proposal<'_, Self>,
        findings: &mut Findings,
    ) -> Result<()> {
        let is_known = [&inputs.r#type, &inputs.path, &inputs.xml].iter().all(|input| input.marks().is_known());
        if is_known
            && old.is_none()
            && let Err(refusal) = self.require_path(inputs)
        {
            findings.refuse(refusal, &[]);
        }
        let Some(definition) = old.filter(|_| is_known).map(|old| &old.state.definition) else { return Ok(()) };
        let Some(pool) = definition.get(&self.0, operation, &POOL).await? else { return Ok(()) };
        let draft = definition.draft(&wanted(inputs, ignored, &Owner::default()), Some(&pool.saved))?;
        if is_moved(&pool.saved, draft.document()) && Storage::of(&pool.saved) != Storage::Given {
            let volumes = volumes(&self.0, operation, &pool).await?.join(", ");
            if !volumes.is_empty() {
                let headline = cannot_move(&draft.changed_inputs(None), &definition.name);
                findings.refuse(format!("{headline}: it still holds volumes: {volumes}. {HOW_TO_MOVE}"), &[]);
            }
        }
        Ok(())
    }

    async fn create(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        owner: &Owner,
    ) -> Write<Option<Object>> {
        self.require_path(&desired.inputs).map_err(WriteError::Refused)?;
        own.definition.require_free_uuid(&self.0, operation, &POOL).await.map_err(WriteError::Refused)?;
        let draft = own.definition.draft(&wanted(&desired.inputs, &[], owner), None).map_err(WriteError::Refused)?;
        let defined = own.definition.define(&self.0, operation, draft).await;
        defined.map(|()| None).map_err(|error| error.map(|error| advise_on_clash(error, "Storage source conflict")))
    }

    async fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Object,
        owner: &Owner,
    ) -> Write<Object> {
        let (origin, wanted) = (own.origin(), wanted(&desired.inputs, &desired.ignored, owner));
        own.definition.recall(&live, origin);
        let draft = own.definition.draft(&wanted, Some(&live.saved)).map_err(WriteError::Refused)?;
        let changed = draft.changed_inputs(None);
        if is_moved(&live.saved, draft.document()) {
            let emptiness = require_empty(&self.0, operation, &live, HOW_TO_MOVE).await;
            emptiness.context(cannot_move(&changed, &own.definition.name)).map_err(WriteError::Refused)?;
            (own.definition.restart_due, own.has_started, own.made_directory) = (true, false, false);
        } else if live.is_active && !changed.is_empty() {
            // Stopping it may unmount the disks of running domains.
            operation.warn(format!("{}: this change takes effect when the pool next starts", changed.join(", ")));
        }
        own.definition.define(&self.0, operation, draft).await?;
        Ok(own.definition.read(&self.0, operation, &POOL).await?)
    }

    async fn make_ready(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Object,
    ) -> Result<Outputs> {
        let (libvirt, inputs) = (&*self.0, &desired.inputs);
        let was_given = desired.old.as_ref().is_some_and(|old| old.inputs.autostart.is_some());
        own.report(&outputs(&live));
        own.definition.set_autostart(libvirt, operation, &POOL, &live, *inputs.autostart, was_given).await?;
        let stops = live.is_active && (own.definition.restart_due || !*inputs.active);
        if stops {
            libvirt.switch(operation, &POOL, &live.handle, false).await?;
        }
        own.definition.restart_due = false;
        if *inputs.active && (stops || !live.is_active) {
            let started = self.activate(operation, own, &live).await;
            started.with_context(|| format!("cannot start the pool {}", live.handle.name))?;
        }
        own.has_started |= *inputs.active;
        Ok(outputs(&live))
    }

    async fn unmark(&self, operation: &Operation, own: &Owned<'_, State>) -> Result<()> {
        own.definition.unmark(&self.0, operation, &POOL).await
    }

    async fn remove(
        &self,
        operation: &Operation,
        _: &Inputs,
        own: &Owned<'_, State>,
        live: Option<Object>,
    ) -> Result<()> {
        let Some(live) = live else { return Ok(()) };
        let advice = "Delete them with `virsh vol-delete`, or keep the pool with the option retainOnDelete";
        if let Err(refusal) = require_empty(&self.0, operation, &live, advice).await {
            if !can_leave_files(&self.0, operation, &live).await? {
                return Err(refusal);
            }
            let path = live.saved.value("target/path").unwrap_or_default();
            operation.inform(format!("the files in {path} stay"));
        }
        self.0.switch(operation, &POOL, &live.handle, false).await?;
        if own.made_directory {
            remove_directory(&self.0, operation, &live).await?;
        }
        own.definition.undefine(&self.0, operation, &POOL, (UNDEFINE, live.handle.arguments())).await
    }

    fn drift(inputs: &Inputs, _: &State, live: &Object, raw: &mut Value) {
        inputs.drift(&live.saved, raw);
        inputs.autostart.get().inspect(|_| raw.set(inputs.autostart.path(), Value::Bool(live.autostart)));
        raw.set(inputs.active.path(), Value::Bool(live.is_active));
    }

    async fn inspect(
        &self,
        _: &Operation,
        _: &Prior<Self>,
        _: &mut State,
        live: Object,
    ) -> Result<(Outputs, Judgement)> {
        Ok((outputs(&live), Judgement::READY))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Ownership)> {
        let (definition, pool) = Definition::import(&self.0, operation, &POOL, id, claim).await?;
        let inputs = json!({"name": definition.name, "active": pool.is_active});
        let state = State { definition, has_started: true, made_directory: false };
        Ok((Imported { inputs, outputs: outputs(&pool), state }, owner::ownership(&pool)))
    }
}
