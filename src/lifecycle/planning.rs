//! Check and Diff, which are the same for every resource. Neither asks a server.

use anyhow::Result;

use super::{Prior, Resource, Waiting};
use crate::pulumi::{Conformed, Declaration, Diff, NameSource, Path, Problem, Value};

/// Among the inputs while the name is ours to choose, so that a replacement gets another.
pub const AUTO_NAMED: &str = "__autoNamed";

pub fn declaration<R: Resource>() -> Declaration {
    let own = Declaration::of::<R::Inputs>();
    if R::VOCABULARY.is_some() { own.and(Waiting::declaration()) } else { own }
}

pub struct Checked {
    pub inputs: Value,
    pub waiting: Waiting,
    pub problems: Vec<Problem>,
}

/// `naming` holds the old inputs and the source of a new name. Without it no name is filled in.
pub fn check<R: Resource>(
    resource: &R,
    declaration: &Declaration,
    inputs: &Value,
    naming: Option<(&Value, &NameSource)>,
) -> Checked {
    let Conformed { value: mut inputs, mut problems } = declaration.conform(inputs);
    if let Some((old_inputs, names)) = naming {
        problems.extend(fill_in_name::<R>(&mut inputs, old_inputs, names));
    }
    problems.extend(resource.check(&mut inputs));
    let waiting = R::VOCABULARY.map(|words| Waiting::read(&inputs, words, &mut problems)).unwrap_or_default();
    if !waiting.criteria.fail.is_empty()
        && let Some(why) = R::why_nothing_waits(&inputs)
    {
        problems.push(Problem::new(Path::of(&["failConditions"]), format!("would never be tested, because {why}")));
    }
    Checked { inputs, waiting, problems }
}

/// A name that the program no longer gives is kept: dropping a line should not destroy an object.
fn fill_in_name<R: Resource>(inputs: &mut Value, old_inputs: &Value, names: &NameSource) -> Option<Problem> {
    let (keys, rules) = R::NAME?;
    let path = Path::of(keys);
    if inputs.get(&path).is_some() || !inputs.is_known(&path) {
        return None;
    }
    let Some(name) = old_inputs.get(&path).cloned().or_else(|| names.generate(&rules).map(Value::Text)) else {
        return Some(Problem::new(path, "is required, because auto-naming is disabled"));
    };
    inputs.set(&path, name);
    inputs.set(&Path::of(&[AUTO_NAMED]), Value::Bool(true));
    None
}

pub fn diff<R: Resource>(declaration: &Declaration, old: &Prior<R>, inputs: &Value) -> Result<Diff> {
    // So that a default which a later release adds is no change.
    let (old_inputs, inputs) = (declaration.conform(&old.inputs).value, declaration.conform(inputs).value);
    let mut diff = Diff::between(&old_inputs, &inputs);
    let mut is_another_object = inputs.field(AUTO_NAMED).is_some();
    for path in declaration.replacing_paths() {
        let new = inputs.get(&path);
        let replaces = match (inputs.is_known(&path), new) {
            // All of `metadata` may be unknown for the sake of one label. When in doubt, do not delete.
            (false, None) => false,
            (false, Some(_)) => true,
            (true, _) => {
                old_inputs.get(&path).map(Value::to_json) != new.map(Value::to_json)
                    && R::needs_replacing(&path, new, old)
            }
        };
        if replaces {
            diff.replace_for(&path);
            is_another_object |= R::IDENTITY.iter().any(|keys| Path::of(keys) == path);
        }
    }
    diff.delete_before_replace = !is_another_object;
    R::plan(old, &inputs, &mut diff)?;
    Ok(diff)
}

pub fn only_waits_differ(diff: &Diff) -> bool {
    !diff.changes.is_empty()
        && diff.changes.keys().all(|path| path.root().is_some_and(|key| Waiting::KEYS.contains(&key)))
}
