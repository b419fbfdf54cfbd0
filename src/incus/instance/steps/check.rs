//! Finds the mistakes in a list of steps.

use super::progress::listed;
use crate::condition::Condition;
use crate::incus::VOCABULARY;
use crate::lifecycle::{check_duration, compile_conditions};
use crate::pulumi::{Path, Problem, Value};

struct Checker<'a> {
    inputs: &'a Value,
    problems: Vec<Problem>,
}

pub fn check(inputs: &Value) -> Vec<Problem> {
    let mut checker = Checker { inputs, problems: Vec::new() };
    let names: Vec<_> = listed(inputs).iter().map(|step| step.text_at(&["name"])).collect();
    for index in 0..names.len() {
        let at = Path::of(&["steps"]).index(index);
        checker.identity(&at, names[index], &names[..index]);
        checker.exactly_one(&at, &["file", "run", "waitFor"]);
        checker.file(&at.key("file"));
        checker.run(&at.key("run"));
        checker.not_empty(&at.key("waitFor"));
        compile_wait(inputs, index, &mut checker.problems);
    }
    checker.problems
}

pub fn compile_wait(inputs: &Value, index: usize, problems: &mut Vec<Problem>) -> Vec<Condition> {
    let at = Path::of(&["steps"]).index(index).key("waitFor");
    compile_conditions(inputs, VOCABULARY, problems, |compiler, specs| {
        compiler.ready_conditions(&specs(&at), &at.to_string())
    })
}

/// What YAML makes of a bare 0644 and the other usual modes. Nobody means these, and "0420" still says so.
const DECIMAL_SLIPS: [&str; 9] = ["256", "320", "365", "416", "420", "432", "436", "504", "511"];

/// Takes `0644` and `644`. Incus drops the setuid, setgid and sticky bits.
pub fn parse_mode(text: &str) -> Option<u32> {
    let is_octal = matches!(text.len(), 3 | 4) && text.bytes().all(|digit| digit.is_ascii_digit());
    u32::from_str_radix(text, 8).ok().filter(|mode| is_octal && *mode <= 0o777 && !DECIMAL_SLIPS.contains(&text))
}

impl<'a> Checker<'a> {
    fn refuse(&mut self, at: Path, message: impl Into<String>) {
        self.problems.push(Problem::new(at, message));
    }

    fn text(&self, at: &Path) -> Option<&'a str> {
        self.inputs.get(at)?.as_text()
    }

    fn identity(&mut self, at: &Path, name: Option<&str>, earlier: &[Option<&str>]) {
        match name {
            Some("") => self.refuse(at.key("name"), "must not be empty"),
            Some(_) if matches!(self.inputs.get(&at.key("name")), Some(Value::Secret(_))) => {
                self.refuse(at.key("name"), "cannot be secret: it is a key of stepResults");
            }
            Some(name) if earlier.contains(&Some(name)) => {
                self.refuse(at.key("name"), format!("an earlier step is named \"{name}\" too"))
            }
            _ => {}
        }
        let after = self.inputs.get(&at.key("rerunAfter")).map_or(&[][..], Value::items);
        for (index, other) in after.iter().enumerate().filter_map(|(index, other)| Some((index, other.as_text()?))) {
            if !earlier.contains(&Some(other)) && !earlier.contains(&None) {
                self.refuse(at.key("rerunAfter").index(index), format!("no earlier step is named \"{other}\""));
            }
        }
        if self.inputs.get(&at.key("once")).is_some_and(|once| *once.revealed() == Value::Bool(true)) {
            for key in ["triggers", "rerunAfter"] {
                if self.inputs.get(&at.key(key)).is_some_and(|list| !list.items().is_empty()) {
                    self.refuse(at.key(key), "does not go with once");
                }
            }
        }
    }

    /// A key that is not known yet may still turn out absent.
    fn exactly_one(&mut self, at: &Path, keys: &[&str]) {
        let Some(holder) = self.inputs.get(at).filter(|holder| *holder.revealed() != Value::Unknown) else { return };
        let given: Vec<_> = keys.iter().copied().filter(|key| holder.field(key).is_some()).collect();
        let known: Vec<_> = given
            .iter()
            .copied()
            .filter(|key| holder.field(key).map(Value::revealed) != Some(&Value::Unknown))
            .collect();
        if given.is_empty() {
            self.refuse(at.clone(), format!("needs one of {}", keys.join(", ")));
        } else if known.len() > 1 {
            self.refuse(at.clone(), format!("takes only one of {}", known.join(" and ")));
        }
    }

    fn not_empty(&mut self, at: &Path) {
        if self.inputs.get(at).is_some_and(|list| *list.revealed() == Value::List(Vec::new())) {
            self.refuse(at.clone(), "must not be empty");
        }
    }

    fn file(&mut self, at: &Path) {
        self.exactly_one(at, &["content", "source", "archive"]);
        let is_archive = self.inputs.get(&at.key("archive")).is_some();
        match self.text(&at.key("path")) {
            Some(path) if !path.starts_with('/') => self.refuse(at.key("path"), "must be absolute"),
            Some(path) if path.split('/').any(|name| name == "..") => {
                self.refuse(at.key("path"), "must not contain \"..\"")
            }
            Some(path) if path.contains('\0') => self.refuse(at.key("path"), "must not contain a NUL character"),
            Some(path) if path.ends_with('/') && !is_archive => {
                self.refuse(at.key("path"), "must name a file, not a folder")
            }
            _ => {}
        }
        if self.text(&at.key("mode")).is_some_and(|mode| parse_mode(mode).is_none()) {
            self.refuse(
                at.key("mode"),
                "must be octal text from \"000\" to \"0777\", such as \"0644\"; in YAML, put it in quotes",
            );
        }
    }

    fn run(&mut self, at: &Path) {
        self.exactly_one(at, &["command", "script"]);
        self.not_empty(&at.key("command"));
        if check_duration(self.inputs, &at.key("timeout"), &mut self.problems).is_some_and(|timeout| timeout.is_zero())
        {
            self.refuse(at.key("timeout"), "must be longer than zero; leave it out for no limit");
        }
        for (name, _) in self.inputs.get(&at.key("environment")).into_iter().flat_map(Value::entries) {
            if name.is_empty() || name.contains('=') {
                self.refuse(at.key("environment").key(name), "is not the name of a variable");
            }
        }
    }
}
