//! The engine's Check, which every create and update repeats. It asks no server.

use std::sync::Arc;

use super::context::{AUTO_NAMED, Context};
use super::secrecy::redactor;
use crate::condition::Condition;
use crate::lifecycle::check::{Check, Checkable, Waits};
use crate::lifecycle::operation::Operation;
use crate::lifecycle::resource::Resource;
use crate::lifecycle::waiting::Waiting;
use crate::pulumi::{Call, Conformed, Flag, NameSource, Path, Problem, Reason, Stored, Value};

pub struct Checked<R: Resource> {
    pub raw: Value,
    /// None only if there are problems.
    pub inputs: Option<R::Inputs>,
    pub waiting: Waiting,
    pub problems: Vec<Problem>,
    /// What is valid, but probably not what was meant.
    pub warnings: Vec<String>,
}

/// `naming` holds the old inputs and the source of a new name. Without it no name is filled in.
pub fn check<R: Resource>(context: &Context<R>, inputs: &Value, naming: Option<(&Value, &NameSource)>) -> Checked<R> {
    let Conformed { value: mut raw, mut problems } = context.inputs.conform(inputs);
    if let Some((old_inputs, names)) = naming {
        problems.extend(fill_in_name(context, &mut raw, old_inputs, names));
    }
    let mut check = Check { problems, is_auto_named: raw.field(AUTO_NAMED).is_some(), ..Check::default() };
    let inputs = context.own_inputs.decode::<R::Inputs>(&raw).map_err(|problem| check.problems.push(problem)).ok();
    inputs.iter().for_each(|inputs| inputs.check(&mut check));
    let Check { mut problems, mut warnings, secret, name, waits, why_no_conditions, .. } = check;

    secret.iter().chain(&context.inputs.paths(Flag::Secret)).for_each(|path| raw.conceal(path));
    if let Some(((name, is_secret), path)) = name.zip(context.inputs.paths(Flag::Name).pop()) {
        raw.remove(&Path::of(&[AUTO_NAMED]));
        raw.set(&path, if is_secret { Value::String(name).into_secret() } else { Value::String(name) });
        return self::check(context, &raw, None).after(problems);
    }
    let waiting = context.read_waiting(&raw, &mut problems);
    if let Some(message) = why_no_conditions.filter(|_| !waiting.criteria.ready.is_empty()) {
        problems.push(Problem::new(Path::of(&["readyConditions"]), message));
    }
    let why_nothing_waits = match waits {
        Waits::Never(why) => Some(why),
        Waits::WithReadyConditions if !waiting.may_have_ready_conditions => {
            Some("without readyConditions nothing waits".to_owned())
        }
        _ => None,
    };
    if let Some(why) = why_nothing_waits.filter(|_| !waiting.criteria.fail.is_empty()) {
        problems.push(Problem::new(Path::of(&["failConditions"]), format!("would never be tested, because {why}")));
    }
    warnings.extend(waiting.criteria.ready.iter().chain(&waiting.criteria.fail).flat_map(Condition::warnings));
    Checked { raw, inputs, waiting, problems, warnings }
}

impl<R: Resource> Checked<R> {
    /// Adds the problems of an earlier pass, whose mistaken inputs this one has seen as unknown.
    fn after(mut self, mut problems: Vec<Problem>) -> Self {
        self.problems.retain(|problem| !problems.contains(problem));
        problems.append(&mut self.problems);
        Self { problems, ..self }
    }
}

/// A name that the program no longer gives is kept: dropping a line should not destroy an object.
fn fill_in_name<R: Resource>(
    context: &Context<R>,
    inputs: &mut Value,
    old_inputs: &Value,
    names: &NameSource,
) -> Option<Problem> {
    let (path, rules) = context.inputs.paths(Flag::Name).pop().zip(R::DESCRIPTION.naming)?;
    if inputs.get(&path).is_some() || !inputs.is_known(&path) {
        return None;
    }
    let Some(name) = old_inputs.get(&path).cloned().or_else(|| names.generate(&rules).map(Value::String)) else {
        return Some(Problem::new(path, "is required, because auto-naming is disabled"));
    };
    inputs.set(&path, name);
    inputs.set(&Path::of(&[AUTO_NAMED]), Value::Bool(true));
    None
}

/// Checks again, because at preview parts of the inputs were not known. Gives the inputs, decoded and raw.
pub fn begin<R: Resource>(
    context: &Context<R>,
    call: &Call,
    old: Option<&Stored>,
    inputs: &Value,
    shows_warnings: bool,
) -> Result<(Operation, R::Inputs, Value), Reason> {
    let Checked { raw, inputs, waiting, problems, warnings } = check(context, inputs, None);
    let redactor = redactor(context, old, Some(&raw)).except(waiting.criteria.descriptions());
    let is_timeout_known = waiting.is_timeout_known;
    let mut operation = Operation::new(call.clone(), redactor, waiting, context.defaults.ready_timeout);
    operation.run_secrets = Arc::clone(&context.run.secrets);
    let Some(inputs) = inputs.filter(|_| problems.is_empty()) else {
        return Err(operation.reason(Problem::join(&problems, "\n")));
    };
    if is_timeout_known && let Some(problem) = operation.waiting.check_stable_for(operation.timeout) {
        return Err(operation.reason(problem));
    }
    warnings.iter().filter(|_| shows_warnings).for_each(|warning| operation.warn(warning));
    Ok((operation, inputs, raw))
}
