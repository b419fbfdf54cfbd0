//! Tells which runs of the steps an instance holds, after it may have been restored.
//!
//! A config key has a stamp for each finished run. A snapshot and a backup keep the config together with the files, and
//! an image has none. So a run whose stamp is missing has been undone.

use std::collections::BTreeSet;

use super::progress::Progress;
use super::records::{Evidence, StepRecord};
use super::scope::STAMPS_PREFIX;
use super::spec::Step;
use crate::digest::digest;
use crate::incus::api::Document;
use crate::incus::guest::{Tracker, View};
use crate::lifecycle::Operation;

/// Incus changes it at each restore of a snapshot.
const GENERATION: &str = "volatile.uuid.generation";

#[derive(PartialEq)]
pub(super) enum Stamps {
    Valid,
    /// The guest lacks the marker. So any stamps are from before a rebuild, which keeps the config but not the files.
    Void,
}

fn short(parts: &[&str]) -> String {
    format!("{:.8}", digest(&Vec::from_iter(parts.iter().map(|part| part.as_bytes()))))
}

/// It says that the resource declares a file there.
fn claim(path: &str) -> String {
    format!("/{}", short(&[path]))
}

impl Progress {
    /// The marker keeps a step's secrets from being guessed by one who can read only the config.
    fn stamp(&self, name: &str, record: &StepRecord) -> String {
        let inputs = self.marker.as_deref().zip(record.digest.as_deref()).unwrap_or_default();
        format!("{}:{}", short(&[name]), short(&[&record.run.to_string(), inputs.0, inputs.1]))
    }

    /// A rebuild gives the instance its first generation again, which is its uuid.
    pub(super) fn was_restored(&self, view: &View) -> bool {
        let now = view.document.setting(GENERATION);
        self.generation.as_deref().is_some_and(|known| now != Some(known)) && now != view.uuid()
    }

    /// For a snapshot from before the marker, and so from before any step that the stack has run.
    pub(super) fn undo_own_runs(&mut self) {
        let own = self.records.values_mut().filter(|record| record.evidence != Some(Evidence::Assumed));
        own.for_each(|record| record.digest = None);
    }

    /// Makes the steps due whose runs the instance no longer holds.
    pub(super) fn notice_restore(
        &mut self,
        Tracker { guest, operation, view, .. }: &Tracker<'_>,
        steps: &[Step],
        validity: Stamps,
    ) {
        if self.is_partial() {
            return;
        }
        let (live, is_restored) = (&view.document, self.was_restored(view));
        let stamps = live.setting(&self.scope.stamps_key()).filter(|_| validity == Stamps::Valid);
        let stamps = BTreeSet::from_iter(stamps.unwrap_or_default().split(' '));
        let has_any_run = |name: &str| stamps.iter().any(|stamp| stamp.starts_with(&short(&[name])));
        for step in steps.iter().filter(|step| is_restored && step.runs_once()) {
            match self.finished(&step.name).map(|record| record.evidence) {
                // An earlier restore had undone it.
                None if has_any_run(&step.name) => {
                    self.end(step, step.run.is_some(), None);
                    self.set_evidence(&step.name, Evidence::Seen);
                }
                Some(None) if !has_any_run(&step.name) => operation.warn(format!(
                    "the snapshot does not tell whether it has the step \"{}\", which counts as done. To run it, rename it",
                    *step.name
                )),
                _ => {}
            }
        }
        let is_undone = |(name, record): &(&String, &StepRecord)| {
            if record.digest.is_none() {
                false
            } else if steps.iter().any(|step| *step.name == **name && step.runs_once()) {
                // A second run could overwrite data, so any run will do, and a doubt counts as one.
                is_restored && record.evidence == Some(Evidence::Seen) && !has_any_run(name)
            } else {
                (is_restored || record.run <= self.last_stamped) && !stamps.contains(&*self.stamp(name, record))
            }
        };
        let undone = Vec::from_iter(self.records.iter().filter(is_undone).map(|(name, _)| name.clone()));
        undone.iter().for_each(|name| self.make_due(name));
        if !undone.is_empty() {
            let what = if is_restored { "was restored from a snapshot" } else { "has been set back" };
            operation.warn(format!("{} {what}, so these steps run again: {}", guest.subject(), undone.join(", ")));
        }
        // The marker of a stopped virtual machine is still to be read.
        if view.can_read_files() || !self.expects_marker() {
            self.generation = live.setting(GENERATION).map(str::to_owned);
        }
    }

    /// If the instance does not take them, a restore costs a second run of more steps than need be.
    pub(super) async fn leave_stamps(&mut self, tracker: &mut Tracker<'_>, steps: &[Step]) {
        let finished = self.records.iter().filter(|(_, record)| record.digest.is_some());
        let claims = steps.iter().filter(|step| self.finished(&step.name).is_some()).filter_map(Step::path).map(claim);
        let stamps = Vec::from_iter(finished.map(|(name, record)| self.stamp(name, record)).chain(claims)).join(" ");
        let key = self.scope.stamps_key();
        if tracker.view.document.setting(&key).unwrap_or_default() != stamps {
            let write = |live: &mut Document| drop(live.config.insert(key.clone(), stamps.clone()));
            if let Err(error) = tracker.guest.modify(tracker.operation, write).await {
                return tracing::debug!("cannot leave the stamps: {:#}", error.error());
            }
            write(&mut tracker.view.document);
        }
        self.last_stamped = self.last_run();
    }

    /// Whether another resource's steps have a file at this path.
    pub(super) fn is_claimed_by_another(&self, operation: &Operation, live: &Document, path: &str) -> bool {
        let (own, claim) = (self.scope.stamps_key(), claim(path));
        let mut others = live.config.iter().filter(|(key, _)| key.starts_with(STAMPS_PREFIX) && **key != own);
        let is_claimed = others.any(|(_, stamps)| stamps.split(' ').any(|stamp| stamp == claim));
        if is_claimed {
            operation.inform(format!("{path} stays, because a step of another resource has it too"));
        }
        is_claimed
    }
}
