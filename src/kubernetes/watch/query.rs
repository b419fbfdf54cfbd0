//! Which objects a wait is about, and how they stand.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::kubernetes::kind::Kind;
use crate::kubernetes::object;
use crate::web::encoded;

#[derive(Clone, Default)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
}

impl Query {
    pub(super) fn url(&self, kind: &Kind) -> String {
        let by_name = self.name.as_ref().map(|name| format!("metadata.name={}", selector_value(name)));
        let fields = by_name.into_iter().chain(self.field_selector.clone()).collect::<Vec<_>>().join(",");
        let labels = self.label_selector.as_deref().unwrap_or_default();
        let collection = kind.collection_url(self.namespace.as_deref());
        format!("{collection}?fieldSelector={}&labelSelector={}", encoded(&fields), encoded(labels))
    }
}

fn selector_value(text: &str) -> String {
    text.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=")
}

/// The selected objects at one moment. A copy costs nothing, as long as it is dropped before the next change.
#[derive(Clone, Default)]
pub struct Selection {
    /// None while the cluster does not have the kind.
    pub kind: Option<Kind>,
    pub by_name: Arc<BTreeMap<String, Json>>,
    /// The names of the objects that have come, changed or gone since the last selection. None if any may have.
    pub changed: Option<Vec<String>>,
}

impl Selection {
    pub fn objects(&self) -> impl Iterator<Item = &Json> {
        self.by_name.values()
    }

    pub(super) fn insert(&mut self, mut object: Json) {
        if let (Some(kind), Some(fields)) = (&self.kind, object.as_object_mut()) {
            // The items of a list of a built-in kind come without these.
            fields.insert("apiVersion".to_owned(), kind.api_version.clone().into());
            fields.insert("kind".to_owned(), kind.name.clone().into());
            fields.get_mut("metadata").and_then(Json::as_object_mut).map(|metadata| metadata.remove("managedFields"));
        }
        let name = object::name(&object).to_owned();
        self.changed.iter_mut().for_each(|changed| changed.push(name.clone()));
        Arc::make_mut(&mut self.by_name).insert(name, object);
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.changed.iter_mut().for_each(|changed| changed.push(name.to_owned()));
        Arc::make_mut(&mut self.by_name).remove(name);
    }

    /// Gives a copy, and starts counting changes anew.
    pub(super) fn hand_out(&mut self) -> Self {
        let changed = self.changed.replace(Vec::new());
        Self { changed, ..self.clone() }
    }
}
