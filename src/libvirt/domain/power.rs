//! Starting and stopping a domain.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::FutureExt;

use super::state::State;
use super::view::{self, Status};
use crate::condition::Judgement;
use crate::libvirt::objects::{DOMAIN, INVALID_IN_THIS_STATE, NETWORK, Object};
use crate::libvirt::rpc::{Libvirt, refusal_code};
use crate::libvirt::watch::watch;
use crate::libvirt::xml::Tree;
use crate::lifecycle::Operation;
use crate::machine;
use crate::wait::{Cause, WaitError};

const RESUME: u32 = 28;
const SHUT_DOWN: u32 = 33;
const WAKE_UP: u32 = 267;

pub async fn start(libvirt: &Libvirt, operation: &Operation, state: &mut State, object: &Object) -> Result<()> {
    if object.is_active {
        let (procedure, arguments) =
            match operation.retry(|| async { Ok(view::status(libvirt, &object.handle).await?) }).await? {
                Status::Paused => (RESUME, object.handle.arguments()),
                Status::Suspended => (WAKE_UP, object.handle.arguments().u32(0)),
                _ => return Ok(()),
            };
        // A domain is paused while it starts, and then goes on by itself. The wait tells whether it runs.
        return match libvirt.write(operation, procedure, arguments).await {
            Err(error) if refusal_code(&error) != Some(INVALID_IN_THIS_STATE) => Err(error.into()),
            _ => Ok(()),
        };
    }
    state.old_leases.clear();
    for nic in object.saved.all("devices/interface") {
        if let Some(name) = nic.value("source/@network")
            && libvirt.read(operation, &NETWORK, &name).await?.is_some_and(|network| !network.is_active)
        {
            bail!(
                "its network {name} is not active. Start it with `virsh net-start {name}`, or import it into the stack, which then keeps it active"
            );
        }
        state.old_leases.extend(operation.retry(|| async { Ok(view::leases(libvirt, nic).await?) }).await?);
    }
    operation.status("starting");
    libvirt.switch(operation, &DOMAIN, &object.handle, true).await
}

/// Asks the guest first, and then uses force.
pub async fn stop(libvirt: &Libvirt, operation: &Operation, state: &State, object: &Object) -> Result<()> {
    let (timeout, uuid) = (Duration::from_secs(state.stop_timeout_seconds), state.definition.uuid());
    if object.is_active
        && !timeout.is_zero()
        && libvirt.write(operation, SHUT_DOWN, object.handle.arguments()).await.is_ok()
    {
        let mut watch = watch(libvirt, uuid, false, || libvirt.object(&DOMAIN, uuid).boxed());
        let goal = |seen: &Option<Object>| match seen {
            Some(object) if object.is_active => Judgement::pending("the guest to shut down", "it is still running"),
            _ => Judgement::READY,
        };
        match operation.wait_at_most(timeout, &mut watch, goal).await {
            Err(error) if matches!(error.downcast_ref(), Some(WaitError { cause: Cause::TimedOut, waited, .. }) if *waited >= timeout) =>
            {
                machine::warn_of_force(operation, timeout.as_secs());
            }
            ended => return ended.map(drop),
        }
    }
    libvirt.switch(operation, &DOMAIN, &object.handle, false).await
}
