//! The condition language: compiles conditions, and judges a JSON snapshot by them. No I/O and no clock.

mod cel;
mod compare;
mod compile;
mod cost;
mod duration;
mod form;
mod freshness;
pub mod health;
mod json_path;
mod judge;
mod operator;
mod pattern;
mod probe;
mod reading;
mod snapshot;
mod spec;
#[cfg(test)]
mod tests;
mod verdict;
mod vocabulary;

pub use compile::{Compiler, InputMarks, Mistake};
pub use duration::parse_duration;
pub use form::{Condition, Criteria, Field, Needs};
pub use freshness::reports_generation;
pub use json_path::JsonPath;
pub use probe::{HttpRequest, Probe, ProbeResult, is_expected, spelled_statuses};
pub use snapshot::Snapshot;
pub use spec::{Spec, Specs};
pub use verdict::{Finding, Judgement, Verdict, Wording};
pub use vocabulary::Vocabulary;
