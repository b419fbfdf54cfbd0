//! The engine's Diff, and whether an update has to write. Neither asks a server.

use anyhow::{Result, bail};

use super::context::{AUTO_NAMED, Context};
use super::private;
use super::run::Diffed;
use crate::lifecycle::description::Container;
use crate::lifecycle::digest::urn_digest;
use crate::lifecycle::resource::{Placement, Prior, Resource};
use crate::pulumi::{Diff, Flag, NameSource, Path, Stored, Value};

pub fn diff<R: Resource>(context: &Context<R>, urn: &str, stored: &Stored, inputs: &Value) -> Result<Diff> {
    let old = context.open(stored)?;
    let is_declared = context.run.memory().checked.contains(urn);
    if !is_declared && !inputs.is_known(&Path::default()) {
        return answer_probe(context, urn, &old, inputs);
    }
    let mut diff = compare(context, &old, inputs)?;
    let is_recheck = old.is_unmet && context.rechecks(&context.read_waiting(inputs, &mut Vec::new()));
    // A refresh diffs too, and must not report that `always` is due.
    diff.needs_update &= is_declared;
    diff.needs_update |= needs_write(context, urn, &old) || is_recheck;
    if is_declared {
        let (token, placement) = (context.description.token, context.resource.placement(&old.state));
        let container = R::nesting(&old.inputs, Some(&old.state)).is;
        let private = (!diff.changes.is_empty()).then(|| private::alone(&stored.outputs));
        let mut memory = context.run.memory();
        // A container whose create has failed may have been renewed in that run, and its contents not yet.
        memory.renewed.extend(container.clone().filter(|_| old.unfinished.is_some()));
        if placement.import.is_some() {
            memory.importers.insert((token, placement.key.clone()), urn.to_owned());
        }
        memory.diffed.insert(urn.to_owned(), Diffed { token, id: old.id, placement, container, private });
    }
    Ok(diff)
}

/// The difference that the inputs and the state make.
pub fn compare<R: Resource>(context: &Context<R>, old: &Prior<R>, inputs: &Value) -> Result<Diff> {
    // Both sides get their defaults, so that a default which a later release adds is no change.
    let (old_inputs, inputs) = (context.inputs.conform(&old.raw_inputs).value, context.inputs.conform(inputs).value);
    let mut diff = Diff::between(&old_inputs, &inputs);
    for path in context.inputs.paths(Flag::Replaces) {
        let new = inputs.get(&path);
        let replaces = match inputs.is_known(&path) {
            // All of `metadata` may be unknown for the sake of one label. When in doubt, do not delete.
            false => new.is_some(),
            true => old_inputs.get(&path).map(Value::to_json) != new.map(Value::to_json),
        };
        if replaces {
            diff.replace_for(&path);
        }
    }
    R::diff(old, &context.description.inputs.decode(&inputs)?, &mut diff)?;

    let identity = context.inputs.paths(Flag::Identity);
    let changes_identity = diff.replacing.iter().any(|changed| identity.iter().any(|path| path.overlaps(changed)));
    let is_another_object = identity.is_empty() || changes_identity || inputs.field(AUTO_NAMED).is_some();
    diff.delete_before_replace |= !is_another_object;
    Ok(diff)
}

/// Whether an update must write although no input need have changed.
pub fn needs_write<R: Resource>(context: &Context<R>, urn: &str, old: &Prior<R>) -> bool {
    let memory = context.run.memory();
    let may_be_gone = || {
        let nesting = R::nesting(&old.inputs, Some(&old.state));
        memory.probed.contains_key(urn) || nesting.inside.iter().any(|container| memory.renewed.contains(container))
    };
    // After `pulumi import` of what nobody owned, the next preview is to be empty.
    let Placement { import, lasting_mark, .. } = context.resource.placement(&old.state);
    let must_sign = import.is_some_and(|import| import.had_owner || memory.imported.contains(urn))
        || lasting_mark.is_some_and(|mark| mark != urn_digest(urn));
    old.is_elsewhere
        || old.detects_drift.is_some_and(|told| Some(told) != context.detects_drift())
        || (memory.checked.contains(urn) && (must_sign || may_be_gone()))
}

/// The engine asks whether a dependent must be deleted before the resource that it replaces. It must only if it is
/// inside that resource. Any other is diffed again once its inputs are known.
fn answer_probe<R: Resource>(context: &Context<R>, urn: &str, old: &Prior<R>, inputs: &Value) -> Result<Diff> {
    let (nesting, mut memory) = (R::nesting(&old.inputs, Some(&old.state)), context.run.memory());
    // With `--replace` we never learn the automatic name that is replaced, only the new one.
    let is_same = |renewed: &Container, own: &Container| {
        renewed.noun == own.noun
            && (renewed.name == own.name || NameSource::differ_only_by_chance(&renewed.name, &own.name))
    };
    let is_renewed = |own: &&Container| memory.renewed.iter().any(|renewed| is_same(renewed, own));
    let Some(Container { noun, name }) = nesting.inside.iter().find(is_renewed) else {
        memory.probed.insert(urn.to_owned(), None);
        return Ok(Diff::default());
    };
    if context.description.holds_data {
        bail!("replacing the {noun} {name} would make {} lose its data. Move the data and remove it first", old.id);
    }
    let cause = memory.last_announced.clone();
    memory.probed.insert(urn.to_owned(), cause);
    memory.renewed.extend(nesting.is);
    let mut diff = Diff::between(&old.raw_inputs, inputs);
    diff.replace_for(&Path::default());
    Ok(diff)
}
