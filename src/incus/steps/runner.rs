//! Runs the steps that are due, in order.

use anyhow::{Context, Result};

use super::progress::Progress;
use super::results::{Results, StepResult};
use super::schedule::Schedule;
use super::spec::Step;
use super::{file, run};
use crate::condition::Criteria;
use crate::incus::client::retry_known_races;
use crate::incus::guest::{Tracker, VOCABULARY};
use crate::lifecycle::compile_conditions;

pub struct Runner<'a> {
    pub tracker: Tracker<'a>,
    pub schedule: Schedule<'a>,
    pub progress: &'a mut Progress,
    pub results: Results,
    /// It is told of every change of the results, which must outlast a failure.
    pub report: &'a mut (dyn FnMut(&Results) + Send),
}

impl<'a> Runner<'a> {
    fn steps(&self) -> &'a [Step] {
        self.schedule.steps.items()
    }

    pub async fn run_before_boot(&mut self) -> Result<()> {
        self.steps().iter().for_each(|step| self.progress.recall(step, &self.tracker.view.document));
        self.run_first(self.schedule.before_boot()).await
    }

    pub async fn run_the_rest(&mut self) -> Result<()> {
        self.recall_results().await?;
        self.run_first(usize::MAX).await
    }

    /// Notes how the steps have left their files, and forgets the steps that the program no longer has.
    pub async fn finish(&mut self) -> Result<()> {
        let steps = self.steps();
        for step in steps {
            if let Some(file) = step.file.get().filter(|file| file.archive.is_absent())
                && self.progress.lacks_fingerprint(&step.name)
                && self.tracker.view.can_read_files()
            {
                self.progress.set_fingerprint(&step.name, file::fingerprint(&self.tracker.guest, &file.path).await?);
            }
        }
        self.progress.keep_only(|name| steps.iter().any(|step| *step.name == name));
        self.results.keep_only(|name| steps.iter().any(|step| *step.name == name && step.run.is_some()));
        (self.report)(&self.results);
        Ok(())
    }

    async fn run_first(&mut self, count: usize) -> Result<()> {
        for (index, step) in self.steps().iter().enumerate().take(count) {
            if self.progress.is_due(step) {
                self.run_step(index, step).await.with_context(|| format!("step \"{}\"", *step.name))?;
            }
        }
        Ok(())
    }

    async fn run_step(&mut self, index: usize, step: &Step) -> Result<()> {
        let operation = self.tracker.operation;
        self.progress.begin(step);
        self.results.keep_only(|name| name != *step.name);
        (self.report)(&self.results);
        if step.wait_for.is_absent() && index >= self.schedule.before_boot() {
            self.tracker.wait_for_agent().await?;
        }
        operation.status(format!("step {}", *step.name));
        if let Some(file) = step.file.get() {
            file::write(&self.tracker.guest, file).await?;
        } else if let Some(run) = step.run.get() {
            let result = run::run(&self.tracker.guest, operation, &step.name, run, step.has_secret_output()).await?;
            self.results.insert(&step.name, result);
            // A guest that cannot keep them, such as a read-only one, costs at worst a second run after a failure.
            let kept = self.results.keep_in(&self.tracker.guest, self.progress.results_key.clone()).await;
            self.progress.results_key =
                kept.inspect_err(|error| tracing::debug!("cannot keep the results: {error:#}")).ok().flatten();
        } else {
            let ready = compile_conditions(&step.wait_for, VOCABULARY, &mut Vec::new());
            self.tracker.wait_for(&Criteria { ready, fail: operation.criteria().fail.clone() }).await?;
        }
        self.progress.end(step, self.results.has_output(&step.name));
        (self.report)(&self.results);
        if step.runs_once() {
            let entry = self.progress.once_entry(&step.name);
            self.tracker.guest.modify(operation, |document| document.config.extend([entry.clone()])).await?;
        }
        Ok(())
    }

    /// Fills in the results of finished steps that a failure's state had no room for.
    async fn recall_results(&mut self) -> Result<()> {
        let mut kept = None;
        for step in self.steps().iter().filter(|step| step.run.is_some()) {
            let missing = self.progress.finished(&step.name).filter(|_| self.results.get(&step.name).is_none());
            let Some(has_output) = missing.map(|record| record.has_output) else { continue };
            if has_output && kept.is_none() {
                self.tracker.wait_for_agent().await?;
                let (guest, key) = (&self.tracker.guest, self.progress.results_key.as_deref());
                let read = retry_known_races(|| Results::kept_in(guest, key)).await;
                kept = Some(read.context("cannot read the results of earlier steps")?.unwrap_or_default());
            }
            let result = match kept.as_ref().and_then(|kept| kept.get(&step.name)) {
                _ if !has_output => StepResult::default(),
                Some(result) => result.clone(),
                None if step.runs_once() => StepResult { truncated: true, ..StepResult::default() },
                None => {
                    self.tracker
                        .operation
                        .warn(format!("step \"{}\" runs again, because its output has been lost", *step.name));
                    self.progress.make_due(&step.name);
                    continue;
                }
            };
            self.results.insert(&step.name, result);
        }
        (self.report)(&self.results);
        Ok(())
    }
}
