//! The input of the resources that wait by trying again and again.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::lifecycle::{Check, check_duration, check_positive_duration};
use crate::pulumi::Input;

#[derive(Deserialize, JsonSchema)]
pub struct Cadence {
    /// The longest time from the start of one attempt to the next, such as `500ms`. By default it grows to 2 s, from 1 s
    /// for a `Command` or an `Until` and from 100 ms for the others.
    interval: Input<Option<String>>,
}

impl Cadence {
    pub fn check(&self, check: &mut Check) {
        check_positive_duration(&self.interval, &mut check.problems);
    }

    pub fn interval(&self) -> Option<Duration> {
        check_duration(&self.interval, &mut Vec::new())
    }
}
