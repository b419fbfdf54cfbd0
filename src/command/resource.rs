//! What a `Command` waits for.

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::inputs::{Inputs, Outputs};
use super::runner::{MAX_OUTPUT_BYTES, Run, Runner, Stream};
use crate::condition::{Judgement, Snapshot, Verdict, Vocabulary, Wording};
use crate::lifecycle::{Description, Operation, Readiness};
use crate::pulumi::{Path, Value};
use crate::wait::{Polling, spelled, status_line};
use crate::waiter::{Earlier, Repetition, Sighting, Waiter, storable, with_last_word};

const VOCABULARY: Vocabulary = Vocabulary { roots: &["status"], is_plain_data: true, ..Vocabulary::OPEN };
const STATUS_KEYS: [&str; 4] = ["exitCode", "stdout", "stderr", "json"];
/// Enough for the lines that are shown, and little to redact at each attempt.
const SHOWN_BYTES: usize = 32 << 10;

pub struct Command;

impl Waiter for Command {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type Place = ();
    type Link = ();

    const DESCRIPTION: Description = Description {
        readiness: Some(Readiness { holds_at_delete: true, ..Readiness::of(VOCABULARY) }),
        ..Description::of("ready:index:Command")
    };

    fn repetition(inputs: &Inputs) -> &Repetition {
        &inputs.timing.repetition
    }

    fn is_at_delete(inputs: &Inputs) -> bool {
        inputs.timing.is_at_delete()
    }

    fn validate(operation: &Operation, _: &Inputs) -> Result<()> {
        operation.criteria().needs().check_status_keys(&STATUS_KEYS).map_err(anyhow::Error::msg)
    }

    fn conceal(inputs: &Value, outputs: &mut Value) {
        if inputs.field("secretOutput").is_some_and(|is_secret| is_secret.to_json() != false) {
            outputs.conceal(&Path::of(&["status"]));
        }
    }

    async fn locate(&self, _: &Operation, _: &Inputs, _: Option<Earlier<'_, ()>>) -> Result<((), ())> {
        Ok(((), ()))
    }

    async fn wait(&self, operation: &Operation, inputs: &Inputs, _: (&mut (), ())) -> Result<Outputs> {
        Ok(outputs_of(operation, &wait(operation, inputs).await?))
    }

    async fn look(&self, operation: &Operation, inputs: &Inputs, (): &()) -> Result<Option<Sighting<Self>>> {
        if !operation.is_told_to_recheck() {
            return Ok(None);
        }
        let run = Runner::new(inputs).run().await;
        let judgement = judge(operation, inputs, &run);
        if !judgement.is_ready() {
            show(operation, inputs, &Printed::by(operation, &run));
        }
        Ok(Some(Sighting { outputs: outputs_of(operation, &run), judgement, place: () }))
    }

    async fn wait_at_delete(&self, operation: &Operation, inputs: &Inputs, (): &()) -> Result<()> {
        wait(operation, inputs).await.map(drop)
    }
}

async fn wait(operation: &Operation, inputs: &Inputs) -> Result<Run> {
    let (runner, mut last) = (Runner::new(inputs), None);
    let goal = |run: &Run| {
        let (judgement, printed) = (judge(operation, inputs, run), last.insert(Printed::by(operation, run)));
        with_complaint(inputs, judgement, printed)
    };
    let waited = operation.wait_until_ready(&mut Polling::new(&runner, inputs.cadence.interval()), goal).await;
    waited.map_err(|error| {
        let unfinished = last.is_none().then(|| Judgement::pending(wanted(inputs), "its first run has not ended"));
        show(
            operation,
            inputs,
            &last.unwrap_or_else(|| Printed::on_stderr(operation, &runner.take_unfinished_stderr())),
        );
        with_last_word(error, unfinished)
    })
}

fn judge(operation: &Operation, inputs: &Inputs, run: &Run) -> Judgement {
    let pending = |fact: String| Judgement::pending(wanted(inputs), fact);
    let (status, is_cut) = match run {
        Run::NotStarted { why, is_final: true } => return Judgement::because(Verdict::Failed, why),
        Run::NotStarted { why, .. } => return pending(why.clone()),
        Run::Overdue { .. } => {
            return pending(format!("it was ended after {}, its attemptTimeout", spelled(inputs.attempt_timeout())));
        }
        Run::Ended { status, stdout, stderr } => (status, stdout.truncated || stderr.truncated),
    };
    let Some(code) = status.code() else { return pending(format!("it was ended by {status}")) };
    let criteria = operation.criteria();
    let judgement = match (criteria.needs().anything, is_cut) {
        (false, _) => Judgement::READY,
        (true, true) => {
            pending(format!("it prints more than {} MiB, which no condition can test", MAX_OUTPUT_BYTES >> 20))
        }
        (true, false) => {
            let document = json!({"status": status_of(run)});
            criteria.judge(&Snapshot { confidential: inputs.may_print_secrets(), ..Snapshot::of(&document) })
        }
    };
    if judgement.verdict == Verdict::Failed || expected_codes(inputs).contains(&code) {
        judgement
    } else {
        pending(format!("it exits with {code}"))
    }
}

fn expected_codes(inputs: &Inputs) -> Vec<i32> {
    inputs.expect_exit_codes.get().map_or_else(|| vec![0], |codes| codes.iter().flatten().copied().collect())
}

fn wanted(inputs: &Inputs) -> String {
    let name = inputs.command.items().first().map_or_else(|| "the script".to_owned(), |program| format!("`{program}`"));
    format!("{name} to exit with {}", Vec::from_iter(expected_codes(inputs).iter().map(i32::to_string)).join(" or "))
}

fn status_of(run: &Run) -> Json {
    let Run::Ended { status, stdout, stderr } = run else { return Json::Null };
    let [out, err] = [stdout, stderr].map(|stream| stream.text().trim_end_matches(['\r', '\n']).to_owned());
    let parsed = serde_json::from_str::<Json>(out.trim_start_matches('\u{feff}')).ok().filter(|_| !stdout.truncated);
    let mut status = json!({"exitCode": status.code(), "stdout": out, "stderr": err});
    if let Some(parsed) = parsed {
        status["json"] = parsed;
    }
    status
}

fn outputs_of(operation: &Operation, run: &Run) -> Outputs {
    let whole = status_of(run);
    let had_json = whole.get("json").is_some();
    let status = storable(whole, "stdout");
    if had_json && status.get("json").is_none() {
        operation.warn("the output status has no json, because what the program prints is too large to store");
    }
    Outputs { status }
}

/// The redacted end of the stream that is likeliest to say why a run has not passed.
struct Printed {
    stream: &'static str,
    lines: Vec<String>,
}

impl Printed {
    fn by(operation: &Operation, run: &Run) -> Self {
        match run {
            Run::Ended { status, stdout, stderr } if !status.success() && stderr.is_empty() => {
                Self { stream: "stdout", lines: stdout.redacted_end(operation, SHOWN_BYTES) }
            }
            Run::Ended { stderr, .. } | Run::Overdue { stderr } => Self::on_stderr(operation, stderr),
            Run::NotStarted { .. } => Self::on_stderr(operation, &Stream::default()),
        }
    }

    fn on_stderr(operation: &Operation, stderr: &Stream) -> Self {
        Self { stream: "stderr", lines: stderr.redacted_end(operation, SHOWN_BYTES) }
    }

    /// A program's complaints are redacted and shown, but its results only if it has been given no secret.
    fn may_be_shown(&self, inputs: &Inputs) -> bool {
        let can_be_redacted = *inputs.secret_output != Some(true) && !inputs.has_secret_script();
        if self.stream == "stderr" { can_be_redacted } else { !inputs.may_print_secrets() }
    }
}

fn show(operation: &Operation, inputs: &Inputs, printed: &Printed) {
    if printed.may_be_shown(inputs) {
        operation.show_redacted(format!("the end of its {}", printed.stream), &printed.lines);
    } else if inputs.has_secret_script() && !printed.lines.is_empty() {
        operation
            .warn("what it prints is not shown, because the script is secret; pass the secret in environment instead");
    }
}

/// Adds the program's last line to the status line alone, because Pulumi stores an error in the state.
fn with_complaint(inputs: &Inputs, judgement: Judgement, printed: &Printed) -> Judgement {
    let is_of_use = judgement.verdict == Verdict::Pending && printed.may_be_shown(inputs);
    let Some(line) = printed.lines.last().filter(|_| is_of_use) else { return judgement };
    let cause = Some(format!("{line}; {}", status_line(&judgement)));
    Judgement { wording: Some(Wording { cause, ..Wording::default() }.into()), ..judgement }
}
