//! What a program gives and gets, and the manifest that is made of it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::kubernetes::locator::{self, Locator};
use crate::kubernetes::object::{self, CREATING_LABEL, LAST_APPLIED_ANNOTATION, TOKEN_ANNOTATION};
use crate::pulumi::{Path, Problem, Value};

/// The top-level keys that have inputs of their own.
const OWN_INPUTS: [&str; 4] = ["apiVersion", "kind", "metadata", "spec"];

/// A Kubernetes object of any kind, custom or built in, that is done only when its `readyConditions` hold. It
/// is written by server-side apply. Import id: `apiVersion:kind:[namespace/]name`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The API group and version, such as `cert-manager.io/v1`. Another version of the same group changes the
    /// object in place; another group replaces it.
    pub api_version: String,
    /// The kind, such as `Certificate`.
    #[schemars(extend("x-replaces" = true))]
    pub kind: String,
    /// The object's name, namespace, labels and so on.
    #[serde(default)]
    pub metadata: Metadata,
    /// The object's `spec`.
    spec: Option<Json>,
    /// Further top-level keys of the object, such as a ConfigMap's `data`.
    #[serde(default)]
    other_fields: BTreeMap<String, Json>,
    /// Whether to take over fields that another field manager has set, instead of failing.
    #[serde(default)]
    pub force_conflicts: bool,
    /// Whether to trust a status although it may be older than our write, for a controller that reports its
    /// `observedGeneration` wrongly.
    #[serde(default)]
    pub ignore_observed_generation: bool,
}

/// The metadata that a program sets on an object.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ready:kubernetes:ObjectMeta")]
pub struct Metadata {
    /// The object's name. The default is the resource's name with a random suffix.
    #[schemars(extend("x-replaces" = true))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The object's namespace. The default is the one that it was made in; for a new object, the provider's
    /// `kubeNamespace`, and else the context's.
    #[schemars(extend("x-replaces" = true))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(flatten)]
    tags: Tags,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Tags {
    /// Labels to set. Those that others set are left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<BTreeMap<String, String>>,
    /// Annotations to set. Those that others set are left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<BTreeMap<String, String>>,
    /// Finalizers to set. A delete waits until they are gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    finalizers: Option<Vec<String>>,
    /// The objects with which this one is garbage-collected.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner_references: Option<Vec<OwnerReference>>,
}

/// An object that owns this one.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:kubernetes:OwnerReference")]
struct OwnerReference {
    /// The owner's API group and version.
    api_version: String,
    /// The owner's kind.
    kind: String,
    /// The owner's name.
    name: String,
    /// The owner's uid.
    uid: String,
    /// Whether the owner is the object's controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    controller: Option<bool>,
    /// Whether a foreground delete of the owner waits for this object.
    #[serde(skip_serializing_if = "Option::is_none")]
    block_owner_deletion: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The metadata that the program set, completed with the name, the namespace and the uid.
    metadata: CompletedMetadata,
    /// The object's status, as it was when the conditions held.
    status: Option<Json>,
    /// The whole live object at that moment, without `managedFields`.
    object: Json,
    /// For a Secret: its entries that are text, decoded.
    #[schemars(extend("x-secret" = true))]
    secret_data: Option<BTreeMap<String, String>>,
}

/// The metadata of an object that exists.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ready:kubernetes:CompletedObjectMeta")]
struct CompletedMetadata {
    /// The object's name.
    name: String,
    /// The object's namespace, unless its kind has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    /// The id that the cluster gave the object.
    uid: String,
    #[serde(flatten)]
    tags: Tags,
}

impl Outputs {
    pub fn of(declared: Metadata, live: &Json) -> Self {
        Self {
            metadata: CompletedMetadata {
                name: object::name(live).to_owned(),
                namespace: live["metadata"]["namespace"].as_str().map(str::to_owned),
                uid: object::uid(live).unwrap_or_default().to_owned(),
                tags: declared.tags,
            },
            status: live.get("status").cloned(),
            object: object::for_output(live),
            secret_data: object::secret_data(live),
        }
    }
}

impl Inputs {
    pub fn manifest(&self, locator: &Locator) -> Json {
        let mut manifest = json!(self.other_fields);
        manifest["apiVersion"] = json!(self.api_version);
        manifest["kind"] = json!(self.kind);
        manifest["metadata"] = json!(Metadata {
            name: Some(locator.name.clone()),
            namespace: locator.namespace.clone(),
            tags: self.metadata.tags.clone()
        });
        if let Some(spec) = &self.spec {
            manifest["spec"] = spec.clone();
        }
        if object::is_secret(Some(&self.api_version), Some(&self.kind)) {
            fold_string_data(&mut manifest);
        }
        manifest
    }
}

/// The server moves `stringData` into `data` without noting us as its owner, so a removed key would stay.
fn fold_string_data(manifest: &mut Json) {
    let Some(Json::Object(entries)) = manifest.as_object_mut().and_then(|fields| fields.remove("stringData")) else {
        return;
    };
    for (key, entry) in entries.into_iter().filter(|(_, entry)| !entry.is_null()) {
        let text = entry.as_str().map_or_else(|| entry.to_string(), str::to_owned);
        manifest["data"][key] = STANDARD.encode(text).into();
    }
}

pub fn check(inputs: &mut Value) -> Vec<Problem> {
    let (metadata, other_fields) = (Path::of(&["metadata"]), Path::of(&["otherFields"]));
    let mut problems = locator::check(inputs, &metadata);
    for key in OWN_INPUTS.into_iter().filter(|key| inputs.get(&other_fields.key(key)).is_some()) {
        problems.push(Problem::new(other_fields.key(key), format!("has an input of its own; give it as {key}")));
    }
    let reserved = [metadata.key("labels").key(CREATING_LABEL), metadata.key("annotations").key(TOKEN_ANNOTATION)];
    for path in reserved.into_iter().filter(|path| inputs.get(path).is_some()) {
        problems.push(Problem::new(path, "is the provider's own, and cannot be set"));
    }
    if object::is_secret(inputs.text_at(&["apiVersion"]), inputs.text_at(&["kind"])) {
        for path in ["data", "stringData"].map(|key| other_fields.key(key)) {
            if inputs.get(&path).is_some_and(|data| !matches!(data.revealed(), Value::Object(_) | Value::Unknown)) {
                problems.push(Problem::new(path.clone(), "must be an object"));
            }
            inputs.conceal(&path);
        }
    }
    problems
}

/// The inputs that describe an object that someone else made.
pub fn describing(live: &Json) -> Value {
    let live = object::for_output(live);
    let mut metadata: Metadata = serde_json::from_value(live["metadata"].clone()).unwrap_or_default();
    // These are the controllers' to set, and a program that repeated them would fight over them.
    (metadata.tags.finalizers, metadata.tags.owner_references) = (None, None);
    let mut annotations = metadata.tags.annotations.take().unwrap_or_default();
    annotations.retain(|key, _| {
        ![TOKEN_ANNOTATION, LAST_APPLIED_ANNOTATION, "deployment.kubernetes.io/revision"].contains(&key.as_str())
    });
    metadata.tags.annotations = Some(annotations).filter(|annotations| !annotations.is_empty());

    let mut inputs = json!({"metadata": metadata});
    for (key, field) in live.as_object().into_iter().flatten() {
        match key.as_str() {
            "metadata" | "status" => {}
            _ if OWN_INPUTS.contains(&key.as_str()) => inputs[key] = field.clone(),
            _ => inputs["otherFields"][key] = field.clone(),
        }
    }
    inputs.into()
}
