//! What `stopTimeout` and `allowRestart` mean.

use anyhow::{Result, ensure};

use crate::lifecycle::{Operation, parse_duration};
use crate::pulumi::{Path, Value};

pub const DEFAULT_STOP_SECONDS: u64 = 60;

pub fn stop_timeout_seconds(inputs: &Value) -> u64 {
    let given = inputs.text_at(&["stopTimeout"]).and_then(|text| parse_duration(text).ok());
    given.map_or(DEFAULT_STOP_SECONDS, |timeout| timeout.as_secs_f64().ceil() as u64)
}

pub fn warn_of_force(operation: &Operation, waited_seconds: u64) {
    operation.warn(format!("the guest did not shut down within {waited_seconds}s, so force is used"));
}

/// For preview: whether it is sure that the object is to run, and may not be restarted.
pub fn restart_is_refused(inputs: &Value, switch: &str) -> bool {
    let is_known = |key| inputs.is_known(&Path::of(&[key]));
    let is_allowed = inputs.field("allowRestart").is_some_and(|allowed| *allowed.revealed() == Value::Bool(true));
    is_known("allowRestart") && is_known(switch) && !is_allowed && !inputs.is_false(switch)
}

/// Fails if any inputs are named. `switch` is the one that says whether the object is to run.
pub fn refuse_restart(inputs: impl IntoIterator<Item = impl ToString>, switch: &str) -> Result<()> {
    let inputs: Vec<_> = inputs.into_iter().map(|input| input.to_string()).collect();
    ensure!(
        inputs.is_empty(),
        "{}: this change needs a restart. Set allowRestart to allow it, or set {switch} to false",
        inputs.join(", ")
    );
    Ok(())
}
