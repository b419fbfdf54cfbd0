//! Makes an apply leave the values that `ignoreChanges` names as they are.
//!
//! A field that another manager has set is left out. One that is ours must be repeated with its live value, because
//! leaving it out would remove it.

use serde_json::Value as Json;

use super::managers::Managers;
use crate::pulumi::{Change, Diff, Path};

/// `fields` as they are to be applied to `live`.
pub fn with_live_values(fields: &Json, live: &Json, patterns: &[Path]) -> Json {
    keep(Some(fields), Some(live), &Managers::of(live), &Path::default(), patterns).unwrap_or_default()
}

fn keep(wanted: Option<&Json>, live: Option<&Json>, managers: &Managers, at: &Path, patterns: &[Path]) -> Option<Json> {
    if at.is_covered_by_any(patterns) {
        return match (managers.ours, managers.others.is_empty()) {
            (Some(_), _) => live.map(|live| managers.our_part(live)),
            // It is part of something that is replaced whole.
            (None, true) => wanted.and(live).cloned(),
            (None, false) => None,
        };
    }
    let leads_to_pattern = |pattern: &Path| {
        pattern
            .segments()
            .get(..at.segments().len())
            .is_some_and(|start| at.is_covered_by(&Path::default().join(start)))
    };
    match (wanted?, live) {
        (wanted, _) if !patterns.iter().any(leads_to_pattern) => Some(wanted.clone()),
        (Json::Object(fields), Some(Json::Object(live))) => {
            let keys = fields.keys().chain(live.keys().filter(|key| !fields.contains_key(*key)));
            let kept =
                |key: &String| keep(fields.get(key), live.get(key), &managers.field(key), &at.key(key), patterns);
            Some(keys.filter_map(|key| Some((key.clone(), kept(key)?))).collect())
        }
        (Json::Array(items), Some(Json::Array(live))) => {
            let pairs = items.iter().zip(managers.pair(items, live)).enumerate();
            let kept = pairs.filter_map(|(index, (item, pair))| {
                // A list that is replaced whole may have grown or shrunk, and then only positions are left to go by.
                match pair.or((!managers.is_shared_list()).then_some(index)).and_then(|pair| live.get(pair)) {
                    Some(live) => keep(Some(item), Some(live), &managers.item(live), &at.index(index), patterns),
                    None => Some(item.clone()),
                }
            });
            Some(kept.collect())
        }
        (wanted, _) => Some(wanted.clone()),
    }
}

/// Whether `applied` holds a live value that is not the one in `fields`.
pub fn holds_other_values(fields: &Json, applied: &Json, patterns: &[Path]) -> bool {
    let changes = || Diff::of_any(&fields.clone().into(), &applied.clone().into()).changes;
    !patterns.is_empty()
        && changes().iter().any(|(path, change)| *change == Change::Updated && path.is_covered_by_any(patterns))
}
