//! Reading a live object's JSON, and handing it on as outputs.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value as Json;

use crate::condition::{Snapshot, Vocabulary};
use crate::pulumi::{Path, Value};

/// Any type and any phase: they are the controllers' to choose.
pub const VOCABULARY: Vocabulary = Vocabulary { own_forms: &["healthy", "podsStuckFor", "http"], ..Vocabulary::OPEN };

/// Stays on an auto-named object, so that the search for a killed run's leftovers need not list any other.
pub const AUTO_NAMED_LABEL: &str = "pulumi-ready/auto-named";
pub const TOKEN_ANNOTATION: &str = "pulumi-ready/token";
pub const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A namespace or a CRD, as the cluster has it.
#[derive(Clone)]
pub struct LiveContainer {
    pub uid: String,
    pub created_at: String,
}

pub fn name(object: &Json) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

pub fn namespace(object: &Json) -> Option<&str> {
    object["metadata"]["namespace"].as_str()
}

/// Tells objects of one kind apart. Those that are all in one namespace need none.
pub fn key(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

pub fn uid(object: &Json) -> Option<&str> {
    object["metadata"]["uid"].as_str()
}

pub fn token(object: &Json) -> Option<&str> {
    object["metadata"]["annotations"][TOKEN_ANNOTATION].as_str()
}

pub fn generation(object: &Json) -> Option<i64> {
    object["metadata"]["generation"].as_i64()
}

pub fn version_of(object: &Json) -> Option<String> {
    object["metadata"]["resourceVersion"].as_str().filter(|version| !version.is_empty()).map(str::to_owned)
}

pub fn owners(object: &Json) -> &[Json] {
    object["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
}

/// The entries of `status.conditions`.
pub fn conditions(object: &Json) -> impl Iterator<Item = &Json> {
    object["status"]["conditions"].as_array().into_iter().flatten()
}

pub fn is_terminating(object: &Json) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub fn is_secret(api_version: Option<&str>, kind: Option<&str>) -> bool {
    (api_version, kind) == (Some("v1"), Some("Secret"))
}

fn holds_secrets(object: &Json) -> bool {
    is_secret(object["apiVersion"].as_str(), object["kind"].as_str())
}

/// The object as one would judge it without knowing who wrote it, or when.
pub fn snapshot_of(object: &Json, ignore_observed_generation: bool) -> Snapshot<'_> {
    Snapshot {
        generation: generation(object).filter(|_| !ignore_observed_generation),
        doubt: is_terminating(object).then_some("the object is being deleted"),
        confidential: holds_secrets(object),
        ..Snapshot::of(object)
    }
}

/// Says what keeps a deleted object from going.
pub fn why_still_there(subject: impl std::fmt::Display, object: &Json) -> String {
    let finalizers = [&object["metadata"]["finalizers"], &object["spec"]["finalizers"]];
    let finalizers: Vec<_> =
        finalizers.into_iter().filter_map(Json::as_array).flatten().filter_map(Json::as_str).collect();
    // A Namespace tells in its conditions what is left in it.
    let holding = conditions(object).filter(|entry| object["kind"] == "Namespace" && entry["status"] == "True");
    let remaining = holding.filter_map(|entry| entry["message"].as_str());
    let own = match finalizers[..] {
        [] => format!("{subject} is still terminating"),
        [one] => format!("the finalizer {one} holds {subject}, which is terminating"),
        _ => format!("the finalizers {} hold {subject}, which is terminating", finalizers.join(", ")),
    };
    // The last condition names the finalizers of what is left, which are the root cause.
    remaining.fold(own, |text, message| format!("{message}; {text}"))
}

/// The object without the bookkeeping that no program wants.
pub fn for_output(object: &Json) -> Json {
    let mut object = object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
        let mut labels = metadata.get_mut("labels").and_then(Json::as_object_mut);
        labels.iter_mut().for_each(|labels| labels.retain(|key, _| key != AUTO_NAMED_LABEL));
        if labels.is_some_and(|labels| labels.is_empty()) {
            metadata.remove("labels");
        }
    }
    object
}

/// A Secret's entries, decoded. One that is not UTF-8 is left out: it is in the object, in base64.
pub fn secret_data(object: &Json) -> Option<BTreeMap<String, String>> {
    let entries = object["data"].as_object().into_iter().flatten();
    holds_secrets(object).then(|| entries.filter_map(|(key, data)| Some((key.clone(), decoded(data)?))).collect())
}

pub fn decoded(data: &Json) -> Option<String> {
    String::from_utf8(STANDARD.decode(data.as_str()?).ok()?).ok()
}

/// If the output at `object` is a Secret, marks its data.
pub fn conceal_secret(outputs: &mut Value, object: &Path) {
    let text = |key| outputs.get(&object.key(key)).and_then(Value::as_str);
    if is_secret(text("apiVersion"), text("kind")) {
        outputs.conceal(&object.key("data"));
        // Tools keep copies of what they applied there.
        outputs.conceal(&object.key("metadata").key("annotations"));
    }
}

/// For an object that someone else has written, so that nothing tells which of its values are secret.
pub fn conceal_in_anothers(outputs: &mut Value, object: &Path) {
    conceal_secret(outputs, object);
    let annotations = object.key("metadata").key("annotations");
    if outputs.get(&annotations.key(LAST_APPLIED_ANNOTATION)).is_some() {
        outputs.conceal(&annotations);
    }
    let has_values = |holder: &Value| {
        holder.field("env").is_some_and(|env| env.items().iter().any(|entry| entry.field("value").is_some()))
    };
    let spec = object.key("spec");
    // The whole list, or else each value would be hidden in messages too, however harmless.
    for holder in outputs.get(&spec).map(|spec| spec.find(&has_values)).unwrap_or_default() {
        outputs.conceal(&spec.join(holder.segments()).key("env"));
    }
}
