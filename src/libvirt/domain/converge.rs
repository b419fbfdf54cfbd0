//! Creates or updates a domain: defines it, stops or starts it, and waits.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::FutureExt;

use super::dialect::{self, DomainXml};
use super::inputs::Outputs;
use super::seed::{self, Seed};
use super::view::{self, View};
use super::{Domain, State};
use crate::condition::{Probe, ProbeResult, Snapshot};
use crate::libvirt::Libvirt;
use crate::libvirt::definition::{self, Definition};
use crate::libvirt::objects::{DOMAIN, INVALID_IN_THIS_STATE, NETWORK, Object};
use crate::libvirt::storage::DEFAULT_POOL;
use crate::libvirt::watch::watch;
use crate::libvirt::xml::Tree;
use crate::lifecycle::{Ledger, Operation, Want};
use crate::machine;
use crate::pulumi::Value;
use crate::wait::{Cause, Shortfall, Standing};

const RESUME: u32 = 28;
const SHUT_DOWN: u32 = 33;
const WAKE_UP: u32 = 267;

struct Work<'a> {
    libvirt: &'a Libvirt,
    operation: &'a Operation,
    ledger: &'a Ledger<Domain>,
    state: State,
}

pub async fn converge(
    libvirt: &Libvirt,
    operation: &Operation,
    want: &Want<Domain>,
    ledger: &Ledger<Domain>,
) -> Result<Outputs> {
    let mut work = Work::define(libvirt, operation, want, ledger).await?;
    let mut object = work.read().await?;
    let old_inputs = want.old.as_ref().map(|old| &old.inputs);
    definition::set_autostart(libvirt, operation, &DOMAIN, &object, &want.raw_inputs.to_json(), old_inputs).await?;
    if object.is_active && (work.state.definition.restart_due || !want.inputs.running) {
        stop(libvirt, operation, &work.state, &object).await?;
        object = work.read().await?;
    }
    work.state.definition.restart_due = false;
    work.remove_old_seeds(&object).await?;
    let earlier_outputs = want.old.as_ref().map_or(&Value::Null, |old| &old.outputs);
    if !want.inputs.running {
        return Ok(View::read_now(libvirt, operation, &work.state).await?.outputs(earlier_outputs));
    }
    work.start(&object).await.with_context(|| format!("cannot start the domain {}", work.state.definition.name))?;
    work.wait(earlier_outputs).await
}

impl<'a> Work<'a> {
    fn save(&self) {
        self.ledger.record(self.state.definition.uuid(), &self.state);
    }

    async fn read(&self) -> Result<Object> {
        let found = self.state.definition.find(self.libvirt, self.operation, &DOMAIN).await?;
        found.with_context(|| format!("the domain {} is gone", self.state.definition.name))
    }

    async fn define(
        libvirt: &'a Libvirt,
        operation: &'a Operation,
        want: &'a Want<Domain>,
        ledger: &'a Ledger<Domain>,
    ) -> Result<Self> {
        let (old, (mut inputs, pool)) =
            (want.old.as_ref().map(|old| &old.state), dialect::comparable(libvirt, operation, &want.raw_inputs).await?);
        let (definition, found) =
            Definition::claim::<DomainXml>(libvirt, operation, &inputs, old.map(|old| &old.definition)).await?;
        let seed = want.inputs.cloud_init.as_ref().map(|data| Seed::of(data, &definition.name, definition.uuid()));
        if let Some(seed) = &seed {
            inputs["cloudInit"] = seed.name.as_str().into();
        }
        let saved = found.as_ref().map(|object| &object.saved);
        let mut draft = definition.draft::<DomainXml>(operation, &inputs, saved, old.map(|old| &old.definition))?;
        let (mut seeds, old_leases) = old.map(|old| (old.seeds.clone(), old.old_leases.clone())).unwrap_or_default();
        // A killed run's leftover brings its seed along.
        seeds.extend(saved.and_then(dialect::seed_path).filter(|_| draft.is_marked));
        let state = State {
            definition,
            seeds,
            old_leases,
            stop_timeout_seconds: machine::stop_timeout_seconds(&want.raw_inputs),
        };
        let mut work = Self { libvirt, operation, ledger, state };

        let is_active = found.as_ref().map(|object| object.is_active);
        // A delete that failed may have got as far as the seed.
        if let Some(seed) = seed.as_ref().filter(|_| is_active == Some(false))
            && let Some(pool) = work.state.seeds.iter().find_map(|id| id.strip_suffix(&seed.name)?.strip_suffix('/'))
            && !pool.starts_with('/')
        {
            seed.upload(libvirt, operation, pool).await.context("cloudInit")?;
        }
        if draft.is_due(want.only_waits) {
            let needs_restart = want.inputs.running && is_active == Some(true) && !draft.changed.is_empty();
            if needs_restart && !want.inputs.allow_restart {
                machine::refuse_restart(&draft.changed, "running")?;
            }
            if draft.changed.contains(&"cloudInit") {
                work.make_seed(seed, pool.as_deref().unwrap_or(DEFAULT_POOL), &mut draft.document)
                    .await
                    .context("cloudInit")?;
            }
            work.state.definition.restart_due |= needs_restart;
            work.state.definition.begin::<DomainXml>(&inputs);
            work.state.definition.define(libvirt, operation, &DOMAIN, &draft, (ledger, &work.state)).await?;
        }
        work.state.definition.end::<DomainXml>(&inputs);
        work.save();
        Ok(work)
    }

    async fn make_seed(&mut self, seed: Option<Seed>, pool: &str, document: &mut xmltree::Element) -> Result<()> {
        let Some(seed) = seed else {
            dialect::attach_seed(document, None, false);
            return Ok(());
        };
        self.state.seeds.push(format!("{pool}/{}", seed.name));
        self.save();
        let volume = seed.upload(self.libvirt, self.operation, pool).await?;
        dialect::attach_seed(document, Some(&volume.path), volume.is_block_device);
        Ok(())
    }

    async fn remove_old_seeds(&mut self, object: &Object) -> Result<()> {
        let attached = dialect::seed_path(&object.saved).unwrap_or_default();
        let is_attached = |seed: &String| seed.rsplit('/').next() == attached.rsplit('/').next();
        let (mut kept, old): (Vec<_>, Vec<_>) = self.state.seeds.iter().cloned().partition(is_attached);
        seed::remove(self.libvirt, self.operation, &old).await?;
        kept.dedup();
        self.state.seeds = kept;
        self.save();
        Ok(())
    }

    async fn start(&mut self, object: &Object) -> Result<()> {
        let (libvirt, operation) = (self.libvirt, self.operation);
        if object.is_active {
            let (procedure, arguments) = match View::read_now(libvirt, operation, &self.state).await?.status {
                "Paused" => (RESUME, object.handle.arguments()),
                "Suspended" => (WAKE_UP, object.handle.arguments().u32(0)),
                _ => return Ok(()),
            };
            // A domain is paused while it starts, and then goes on by itself. The wait tells whether it runs.
            return match libvirt.insist(operation, procedure, arguments).await? {
                Err(error) if !error.is(INVALID_IN_THIS_STATE) => Err(error.into()),
                _ => Ok(()),
            };
        }
        self.state.old_leases.clear();
        for nic in object.saved.all("devices/interface") {
            if let Some(name) = nic.value("source/@network")
                && libvirt.read(operation, &NETWORK, &name).await?.is_some_and(|network| !network.is_active)
            {
                bail!(
                    "its network {name} is not active. Start it with `virsh net-start {name}`, or import it into the stack, which then keeps it active"
                );
            }
            self.state.old_leases.extend(operation.retry(|| async { Ok(view::leases(libvirt, nic).await?) }).await?);
        }
        self.save();
        operation.status("starting");
        libvirt.switch(operation, &DOMAIN, &object.handle, true).await
    }

    async fn wait(&self, earlier_outputs: &Value) -> Result<Outputs> {
        let (criteria, state) = (self.operation.criteria(), &self.state);
        let needs = criteria.needs();
        let look = async || {
            let Some(view) = View::read(self.libvirt, state).await? else { return Ok(None) };
            let mut probed = Vec::new();
            for probe in &needs.probes {
                if let Probe::TcpPort(port) = probe {
                    probed.push((probe.clone(), view.interfaces.try_port(*port, earlier_outputs).await));
                }
            }
            Ok(Some((view, probed)))
        };
        let goal = |seen: &Option<(View, Vec<(Probe, ProbeResult)>)>| {
            let Some((view, probed)) = seen else {
                return Standing::deleted(format!("the domain {}", state.definition.name));
            };
            self.ledger.observe(&view.outputs(earlier_outputs));
            machine::standing(
                criteria,
                &Snapshot { probed, ..Snapshot::of(&view.document()) },
                "domain",
                view.is_running(),
            )
        };
        let polls = needs.anything || !needs.probes.is_empty() || needs.types.iter().any(|r#type| r#type != "Running");
        let mut watch = watch(self.libvirt, state.definition.uuid(), polls, || look().boxed());
        let (view, _) = self.operation.wait_until_ready(&mut watch, goal).await?.context("it is gone")?;
        Ok(view.outputs(earlier_outputs))
    }
}

/// Asks the guest first, and then uses force.
pub async fn stop(libvirt: &Libvirt, operation: &Operation, state: &State, object: &Object) -> Result<()> {
    let (timeout, uuid) = (Duration::from_secs(state.stop_timeout_seconds), state.definition.uuid());
    if object.is_active
        && !timeout.is_zero()
        && libvirt.insist(operation, SHUT_DOWN, object.handle.arguments()).await?.is_ok()
    {
        let mut watch = watch(libvirt, uuid, false, || libvirt.object(&DOMAIN, uuid).boxed());
        let goal = |seen: &Option<Object>| match seen {
            Some(object) if object.is_active => Standing::pending("the guest to shut down", "it still running"),
            _ => Standing::Met,
        };
        match operation.wait_at_most(timeout, &mut watch, goal).await {
            Err(error) if matches!(error.downcast_ref(), Some(Shortfall { cause: Cause::TimedOut, waited, .. }) if *waited >= timeout) =>
            {
                machine::warn_of_force(operation, timeout.as_secs());
            }
            ended => return ended.map(drop),
        }
    }
    libvirt.switch(operation, &DOMAIN, &object.handle, false).await
}
