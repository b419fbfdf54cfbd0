//! The resource that waits for an `Until`. It is not in the schema, so no program declares one.

use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, bail};

use super::caller::{Answer, Caller, Function};
use super::inputs::{Inputs, Outputs};
use super::token::Token;
use crate::condition::{Judgement, Snapshot, Verdict, Vocabulary};
use crate::lifecycle::{Description, Operation, Readiness};
use crate::pulumi::{Invoker, Redactor, Value};
use crate::registry::Registry;
use crate::wait::{Polled, Polling, SINGLE_TIME_LIMIT};
use crate::waiter::{Earlier, Repetition, Sighting, Waiter};

pub const TOKEN: &str = "ready:index:UntilCall";
const VOCABULARY: Vocabulary = Vocabulary { has_any_keys: true, ..Vocabulary::OPEN };

/// By the child's URN. An invoker lasts only for one run, so it cannot be among the inputs.
static INVOKERS: LazyLock<Registry<OnceLock<Invoker>>> = LazyLock::new(Registry::default);

/// The component and its child are served by the same process.
pub fn lend(child_urn: &str, invoker: Invoker) {
    INVOKERS.forget(child_urn);
    INVOKERS.of(child_urn).get_or_init(|| invoker);
}

fn borrow(operation: &Operation) -> Option<Invoker> {
    INVOKERS.of(operation.urn()).get().cloned()
}

pub struct UntilCall;

impl Waiter for UntilCall {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type Place = ();
    type Link = Invoker;

    const DESCRIPTION: Description =
        Description { readiness: Some(Readiness::of(VOCABULARY)), ..Description::of(TOKEN) };

    fn repetition(inputs: &Inputs) -> &Repetition {
        &inputs.repetition
    }

    fn conceal(_: &Value, outputs: &mut Value) {
        Outputs::conceal(outputs);
    }

    async fn locate(&self, operation: &Operation, _: &Inputs, _: Option<Earlier<'_, ()>>) -> Result<((), Invoker)> {
        Ok((
            (),
            borrow(operation).context("it works only as the child of a ready:index:Until, with the same provider")?,
        ))
    }

    async fn wait(&self, operation: &Operation, inputs: &Inputs, ((), invoker): (&mut (), Invoker)) -> Result<Outputs> {
        let function = Function::new(invoker, Token::parse(&inputs.function)?, inputs.args.marked());
        let caller = Caller::of(&function);
        let mut calls = Polling::new(&caller, inputs.cadence.interval());
        // Some functions take a minute to fail, and what they last said is still the best reason meanwhile.
        let mut last_obstacle: Option<Judgement> = None;
        let goal = |answer: &Answer| match (answer, &last_obstacle) {
            (Answer::Outstanding, Some(obstacle)) => {
                obstacle.clone().with_notes(["the provider has not answered the latest call yet".to_owned()])
            }
            _ => {
                let judgement = judge(operation, inputs, answer);
                let is_obstacle = !judgement.is_ready() && !matches!(answer, Answer::Outstanding);
                last_obstacle = is_obstacle.then(|| judgement.clone());
                judgement
            }
        };
        match operation.wait_until_ready(&mut calls, goal).await? {
            Answer::Result(result) => Ok(Outputs::of(result, inputs, operation)),
            _ => bail!("the provider has a bug: the wait has passed without a result"),
        }
    }

    async fn look(&self, operation: &Operation, inputs: &Inputs, (): &()) -> Result<Option<Sighting<Self>>> {
        if !operation.is_told_to_recheck() {
            return Ok(None);
        }
        let Some(invoker) = borrow(operation) else {
            operation.warn("not rechecked: a refresh can call a function only with --run-program");
            return Ok(None);
        };
        let function = Function::new(invoker, Token::parse(&inputs.function)?, inputs.args.marked());
        let answer = Caller::of(&function).attempt(SINGLE_TIME_LIMIT).await;
        let judgement = judge(operation, inputs, &answer);
        let outputs = match answer {
            Answer::Result(result) if judgement.is_ready() => Outputs::of(result, inputs, operation),
            _ => Outputs::default(),
        };
        Ok(Some(Sighting { outputs, judgement, place: () }))
    }
}

fn judge(operation: &Operation, inputs: &Inputs, answer: &Answer) -> Judgement {
    // Secrets go first, because one with a line break would not be recognised afterwards.
    let one_line = |text| Vec::from_iter(operation.redactor().redact(text).as_str().split_whitespace()).join(" ");
    let wanted = format!("{} to succeed", *inputs.function);
    match answer {
        Answer::Result(result) => judge_result(operation, inputs, result),
        Answer::NotYet(error) => Judgement::pending(wanted, one_line(error)),
        Answer::Outstanding => Judgement::pending(wanted, "the provider has not answered yet"),
        Answer::Mistake(mistake) => Judgement::because(Verdict::Failed, one_line(mistake)),
    }
}

fn judge_result(operation: &Operation, inputs: &Inputs, result: &Value) -> Judgement {
    let (document, confidential) = (result.to_json(), inputs.args.marks().holds_secret());
    let mut judgement = operation.criteria().judge(&Snapshot { confidential, ..Snapshot::of(&document) });
    // The operation knows only the secrets among the inputs.
    let marked = Redactor::default().with_secrets_of(result);
    for text in judgement.conditions.iter_mut().flat_map(|finding| [&mut finding.seen, &mut finding.fact]) {
        *text = marked.redact(&text).to_string();
    }
    judgement
}
