//! Waits on an instance, and keeps what was last seen of it.

use std::time::Duration;

use anyhow::{Context, Result};

use super::freshness::{BootMemory, Freshness};
use super::handle::Guest;
use super::view::View;
use super::watch::{ProbedView, Reader, Watch, probe_once, watch};
use crate::condition::{Criteria, Judgement, Needs, Snapshot};
use crate::lifecycle::Operation;
use crate::machine::{self, cloud_init, snapshot_of};
use crate::pulumi::Value;

pub struct Tracker<'a> {
    pub guest: Guest<'a>,
    pub operation: &'a Operation,
    /// The instance as it was last read.
    pub view: View,
    memory: &'a mut BootMemory,
    freshness: Freshness,
    /// These tell which of several addresses a `tcpPort` is tried on.
    earlier_outputs: &'a Value,
}

impl<'a> Tracker<'a> {
    pub fn new(
        guest: Guest<'a>,
        operation: &'a Operation,
        view: View,
        memory: &'a mut BootMemory,
        earlier_outputs: &'a Value,
    ) -> Self {
        memory.ready_boot = view.ready_boot();
        Self { guest, operation, view, memory, freshness: Freshness::default(), earlier_outputs }
    }

    pub async fn read_again(&mut self) -> Result<()> {
        let view = self.guest.read(self.operation, self.view.ready_boot().as_deref()).await?;
        self.remember(view.with_context(|| format!("{} is gone", self.guest.subject()))?);
        Ok(())
    }

    /// Judges the instance as it is now by the operation's conditions.
    pub async fn judge_once(&mut self) -> Result<Judgement> {
        let criteria = self.operation.criteria();
        let look = || async { Ok(probe_once(self.reader(criteria.needs())).await?) };
        let seen = self.operation.retry(look).await?;
        Ok(self.judge(criteria, seen.as_ref()))
    }

    pub async fn wait_until_ready(&mut self) -> Result<()> {
        let (operation, criteria) = (self.operation, self.operation.criteria());
        let mut watch = self.watch(criteria.needs()).await;
        let passed = operation.wait_until_ready(&mut watch, |seen| self.judge(criteria, seen.as_ref())).await?;
        self.warn_if_degraded(passed);
        Ok(())
    }

    pub async fn wait_for(&mut self, criteria: &Criteria) -> Result<()> {
        let (operation, mut watch) = (self.operation, self.watch(criteria.needs()).await);
        let passed = operation.wait(&mut watch, |seen| self.judge(criteria, seen.as_ref())).await?;
        self.warn_if_degraded(passed);
        Ok(())
    }

    /// A virtual machine takes files and commands only through its agent.
    pub async fn wait_for_agent(&mut self) -> Result<()> {
        if self.view.has_agent {
            return Ok(());
        }
        let (operation, failures) =
            (self.operation, Criteria { ready: Vec::new(), ..self.operation.criteria().clone() });
        let mut needs = failures.needs();
        needs.types.push("Agent".to_owned());
        let mut watch = self.watch(needs).await;
        let goal = |seen: &Option<ProbedView>| match self.judge(&failures, seen.as_ref()) {
            judgement if judgement.is_ready() && !self.view.has_agent => {
                Judgement::pending("the agent to connect", "the instance runs without its agent")
            }
            judgement => judgement,
        };
        operation.wait(&mut watch, goal).await.map(drop)
    }

    /// Reads the instance briskly until `goal` is met.
    pub async fn poll(&mut self, limit: Duration, goal: impl Fn(&View) -> Judgement) -> Result<()> {
        let mut watch = self.watch(Needs { anything: true, ..Needs::default() }).await;
        let judge = |seen: &Option<ProbedView>| match seen {
            Some(seen) => goal(&seen.view),
            None => Judgement::deleted(self.guest.subject()),
        };
        let passed = self.operation.wait_at_most(limit, &mut watch, judge).await?;
        passed.into_iter().for_each(|passed| self.remember(passed.view));
        Ok(())
    }

    async fn watch(&mut self, needs: Needs) -> Watch<'a> {
        // If this fails, so does the watch's own subscription, which says why.
        if self.view.live.is_virtual_machine() && self.freshness.events.is_none() {
            self.freshness.events = self.guest.subscribe().await.ok();
        }
        watch(self.reader(needs))
    }

    fn reader(&self, needs: Needs) -> Reader<'a> {
        let (guest, earlier_outputs) = (self.guest.clone(), self.earlier_outputs.clone());
        Reader { guest, operation: self.operation, ready_boot: self.view.ready_boot(), needs, earlier_outputs }
    }

    fn remember(&mut self, view: View) {
        (self.memory.ready_boot, self.view) = (view.ready_boot(), view);
    }

    fn judge(&mut self, criteria: &Criteria, seen: Option<&ProbedView>) -> Judgement {
        let Some(ProbedView { view, document, probed }) = seen else { return Judgement::deleted(self.guest.subject()) };
        let mut view = view.clone();
        let is_running = view.live.is_running();
        let corrected =
            view.live.is_virtual_machine().then(|| self.freshness.correct(&mut view, document, self.memory));
        self.remember(view);
        let document = corrected.as_ref().unwrap_or(document);
        let snapshot = Snapshot { probed: probed.as_deref().unwrap_or_default(), ..snapshot_of(document) };
        match machine::judge(criteria, &snapshot, "instance", is_running) {
            // A fail condition outranks ready, and may be among the probes.
            judgement if judgement.is_ready() && probed.is_none() => {
                Judgement::pending("the probes to be tried", "there is no result yet")
            }
            judgement => judgement,
        }
    }

    fn warn_if_degraded(&self, passed: Option<ProbedView>) {
        passed.inspect(|passed| cloud_init::warn_if_degraded(self.operation, &passed.document));
    }
}
