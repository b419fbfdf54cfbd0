//! The tests that a `jsonPath` condition makes of one value.

use std::fmt;

use serde_json::Value as Json;

use super::compare::{equal, exists, number, text};
use super::pattern::Pattern;

#[derive(Clone, Debug)]
pub enum Operator {
    Equals(Json),
    NotEquals(Json),
    OneOf(Vec<Json>),
    Matches { pattern: String, whole: Pattern },
    Within { least: Option<f64>, most: Option<f64> },
    Exists(bool),
}

impl Operator {
    pub fn matching(pattern: &str) -> Result<Self, String> {
        Ok(Self::Matches { pattern: pattern.to_owned(), whole: Pattern::whole(pattern)? })
    }

    pub fn passes(&self, value: &Json) -> bool {
        match self {
            Self::Equals(operand) => equal(value, operand),
            Self::NotEquals(operand) => exists(value) && !equal(value, operand),
            Self::OneOf(operands) => operands.iter().any(|operand| equal(value, operand)),
            Self::Matches { whole, .. } => text(value).is_some_and(|text| whole.is_match(&text)),
            Self::Within { least, most } => number(value).and_then(|number| number.as_f64()).is_some_and(|number| {
                least.is_none_or(|least| number >= least) && most.is_none_or(|most| number <= most)
            }),
            Self::Exists(wanted) => exists(value) == *wanted,
        }
    }

    pub fn passes_without_a_value(&self) -> bool {
        matches!(self, Self::Exists(false))
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Equals(operand) => write!(out, "= {operand}"),
            Self::NotEquals(operand) => write!(out, "!= {operand}"),
            Self::OneOf(operands) => write!(out, "in {}", Json::from(operands.clone())),
            Self::Matches { pattern, .. } => write!(out, "matching /{pattern}/"),
            Self::Within { least: Some(least), most: Some(most) } => write!(out, "from {least} to {most}"),
            Self::Within { least: Some(least), .. } => write!(out, ">= {least}"),
            Self::Within { most, .. } => write!(out, "<= {}", most.unwrap_or(f64::INFINITY)),
            Self::Exists(true) => out.write_str("to exist"),
            Self::Exists(false) => out.write_str("not to exist"),
        }
    }
}
