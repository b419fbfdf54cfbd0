//! Config keys, devices and fields of an object that we share with the server and with people.
//!
//! Incus replaces an object whole and keeps no record of who set what. So we keep that record, and remove
//! only what we set.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::ownership::OWN_PREFIX;
use crate::lifecycle::Operation;
use crate::pulumi::{Path, Problem, Value};

pub type Config = BTreeMap<String, String>;
pub type Devices = BTreeMap<String, Config>;

const SERVERS_OWN_PREFIXES: [&str; 2] = ["volatile.", "image."];
const MAPS: [&str; 2] = ["config", "devices"];
const FIELDS: [&str; 3] = ["description", "profiles", "ports"];

/// What the stack has set. A key is added before it is written, and taken out after it has been removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Owned {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    config: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    devices: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    fields: BTreeSet<String>,
}

impl Owned {
    pub fn by(inputs: &Value) -> Self {
        let keys = |map| inputs.field(map).into_iter().flat_map(Value::entries).map(|(key, _)| key.clone()).collect();
        let fields = FIELDS.into_iter().filter(|field| inputs.field(field).is_some()).map(str::to_owned);
        Self { config: keys("config"), devices: keys("devices"), fields: fields.collect() }
    }

    pub fn and(&self, other: &Self) -> Self {
        Self {
            config: &self.config | &other.config,
            devices: &self.devices | &other.devices,
            fields: &self.fields | &other.fields,
        }
    }

    /// Tells of keys that the program has dropped, but that stay because they came with an import.
    pub fn warn_of_kept_keys(&self, operation: &Operation, old_inputs: &Value, inputs: &Value) {
        let (listed, ours) = (Self::by(old_inputs), self.and(&Self::by(inputs)));
        let kept: Vec<_> =
            listed.config.difference(&ours.config).chain(listed.devices.difference(&ours.devices)).cloned().collect();
        if !kept.is_empty()
            && !["config", "devices"].iter().any(|map| matches!(old_inputs.field(map), Some(Value::Secret(_))))
        {
            operation.warn(format!("left in place, because this stack never set them: {}", kept.join(", ")));
        }
    }
}

pub fn check(inputs: &Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (key, _) in inputs.field("config").into_iter().flat_map(Value::entries) {
        if key.starts_with("volatile.") || key.starts_with(OWN_PREFIX) {
            let owner = if key.starts_with(OWN_PREFIX) { "the provider's" } else { "the server's" };
            problems.push(Problem::new(Path::of(&["config", key]), format!("is {owner} own, and cannot be set")));
        }
    }
    for (name, device) in inputs.field("devices").into_iter().flat_map(Value::entries) {
        if matches!(device.revealed(), Value::Object(_)) && device.field("type").is_none() {
            problems
                .push(Problem::new(Path::of(&["devices", name, "type"]), "is required, such as \"nic\" or \"disk\""));
        }
    }
    problems
}

/// `live` with the inputs put in, and without what is `owned` and no longer among them.
pub fn merged(live: &Json, inputs: &Value, owned: &Owned) -> Json {
    let (mut document, wanted) = (live.clone(), Owned::by(inputs));
    for (map, dropped) in MAPS.into_iter().zip([&owned.config - &wanted.config, &owned.devices - &wanted.devices]) {
        if let Some(entries) = document.get_mut(map).and_then(Json::as_object_mut) {
            entries.retain(|key, _| !dropped.contains(key));
        }
        for (key, entry) in inputs.field(map).into_iter().flat_map(Value::entries) {
            if !is_in_effect(map, key, &entry.to_json(), live) {
                document[map][key] = entry.to_json();
            }
        }
    }
    for field in FIELDS {
        match inputs.field(field).map(Value::to_json) {
            Some(value) if without_blanks(&value) == as_input(field, live) => {}
            Some(value) => document[field] = with_keys(&value, snake_case),
            None if owned.fields.contains(field) => document[field] = unset(field),
            None => {}
        }
    }
    document
}

/// The inputs, with the live value wherever one has drifted.
pub fn live_inputs(inputs: &Value, live: &Json) -> Value {
    let mut refreshed = inputs.clone();
    for map in MAPS {
        for (key, entry) in inputs.field(map).into_iter().flat_map(Value::entries) {
            match &live[map][key] {
                _ if is_in_effect(map, key, &entry.to_json(), live) => {}
                Json::Null => drop(refreshed.remove(&Path::of(&[map, key]))),
                other => refreshed.set(&Path::of(&[map, key]), other.clone().into()),
            }
        }
    }
    for field in FIELDS {
        if inputs.field(field).is_some_and(|value| without_blanks(&value.to_json()) != as_input(field, live)) {
            refreshed.set(&Path::of(&[field]), as_input(field, live).into());
        }
    }
    refreshed
}

/// The inputs that describe an object that someone else made.
pub fn describing(live: &Json) -> Json {
    let mut inputs = json!({});
    let is_users = |key: &str| !SERVERS_OWN_PREFIXES.iter().chain(&[OWN_PREFIX]).any(|prefix| key.starts_with(prefix));
    for map in MAPS {
        for (key, entry) in live[map].as_object().into_iter().flatten().filter(|(key, _)| is_users(key)) {
            inputs[map][key] = entry.clone();
        }
    }
    for field in FIELDS.into_iter().filter(|field| !live[field].is_null() && live[field] != unset(field)) {
        inputs[field] = as_input(field, live);
    }
    inputs
}

/// The server drops empty values, picks a subnet for `auto`, and rewrites the source of a pool.
fn is_in_effect(map: &str, key: &str, wanted: &Json, live: &Json) -> bool {
    let value = &live[map][key];
    match wanted.as_str() {
        Some("") => value.is_null() || value == "",
        Some("auto") if key.ends_with(".address") => value.as_str().is_some_and(|subnet| subnet != "none"),
        Some(_) if key == "source" && live["config"]["volatile.initial_source"] == *wanted => true,
        _ => without_blanks(wanted) == without_blanks(value),
    }
}

fn unset(field: &str) -> Json {
    match field {
        "profiles" => json!(["default"]),
        "ports" => json!([]),
        _ => json!(""),
    }
}

fn as_input(field: &str, live: &Json) -> Json {
    match &live[field] {
        Json::Null if field == "description" => json!(""),
        Json::Null => json!([]),
        value => with_keys(&without_blanks(value), camel_case),
    }
}

fn without_blanks(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(without_blanks).collect(),
        Json::Object(fields) => {
            Json::Object(fields.clone().into_iter().filter(|(_, field)| field != "" && field != false).collect())
        }
        other => other.clone(),
    }
}

/// Renames the keys of the objects in a list.
fn with_keys(value: &Json, rename: fn(&str) -> String) -> Json {
    match value {
        Json::Array(items) => items.iter().map(|item| with_keys(item, rename)).collect(),
        Json::Object(fields) => Json::Object(fields.iter().map(|(key, field)| (rename(key), field.clone())).collect()),
        other => other.clone(),
    }
}

pub fn snake_case(key: &str) -> String {
    let letters = key.chars().flat_map(|letter| letter.is_ascii_uppercase().then_some('_').into_iter().chain([letter]));
    letters.collect::<String>().to_lowercase()
}

fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words
        .filter_map(|word| word.split_at_checked(1))
        .fold(first, |key, (initial, rest)| key + &initial.to_uppercase() + rest)
}

pub fn without_config_key(live: &Json, key: &str) -> Json {
    let mut document = live.clone();
    document["config"].as_object_mut().map(|config| config.remove(key));
    document
}
