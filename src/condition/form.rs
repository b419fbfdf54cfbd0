//! Conditions as they are compiled.

use super::cel::Expression;
use super::json_path::JsonPath;
use super::operator::Operator;
use super::probe::Probe;
use super::spec::Quantifier;

/// What a wait is for, and what ends it early.
#[derive(Clone, Debug, Default)]
pub struct Criteria {
    pub ready: Vec<Condition>,
    pub fail: Vec<Condition>,
}

#[derive(Clone, Debug)]
pub struct Condition {
    /// Its property path, such as `readyConditions[0].anyOf[1]`.
    pub(super) at: String,
    pub(super) form: Form,
    /// Part of it is secret, so neither its operand nor what was seen may be shown.
    pub(super) secret: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Entry {
        r#type: String,
        status: String,
        reason: Option<String>,
        quantifier: Quantifier,
    },
    /// The word that was asked for, then those that imply it.
    Phase(Vec<String>),
    Path {
        path: JsonPath,
        operator: Operator,
        quantifier: Quantifier,
    },
    Probe(Probe),
    Cel(Expression),
    Healthy,
    AnyOf(Vec<Condition>),
    AllOf(Vec<Condition>),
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
