//! The tests that a `jsonPath` condition makes of one value.

use std::fmt;

use regex::{Regex, RegexBuilder};
use serde_json::Value as Json;

use super::compare::{equal, exists, number, text};

const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub enum Operator {
    Equals(Json),
    NotEquals(Json),
    OneOf(Vec<Json>),
    Matches { pattern: String, whole: Regex },
    Within { least: Option<f64>, most: Option<f64> },
    Exists(bool),
}

impl Operator {
    /// The error gives the cause without quoting the pattern, which may be secret.
    pub fn matching(pattern: &str) -> Result<Self, String> {
        let compile = |pattern: &str| RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN_BYTES).build();
        // Alone first, so that `a)|(b` cannot break out of the anchors.
        match compile(pattern).and_then(|_| compile(&format!(r"\A(?:{pattern})\z"))) {
            Ok(whole) => Ok(Self::Matches { pattern: pattern.to_owned(), whole }),
            Err(regex::Error::CompiledTooBig(_)) => Err("the regular expression is too complex".to_owned()),
            Err(error) => {
                let explanation = error.to_string();
                let cause = explanation.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Err(format!("not a valid regular expression: {cause}"))
            }
        }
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
