//! What a `Command` takes and gives, and the mistakes in it.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::lifecycle::{Check, Checkable, check_positive_duration};
use crate::pulumi::{Input, Path};
use crate::waiter::{Cadence, Timing};

const DEFAULT_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs a program where Pulumi runs, again and again, until it exits with 0 and the `readyConditions` hold. It is a
/// probe, so it should change nothing. A preview does not run it, and a refresh does only with `recheck`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The program and its arguments, which no shell reads. Give either this or `script`.
    #[schemars(extend("x-empty-is-absent" = true, "x-csharp-name" = "Arguments"))]
    pub command: Input<Option<Vec<String>>>,
    /// A script for `/bin/sh -e`, or on Windows a line for `cmd /C`.
    pub script: Input<Option<String>>,
    /// Environment variables to add to Pulumi's own.
    pub environment: Input<Option<BTreeMap<String, String>>>,
    /// The working directory. The default is the project's.
    pub dir: Input<Option<String>>,
    /// What each run gets on its standard input.
    pub stdin: Input<Option<String>>,
    /// The exit codes that mean success. The default is 0 alone.
    #[schemars(with = "Input<Option<Vec<i32>>>")]
    pub expect_exit_codes: Input<Option<Vec<Option<i32>>>>,
    /// How long one run may take before it is ended, with all that it has started. The default is `1m`.
    attempt_timeout: Input<Option<String>>,
    /// Whether what the program prints is secret, and so never shown.
    pub secret_output: Input<Option<bool>>,
    #[serde(flatten)]
    pub cadence: Cadence,
    #[serde(flatten)]
    pub timing: Timing,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Outputs {
    /// The run that passed: `exitCode`, `stdout` and `stderr` (at most 64 KiB of each, without line breaks at the end),
    /// and `json` if `stdout` is JSON and no longer than that. It is secret if any input is, or with `secretOutput`.
    #[schemars(extend("x-observed" = true, "x-secret-with" = ["*"]))]
    pub status: Json,
}

impl Inputs {
    pub fn attempt_timeout(&self) -> Duration {
        check_positive_duration(&self.attempt_timeout, &mut Vec::new()).unwrap_or(DEFAULT_ATTEMPT_TIMEOUT)
    }

    /// Whether the program is given a secret, so that what it prints may be one too.
    pub fn may_print_secrets(&self) -> bool {
        let given = [self.command.marks(), self.script.marks(), self.environment.marks(), self.stdin.marks()];
        *self.secret_output == Some(true) || given.iter().any(|input| input.holds_secret())
    }

    /// A secret that was put into a longer text has made all of it secret, so nobody knows which words to redact.
    pub fn has_secret_script(&self) -> bool {
        let is_script =
            |(path, text): (Path, &String)| self.command.marks().holds_secret_at(&path) && text.contains(' ');
        self.script.marks().holds_secret() || self.command.known_items().any(is_script)
    }

    fn fault_of_script(&self) -> Option<&'static str> {
        let script = self.script.get()?.trim();
        let interpreter = script.strip_prefix("#!").and_then(|rest| rest.lines().next());
        if cfg!(windows) {
            script
                .contains('\n')
                .then_some("must be one line on Windows, where cmd would skip the others; join them with &&")
        } else if script.contains("\r\n") {
            Some("has Windows' line ends, which /bin/sh cannot read")
        } else {
            let is_sh = |line: &str| line.split(['/', ' ']).any(|word| word == "sh");
            let advice = "is always run by /bin/sh; for another interpreter use command, as in [bash, -c, SCRIPT]";
            interpreter.is_some_and(|line| !is_sh(line)).then_some(advice)
        }
    }

    fn check_text(&self, check: &mut Check) {
        let arguments = self.command.known_items();
        let others =
            [&self.script, &self.dir].into_iter().filter_map(|input| Some((input.path().clone(), input.get()?)));
        for (path, _) in arguments.chain(others).filter(|(_, text)| text.contains('\0')) {
            check.refuse_at(path, "must not hold a NUL character");
        }
        for (name, value) in self.environment.iter().flatten() {
            let path = self.environment.path_of_entry(name);
            if name.is_empty() || name.contains(['=', '\0']) {
                check.refuse_at(path, "a variable's name must not be empty, or hold \"=\"");
            } else if value.contains('\0') {
                check.refuse_at(path, "must not hold a NUL character");
            }
        }
    }
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        check.exactly_one(&Path::default(), &[("command", self.command.marks()), ("script", self.script.marks())]);
        let program = self.command.path().index(0);
        if self.command.known_items().any(|(path, text)| path == program && text.trim().is_empty()) {
            check.refuse_at(program, "must name a program");
        }
        for input in [&self.script, &self.dir] {
            if input.get().is_some_and(|text| text.trim().is_empty()) {
                check.refuse(input, "must not be empty");
            }
        }
        self.check_text(check);
        if let Some(mistake) = self.fault_of_script() {
            check.refuse(&self.script, mistake);
        }
        if self.expect_exit_codes.get().is_some_and(Vec::is_empty) {
            check.refuse(&self.expect_exit_codes, "is empty, so no run could pass");
        }
        for (path, code) in self.expect_exit_codes.known_items() {
            if cfg!(unix) && code.is_some_and(|code| u8::try_from(code).is_err()) {
                check.refuse_at(path, "must be from 0 to 255");
            }
        }
        check_positive_duration(&self.attempt_timeout, &mut check.problems);
        self.cadence.check(check);
        self.timing.check(check);
    }
}
