//! Domains on a host, for the ownership driver.

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use serde_json::json;
use tokio::sync::Mutex;

use super::define::define;
use super::inputs::{Inputs, Outputs};
use super::plan::Domain;
use super::preflight::preflight;
use super::rename::{new_name, rename};
use super::state::State;
use super::view::{self, Status, View};
use super::{console, disks, links, mapping, power, seed};
use crate::condition::Judgement;
use crate::libvirt::definition::Definition;
use crate::libvirt::objects::{DOMAIN, Object};
use crate::libvirt::owner;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::watch::watch;
use crate::lifecycle::{
    Claim, ContainerNews, Desired, Findings, Imported, Lookup, ObjectState, ObjectStore, Operation, Owned, Owner,
    Ownership, Prior, Proposal,
};
use crate::machine::{is_meant_to_be_stopped, stop_timeout_seconds};
use crate::pulumi::Value;
use crate::remote::{Write, WriteError};

const COUNT_SNAPSHOTS: u32 = 187;
const UNDEFINE: u32 = 231;
/// With its managed save, its snapshots' and checkpoints' metadata, and its firmware's variables.
const UNDEFINE_FLAGS: u32 = 1 | 2 | 4 | 16;

pub struct Live {
    object: Object,
    /// A domain that is paused is active, but does not run.
    is_running: bool,
}

impl Domain {
    async fn with_status(&self, operation: &Operation, object: Object) -> Result<Live> {
        let status = || async { Ok(view::status(&self.0, &object.handle).await?) };
        Ok(Live { is_running: object.is_active && operation.retry(status).await? == Status::Running, object })
    }

    async fn remove_old_seeds(&self, operation: &Operation, state: &mut State, object: &Object) -> Result<()> {
        let attached = disks::seed(&object.saved).map(|seed| seed.path).unwrap_or_default();
        let is_attached = |seed: &String| seed.rsplit('/').next() == attached.rsplit('/').next();
        let (mut kept, old): (Vec<_>, Vec<_>) = state.seeds.iter().cloned().partition(is_attached);
        // A snapshot cannot be reverted to without the seed that it was taken with.
        let count = || async { Ok(self.0.number(COUNT_SNAPSHOTS, object.handle.arguments().u32(0)).await?) };
        if !old.is_empty() && operation.retry(count).await? > 0 {
            return Ok(());
        }
        seed::remove(&self.0, operation, &old).await?;
        kept.dedup();
        state.seeds = kept;
        Ok(())
    }

    async fn start(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        mut live: Live,
    ) -> Result<Live> {
        let (libvirt, inputs) = (&*self.0, &desired.inputs);
        let was_given = desired.old.as_ref().is_some_and(|old| old.inputs.autostart.is_some());
        own.report(&json!({"uuid": own.definition.uuid()}));
        own.definition.set_autostart(libvirt, operation, &DOMAIN, &live.object, *inputs.autostart, was_given).await?;
        if live.is_running && *inputs.running && !own.definition.restart_due {
            let find = || async { Ok(links::first_fault(libvirt, &live.object.handle).await?) };
            if let Some(fault) = operation.retry(find).await? {
                let advice = "Set allowRestart, or shut the domain down and run `pulumi up` again";
                ensure!(*inputs.allow_restart == Some(true), "{fault}. That needs a new start. {advice}");
                operation.inform(format!("it is restarted, because {fault}"));
                own.definition.restart_due = true;
            }
        }
        if own.definition.restart_due || (live.object.is_active && !*inputs.running) {
            power::stop(libvirt, operation, own, &live.object).await?;
            live.object = own.definition.read(libvirt, operation, &DOMAIN).await?;
        }
        if let Some(name) = new_name(inputs, &live.object) {
            rename(libvirt, operation, &live.object, name).await?;
            own.definition.name.clone_from(name);
            live.object = own.definition.read(libvirt, operation, &DOMAIN).await?;
        }
        own.definition.restart_due = false;
        self.remove_old_seeds(operation, own, &live.object).await?;
        if *inputs.running {
            let started = power::start(libvirt, operation, own, &live.object).await;
            started.with_context(|| format!("cannot start the domain {}", own.definition.name))?;
        }
        Ok(live)
    }
}

impl ObjectStore for Domain {
    type Backend = Libvirt;
    type Live = Live;

    fn backend(&self) -> &Libvirt {
        &self.0
    }

    async fn locate(&self, _: &Operation, inputs: &Inputs, old: Option<&State>, claim: Claim) -> Result<State> {
        let name = inputs.name.as_deref().unwrap_or_default();
        let definition = Definition::new(name, inputs.xml.as_deref(), old.map(|old| &old.definition), claim)?;
        let (seeds, seed_naming, boot) =
            old.map(|old| (old.seeds.clone(), old.seed_naming.clone(), old.boot.clone())).unwrap_or_default();
        let stop_timeout_seconds = stop_timeout_seconds(&inputs.stop_timeout);
        Ok(State { seeds, seed_naming, boot, stop_timeout_seconds, ..State::new(definition) })
    }

    async fn get(&self, operation: &Operation, state: &State) -> Result<Lookup<Live>> {
        let Some(object) = state.definition.get(&self.0, operation, &DOMAIN).await? else {
            return Ok(Lookup::NotFound);
        };
        let ownership = owner::ownership(&object);
        Ok(Lookup::Found(self.with_status(operation, object).await?, ownership))
    }

    async fn preflight(
        &self,
        operation: &Operation,
        proposal: &Proposal<'_, Self>,
        findings: &mut Findings,
    ) -> Result<()> {
        preflight(&self.0, operation, proposal, findings).await
    }

    async fn create(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        owner: &Owner,
    ) -> Write<Option<Live>> {
        own.definition.require_free_uuid(&self.0, operation, &DOMAIN).await.map_err(WriteError::Refused)?;
        define(&self.0, operation, desired, own, None, owner).await.map(|()| None)
    }

    async fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
        owner: &Owner,
    ) -> Write<Live> {
        define(&self.0, operation, desired, own, Some(&live.object), owner).await?;
        Ok(Live { object: own.definition.read(&self.0, operation, &DOMAIN).await?, ..live })
    }

    async fn make_ready(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
    ) -> Result<Outputs> {
        let live = if desired.only_waits { live } else { self.start(operation, desired, own, live).await? };
        let (libvirt, criteria, earlier_outputs) = (&*self.0, operation.criteria(), desired.earlier_outputs());
        if !*desired.inputs.running {
            return Ok(View::read_now(libvirt, operation, own, earlier_outputs).await?.outputs(earlier_outputs));
        }
        // A reboot before the wait may be older than the leases that we have seen.
        libvirt.take_reboot(&live.object.handle.uuid).await;
        let (needs, state, boot) = (criteria.needs(), &**own, Mutex::new(own.boot.clone()));
        let look = async || match View::read(libvirt, state.definition.uuid(), &boot, earlier_outputs).await? {
            Some(view) => Ok(Some(view.with_probes(&needs.probes, earlier_outputs).await)),
            None => Ok(None),
        };
        let goal = |seen: &Option<View>| {
            seen.as_ref().map_or_else(|| Judgement::deleted(state.address().subject), |view| view.judge(criteria))
        };
        let polls = needs.anything || !needs.probes.is_empty() || needs.types.iter().any(|r#type| r#type != "Running");
        let mut watch = watch(&self.0, state.definition.uuid(), polls, || look().boxed());
        let wait = operation.wait_until_ready(&mut watch, goal);
        let passed = console::listen_during(&self.0, operation, &live.object.handle, wait).await;
        drop(watch);
        own.boot = boot.into_inner();
        Ok(passed?.context("it is gone")?.outputs(earlier_outputs))
    }

    async fn unmark(&self, operation: &Operation, own: &Owned<'_, State>) -> Result<()> {
        own.definition.unmark(&self.0, operation, &DOMAIN).await
    }

    async fn remove(
        &self,
        operation: &Operation,
        _: &Self::Inputs,
        own: &Owned<'_, State>,
        live: Option<Live>,
    ) -> Result<()> {
        let Some(Live { object, .. }) = live else { return seed::remove(&self.0, operation, &own.seeds).await };
        power::stop(&self.0, operation, own, &object).await?;
        // First, because once the domain is gone a refresh forgets the resource.
        seed::remove(&self.0, operation, &own.seeds).await?;
        own.definition
            .undefine(&self.0, operation, &DOMAIN, (UNDEFINE, object.handle.arguments().u32(UNDEFINE_FLAGS)))
            .await
    }

    async fn container_news(&self, state: &State) -> Result<ContainerNews> {
        let running = self.0.handle(&DOMAIN, state.definition.uuid()).await?.filter(|handle| handle.id.is_some());
        let Some(handle) = running else { return Ok(ContainerNews::None) };
        Ok(links::first_fault(&self.0, &handle).await?.map_or(ContainerNews::None, |_| ContainerNews::NeedsUpdate))
    }

    fn drift(inputs: &Inputs, _: &State, Live { object, is_running }: &Live, raw: &mut Value) {
        for (input, live) in
            [(&inputs.memory_mib, mapping::memory_mib(&object.saved)), (&inputs.vcpus, mapping::vcpus(&object.saved))]
        {
            input.get().inspect(|_| raw.set(input.path(), Value::of(&live)));
        }
        inputs.autostart.get().inspect(|_| raw.set(inputs.autostart.path(), Value::Bool(object.autostart)));
        raw.set(inputs.running.path(), Value::Bool(*is_running));
    }

    async fn inspect(
        &self,
        operation: &Operation,
        old: &Prior<Self>,
        state: &mut State,
        _: Live,
    ) -> Result<(Outputs, Judgement)> {
        let (criteria, view) = (operation.criteria(), View::read_now(&self.0, operation, state, &old.outputs).await?);
        let view = view.with_probes(&criteria.needs().probes, &old.outputs).await;
        let is_stopped = is_meant_to_be_stopped(old, &old.inputs.running, view.is_running());
        Ok((view.outputs(&old.outputs), if is_stopped { Judgement::READY } else { view.judge(criteria) }))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Ownership)> {
        let (definition, object) = Definition::import(&self.0, operation, &DOMAIN, id, claim).await?;
        let inputs = json!({"name": definition.name, "running": object.is_active});
        let mut state = State::new(definition);
        let outputs = View::read_now(&self.0, operation, &mut state, &Value::Null).await?.outputs(&Value::Null);
        Ok((Imported { inputs, outputs, state }, owner::ownership(&object)))
    }
}
