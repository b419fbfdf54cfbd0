//! Starting, stopping and restarting.

use anyhow::{Context, Result, ensure};
use http::Method;
use serde_json::{Value as Json, json};

use super::machine::Machine;
use super::{State, view};
use crate::incus::Incus;
use crate::lifecycle::Operation;
use crate::machine::warn_of_force;

struct Switch<'a> {
    incus: &'a Incus,
    operation: &'a Operation,
    state: &'a State,
}

impl Switch<'_> {
    async fn act(&self, request: Json, doing: &str) -> Result<()> {
        self.operation.status(doing);
        self.incus.perform(self.operation, Method::PUT, &self.state.url().child("state"), &request, doing).await
    }

    async fn read(&self) -> Result<Option<Json>> {
        Ok(self.incus.read(self.operation, &self.state.url()).await?.map(|reply| reply.metadata))
    }

    /// Asks the guest first, and then uses force. What counts is where the instance ends up, not what the server
    /// answers: the guest may have got there by itself, and an ephemeral instance vanishes when it stops.
    async fn end_boot(&self, live: &Json, action: &str, doing: &str, has_ended: impl Fn(&Json) -> bool) -> Result<()> {
        let timeout = self.state.stop_timeout_seconds;
        let is_over = async || anyhow::Ok(self.read().await?.is_none_or(|live| has_ended(&live)));
        if timeout > 0 && view::is_running(live) {
            if self.act(json!({"action": action, "timeout": timeout}), doing).await.is_ok() || is_over().await? {
                return Ok(());
            }
            warn_of_force(self.operation, timeout);
        }
        match self.act(json!({"action": action, "force": true}), doing).await {
            Err(error) if !is_over().await? => {
                Err(error).with_context(|| format!("cannot {action} {}", self.state.subject()))
            }
            _ => Ok(()),
        }
    }
}

pub async fn stop(incus: &Incus, operation: &Operation, state: &State, live: &Json) -> Result<()> {
    if view::is_stopped(live) {
        return Ok(());
    }
    Switch { incus, operation, state }.end_boot(live, "stop", "stopping", view::is_stopped).await
}

impl Machine<'_> {
    fn switch(&self) -> Switch<'_> {
        Switch { incus: self.incus, operation: self.operation, state: &self.state }
    }

    pub async fn stop(&mut self) -> Result<()> {
        if view::is_stopped(&self.view.live) {
            return Ok(());
        }
        ensure!(
            self.view.live["ephemeral"] != true,
            "running: {} is ephemeral, and stopping would delete it",
            self.state.subject()
        );
        self.save();
        stop(self.incus, self.operation, &self.state, &self.view.live).await?;
        self.read_again().await
    }

    /// Leaves an instance that is running alone, unless a restart is due.
    pub async fn start(&mut self) -> Result<()> {
        self.save();
        if !view::is_running(&self.view.live) {
            let action = if view::is_frozen(&self.view.live) { "unfreeze" } else { "start" };
            let started = self.switch().act(json!({"action": action}), "starting").await;
            self.read_again().await?;
            if !view::is_running(&self.view.live) {
                started.with_context(|| format!("cannot start {}", self.state.subject()))?;
            }
        }
        if let Some(boot) = self.state.restart_after.clone().filter(|boot| boot == view::boot(&self.view.live)) {
            self.switch().end_boot(&self.view.live, "restart", "restarting", |live| view::boot(live) != boot).await?;
            self.read_again().await?;
        }
        self.state.restart_after = None;
        self.save();
        Ok(())
    }
}
