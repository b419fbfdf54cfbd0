//! The hooks that hold up a revision of a release, or that have failed it.

use serde_json::Value as Json;

use super::manifest;
use super::record::StoredRelease;
use crate::kubernetes::locator::Locator;
use crate::kubernetes::object;

/// A hook that was interrupted has the phase `Unknown`.
const UNSUCCESSFUL: [&str; 2] = ["Failed", "Unknown"];

pub fn is_revision(secret: &Json) -> bool {
    secret["type"] == "helm.sh/release.v1"
}

/// Helm stores a hook as running before it creates it, and stores its success only with the next hook or at the end.
/// So one of these may be long over.
pub fn unfinished_hooks(secret: &Json) -> Vec<Locator> {
    hooks_with(secret, |phase| phase == "Running" || UNSUCCESSFUL.contains(&phase))
}

pub fn failed_hooks(secret: &Json) -> Vec<Locator> {
    hooks_with(secret, |phase| UNSUCCESSFUL.contains(&phase))
}

fn hooks_with(secret: &Json, has_phase: impl Fn(&str) -> bool) -> Vec<Locator> {
    let Ok(record) = StoredRelease::of(secret) else { return Vec::new() };
    let namespace = record.namespace_or(object::namespace(secret).unwrap_or_default());
    // A rollback copies the results of `helm test` too.
    let hooks = record.hooks.iter().flatten().filter(|hook| hook.events != ["test"]);
    let chosen = hooks.filter(|hook| has_phase(&hook.last_run.phase));
    chosen.filter_map(|hook| manifest::read(&hook.manifest, namespace).ok()).flat_map(|it| it.objects).collect()
}
