//! Finds the object from which an operator is to make a Secret. No link leads there from a Secret that is missing.

use serde_json::Value as Json;

use super::evidence::Evidence;
use crate::kubernetes::object;

/// Each has its group, its kind, and the place of the Secret's name, which is otherwise the object's own.
const MAKERS: [(&str, &str, &str); 3] = [
    ("cert-manager.io", "Certificate", "/spec/secretName"),
    ("external-secrets.io", "ExternalSecret", "/spec/target/name"),
    ("bitnami.com", "SealedSecret", "/metadata/name"),
];

impl Evidence<'_> {
    pub fn maker_of_secret(&mut self, namespace: &str, name: &str) -> Option<Json> {
        self.find_maker(namespace, |_, secret| secret == name).map(|(maker, _)| maker)
    }

    /// A hint, if the name is that of a maker, and not of the Secret that it makes.
    pub fn mistaken_for_its_secret(&mut self, namespace: &str, name: &str) -> Option<String> {
        let (maker, secret) = self.find_maker(namespace, |own, secret| own == name && secret != name)?;
        Some(format!("; the {} of that name makes the Secret {secret}", maker["kind"].as_str()?))
    }

    /// `is_meant` is given the name of each, and that of its Secret.
    fn find_maker(&mut self, namespace: &str, is_meant: impl Fn(&str, &str) -> bool) -> Option<(Json, String)> {
        MAKERS.into_iter().find_map(|(group, kind, place)| {
            let collection = self.collection(Some(group), kind, "v1")?;
            self.list(&collection, Some(namespace))?.items().iter().find_map(|maker| {
                let secret = maker.pointer(place).and_then(Json::as_str).unwrap_or(object::name(maker));
                is_meant(object::name(maker), secret).then(|| (maker.clone(), secret.to_owned()))
            })
        })
    }
}
