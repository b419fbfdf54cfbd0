//! The conditions that a snapshot alone cannot answer. The back end tries them, and hands the judge the results.

use std::fmt;

use super::compile::Form;
use super::{Condition, Criteria};

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Command(Vec<String>),
    TcpPort(u16),
}

#[derive(Clone, Debug)]
pub struct ProbeResult {
    pub passed: bool,
    pub seen: String,
    /// The last line that a command printed.
    pub output: String,
}

/// What a back end has to look at, so that it need not look at the rest.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub types: Vec<String>,
    pub probes: Vec<Probe>,
    /// A path may read any part of the object.
    pub anything: bool,
    pub health_rule: bool,
}

impl Criteria {
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        self.ready.iter().chain(&self.fail).for_each(|condition| needs.add(condition));
        needs
    }
}

impl Needs {
    pub fn has_type(&self, r#type: &str) -> bool {
        self.types.iter().any(|needed| needed == r#type)
    }

    fn add(&mut self, condition: &Condition) {
        match &condition.form {
            Form::Entry { r#type, .. } => self.types.push(r#type.clone()),
            Form::Probe(probe) if !self.probes.contains(probe) => self.probes.push(probe.clone()),
            Form::Probe(_) | Form::Phase(_) => {}
            Form::AnyOf(inner) | Form::AllOf(inner) => inner.iter().for_each(|condition| self.add(condition)),
            Form::Healthy => self.health_rule = true,
            _ => self.anything = true,
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(arguments) => write!(out, "`{}` to succeed", arguments.join(" ")),
            Self::TcpPort(port) => write!(out, "port {port} to accept a connection"),
        }
    }
}

impl ProbeResult {
    pub fn failed(seen: impl Into<String>) -> Self {
        Self { passed: false, seen: seen.into(), output: String::new() }
    }
}
