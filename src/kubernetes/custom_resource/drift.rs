//! Finds what others have changed among the fields that the program sets.
//!
//! Values alone cannot tell: the server rewrites some (`1000m` to `1`) and fills in others. But whoever changes
//! a field takes it from us in `managedFields`, so a field that is still ours has not drifted.

use serde_json::{Map, Value as Json};

use super::FIELD_MANAGER;
use crate::kubernetes::object;
use crate::pulumi::{Diff, Path, Value};

/// The inputs, with the live value wherever one has drifted.
pub fn live_inputs(inputs: &Value, live: &Json) -> Value {
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut ours = entries.filter(|entry| entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply");
    let owned = ours.next().map(|entry| &entry["fieldsV1"]);

    let mut refreshed = inputs.clone();
    let mut take = |at: Path, live: Option<&Json>, owned: Option<&Json>| {
        let Some(wanted) = inputs.get(&at).map(Value::to_json) else { return };
        match project(&wanted, live, owned) {
            Some(projected) => adopt(&mut refreshed, &at, &wanted, projected),
            None => drop(refreshed.remove(&at)),
        }
    };
    take(Path::of(&["spec"]), live.get("spec"), field(owned, "spec"));
    for key in ["labels", "annotations", "finalizers", "ownerReferences"] {
        take(Path::of(&["metadata", key]), live["metadata"].get(key), field(field(owned, "metadata"), key));
    }
    for (key, _) in inputs.field("otherFields").into_iter().flat_map(Value::entries) {
        match object::secret_data(live).filter(|_| key == "stringData") {
            Some(data) => take(Path::of(&["otherFields", key]), Some(&serde_json::json!(data)), field(owned, "data")),
            None => take(Path::of(&["otherFields", key]), live.get(key), field(owned, key)),
        }
    }
    refreshed
}

/// Changes only what differs, so that secret marks elsewhere stay.
fn adopt(inputs: &mut Value, at: &Path, wanted: &Json, projected: Json) {
    let projected = Value::from(projected);
    for changed in Diff::of_any(&wanted.clone().into(), &projected).changes.keys().map(Path::up_to_first_list) {
        match projected.get(&changed) {
            Some(value) => inputs.set(&at.join(changed.segments()), value.clone()),
            None => drop(inputs.remove(&at.join(changed.segments()))),
        }
    }
}

fn field<'a>(owned: Option<&'a Json>, key: &str) -> Option<&'a Json> {
    owned?.get(format!("f:{key}"))
}

/// `wanted` as it is live: the same, but for drift. None if it has been removed.
fn project(wanted: &Json, live: Option<&Json>, owned: Option<&Json>) -> Option<Json> {
    match (wanted, live) {
        (Json::Object(fields), Some(Json::Object(live))) => {
            let projected = fields
                .iter()
                .filter_map(|(key, wanted)| Some((key.clone(), project(wanted, live.get(key), field(owned, key))?)));
            Some(Json::Object(projected.collect()))
        }
        (Json::Array(items), Some(Json::Array(live_items))) => {
            let is_ours_whole = owned.and_then(Json::as_object).is_some_and(Map::is_empty);
            let is_intact = match owned {
                Some(owned) => is_ours_whole || items.iter().all(|item| has_item(item, live_items, owned)),
                None => {
                    items.len() == live_items.len() && items.iter().zip(live_items).all(|(a, b)| is_intact(a, b, None))
                }
            };
            Some(if is_intact { wanted.clone() } else { Json::Array(live_items.clone()) })
        }
        // The server drops what is empty.
        (_, None) if is_empty(wanted) => Some(wanted.clone()),
        (Json::Object(_) | Json::Array(_), None) => None,
        _ if owned.is_some() || wanted.is_null() => Some(wanted.clone()),
        (Json::Number(a), Some(Json::Number(b))) if a.as_f64() == b.as_f64() => Some(wanted.clone()),
        _ => live.cloned(),
    }
}

fn is_intact(wanted: &Json, live: &Json, owned: Option<&Json>) -> bool {
    project(wanted, Some(live), owned).as_ref() == Some(wanted)
}

/// In a list that is shared among managers, ours are named by their key fields, as `k:{"name":"app"}`.
fn has_item(item: &Json, live_items: &[Json], owned: &Json) -> bool {
    let keyed = owned.as_object().into_iter().flatten().filter_map(|(name, owned)| {
        Some((serde_json::from_str::<Map<String, Json>>(name.strip_prefix("k:")?).ok()?, owned))
    });
    // The server may have defaulted a key field, such as a port's protocol.
    let mut candidates =
        keyed.filter(|(key, _)| key.iter().all(|(name, value)| item.get(name).is_none_or(|own| own == value)));
    let is_ours = candidates.any(|(key, owned)| {
        let mut matching = live_items.iter().filter(|live| key.iter().all(|(name, value)| live[name] == *value));
        matching.any(|live| is_intact(item, live, Some(owned)))
    });
    is_ours || live_items.iter().any(|live| is_intact(item, live, None))
}

fn is_empty(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => {
            fields.values().all(|field| field.is_null() || ((field.is_object() || field.is_array()) && is_empty(field)))
        }
        other => other.is_null(),
    }
}
