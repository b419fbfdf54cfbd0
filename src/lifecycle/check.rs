//! What a resource can report and ask for while it checks its inputs.

use crate::pulumi::{Input, Path, Problem};

#[derive(Default)]
pub struct Check {
    pub problems: Vec<Problem>,
    pub(super) is_auto_named: bool,
    pub(super) secret: Vec<Path>,
    /// The name, and whether it is secret.
    pub(super) name: Option<(String, bool)>,
    pub(super) waits: Waits,
    pub(super) missing_health_rule: Option<String>,
}

/// When the resource waits at all. Fail conditions that nothing would test are a mistake.
#[derive(Default)]
pub enum Waits {
    #[default]
    Always,
    WithReadyConditions,
    /// For this reason.
    Never(String),
}

impl Check {
    pub fn refuse<T>(&mut self, input: &Input<T>, message: impl Into<String>) {
        self.problems.push(input.problem(message));
    }

    pub fn refuse_at(&mut self, path: Path, message: impl Into<String>) {
        self.problems.push(Problem::new(path, message));
    }

    /// Makes an input secret although the program has not.
    pub fn conceal(&mut self, path: Path) {
        self.secret.push(path);
    }

    pub fn is_auto_named(&self) -> bool {
        self.is_auto_named
    }

    /// Uses a name that another input gives, instead of the automatic one.
    pub fn name_it(&mut self, name: String, is_secret: bool) {
        self.name = Some((name, is_secret));
    }

    pub fn waits(&mut self, waits: Waits) {
        self.waits = waits;
    }

    /// Has `healthy` refused with this message.
    pub fn lacks_health_rule(&mut self, why: String) {
        self.missing_health_rule = Some(why);
    }
}
