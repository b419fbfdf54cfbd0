//! The hooks that hold up a revision of a release, or that have failed it.

use serde_json::Value as Json;

use super::manifest;
use super::record::StoredRelease;
use crate::kubernetes::locator::Locator;

/// Helm stores a hook as running before it creates it. A hook that was interrupted has the phase `Unknown`.
pub fn unfinished_hooks(secret: &Json) -> Vec<Locator> {
    let Ok(record) = StoredRelease::of(secret) else { return Vec::new() };
    let namespace = record.namespace_or(secret["metadata"]["namespace"].as_str().unwrap_or_default());
    // A rollback copies the results of `helm test` too.
    let hooks = record.hooks.iter().flatten().filter(|hook| hook.events != ["test"]);
    let unfinished = hooks.filter(|hook| ["Running", "Failed", "Unknown"].contains(&hook.last_run.phase.as_str()));
    unfinished.filter_map(|hook| manifest::read(&hook.manifest, namespace).ok()).flat_map(|it| it.objects).collect()
}
