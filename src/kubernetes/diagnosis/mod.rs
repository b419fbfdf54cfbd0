//! Finds the root cause of a slow wait, by following owner references and other links. But for `podsStuckFor`, which
//! asks for it, nothing here changes a verdict.

mod advice;
mod cause;
mod claims;
mod collections;
mod containers;
mod deleted;
mod errands;
mod evidence;
mod excerpt;
mod inquiry;
mod lacking;
mod logs;
mod makers;
mod missing;
mod nodes;
mod owners;
mod pods;
mod probes;
mod progress;
mod report;
mod roots;
mod scheduling;
mod search;
mod source;
mod stuck;
mod surveying;
mod terminating;
#[cfg(test)]
mod tests;
mod trace;
mod tracer;
mod webhook;

pub use advice::Role;
pub use report::Diagnosis;
pub use source::{Diagnosed, judgement_to_explain};
pub use terminating::what_is_left_in;
pub use webhook::warn_of_webhook;
