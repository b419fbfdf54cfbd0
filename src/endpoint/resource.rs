//! What an `Endpoint` waits for.

use anyhow::Result;

use super::address::Address;
use super::answer::Answer;
use super::client::Client;
use super::inputs::{Inputs, Outputs, check_fields};
use super::judging::{credentials_in, judge};
use crate::condition::Vocabulary;
use crate::lifecycle::{Description, Operation, Readiness};
use crate::pulumi::{Path, Value};
use crate::wait::{Polled, Polling, SINGLE_TIME_LIMIT};
use crate::waiter::{Earlier, Repetition, Sighting, Waiter};

const VOCABULARY: Vocabulary = Vocabulary { roots: &["status"], is_plain_data: true, ..Vocabulary::OPEN };
/// A longer body is more likely a web page than a reason.
const LONGEST_SHOWN_BODY: usize = 1000;

pub struct Endpoint;

impl Waiter for Endpoint {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type Place = ();
    type Link = Client;

    const DESCRIPTION: Description = Description {
        readiness: Some(Readiness { holds_at_delete: true, ..Readiness::of(VOCABULARY) }),
        ..Description::of("ready:index:Endpoint")
    };

    fn repetition(inputs: &Inputs) -> &Repetition {
        &inputs.timing.repetition
    }

    fn is_at_delete(inputs: &Inputs) -> bool {
        inputs.timing.is_at_delete()
    }

    fn validate(operation: &Operation, inputs: &Inputs) -> Result<()> {
        inputs.url.known().map_or(Ok(()), |url| check_fields(&Address::parse(url)?, operation.criteria()))
    }

    fn conceal(_: &Value, outputs: &mut Value) {
        for keys in credentials_in(&outputs.to_json()["status"]) {
            outputs.conceal(&Path::of(&[&["status"], keys].concat()));
        }
    }

    async fn locate(&self, operation: &Operation, inputs: &Inputs, _: Option<Earlier<'_, ()>>) -> Result<((), Client)> {
        Ok(((), Client::new(inputs, operation.criteria())?))
    }

    async fn wait(&self, operation: &Operation, inputs: &Inputs, ((), client): (&mut (), Client)) -> Result<Outputs> {
        Ok(Outputs::of(wait(operation, inputs, &client).await?.status))
    }

    async fn look(&self, operation: &Operation, inputs: &Inputs, (): &()) -> Result<Option<Sighting<Self>>> {
        let client = Client::new(inputs, operation.criteria());
        let client = client.inspect_err(|error| operation.warn(format!("not refreshed: {error:#}")));
        let Ok(client) = client else { return Ok(None) };
        let answer = client.attempt(SINGLE_TIME_LIMIT).await;
        let judgement = judge(inputs, &client, operation.criteria(), &answer);
        Ok(Some(Sighting { outputs: Outputs::of(answer.status), judgement, place: () }))
    }

    async fn wait_at_delete(&self, operation: &Operation, inputs: &Inputs, (): &()) -> Result<()> {
        wait(operation, inputs, &Client::new(inputs, operation.criteria())?).await.map(drop)
    }
}

async fn wait(operation: &Operation, inputs: &Inputs, client: &Client) -> Result<Answer> {
    let mut last_body = None;
    let goal = |answer: &Answer| {
        let body = answer.status.as_ref().and_then(|status| status["body"].as_str());
        last_body = body.filter(|body| body.len() <= LONGEST_SHOWN_BODY).map(str::to_owned);
        judge(inputs, client, operation.criteria(), answer)
    };
    let waited = operation.wait_until_ready(&mut Polling::new(client, inputs.cadence.interval()), goal).await;
    if let Some(body) = last_body.filter(|_| waited.is_err() && !inputs.asks_in_secret()) {
        operation.show_log("the body of the last answer", &body);
    }
    waited
}
