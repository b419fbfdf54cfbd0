//! Puts a resource's outputs together, and marks every secret among them.

use serde_json::json;

use super::context::Context;
use super::private::{self, Private};
use crate::lifecycle::resource::Resource;
use crate::pulumi::{Flag, Path, Redactor, Value};

/// What the outputs are made of.
pub struct Parts<'a, R: Resource> {
    pub inputs: &'a Value,
    /// What the resource has computed, or null.
    pub computed: &'a Value,
    /// Whether `computed` comes from a snapshot that passed the conditions.
    pub has_passed: bool,
    /// The outputs from before, or null.
    pub earlier: &'a Value,
    pub state: &'a R::State,
}

fn echo<R>(context: &Context<R>, inputs: &Value) -> Value {
    inputs.filtered(|key, _| context.outputs.has(key))
}

/// The outputs before anything is done: the inputs are repeated, and all the others are unknown. So is one that
/// comes from a snapshot and has an input's name.
pub fn unknown<R>(context: &Context<R>, inputs: &Value) -> Value {
    let mut outputs = echo(context, inputs);
    let own = &context.own_outputs;
    for key in own.keys().filter(|key| inputs.field(key).is_none() || own.is(key, Flag::Observed)) {
        outputs.set(&Path::of(&[key]), Value::Unknown);
    }
    outputs
}

/// An output that comes from a snapshot is only ever taken from one that passed.
pub fn compose<R: Resource>(context: &Context<R>, parts: &Parts<R>, private: Private, redactor: &Redactor) -> Value {
    let (declared, mut outputs) = (&context.own_outputs, echo(context, parts.inputs));
    for key in declared.keys() {
        let is_current = *parts.computed != Value::Null && (parts.has_passed || !declared.is(key, Flag::Observed));
        let source = if is_current { parts.computed } else { parts.earlier };
        if let Some(mut output) = source.field(key).filter(|output| **output != Value::Null).cloned() {
            if !declared.is(key, Flag::Public) {
                redactor.conceal_copies(&mut output);
            }
            outputs.set(&Path::of(&[key]), output);
        }
    }
    mark_secrets(context, Some(parts.state), parts.inputs, &mut outputs);
    // A digest can outlast its secret among the inputs, as that of a `once` step does.
    let has_had_secrets = private::is_secret(parts.earlier)
        || !private.former_secrets.is_empty()
        || [parts.inputs, &outputs].iter().any(|values| !values.secret_paths().is_empty());
    // An unfinished resource's inputs are older than its secrets, and a refresh learns of those from this mark.
    let holds_digests = |at| json!(parts.state).pointer(at).is_some_and(|part| !part.is_null());
    let may_reveal =
        has_had_secrets && (private.unfinished.is_some() || R::DESCRIPTION.digests_at.is_some_and(holds_digests));
    let private = private.with_state(parts.state);
    let is_secret = may_reveal || redactor.finds_secret_in(&private.state);
    private.store(&mut outputs, is_secret);
    outputs
}

pub fn mark_secrets<R: Resource>(context: &Context<R>, state: Option<&R::State>, inputs: &Value, outputs: &mut Value) {
    R::conceal(state, inputs, outputs);
    outputs.conceal_like(inputs);
    context.outputs.conceal(inputs, outputs);
}
