//! The condition language: compiles conditions, and judges a JSON snapshot by them. No I/O and no clock.

mod cel;
mod compare;
mod compile;
mod cost;
mod freshness;
pub mod health;
mod json_path;
mod judge;
mod operator;
mod pattern;
mod probe;
mod reading;
mod spec;
#[cfg(test)]
mod tests;
mod verdict;
mod vocabulary;

pub use compile::{Compiler, Condition, Criteria, Mistake, Source};
pub use freshness::reports_generation;
pub use json_path::JsonPath;
pub use judge::Snapshot;
pub use probe::{Needs, Probe, ProbeResult};
pub use spec::{Spec, Specs};
pub use verdict::{Finding, Judgement, Outcome, Verdict};
pub use vocabulary::Vocabulary;
