//! The "creating" mark is the name of our field manager. Taking it off renames that manager, which changes no label,
//! annotation or generation, and so gives a controller nothing to react to.

use serde_json::{Value as Json, json};

use super::managers::{CREATING_PREFIX, FIELD_MANAGER, our_managers};

pub fn manager(mark: Option<&str>) -> String {
    mark.map_or_else(|| FIELD_MANAGER.to_owned(), |mark| format!("{CREATING_PREFIX}{mark}"))
}

/// The object's mark, if it has one.
pub fn of(live: &Json) -> Option<&str> {
    our_managers(live).find_map(|(_, manager)| manager.strip_prefix(CREATING_PREFIX))
}

/// The JSON patch that renames the entry at `index` of `managedFields`.
pub fn renaming(uid: &str, index: usize, old: &str, new: &str) -> Json {
    let path = format!("/metadata/managedFields/{index}/manager");
    json!([
        {"op": "test", "path": "/metadata/uid", "value": uid},
        {"op": "test", "path": path, "value": old},
        {"op": "replace", "path": path, "value": new},
    ])
}

/// The JSON patch after which our applies stand under `wanted` alone. There is none if they already do.
pub fn handing_over(live: &Json, wanted: &str) -> Option<Json> {
    let (index, old) = our_managers(live).find(|(_, manager)| *manager != wanted)?;
    let mut patch = renaming(live["metadata"]["uid"].as_str()?, index, old, wanted);
    if our_managers(live).any(|(_, manager)| manager == wanted) {
        patch[2] = json!({"op": "remove", "path": format!("/metadata/managedFields/{index}")});
    }
    Some(patch)
}
