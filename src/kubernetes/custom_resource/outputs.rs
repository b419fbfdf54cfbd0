//! What a program gets back of its object.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::inputs::{Metadata, Tags};
use crate::kubernetes::object;
use crate::pulumi::Input;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The metadata that the program set, completed with the name, the namespace and the uid.
    metadata: CompletedMetadata,
    /// The object's status, as it was when the conditions held.
    #[schemars(extend("x-observed" = true))]
    status: Option<Json>,
    /// The whole live object at that moment, without `managedFields`. It is absent if `storeObject` is false.
    #[schemars(extend("x-observed" = true))]
    object: Json,
    /// For a Secret: its entries that are UTF-8, decoded.
    #[schemars(extend("x-secret" = true, "x-observed" = true))]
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
    pub fn of(declared: &Metadata, live: &Json) -> Self {
        Self {
            metadata: CompletedMetadata {
                name: object::name(live).to_owned(),
                namespace: object::namespace(live).map(str::to_owned),
                uid: object::uid(live).unwrap_or_default().to_owned(),
                tags: declared.tags.clone(),
            },
            status: live.get("status").cloned(),
            object: object::for_output(live),
            secret_data: object::secret_data(live),
        }
    }

    /// `described` is the metadata that `inputs::describing` gives.
    pub fn of_import(described: &Json, live: &Json) -> Self {
        let strings = |key: &str| Input::from(Deserialize::deserialize(&described[key]).ok());
        let mut tags = Tags::default();
        (tags.labels, tags.annotations) = (strings("labels"), strings("annotations"));
        Self::of(&Metadata { tags, ..Metadata::default() }, live)
    }

    /// Shows the declared labels and annotations as they have drifted.
    pub fn with_live_tags(mut self, live: &Json) -> Self {
        let Tags { labels, annotations, .. } = &mut self.metadata.tags;
        for (declared, live) in [(labels, &live["metadata"]["labels"]), (annotations, &live["metadata"]["annotations"])]
        {
            let drifted = |map: &BTreeMap<String, _>| {
                map.keys().filter_map(|key| Some((key.clone(), live[key].as_str()?.to_owned()))).collect()
            };
            *declared = declared.get().map(drifted).into();
        }
        self
    }
}
