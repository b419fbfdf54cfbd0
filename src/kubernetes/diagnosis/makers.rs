//! Finds the object from which an operator is to make a Secret. No link leads there from a Secret that is missing.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::cause::Cause;
use super::evidence::Evidence;
use crate::kubernetes::object;

/// Each has its group, its kind, and the place of the Secret's name, which is otherwise the object's own.
const MAKERS: [(&str, &str, &str); 3] = [
    ("cert-manager.io", "Certificate", "/spec/secretName"),
    ("external-secrets.io", "ExternalSecret", "/spec/target/name"),
    ("bitnami.com", "SealedSecret", "/metadata/name"),
];

/// The kubelet's words, for a variable and for a volume.
static NOT_FOUND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\bsecret "([^"]+)" not found"#).expect("our own pattern is valid"));

pub fn secret_that_is_lacking(of_pod: &Cause) -> Option<String> {
    Some(NOT_FOUND.captures(&of_pod.sentence)?[1].to_owned())
}

impl Evidence<'_> {
    pub fn maker_of_secret(&mut self, namespace: &str, name: &str) -> Option<Json> {
        MAKERS.into_iter().find_map(|(group, kind, place)| {
            let collection = self.collection(Some(group), kind, "v1")?;
            let makes_it = |it: &&Json| it.pointer(place).and_then(Json::as_str).unwrap_or(object::name(it)) == name;
            self.list(&collection, Some(namespace))?.items().iter().find(makes_it).cloned()
        })
    }
}
