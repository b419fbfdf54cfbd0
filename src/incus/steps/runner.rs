//! Runs the steps that are due, in order.

use anyhow::{Context, Result};

use super::action::perform;
use super::drift::boot_of;
use super::mounts::{self, Visibility, is_in_reach};
use super::progress::Progress;
use super::records::Evidence;
use super::results::{Results, StepResult};
use super::schedule::Schedule;
use super::spec::Step;
use super::{file, shared_files};
use crate::digest::random_token;
use crate::incus::client::retry_known_races;
use crate::incus::guest::Tracker;

pub struct Runner<'a> {
    pub tracker: Tracker<'a>,
    pub schedule: Schedule<'a>,
    pub progress: &'a mut Progress,
    pub results: Results,
    /// It is told of every change of the results, which must outlast a failure.
    pub report: &'a mut (dyn FnMut(&Results) + Send + Sync),
}

impl<'a> Runner<'a> {
    fn steps(&self) -> &'a [Step] {
        self.schedule.steps.items()
    }

    /// Writes a container's leading files, as far as its guest will see them. It follows `recall`.
    pub async fn run_before_boot(&mut self) -> Result<()> {
        if !self.tracker.view.can_read_files() {
            return Ok(());
        }
        self.remove_dropped_files().await?;
        for step in &self.steps()[..self.schedule.before_boot()] {
            if self.progress.is_due(step, false) {
                self.write_before_boot(step).await.with_context(|| format!("step \"{}\"", *step.name))?;
            }
        }
        Ok(())
    }

    pub async fn run_the_rest(&mut self) -> Result<()> {
        // The agent tells whether a virtual machine was rebuilt or has rebooted, and takes its files.
        if self.progress.has_traces() && !self.tracker.view.can_read_files() {
            self.tracker.wait_for_agent().await?;
            self.recall().await?;
        }
        if self.tracker.view.has_agent {
            self.remove_dropped_files().await?;
        }
        self.progress.notice_boot(&self.tracker, self.steps()).await;
        self.recall_results().await?;
        self.save_checkpoint_if_due().await?;
        let mut has_acted = false;
        let ran = self.run_due_steps(&mut has_acted).await;
        if ran.is_err() {
            let operation = self.tracker.operation;
            operation.post_mortem(self.progress.leave_stamps(&mut self.tracker, self.schedule.steps.items())).await;
        }
        if has_acted {
            let own_paths: Vec<_> = self.steps().iter().filter_map(Step::path).collect();
            let noting = shared_files::note_others(&self.tracker.guest, &own_paths);
            match ran {
                Ok(()) => noting.await,
                Err(_) => drop(self.tracker.operation.post_mortem(noting).await),
            }
        }
        ran
    }

    /// Notes how the steps have left their files, and forgets the steps that the program no longer has.
    pub async fn finish(&mut self) -> Result<()> {
        let has_acted = |step: &Step| step.wait_for.is_absent() && self.progress.finished(&step.name).is_some();
        if self.tracker.view.can_read_files() && self.steps().iter().any(has_acted) {
            self.leave_marker().await?;
        }
        let (steps, Tracker { guest, view, .. }) = (self.steps(), &self.tracker);
        for step in steps {
            if let Some(file) = step.file.get().filter(|file| file.archive.is_absent())
                && self.progress.lacks_fingerprint(&step.name)
                && is_in_reach(guest, view, &file.path).await?
            {
                let fingerprint = file::fingerprint(guest, &file.path).await?;
                shared_files::note(guest, &file.path, &fingerprint).await;
                self.progress.set_fingerprint(&step.name, fingerprint);
                self.progress.save_checkpoint_if_due(guest, self.tracker.operation).await?;
            }
        }
        let failure = self.progress.scope.failure_path();
        if self.progress.has_traces() && is_in_reach(guest, view, &failure).await? {
            file::remove(guest, &failure).await?;
        }
        self.schedule.warn_of_abandoned(self.tracker.operation, self.progress);
        self.progress.keep_only(|name| steps.iter().any(|step| *step.name == name));
        self.progress.leave_stamps(&mut self.tracker, steps).await;
        self.results.keep_only(|name| steps.iter().any(|step| *step.name == name && step.run.is_some()));
        (self.report)(&self.results);
        self.save_checkpoint_if_due().await
    }

    /// The guest may have changed the files as it shut down, which is no drift.
    pub async fn finish_after_stop(&mut self) -> Result<()> {
        self.progress.void_fingerprints();
        self.finish().await
    }

    /// Leaves the file whose absence tells of a rebuild. A guest that cannot keep it, such as a read-only one, goes
    /// without.
    pub async fn leave_marker(&mut self) -> Result<()> {
        if self.progress.has_traces() {
            return Ok(());
        }
        let (guest, path, marker) = (&self.tracker.guest, self.progress.scope.marker_path(), random_token()?);
        let leave = async {
            file::keep(guest, &path, marker.clone().into()).await?;
            anyhow::Ok(guest.file_kind(&path).await?)
        };
        let left = leave.await.inspect_err(|error| tracing::debug!("cannot leave the marker: {error:#}"));
        self.progress.marker = left.ok().flatten().map(|_| marker);
        self.progress.has_lost_marker = false;
        Ok(())
    }

    /// Adds to the stack's record what only the instance knows.
    pub async fn recall(&mut self) -> Result<()> {
        let stamps = self.progress.notice_rebuild(&self.tracker).await.context("cannot tell whether it was rebuilt")?;
        self.progress.notice_restore(&self.tracker, self.steps(), stamps);
        self.progress.make_up_for_lost_checkpoint(self.tracker.operation, self.steps());
        self.results.keep_only(|name| self.progress.finished(name).is_some());
        self.steps().iter().for_each(|step| self.progress.recall(step, &self.tracker.view.document));
        self.save_checkpoint_if_due().await
    }

    async fn save_checkpoint_if_due(&mut self) -> Result<()> {
        Ok(self.progress.save_checkpoint_if_due(&self.tracker.guest, self.tracker.operation).await?)
    }

    async fn remove_dropped_files(&mut self) -> Result<()> {
        let (steps, Tracker { guest, view, operation, .. }) = (self.steps(), &self.tracker);
        for (name, path) in self.progress.removals(steps) {
            if let Some(heir) = steps.iter().find(|step| step.path() == Some(&path)) {
                self.progress.rerun([heir]);
            } else if !is_in_reach(guest, view, &path).await? {
                continue;
            } else if !self.progress.is_claimed_by_another(operation, &view.document, &path) {
                self.progress.renew_build()?;
                shared_files::remove(guest, &path).await.with_context(|| format!("step \"{name}\""))?;
            }
            self.progress.note_removal(&name);
        }
        Ok(())
    }

    async fn write_before_boot(&mut self, step: &Step) -> Result<()> {
        let path = step.path().unwrap_or_default();
        let visibility = mounts::visibility(&self.tracker.guest, &self.tracker.view, path).await?;
        if visibility != Visibility::Hidden {
            self.run_step(step).await?;
        } else {
            self.progress.make_due(&step.name);
            if self.schedule.stays_stopped {
                let why = format!("{path} is on a mount, so it is written when an `up` starts the instance");
                self.tracker.operation.warn(format!("step \"{}\": {why}", *step.name));
            }
        }
        self.progress.set_awaits_boot(&step.name, visibility != Visibility::Visible);
        self.save_checkpoint_if_due().await
    }

    async fn run_due_steps(&mut self, has_acted: &mut bool) -> Result<()> {
        for step in self.steps() {
            let run_if_due = async {
                if self.progress.is_due(step, true) || self.was_lost_in_the_boot(step).await? {
                    if step.wait_for.is_absent() {
                        // Before the wait, so that a timeout leaves the step unfinished.
                        self.progress.make_due(&step.name);
                        self.tracker.wait_for_agent().await?;
                        *has_acted = true;
                    }
                    self.run_step(step).await?;
                }
                self.progress.set_awaits_boot(&step.name, false);
                self.save_checkpoint_if_due().await
            };
            run_if_due.await.with_context(|| format!("step \"{}\"", *step.name))?;
        }
        Ok(())
    }

    async fn was_lost_in_the_boot(&self, step: &Step) -> Result<bool> {
        let Some(file) = step.file.get().filter(|_| self.progress.awaits_boot(&step.name)) else { return Ok(false) };
        let Tracker { guest, view, .. } = &self.tracker;
        mounts::await_directory(guest, view, &file.path).await;
        let find = || async { Ok(guest.file_kind(&file.path).await?) };
        Ok(file.archive.is_some() || retry_known_races(find).await?.is_none())
    }

    async fn run_step(&mut self, step: &Step) -> Result<()> {
        self.progress.begin(step);
        self.results.keep_only(|name| name != *step.name);
        (self.report)(&self.results);
        if step.wait_for.is_absent() {
            self.leave_marker().await?;
        }
        let result = perform(&mut self.tracker, step, &self.progress.scope).await?;
        let is_tied_to_boot = step.reruns_after_start() && self.tracker.view.live.is_running();
        let boot = if is_tied_to_boot { Some(boot_of(&self.tracker).await) } else { None };
        if let Some(result) = result {
            self.results.insert(&step.name, result);
            // A guest that cannot keep them, such as a read-only one, costs at worst a second run after a failure.
            let kept = self.results.keep_in(&self.tracker.guest, self.progress).await;
            self.progress.results_key =
                kept.inspect_err(|error| tracing::debug!("cannot keep the results: {error:#}")).ok().flatten();
        }
        self.progress.renew_build()?;
        self.progress.end(step, self.results.has_output(&step.name), boot);
        (self.report)(&self.results);
        if step.runs_once() {
            self.progress.set_evidence(&step.name, Evidence::Seen);
            let (operation, entry) = (self.tracker.operation, self.progress.once_entry(&step.name));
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
                let read = retry_known_races(|| Results::kept_in(&self.tracker.guest, self.progress)).await;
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
