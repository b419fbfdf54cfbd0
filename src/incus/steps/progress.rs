//! The record of which steps have run.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::records::{Boot, Evidence, Records, StepRecord};
use super::scope::Scope;
use super::spec::Step;
use crate::digest::random_token;
use crate::incus::api::Document;
use crate::lifecycle::Operation;
use crate::pulumi::{Path, Value};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Stands in the instance's config for each finished `once` step, for the run after a kill.
    once_mark: String,
    /// The key to the results that are kept in the guest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) results_key: Option<String>,
    pub(super) records: Records,
    /// Set while most records are in the instance's config instead of the state. It is the key to them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) checkpoint_key: Option<String>,
    /// A step has run since those were saved, so their fingerprints are void.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_checkpoint_touched: bool,
    /// The instance has lost them, and its `once` steps have not been counted as done yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_lost_checkpoint: bool,
    #[serde(default, skip_serializing_if = "Scope::is_the_instances")]
    pub(super) scope: Scope,
    /// What we have written into the guest's marker file. A rebuild takes that file away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) marker: Option<String>,
    /// The guest has had a marker and is due another. Until then, a snapshot without one is still older than the steps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_lost_marker: bool,
    /// The start of the fingerprint of the image that the instance was last seen with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) image: Option<String>,
    /// The generation that the instance was last seen with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) generation: Option<String>,
    /// The runs up to this one have left their stamps.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) last_stamped: u64,
    /// It is new after each run of a step, and each removal of a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) build: Option<String>,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl Progress {
    pub fn new(once_mark: String) -> Self {
        Self { once_mark, ..Self::default() }
    }

    /// For steps that are not the instance's own. `mark` is the same in the run after a kill.
    pub fn scoped(mark: String) -> Self {
        Self { scope: Scope(Some(mark.clone())), ..Self::new(mark) }
    }

    /// Makes every step due. A new `once_mark` voids the marks that the instance still has.
    pub(super) fn start_over(&mut self, once_mark: String) {
        let has_lost_marker = self.expects_marker();
        *self = Self { scope: self.scope.clone(), build: self.build.take(), has_lost_marker, ..Self::new(once_mark) };
    }

    pub(super) fn expects_marker(&self) -> bool {
        self.marker.is_some() || self.has_lost_marker
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub(super) fn awaits_boot(&self, name: &str) -> bool {
        self.records.get(name).is_some_and(|record| record.awaits_boot)
    }

    pub(super) fn set_awaits_boot(&mut self, name: &str, awaits_boot: bool) {
        self.records.entry(name.to_owned()).or_default().awaits_boot = awaits_boot;
    }

    pub(super) fn finished(&self, name: &str) -> Option<&StepRecord> {
        self.records.get(name).filter(|record| record.digest.is_some())
    }

    pub(super) fn is_due(&self, step: &Step, is_running: bool) -> bool {
        let Some(record) = self.finished(&step.name) else { return true };
        if is_running && step.reruns_after_start() && record.boot.is_none() {
            return true;
        }
        let has_run_since = |other: &String| self.records.get(other).is_some_and(|other| other.run > record.run);
        let may_follow_another = step.rerun_after.get().is_some() && !step.rerun_after.marks().is_known();
        let follows_another = may_follow_another || step.rerun_after.items().iter().any(has_run_since);
        !step.runs_once() && (record.digest != step.digest() || follows_another)
    }

    /// Adds to the stack's record what only the instance knows.
    pub(super) fn recall(&mut self, step: &Step, live: &Document) {
        let (key, mark) = self.once_entry(&step.name);
        if step.runs_once() && self.finished(&step.name).is_none() && live.config.get(&key) == Some(&mark) {
            self.end(step, false, None);
            self.set_evidence(&step.name, Evidence::Seen);
        }
        // Secrecy may be added without a new run. It ends with one only if it came from a secret input.
        if let Some(record) = self.records.get_mut(&*step.name) {
            record.secret =
                step.has_secret_output() || (record.secret && (step.runs_once() || record.digest != step.digest()));
            // `removeWithStep` may also be added or dropped without a new run.
            if step.file.get().is_some() && (record.digest == step.digest() || step.path_to_remove().is_none()) {
                record.remove = step.path_to_remove();
            }
        }
    }

    /// After an import: the instance may have had its `once` steps, and a second run could overwrite its data.
    pub fn assume_once_steps_have_run(&mut self, operation: &Operation, steps: &[Step]) {
        self.assume_unrecorded_once_steps(operation, steps, "after an import");
    }

    pub(super) fn assume_unrecorded_once_steps(&mut self, operation: &Operation, steps: &[Step], why: &str) {
        let is_unrecorded = |step: &&Step| step.name.known().is_some_and(|name| !self.records.contains_key(name));
        let assumed: Vec<_> = steps.iter().filter(|step| step.runs_once()).filter(is_unrecorded).collect();
        for step in &assumed {
            self.end(step, step.run.is_some(), None);
            self.set_evidence(&step.name, Evidence::Assumed);
        }
        if !assumed.is_empty() {
            operation.warn(format!(
                "{why}, these `once` steps count as done: {}. To run one after all, rename it after this `up`",
                assumed.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(", ")
            ));
        }
    }

    pub(super) fn set_evidence(&mut self, name: &str, evidence: Evidence) {
        self.records.entry(name.to_owned()).and_modify(|record| record.evidence = Some(evidence));
    }

    pub(super) fn renew_build(&mut self) -> Result<()> {
        self.build = Some(format!("{:.8}", random_token()?));
        Ok(())
    }

    pub(super) fn once_entry(&self, name: &str) -> (String, String) {
        (self.scope.once_key(name), self.once_mark.clone())
    }

    /// The marks of `once` steps serve only until the engine has stored this record.
    pub fn remove_once_marks(&self, live: &mut Document) {
        self.records.keys().for_each(|name| drop(live.config.remove(&self.scope.once_key(name))));
    }

    pub(super) fn begin(&mut self, step: &Step) {
        let record = self.records.entry(step.name.to_string()).or_default();
        (record.digest, record.secret, record.remove) = (None, step.has_secret_output(), step.path_to_remove());
        // It may change any file, which is then no drift.
        if step.wait_for.is_absent() {
            self.void_fingerprints();
        }
    }

    pub(super) fn last_run(&self) -> u64 {
        self.records.values().map(|record| record.run).fold(self.last_stamped, u64::max)
    }

    pub(super) fn end(&mut self, step: &Step, has_output: bool, boot: Option<Boot>) {
        let run = self.last_run() + 1;
        let digest = Some(step.digest().unwrap_or_default());
        let (secret, remove) = (step.has_secret_output(), step.path_to_remove());
        let record = StepRecord { digest, run, file: None, secret, has_output, boot, remove, ..StepRecord::default() };
        self.records.insert(step.name.to_string(), record);
    }

    /// `now` is None for an instance that does not run.
    pub(super) fn forget_other_boots(&mut self, now: Option<&Boot>) {
        for record in self.records.values_mut() {
            record.boot.take_if(|boot| now.is_none_or(|now| !now.is(boot)));
        }
    }

    /// The name and the path of each step whose file is to go, because `steps` lack it or have moved it.
    pub(super) fn removals(&self, steps: &[Step]) -> Vec<(String, String)> {
        let removals = self.records.iter().filter_map(|(name, record)| Some((name.clone(), record.remove.clone()?)));
        let keeps = |step: &Step, path: &str| step.path().is_some_and(|own| own == path || step.runs_once());
        removals.filter(|(name, path)| !steps.iter().any(|step| *step.name == *name && keeps(step, path))).collect()
    }

    pub(super) fn note_removal(&mut self, name: &str) {
        self.records.entry(name.to_owned()).and_modify(|record| (record.digest, record.remove) = (None, None));
    }

    /// Makes these steps due, but for those that run only once.
    pub fn rerun<'a>(&mut self, steps: impl IntoIterator<Item = &'a Step>) {
        steps.into_iter().filter(|step| !step.runs_once()).for_each(|step| self.make_due(&step.name));
    }

    pub(super) fn make_due(&mut self, name: &str) {
        self.records.entry(name.to_owned()).and_modify(|record| record.digest = None);
    }

    pub(super) fn lacks_fingerprint(&self, name: &str) -> bool {
        self.finished(name).is_some_and(|record| record.file.is_none())
    }

    pub(super) fn set_fingerprint(&mut self, name: &str, fingerprint: String) {
        self.records.entry(name.to_owned()).and_modify(|record| record.file = Some(fingerprint));
    }

    pub(super) fn keep_only(&mut self, is_listed: impl Fn(&str) -> bool) {
        self.records.retain(|name, record| is_listed(name) || record.remove.is_some());
    }

    pub fn conceal_results(&self, outputs: &mut Value) {
        let secret = self.records.iter().filter(|(_, record)| record.secret);
        secret.for_each(|(name, _)| outputs.conceal(&Path::of(&["stepResults", name])));
    }
}
