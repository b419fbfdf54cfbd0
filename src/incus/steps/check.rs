//! Finds the mistakes in a list of steps.

use super::spec::{File, Run, Step, parse_mode};
use crate::incus::guest::VOCABULARY;
use crate::lifecycle::{Check, check_duration, compile_conditions};
use crate::pulumi::{Input, Marks, Path};

pub fn check(steps: &Input<Option<Vec<Step>>>, check: &mut Check) {
    for (index, step) in steps.items().iter().enumerate() {
        check_identity(step, &steps.items()[..index], check);
        let kinds = [("file", step.file.marks()), ("run", step.run.marks()), ("waitFor", step.wait_for.marks())];
        exactly_one(&steps.path().index(index), &kinds, check);
        step.file.get().inspect(|file| check_file(file, step.file.path(), check));
        step.run.get().inspect(|run| check_run(run, step.run.path(), check));
        if step.wait_for.get().is_some_and(|list| list.0.as_array().is_some_and(Vec::is_empty)) {
            check.refuse(&step.wait_for, "must not be empty");
        }
        compile_conditions(&step.wait_for, VOCABULARY, &mut check.problems);
    }
}

fn check_identity(step: &Step, earlier: &[Step], check: &mut Check) {
    let earlier: Vec<_> = earlier.iter().map(|step| step.name.known()).collect();
    match step.name.known() {
        Some(name) if name.is_empty() => check.refuse(&step.name, "must not be empty"),
        Some(_) if step.name.marks().is_secret() => {
            check.refuse(&step.name, "cannot be secret: it is a key of stepResults")
        }
        Some(name) if earlier.contains(&Some(name)) => {
            check.refuse(&step.name, format!("an earlier step is named \"{name}\" too"))
        }
        _ => {}
    }
    for (at, other) in step.rerun_after.known_items() {
        if !earlier.contains(&Some(other)) && !earlier.contains(&None) {
            check.refuse_at(at, format!("no earlier step is named \"{other}\""));
        }
    }
    if step.runs_once() && !step.triggers.items().is_empty() {
        check.refuse(&step.triggers, "does not go with once");
    }
    if step.runs_once() && !step.rerun_after.items().is_empty() {
        check.refuse(&step.rerun_after, "does not go with once");
    }
}

/// An input that is not known yet may still turn out absent.
fn exactly_one(at: &Path, inputs: &[(&str, &Marks)], check: &mut Check) {
    let keys = |test: fn(&Marks) -> bool| {
        inputs.iter().filter(|(_, marks)| test(marks)).map(|(key, _)| *key).collect::<Vec<_>>()
    };
    if keys(Marks::is_given).is_empty() {
        check.refuse_at(at.clone(), format!("needs one of {}", keys(|_| true).join(", ")));
    } else if keys(Marks::is_surely_given).len() > 1 {
        check.refuse_at(at.clone(), format!("takes only one of {}", keys(Marks::is_surely_given).join(" and ")));
    }
}

fn check_file(file: &File, at: &Path, check: &mut Check) {
    exactly_one(
        at,
        &[("content", file.content.marks()), ("source", file.source.marks()), ("archive", file.archive.marks())],
        check,
    );
    match file.path.known() {
        Some(path) if !path.starts_with('/') => check.refuse(&file.path, "must be absolute"),
        Some(path) if path.split('/').any(|name| name == "..") => check.refuse(&file.path, "must not contain \"..\""),
        Some(path) if path.contains('\0') => check.refuse(&file.path, "must not contain a NUL character"),
        Some(path) if path.ends_with('/') && !file.archive.marks().is_given() => {
            check.refuse(&file.path, "must name a file, not a directory")
        }
        _ => {}
    }
    if file.mode.get().is_some_and(|mode| parse_mode(mode).is_none()) {
        check.refuse(
            &file.mode,
            "must be an octal string from \"000\" to \"0777\", such as \"0644\"; in YAML, put it in quotes",
        );
    }
}

fn check_run(run: &Run, at: &Path, check: &mut Check) {
    exactly_one(at, &[("command", run.command.marks()), ("script", run.script.marks())], check);
    if run.command.get().is_some_and(Vec::is_empty) {
        check.refuse(&run.command, "must not be empty");
    }
    if check_duration(&run.timeout, &mut check.problems).is_some_and(|timeout| timeout.is_zero()) {
        check.refuse(&run.timeout, "must be longer than zero; leave it out for no limit");
    }
    for (name, _) in
        run.environment.get().into_iter().flatten().filter(|(name, _)| name.is_empty() || name.contains('='))
    {
        check.refuse_at(run.environment.path().key(name), "is not the name of a variable");
    }
}
