//! A rule's `explainBy`: which other objects an object depends on or manages.

use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::condition::json_path::JsonPath;

/// The parts of a reference that a `pattern` may capture.
const PARTS: [&str; 4] = ["name", "namespace", "kind", "group"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LinkSpec {
    path: Option<String>,
    kind: Option<String>,
    group: Option<String>,
    pattern: Option<String>,
}

/// One entry of `explainBy`.
pub struct LinkRule {
    /// Without one, the entry is about the owned objects of its kind.
    path: Option<JsonPath>,
    kind: Option<String>,
    group: Option<String>,
    pattern: Option<Regex>,
}

#[derive(Debug, PartialEq)]
pub struct Link {
    /// None if neither the reference nor the rule states it.
    pub group: Option<String>,
    pub kind: String,
    pub namespace: Option<String>,
    /// None for all the owned objects of the kind.
    pub name: Option<String>,
}

impl LinkRule {
    pub(super) fn compile(entry: &Json) -> Result<Self, String> {
        let LinkSpec { path, kind, group, pattern } = match entry {
            Json::String(path) => LinkSpec { path: Some(path.clone()), ..LinkSpec::default() },
            Json::Object(_) => LinkSpec::deserialize(entry).map_err(|error| error.to_string())?,
            _ => LinkSpec::default(),
        };
        if path.is_none() && (kind.is_none() || pattern.is_some()) {
            return Err("must be a path, or an object with a path, or with the kind of the owned objects".to_owned());
        }
        let pattern = pattern.map(|pattern| match Regex::new(&format!("^(?:{pattern})$")) {
            Ok(regex) if regex.capture_names().any(|part| part == Some("name")) => Ok(regex),
            _ => Err("its pattern must be a regular expression with the group (?<name>…)".to_owned()),
        });
        Ok(Self { path: path.as_deref().map(JsonPath::parse).transpose()?, kind, group, pattern: pattern.transpose()? })
    }

    pub(super) fn links_of(&self, object: &Json) -> Vec<Link> {
        let Some(path) = &self.path else { return Vec::from_iter(self.link(&Json::Null, object)) };
        let values = path.values(object).unwrap_or_default().into_iter();
        let references = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let links = references.filter_map(|reference| match reference {
            Json::String(text) => self.link(&self.parse(text)?, object),
            _ => self.link(reference, object),
        });
        links.filter(|link| link.name.is_some()).collect()
    }

    /// Makes a reference of a text, which is a name unless there is a pattern.
    fn parse(&self, text: &str) -> Option<Json> {
        let Some(pattern) = &self.pattern else { return Some(serde_json::json!({"name": text})) };
        let found = pattern.captures(text)?;
        Some(PARTS.into_iter().filter_map(|part| Some((part, found.name(part)?.as_str()))).collect())
    }

    fn link(&self, reference: &Json, holder: &Json) -> Option<Link> {
        let text = |value: &Json| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let of_version = text(&reference["apiVersion"])
            .map(|version| version.split_once('/').map_or("", |(group, _)| group).to_owned());
        let group = of_version.or_else(|| text(&reference["group"])).or_else(|| text(&reference["apiGroup"]));
        Some(Link {
            group: group.or_else(|| self.group.clone()),
            kind: text(&reference["kind"]).or_else(|| self.kind.clone())?,
            namespace: text(&reference["namespace"]).or_else(|| text(&holder["metadata"]["namespace"])),
            name: text(&reference["name"]),
        })
    }
}
