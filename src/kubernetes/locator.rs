//! The address of an object in a cluster, and the rules for its parts.

use std::fmt;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::lifecycle::Check;
use crate::pulumi::Input;

/// The API server's own groups that end in `.k8s.io`, without that. Other groups that end so are CRDs.
const BUILT_IN_GROUPS: &str = "admissionregistration apiextensions apiregistration authentication authorization \
    certificates coordination discovery events flowcontrol.apiserver internal.apiserver networking node \
    rbac.authorization resource scheduling storage storagemigration";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Locator {
    pub api_version: String,
    pub kind: String,
    /// None for a kind that has no namespaces.
    pub namespace: Option<String>,
    pub name: String,
}

impl Locator {
    pub fn parse(id: &str) -> Result<Self> {
        let [api_version, kind, place] = id.splitn(3, ':').collect::<Vec<_>>()[..] else {
            bail!(
                "\"{id}\" is not an id; write it as apiVersion:kind:[namespace/]name, like apps/v1:Deployment:default/web"
            );
        };
        let (namespace, name) =
            place.split_once('/').map_or((None, place), |(namespace, name)| (Some(namespace), name));
        let faults =
            [api_version_fault(api_version), kind_fault(kind), namespace.and_then(name_fault), name_fault(name)];
        if let Some((part, fault)) = ["apiVersion", "kind", "namespace", "name"]
            .into_iter()
            .zip(faults)
            .find_map(|(part, fault)| Some((part, fault?)))
        {
            bail!("in the id \"{id}\", the {part} {fault}");
        }
        Ok(Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
        })
    }

    /// The least that names it in the API's form.
    pub fn as_object(&self) -> serde_json::Value {
        let metadata = serde_json::json!({"name": self.name, "namespace": self.namespace});
        serde_json::json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata})
    }

    pub fn id(&self) -> String {
        format!("{}:{}:{}", self.api_version, self.kind, self.place())
    }

    fn place(&self) -> String {
        self.namespace.as_ref().map_or_else(|| self.name.clone(), |namespace| format!("{namespace}/{}", self.name))
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind, self.place())
    }
}

/// Empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// No CRD can add a kind to such a group, so there is no sense in waiting for one.
pub fn is_built_in(api_version: &str) -> bool {
    let group = group_of(api_version);
    // The group of a CRD has a dot.
    !group.contains('.') || BUILT_IN_GROUPS.split_whitespace().any(|own| Some(own) == group.strip_suffix(".k8s.io"))
}

/// Checks the inputs that locate an object. `names` are the namespace and the name.
pub fn check(api_version: &Input<String>, kind: &Input<String>, names: [&Input<Option<String>>; 2], check: &mut Check) {
    api_version.known().and_then(|known| api_version_fault(known)).inspect(|fault| check.refuse(api_version, *fault));
    kind.known().and_then(|known| kind_fault(known)).inspect(|fault| check.refuse(kind, *fault));
    for input in names {
        input.get().and_then(|name| name_fault(name)).inspect(|fault| check.refuse(input, *fault));
    }
}

pub fn api_version_fault(text: &str) -> Option<&'static str> {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '.' | '-'))
    };
    let is_valid =
        text.splitn(2, '/').all(is_part) && text.rsplit('/').next().is_some_and(|version| !version.contains('.'));
    (!is_valid).then_some("must be a version or group/version, like \"v1\" or \"cert-manager.io/v1\"")
}

pub fn kind_fault(text: &str) -> Option<&'static str> {
    let is_valid = !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    (!is_valid).then_some("must be the name of a kind, like \"Certificate\"")
}

/// What holds for every kind. Most have stricter rules, which the server applies.
pub fn name_fault(text: &str) -> Option<&'static str> {
    match text {
        "" => Some("must not be empty"),
        "." | ".." => Some("must not be \".\" or \"..\""),
        _ if text.contains(['/', '%']) => Some("must not contain \"/\" or \"%\""),
        _ => None,
    }
}

/// Whether two names differ, but by no more than a few typos.
pub fn is_near(one: &str, other: &str, most_typos: usize) -> bool {
    (1..=most_typos).contains(&strsim::damerau_levenshtein(one, other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_parse_back_and_bad_ones_are_explained() {
        for id in [
            "v1:Namespace:web",
            "apps/v1:Deployment:default/web",
            "rbac.authorization.k8s.io/v1:ClusterRole:system:node",
        ] {
            assert_eq!(Locator::parse(id).unwrap().id(), id);
        }
        for (id, cause) in
            [("web", "is not an id"), ("v1:Pod:a/../b", "the name must not"), ("../v1:Pod:a", "the apiVersion")]
        {
            assert!(Locator::parse(id).unwrap_err().to_string().contains(cause), "{id}");
        }
    }
}
