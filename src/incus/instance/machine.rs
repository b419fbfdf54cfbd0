//! An instance while a create or an update works on it.

use anyhow::{Context, Result};

use super::inputs::Outputs;
use super::probes::DEGRADED;
use super::steps::Results;
use super::view::{self, View};
use super::watch::{Sighting, Watch, watch};
use super::{Instance, State};
use crate::condition::{Criteria, Needs, Snapshot};
use crate::incus::Incus;
use crate::lifecycle::{Ledger, Operation, Want};
use crate::machine;
use crate::pulumi::Value;
use crate::wait::Standing;

pub struct Machine<'a> {
    pub incus: &'a Incus,
    pub operation: &'a Operation,
    pub want: &'a Want<Instance>,
    pub ledger: &'a Ledger<Instance>,
    pub state: State,
    /// As it was last read.
    pub view: View,
    pub results: Results,
}

impl Machine<'_> {
    /// To be called before each mutation, and after it.
    pub fn save(&self) {
        self.ledger.record(self.state.id(), &self.state);
        self.ledger.observe(&self.outputs());
    }

    pub fn outputs(&self) -> Outputs {
        self.view.outputs(&self.state.project, self.earlier_outputs(), self.results.clone())
    }

    pub fn earlier_outputs(&self) -> &Value {
        self.want.old.as_ref().map_or(&Value::Null, |old| &old.outputs)
    }

    pub async fn read_again(&mut self) -> Result<()> {
        let live = self.state.find(self.incus, self.operation).await?;
        let live = live.with_context(|| format!("{} is gone", self.state.subject()))?;
        self.take_in(View::of(live, self.state.ready_boot.as_deref()));
        Ok(())
    }

    fn take_in(&mut self, view: View) {
        self.state.ready_boot = view.ready_boot();
        self.view = view;
        self.save();
    }

    pub async fn wait_until_ready(&mut self) -> Result<()> {
        let operation = self.operation;
        let criteria = operation.criteria();
        let mut watch = self.watch(criteria.needs());
        let passed = operation.wait_until_ready(&mut watch, |seen| self.standing(criteria, seen.as_ref())).await?;
        warn_if_degraded(operation, passed);
        Ok(())
    }

    pub async fn wait_for(&mut self, criteria: &Criteria) -> Result<()> {
        let (operation, mut watch) = (self.operation, self.watch(criteria.needs()));
        let passed = operation.wait(&mut watch, |seen| self.standing(criteria, seen.as_ref())).await?;
        warn_if_degraded(operation, passed);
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
        let mut watch = self.watch(needs);
        let goal = |seen: &Option<Sighting>| match self.standing(&failures, seen.as_ref()) {
            Standing::Met if !self.view.has_agent => {
                Standing::pending("the agent to connect", "the instance run without it")
            }
            standing => standing,
        };
        operation.wait(&mut watch, goal).await.map(drop)
    }

    fn standing(&mut self, criteria: &Criteria, seen: Option<&Sighting>) -> Standing {
        let Some(Sighting { view, document, probed }) = seen else {
            return Standing::deleted(self.state.subject());
        };
        self.take_in(view.clone());
        let snapshot = Snapshot { probed: probed.as_deref().unwrap_or_default(), ..view::snapshot_of(document) };
        match machine::standing(criteria, &snapshot, "instance", view::is_running(&view.live)) {
            // A fail condition outranks ready, and may be among the probes.
            Standing::Met if probed.is_none() => Standing::pending("the probes to be tried", "no result yet"),
            standing => standing,
        }
    }
}

impl<'a> Machine<'a> {
    fn watch(&self, needs: Needs) -> Watch<'a> {
        watch(self.incus, self.state.clone(), needs, self.earlier_outputs().clone())
    }
}

fn warn_if_degraded(operation: &Operation, passed: Option<Sighting>) {
    let entries = passed.iter().filter_map(|passed| passed.document["status"]["conditions"].as_array()).flatten();
    for entry in entries.filter(|entry| entry["reason"] == DEGRADED) {
        operation.warn(format!("cloud-init finished degraded: {}", entry["message"].as_str().unwrap_or_default()));
    }
}
