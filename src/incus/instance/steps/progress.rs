//! Which steps have run, and so which are due. It works on inputs that may be partly unknown, to serve preview.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::check::parse_mode;
use super::{Step, file};
use crate::incus::Incus;
use crate::incus::client::Url;
use crate::incus::instance::inputs::stays_stopped;
use crate::incus::instance::view::View;
use crate::incus::ownership::OWN_PREFIX;
use crate::lifecycle::{Operation, digest};
use crate::pulumi::{Path, Value, blob};

/// The keys that say what a step does. The others say only how, or when.
const FILE_KEYS: [&str; 6] = ["path", "content", "source", "archive", "uid", "gid"];
const RUN_KEYS: [&str; 7] = ["command", "script", "environment", "stdin", "cwd", "uid", "gid"];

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
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub loud: bool,
}

pub fn listed(inputs: &Value) -> &[Value] {
    inputs.field("steps").map_or(&[], Value::items)
}

/// How many steps come before the first boot: a container's leading files.
pub fn before_boot(inputs: &Value) -> usize {
    let is_container = inputs.text_at(&["type"]) == Some("container");
    listed(inputs).iter().take_while(|step| is_container && step.field("file").is_some()).count()
}

fn name(step: &Value) -> &str {
    step.text_at(&["name"]).unwrap_or_default()
}

fn is_set(step: &Value, keys: &[&str]) -> bool {
    step.get(&Path::of(keys)).is_some_and(|flag| *flag.revealed() == Value::Bool(true))
}

pub fn has_secret_output(step: &Value) -> bool {
    step.holds_secret(&Path::of(&["run"])) || is_set(step, &["run", "secretOutput"])
}

pub fn mode(step: &Value) -> u32 {
    let is_secret = ["content", "source", "archive"].iter().any(|key| step.holds_secret(&Path::of(&["file", key])));
    step.text_at(&["file", "mode"]).and_then(parse_mode).unwrap_or(if is_secret { 0o600 } else { 0o644 })
}

/// None while any of it is unknown.
fn digest_of(step: &Value) -> Option<String> {
    let keys =
        FILE_KEYS.iter().map(|key| Path::of(&["file", key])).chain(RUN_KEYS.iter().map(|key| Path::of(&["run", key])));
    let mut described = BTreeMap::new();
    for path in keys.chain(["waitFor", "triggers"].map(|key| Path::of(&[key]))) {
        let value = step.get(&path).map(blob::fingerprint).unwrap_or_default();
        if !step.is_known(&path) {
            return None;
        } else if ![Json::Null, json!(0), json!([]), json!({})].contains(&value) {
            described.insert(path.to_string(), value);
        }
    }
    let mode = step.field("file").map(|_| mode(step));
    step.is_known(&Path::of(&["file", "mode"])).then(|| digest(&[json!([described, mode]).to_string().as_bytes()]))
}

impl Progress {
    pub fn new(once_mark: String) -> Self {
        Self { once_mark, ..Self::default() }
    }

    pub(super) fn finished(&self, name: &str) -> Option<&Record> {
        self.records.get(name).filter(|record| record.digest.is_some())
    }

    pub(super) fn is_due(&self, step: &Value) -> bool {
        let Some(record) = self.finished(name(step)) else { return true };
        let has_run_since = |other: &Value| {
            other.as_text().is_none_or(|other| self.records.get(other).is_some_and(|o| o.run > record.run))
        };
        let follows_another = step.field("rerunAfter").is_some_and(|others| others.items().iter().any(has_run_since));
        !is_set(step, &["once"]) && (record.digest != digest_of(step) || follows_another)
    }

    pub(super) fn recall(&mut self, step: &Step, marked: &Value, live: &Json) {
        let (key, mark) = self.once_entry(&step.name);
        if step.once && self.finished(&step.name).is_none() && live["config"][key] == mark {
            self.end(&step.name, marked, true);
        }
        // Secrecy may be added without a new run. It ends with one only if it came from a secret input.
        if let Some(record) = self.records.get_mut(&step.name) {
            record.secret =
                has_secret_output(marked) || (record.secret && (step.once || record.digest != digest_of(marked)));
        }
    }

    pub(super) fn once_entry(&self, name: &str) -> (String, String) {
        (format!("{OWN_PREFIX}once.{}", digest(&[name.as_bytes()])), self.once_mark.clone())
    }

    pub(super) fn begin(&mut self, step: &Step, marked: &Value) {
        let record = self.records.entry(step.name.clone()).or_default();
        (record.digest, record.secret) = (None, has_secret_output(marked));
        // It may change any file, which is then no drift.
        if step.wait_for.is_none() {
            self.records.values_mut().for_each(|record| record.file = None);
        }
    }

    pub(super) fn end(&mut self, name: &str, step: &Value, is_quiet: bool) {
        let run = self.records.values().map(|record| record.run).max().unwrap_or_default() + 1;
        let digest = Some(digest_of(step).unwrap_or_default());
        self.records.insert(
            name.to_owned(),
            Record { digest, run, file: None, secret: has_secret_output(step), loud: !is_quiet },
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
    pub async fn notice_changed_files(
        &mut self,
        incus: &Incus,
        operation: &Operation,
        url: &Url,
        view: &View,
        inputs: &Value,
    ) {
        for step in listed(inputs).iter().filter(|step| !is_set(step, &["once"]) && file::can_be_read(view)) {
            // After a failed update the record may be of another path than these inputs name.
            let record = self.finished(name(step)).filter(|record| record.digest == digest_of(step));
            let Some((path, left)) = step.text_at(&["file", "path"]).zip(record.and_then(|record| record.file.clone()))
            else {
                continue;
            };
            match file::fingerprint(incus, url, path).await {
                Ok(now) if now == left => {}
                Ok(_) => self.make_due(name(step)),
                Err(error) => operation
                    .warn(format!("step \"{}\": cannot tell whether {path} has changed: {error:#}", name(step))),
            }
        }
    }
}

/// The indexes of the steps that an update would run.
pub fn due(inputs: &Value, progress: &Progress) -> Vec<usize> {
    let (mut foreseen, mut due) = (progress.clone(), Vec::new());
    let reached = if stays_stopped(inputs) { before_boot(inputs) } else { usize::MAX };
    for (index, step) in listed(inputs).iter().enumerate().take(reached) {
        if foreseen.is_due(step) {
            foreseen.end(name(step), step, true);
            due.push(index);
        }
    }
    due
}

pub fn announce_due(operation: &Operation, inputs: &Value, progress: Option<&Progress>) -> Vec<usize> {
    let due = due(inputs, progress.unwrap_or(&Progress::default()));
    let names: Vec<_> =
        due.iter().map(|index| listed(inputs)[*index].text_at(&["name"]).unwrap_or("[unknown]")).collect();
    if !names.is_empty() {
        operation.inform(format!("steps to run: {}", names.join(", ")));
    }
    due
}

pub fn foreseen_results(inputs: &Value, due: &[usize], earlier_outputs: &Value) -> Value {
    let is_unknown = |value: Option<&Value>| value.is_some_and(|value| *value.revealed() == Value::Unknown);
    if is_unknown(inputs.field("steps")) || listed(inputs).iter().any(|step| step.text_at(&["name"]).is_none()) {
        return Value::Unknown;
    }
    let mut results = Value::empty_object();
    for (index, step) in listed(inputs).iter().enumerate().filter(|(_, step)| step.field("run").is_some()) {
        let earlier = earlier_outputs.get(&Path::of(&["stepResults", name(step)])).filter(|_| !due.contains(&index));
        let result = earlier.cloned().unwrap_or(Value::Unknown);
        results.set(&Path::of(&[name(step)]), if has_secret_output(step) { result.into_secret() } else { result });
    }
    results
}
