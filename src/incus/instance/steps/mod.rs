//! Runs an instance's steps in order, and records each so that a failed `up` goes on where it stopped.

mod check;
mod file;
mod progress;
mod results;
mod run;
mod spec;

use anyhow::{Context, Result};
use serde_json::Value as Json;

pub use self::check::check;
pub use self::progress::{Progress, announce_due, due, foreseen_results};
pub use self::results::Results;
pub use self::spec::Step;
use super::configure;
use super::machine::Machine;
use crate::condition::Criteria;
use crate::pulumi::Value;

impl<'a> Machine<'a> {
    /// Each step with its secret marks and its assets, which the typed one lacks.
    fn steps(&self) -> impl Iterator<Item = (&'a Step, &'a Value)> + use<'a> {
        self.want.inputs.steps.iter().zip(progress::listed(&self.want.raw_inputs))
    }

    /// Adds to the stack's record what only the instance knows.
    pub fn recall_steps(&mut self) {
        for (step, marked) in self.steps() {
            self.state.steps.recall(step, marked, &self.view.live);
        }
    }

    pub async fn run_steps_before_boot(&mut self) -> Result<()> {
        self.run_first(progress::before_boot(&self.want.raw_inputs)).await
    }

    pub async fn run_steps(&mut self) -> Result<()> {
        self.recall_results().await?;
        self.run_first(usize::MAX).await
    }

    async fn run_first(&mut self, count: usize) -> Result<()> {
        for (index, (step, marked)) in self.steps().enumerate().take(count) {
            if self.state.steps.is_due(marked) {
                self.run_step(index, step, marked).await.with_context(|| format!("step \"{}\"", step.name))?;
            }
        }
        Ok(())
    }

    async fn run_step(&mut self, index: usize, step: &Step, marked: &Value) -> Result<()> {
        self.state.steps.begin(step, marked);
        self.results.forget(&step.name);
        self.save();
        if step.wait_for.is_none() && index >= progress::before_boot(&self.want.raw_inputs) {
            self.wait_for_agent().await?;
        }
        self.operation.status(format!("step {}", step.name));
        if let Some((file, marked_file)) = step.file.as_ref().zip(marked.field("file")) {
            file::write(self.incus, &self.state.url(), file, marked_file, progress::mode(marked)).await?;
        } else if let Some(run) = &step.run {
            let result = self.run_command(&step.name, run, progress::has_secret_output(marked)).await?;
            self.keep_result(&step.name, result).await;
        } else {
            let ready = check::compile_wait(&self.want.raw_inputs, index, &mut Vec::new());
            self.wait_for(&Criteria { ready, fail: self.operation.criteria().fail.clone() }).await?;
        }
        self.state.steps.end(&step.name, marked, self.results.is_quiet(&step.name));
        self.save();
        if step.once {
            let (key, mark) = self.state.steps.once_entry(&step.name);
            let note = |live: &Json| {
                let mut document = live.clone();
                document["config"][&key] = mark.as_str().into();
                Ok(document)
            };
            configure::modify(self.incus, self.operation, &self.state, note).await?;
        }
        Ok(())
    }

    /// Notes how the steps have left their files, and forgets the steps that the program no longer has.
    pub async fn finish_steps(&mut self) -> Result<()> {
        let url = self.state.url();
        for (step, _) in self.steps() {
            if let Some(file) = step.file.as_ref().filter(|file| file.archive.is_none())
                && self.state.steps.lacks_fingerprint(&step.name)
                && file::can_be_read(&self.view)
            {
                self.state.steps.set_fingerprint(&step.name, file::fingerprint(self.incus, &url, &file.path).await?);
            }
        }
        let steps = &self.want.inputs.steps;
        self.state.steps.keep_only(|name| steps.iter().any(|step| step.name == name));
        self.results.keep_only(|name| steps.iter().any(|step| step.name == name && step.run.is_some()));
        Ok(())
    }
}
