//! The record of which steps have run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::file;
use super::spec::Step;
use crate::incus::api::Document;
use crate::incus::guest::Guest;
use crate::incus::marks::OWN_PREFIX;
use crate::lifecycle::{Operation, digest};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Stands in the instance's config for each finished `once` step, for the run after a kill.
    once_mark: String,
    /// The key to the results that are kept in the guest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) results_key: Option<String>,
    records: BTreeMap<String, Record>,
}

/// Its keys are short because it travels in a failure's header, once for each step.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// Of what the step did. None while it is unfinished.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    /// Its place in the order of all the runs so far.
    run: u64,
    /// The fingerprint of its file, as the steps left it.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    secret: bool,
    /// Its result is more than success without output.
    #[serde(rename = "loud", skip_serializing_if = "std::ops::Not::not")]
    pub has_output: bool,
}

impl Progress {
    pub fn new(once_mark: String) -> Self {
        Self { once_mark, ..Self::default() }
    }

    pub(super) fn finished(&self, name: &str) -> Option<&Record> {
        self.records.get(name).filter(|record| record.digest.is_some())
    }

    pub(super) fn is_due(&self, step: &Step) -> bool {
        let Some(record) = self.finished(&step.name) else { return true };
        let has_run_since = |other: &String| self.records.get(other).is_some_and(|other| other.run > record.run);
        let may_follow_another = step.rerun_after.get().is_some() && !step.rerun_after.marks().is_known();
        let follows_another = may_follow_another || step.rerun_after.items().iter().any(has_run_since);
        !step.runs_once() && (record.digest != step.digest() || follows_another)
    }

    /// Adds to the stack's record what only the instance knows.
    pub(super) fn recall(&mut self, step: &Step, live: &Document) {
        let (key, mark) = self.once_entry(&step.name);
        if step.runs_once() && self.finished(&step.name).is_none() && live.config.get(&key) == Some(&mark) {
            self.end(step, false);
        }
        // Secrecy may be added without a new run. It ends with one only if it came from a secret input.
        if let Some(record) = self.records.get_mut(&*step.name) {
            record.secret =
                step.has_secret_output() || (record.secret && (step.runs_once() || record.digest != step.digest()));
        }
    }

    pub(super) fn once_entry(&self, name: &str) -> (String, String) {
        (format!("{OWN_PREFIX}once.{}", digest(&[name.as_bytes()])), self.once_mark.clone())
    }

    pub(super) fn begin(&mut self, step: &Step) {
        let record = self.records.entry(step.name.to_string()).or_default();
        (record.digest, record.secret) = (None, step.has_secret_output());
        // It may change any file, which is then no drift.
        if step.wait_for.is_absent() {
            self.records.values_mut().for_each(|record| record.file = None);
        }
    }

    pub(super) fn end(&mut self, step: &Step, has_output: bool) {
        let run = self.records.values().map(|record| record.run).max().unwrap_or_default() + 1;
        let digest = Some(step.digest().unwrap_or_default());
        self.records.insert(
            step.name.to_string(),
            Record { digest, run, file: None, secret: step.has_secret_output(), has_output },
        );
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
        self.records.retain(|name, _| is_listed(name));
    }

    pub fn secret_results(&self) -> impl Iterator<Item = &str> {
        self.records.iter().filter(|(_, record)| record.secret).map(|(name, _)| name.as_str())
    }

    /// Makes each step due whose file is not as the steps left it.
    pub async fn notice_changed_files(&mut self, guest: &Guest<'_>, operation: &Operation, steps: &[Step]) {
        for step in steps.iter().filter(|step| !step.runs_once()) {
            // After a failed update the record may be of another path than these inputs name.
            let record = self.finished(&step.name).filter(|record| record.digest == step.digest());
            let Some((file, left)) = step.file.get().zip(record.and_then(|record| record.file.clone())) else {
                continue;
            };
            match file::fingerprint(guest, &file.path).await {
                Ok(now) if now == left => {}
                Ok(_) => self.make_due(&step.name),
                Err(error) => operation.warn(format!(
                    "step \"{}\": cannot tell whether {} has changed: {error:#}",
                    *step.name, *file.path
                )),
            }
        }
    }
}
