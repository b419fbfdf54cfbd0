//! Durations among the inputs.

use std::time::Duration;

use crate::condition::parse_duration;
use crate::pulumi::{Input, Problem};

/// Gives the duration, if a valid one is known. Zero is left to the caller.
pub fn check_duration(input: &Input<Option<String>>, problems: &mut Vec<Problem>) -> Option<Duration> {
    parse_duration(input.get()?).map_err(|message| problems.push(input.problem(message))).ok()
}
