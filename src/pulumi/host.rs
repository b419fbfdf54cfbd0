//! The provider in whose process a component is constructed. Its children go to the same one.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::handler::{Call, Failure, Handlers, Stored};
use super::naming::NameSource;
use super::secrets::Reason;
use super::shape::Declaration;
use super::urn::Urn;
use super::value::Value;

/// The CLI takes no `--exclude` beside `--target`, so this is the way past such a wait.
pub(super) const SKIP_VARIABLE: &str = "READY_SKIP_UNTARGETED_WAITS";

#[derive(Clone)]
pub struct Host {
    /// `URN::ID`, by which the engine knows the provider.
    pub(super) reference: String,
    pub(super) handlers: Handlers,
    /// The URNs that the engine has checked. With `--target`, it checks only those that it may change.
    checked: Arc<Mutex<HashSet<String>>>,
}

/// A component's child, as the engine has answered its registration.
pub struct Child {
    pub(super) urn: String,
    /// Empty if it has not been created.
    pub(super) id: String,
    pub outputs: Value,
}

impl Child {
    /// The engine does not tell a component its old inputs, but the child's outputs repeat them.
    pub fn earlier_inputs(&self, declared: &Declaration) -> Value {
        self.outputs.filtered(|key, _| declared.has(key))
    }
}

impl Host {
    pub(super) fn new(reference: String, handlers: Handlers) -> Self {
        Self { reference, handlers, checked: Arc::default() }
    }

    pub(super) fn note_check(&self, urn: &str) {
        self.checked.lock().unwrap_or_else(PoisonError::into_inner).insert(urn.to_owned());
    }

    pub(super) fn is_left_out_by_target(&self, child: &Child) -> bool {
        !self.checked.lock().unwrap_or_else(PoisonError::into_inner).contains(&child.urn)
            && std::env::var_os(SKIP_VARIABLE).is_none_or(|value| value != "true")
            && std::env::var_os("PULUMI_OPTION_EXCLUDE").is_none_or(|urns| urns.is_empty())
            && may_have_targets(&engine_arguments())
    }

    /// Does the child's create or update without the engine, which stores nothing of it. Gives the outputs, if any was due.
    pub(super) async fn apply_unrecorded(
        &self,
        call: Call,
        child: &Child,
        [old_inputs, inputs]: [&Value; 2],
        is_preview: bool,
    ) -> Result<Option<Value>, Reason> {
        let handler = &self.handlers[Urn(&child.urn).token()];
        let (inputs, problems) = handler.check(&child.urn, inputs, inputs, &NameSource::Disabled);
        if let Some(problem) = problems.into_iter().next() {
            return Err(problem);
        }
        let old = Stored { id: child.id.clone(), inputs: old_inputs.clone(), outputs: child.outputs.clone() };
        let old = Some(old).filter(|old| !old.id.is_empty());
        if let Some(old) = &old {
            let diff = handler.diff(call.clone(), old.clone(), inputs.clone()).await?;
            if !diff.needs_update && diff.changes.is_empty() {
                return Ok(None);
            }
        }
        if is_preview {
            return Ok(Some(Value::Unknown));
        }
        match handler.apply(call, old, inputs, Vec::new()).await {
            Ok(stored) => Ok(Some(stored.outputs)),
            Err(Failure::Clean(reason) | Failure::Unfinished { reason, .. }) => Err(reason),
        }
    }
}

/// The engine also passes over a child in a destroy or a refresh that runs the program, and for `--exclude`. The
/// protocol does not tell these from `--target`, so its command line must.
fn may_have_targets(arguments: &[String]) -> bool {
    const UPDATES: [&str; 5] = ["up", "update", "preview", "pre", "watch"];
    const OTHERS: [&str; 4] = ["destroy", "down", "dn", "refresh"];
    let mut commands = arguments.iter().map(String::as_str).filter(|it| UPDATES.contains(it) || OTHERS.contains(it));
    commands.next().is_none_or(|command| UPDATES.contains(&command))
        && !arguments
            .iter()
            .any(|argument| ["--exclude", "-x"].contains(&argument.split('=').next().unwrap_or_default()))
}

/// Empty if they cannot be read.
fn engine_arguments() -> Vec<String> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let mut read = |pid| {
        let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        system.process(pid).map(|process| (process.parent(), process.cmd().to_vec()))
    };
    let engine = sysinfo::get_current_pid().ok().and_then(|own| read(own)?.0).and_then(read);
    engine.into_iter().flat_map(|(_, arguments)| arguments).map(|it| it.to_string_lossy().into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_update_without_exclusions_may_have_targets_and_so_may_an_unknown_command() {
        for (line, expected) in [
            ("pulumi up --target a", true),
            ("pulumi --cwd shop up --stack refresh -t a", true),
            ("pulumi up --target a --exclude-dependents", true),
            ("", true),
            ("pulumi up --exclude=a", false),
            ("pulumi destroy --run-program --stack up", false),
            ("pulumi refresh --run-program", false),
        ] {
            let arguments = Vec::from_iter(line.split_whitespace().map(str::to_owned));
            assert_eq!(may_have_targets(&arguments), expected, "{line}");
        }
    }
}
