//! The `run` step.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::sleep;

use super::file;
use super::results::StepResult;
use super::scope::Scope;
use super::spec::{OnFailure, Run};
use crate::condition::parse_duration;
use crate::incus::guest::{Command, Exit, Guest, SharedOutput};
use crate::lifecycle::Operation;
use crate::wait::spelled;

const STATUS_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// The exit code that the program `timeout` gives.
const TIMED_OUT: i64 = 124;
const NOT_FOUND: i64 = 127;

enum Stop {
    TimedOut(Duration),
    Interrupted(anyhow::Error),
}

pub async fn run(
    guest: &Guest<'_>,
    operation: &Operation,
    name: &str,
    run: &Run,
    is_secret: bool,
    scope: &Scope,
) -> Result<StepResult> {
    let mut retries_left = run.retries.unwrap_or(0);
    loop {
        let Exit { code, output } = attempt(guest, operation, name, run, is_secret).await?;
        let (exit_code, failure) = match code {
            Ok(0) => (0, None),
            Ok(NOT_FOUND) if run.command.get().is_some_and(|words| words.len() == 1 && words[0].contains(' ')) => {
                let hint = "command not found: give each argument as an item of its own, or use script";
                (NOT_FOUND, Some(format!("failed with exit code {NOT_FOUND} ({hint})")))
            }
            Ok(NOT_FOUND) => (NOT_FOUND, Some(format!("failed with exit code {NOT_FOUND} (command not found)"))),
            Ok(code) => (code, Some(format!("failed with exit code {code}"))),
            Err(Stop::TimedOut(timeout)) => {
                (TIMED_OUT, Some(format!("timed out after {}, and was killed", spelled(timeout))))
            }
            Err(Stop::Interrupted(reason)) => return Err(reason),
        };
        let result = StepResult {
            exit_code,
            stdout: output.stdout.without_cut_secrets(operation.redactor()),
            stderr: output.stderr.without_cut_secrets(operation.redactor()),
            truncated: output.stdout.truncated || output.stderr.truncated,
        };
        let Some(failure) = failure else { return Ok(result) };
        if retries_left > 0 {
            retries_left -= 1;
            operation.status(format!("step {name} {failure}; trying again"));
            tokio::select! {
                () = sleep(RETRY_PAUSE) => continue,
                reason = operation.interruption() => return Err(reason),
            }
        }
        let printed = output.mixed.redacted(operation);
        let failure = match printed.is_empty() {
            _ if is_secret => format!("{failure}; its output is secret"),
            true => format!("`{}` {failure}; it printed nothing", title(run)),
            false => format!("`{}` {failure}", title(run)),
        };
        if !is_secret {
            operation.show_redacted(format!("the last output of step \"{name}\""), &printed);
        }
        if *run.on_failure != Some(OnFailure::Continue) {
            let keeping = keep_failure(guest, operation, name, &result, scope.failure_path());
            let kept = if is_secret { None } else { operation.post_mortem(keeping).await.and_then(Result::ok) };
            bail!("{failure}{}", kept.unwrap_or_default());
        }
        operation.warn(format!("step \"{name}\" {failure}"));
        return Ok(result);
    }
}

/// The command, or the first line of the script.
fn title(run: &Run) -> String {
    let text = run.command.get().map(|arguments| arguments.join(" ")).or(run.script.get().cloned()).unwrap_or_default();
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    format!("{}{}", lines.next().unwrap_or_default(), if lines.next().is_some() { " …" } else { "" })
}

/// Writes a failed step's whole result into the guest, because the state of a failure has no room for it. Gives the
/// line that tells the user where it is.
async fn keep_failure(
    guest: &Guest<'_>,
    operation: &Operation,
    name: &str,
    result: &StepResult,
    path: String,
) -> Result<String> {
    let StepResult { exit_code, stdout, stderr, .. } = result;
    let text = format!("step: {name}\nexit code: {exit_code}\n\nstandard output:\n{stdout}\nstandard error:\n{stderr}");
    file::keep(guest, &path, operation.redactor().redact(text).as_str().to_owned().into()).await?;
    Ok(format!("\nIts whole result: incus file pull --project {} {}{path} -", guest.project, guest.name))
}

async fn attempt(
    guest: &Guest<'_>,
    operation: &Operation,
    name: &str,
    run: &Run,
    is_secret: bool,
) -> Result<Exit<Stop>> {
    let script = || ["/bin/sh", "-e", "-c"].into_iter().map(str::to_owned).chain(run.script.get().cloned()).collect();
    let command = Command {
        arguments: run.command.get().cloned().unwrap_or_else(script),
        environment: run.environment.get().cloned().unwrap_or_default(),
        stdin: run.stdin.get().cloned().unwrap_or_default(),
        cwd: run.cwd.get().cloned(),
        uid: run.uid.unwrap_or(0),
        gid: run.gid.unwrap_or(0),
    };
    let timeout = run.timeout.as_deref().and_then(|text| parse_duration(text).ok());
    let mut _tidying = None;
    let stop = async {
        let why = tokio::select! {
            () = sleep(timeout.unwrap_or_default()), if timeout.is_some() => Stop::TimedOut(timeout.unwrap_or_default()),
            reason = operation.interruption() => Stop::Interrupted(reason),
        };
        // On a slow link, killing the command takes longer than an interrupted operation is given.
        _tidying = Some(operation.tidy_up().await);
        why
    };
    let output = SharedOutput::default();
    let show_latest_line = async {
        let mut shown = None;
        loop {
            sleep(STATUS_INTERVAL).await;
            let line = output.last_whole_line().filter(|_| !is_secret);
            if let Some(line) = line.as_ref().filter(|_| line != shown) {
                operation.status(format!("step {name}: {line}"));
            }
            shown = line;
        }
    };
    tokio::select! {
        exit = guest.exec(&command, stop, &output) => exit,
        never = show_latest_line => never,
    }
}
