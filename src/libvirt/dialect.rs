//! How the inputs of a domain or a network are checked, and compared with its XML.

use anyhow::Result;
use serde_json::Value as Json;

use super::objects::{Calls, Object};
use super::xml::{self, Element, Tree};
use crate::lifecycle::{AUTO_NAMED, Prior, Resource};
use crate::machine::{refuse_restart, restart_is_refused};
use crate::pulumi::{Path, Problem, Value};

/// How a kind's inputs stand in its XML.
pub trait Dialect {
    const CALLS: &Calls;
    /// The inputs that `xml` stands in for.
    const KEYS: &[&str];

    /// The XML before any input is put in.
    fn template() -> Element;
    /// The inputs as they can be read from the XML.
    fn describe(document: &Element) -> Json;
    /// Writes the part for `key`. Where the inputs lack it, that is its default.
    fn write(document: &mut Element, key: &str, inputs: &Json);
    /// Adds what must be there whatever the inputs are.
    fn complete(_document: &mut Element, _inputs: &Json) {}
}

pub fn check<D: Dialect>(inputs: &mut Value) -> Vec<Problem> {
    let in_xml: Vec<_> = D::KEYS.iter().copied().filter(|key| *key != "cloudInit").chain(["name"]).collect();
    let mut problems = xml::check_texts(inputs, &in_xml);
    let mut refuse = |key: &str, message: String| problems.push(Problem::new(Path::of(&[key]), message));
    if let Some(text) = inputs.text_at(&["xml"]) {
        for key in D::KEYS.iter().filter(|key| inputs.field(key).is_some()) {
            refuse(key, "does not go with xml".to_owned());
        }
        match xml::parse_users(text).map(|document| (document.name == D::CALLS.noun, document.value("name"))) {
            Err(error) => refuse("xml", format!("{error:#}")),
            Ok((false, _)) => refuse("xml", format!("must be a <{}> element", D::CALLS.noun)),
            Ok((_, Some(own))) if inputs.remove(&Path::of(&[AUTO_NAMED])).is_some() => {
                let is_secret = inputs.holds_secret(&Path::of(&["xml"]));
                inputs.set(
                    &Path::of(&["name"]),
                    if is_secret { Value::Text(own).into_secret() } else { Value::Text(own) },
                )
            }
            Ok((_, Some(own))) if inputs.text_at(&["name"]).is_some_and(|name| name != own) => {
                refuse("name", "differs from the name in xml".to_owned());
            }
            Ok(_) => {}
        }
    }
    if inputs.text_at(&["name"]).is_some_and(|name| name.is_empty() || name.contains('/')) {
        refuse("name", "must not be empty or contain \"/\"".to_owned());
    }
    problems
}

pub fn items<'a>(inputs: &'a Json, key: &str) -> impl Iterator<Item = &'a Json> {
    inputs[key].as_array().into_iter().flatten()
}

/// Whether `live` says all that `wanted` does.
pub fn covers(live: &Json, wanted: &Json) -> bool {
    match (live, wanted) {
        (Json::Array(live), Json::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| covers(a, b))
        }
        (Json::Object(_), Json::Object(wanted)) => wanted.iter().all(|(key, field)| covers(&live[key], field)),
        _ => live == wanted,
    }
}

/// The inputs, with the live value of each of `keys` that has drifted. `resolved` is their comparable form.
pub fn live_inputs<D: Dialect>(
    inputs: &Value,
    resolved: &Json,
    object: &Object,
    keys: &[&str],
    active_key: &str,
) -> Value {
    let (mut refreshed, live) = (inputs.clone(), D::describe(&object.saved));
    for key in keys.iter().filter(|key| resolved.get(key).is_some_and(|wanted| !covers(&live[key], wanted))) {
        refreshed.set(&Path::of(&[key]), live[key].clone().into());
    }
    refreshed.set(&Path::of(&[active_key]), Value::Bool(object.is_active));
    if inputs.field("autostart").is_some() {
        refreshed.set(&Path::of(&["autostart"]), Value::Bool(object.autostart));
    }
    refreshed
}

/// For preview: refuses the changes that are sure to need a restart. `keys` are those with one spelling a value.
pub fn foresee_restart<R: Resource>(old: &Prior<R>, inputs: &Value, keys: &[&str], active_key: &str) -> Result<()> {
    let is_refused =
        old.unfinished.is_none() && !old.inputs.is_false(active_key) && restart_is_refused(inputs, active_key);
    let is_known = |key: &str| inputs.is_known(&Path::of(&[key]));
    let differs = |key: &&str| {
        old.inputs.field(key).zip(inputs.field(key)).is_some_and(|(old, new)| old.to_json() != new.to_json())
    };
    refuse_restart(keys.iter().filter(|key| is_refused && is_known(key) && differs(key)), active_key)
}
