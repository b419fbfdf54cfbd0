//! Looks for the Secret or the ConfigMap that a pod lacks, by the kubelet's last word.

use std::sync::LazyLock;

use regex::Regex;

use super::cause::{Cause, Severity};
use super::evidence::Evidence;
use super::missing::near_name;
use crate::kubernetes::object;

/// It is the same for a variable and for a volume.
static NOT_FOUND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\b(secret|configmap) "([^"]+)" not found"#).expect("our own pattern is valid"));

pub struct Lacking {
    pub kind: &'static str,
    pub name: String,
}

impl Lacking {
    pub fn named_in(of_pod: &Cause) -> Option<Self> {
        let (_, [kind, name]) = NOT_FOUND.captures(&of_pod.sentence)?.extract();
        Some(Self { kind: if kind == "secret" { "Secret" } else { "ConfigMap" }, name: name.to_owned() })
    }
}

impl Evidence<'_> {
    /// The cause that takes the place of the pod's own, if the object has arrived, or another was probably meant.
    pub fn cause_in_lacking(&mut self, namespace: &str, own: &Cause) -> Option<Cause> {
        let Lacking { kind, name } = Lacking::named_in(own)?;
        let collection = self.collection(Some(""), kind, "v1")?;
        let listed = self.list_with(&collection, Some(namespace), &name)?;
        if listed.items().iter().any(|item| object::name(item) == name) {
            let sentence = format!("its {kind} {name} exists by now, and the kubelet tries again within two minutes");
            return Some(Cause::plain(Severity::Starting, sentence));
        }
        let maker = (kind == "Secret").then(|| self.mistaken_for_its_secret(namespace, &name)).flatten();
        let hint = maker.or_else(|| Some(format!("; did you mean {}?", near_name(listed.items(), &name)?)))?;
        Some(Cause::new(own.severity, own.brief.clone() + &hint, own.sentence.clone() + &hint))
    }
}
