//! Conditions as they are compiled.

use std::time::Duration;

use super::cel::Expression;
use super::json_path::JsonPath;
use super::operator::Operator;
use super::probe::Probe;
use super::spec::Quantifier;
use super::verdict::Judgement;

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
    PodsStuck(Duration),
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
    pub stuck_pods: bool,
    /// Those that conditions name, unless they are secret.
    pub fields: Vec<Field>,
}

/// A field of the object that a path or an expression names.
#[derive(Clone, Debug)]
pub struct Field {
    /// The property path of the condition.
    pub at: String,
    /// From the object's root. None stands for some members of a list or a map.
    pub keys: Vec<Option<String>>,
}

impl Condition {
    fn first_probe(&self) -> Option<&str> {
        match &self.form {
            Form::AnyOf(inner) | Form::AllOf(inner) => inner.iter().find_map(Self::first_probe),
            form => matches!(form, Form::Probe(_)).then_some(&self.at),
        }
    }

    /// What is valid in it, but probably not what was meant.
    pub fn warnings(&self) -> Vec<String> {
        match &self.form {
            Form::AnyOf(inner) | Form::AllOf(inner) => inner.iter().flat_map(Self::warnings).collect(),
            Form::Path { operator: Operator::OneOf(operands), .. } if matches!(&operands[..], [only] if only.is_array()) =>
            {
                vec![format!(
                    "{}.oneOf: its only item is a list, so the value must equal that whole list. To accept any of the \
                     items, remove one level of nesting; in C#, pass an array instead of a List. To compare with the \
                     whole list, use equals.",
                    self.at
                )]
            }
            _ => Vec::new(),
        }
    }
}

impl Criteria {
    pub const NONE: &Self = &Self { ready: Vec::new(), fail: Vec::new() };

    pub fn healthy() -> Self {
        Self { ready: vec![Condition { at: String::new(), form: Form::Healthy, secret: false }], fail: Vec::new() }
    }

    /// The same fail conditions, with `healthy` as the one ready condition.
    pub fn with_only_healthy(&self) -> Self {
        Self { fail: self.fail.clone(), ..Self::healthy() }
    }

    pub fn has_other_than_healthy(&self) -> bool {
        self.ready.iter().any(|condition| !matches!(condition.form, Form::Healthy))
    }

    /// The property path of the first condition that is a probe.
    pub fn first_probe(&self) -> Option<&str> {
        self.ready.iter().chain(&self.fail).find_map(Condition::first_probe)
    }

    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        self.ready.iter().chain(&self.fail).for_each(|condition| needs.add(condition));
        needs
    }

    /// Those of the conditions that keep the judgement from being ready.
    pub fn needs_of_unmet(&self, judgement: &Judgement) -> Needs {
        let is_unmet = |condition: &&Condition| judgement.unmet().any(|finding| finding.path == condition.at);
        let mut needs = Needs::default();
        self.ready.iter().chain(&self.fail).filter(is_unmet).for_each(|condition| needs.add(condition));
        needs
    }
}

impl Field {
    /// Says so if it lies in a key of `status` that is not among the known ones.
    pub fn unknown_status_key(&self, known: &[&str]) -> Option<String> {
        let [Some(root), Some(key), ..] = &self.keys[..] else { return None };
        (root == "status" && !known.contains(&key.as_str()))
            .then(|| format!("status has no key \"{key}\", only {}", known.join(", ")))
    }
}

impl Needs {
    pub fn has_type(&self, r#type: &str) -> bool {
        self.types.iter().any(|needed| needed == r#type)
    }

    /// A fail condition on a field that never comes would never hold, and nobody would notice.
    pub fn check_status_keys(&self, known: &[&str]) -> Result<(), String> {
        let mistake = |field: &Field| Some(format!("{}: {}", field.at, field.unknown_status_key(known)?));
        self.fields.iter().find_map(mistake).map_or(Ok(()), Err)
    }

    fn add(&mut self, condition: &Condition) {
        match &condition.form {
            Form::Entry { r#type, .. } => self.types.push(r#type.clone()),
            Form::Probe(probe) if !self.probes.contains(probe) => self.probes.push(probe.clone()),
            Form::Probe(_) | Form::Phase(_) => {}
            Form::AnyOf(inner) | Form::AllOf(inner) => inner.iter().for_each(|condition| self.add(condition)),
            Form::Healthy => self.health_rule = true,
            Form::PodsStuck(_) => self.stuck_pods = true,
            Form::Path { path, .. } => self.add_fields(condition, [path.leading_keys()]),
            Form::Cel(expression) => {
                let fields = expression.survey.selections().map(|keys| keys.iter().cloned().map(Some).collect());
                self.add_fields(condition, fields);
            }
        }
    }

    fn add_fields(&mut self, condition: &Condition, fields: impl IntoIterator<Item = Vec<Option<String>>>) {
        self.anything = true;
        let shown = fields.into_iter().filter(|_| !condition.secret);
        self.fields.extend(shown.map(|keys| Field { at: condition.at.clone(), keys }));
    }
}
