//! What an `Endpoint` waits for.

use anyhow::Result;
use serde_json::json;

use super::address::Address;
use super::answer::Answer;
use super::client::Client;
use super::inputs::{Inputs, Outputs, check_fields};
use crate::condition::{Criteria, Judgement, Snapshot, Verdict, Vocabulary};
use crate::lifecycle::{Description, Operation, Readiness};
use crate::pulumi::{Path, Value};
use crate::wait::{FIRST_TIME_LIMIT, Polled, Polling};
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

    const DESCRIPTION: Description =
        Description { readiness: Some(Readiness::of(VOCABULARY)), ..Description::of("ready:index:Endpoint") };

    fn repetition(inputs: &Inputs) -> Option<&Repetition> {
        Some(&inputs.repetition)
    }

    fn validate(operation: &Operation, inputs: &Inputs) -> Result<()> {
        inputs.url.known().map_or(Ok(()), |url| check_fields(&Address::parse(url)?, operation.criteria()))
    }

    fn conceal(_: &Value, outputs: &mut Value) {
        outputs.conceal(&Path::of(&["status", "headers", "set-cookie"]));
    }

    async fn locate(&self, _: &Operation, inputs: &Inputs, _: Option<Earlier<'_, ()>>) -> Result<((), Client)> {
        Ok(((), Client::new(inputs)?))
    }

    async fn wait(&self, operation: &Operation, inputs: &Inputs, ((), client): (&mut (), Client)) -> Result<Outputs> {
        let mut last_body = None;
        let goal = |answer: &Answer| {
            let body = answer.status.as_ref().and_then(|status| status["body"].as_str());
            last_body = body.filter(|body| body.len() <= LONGEST_SHOWN_BODY).map(str::to_owned);
            judge(inputs, &client, operation.criteria(), answer)
        };
        let waited =
            operation.wait_until_ready(&mut Polling::new(&client, inputs.interval(&mut Vec::new())), goal).await;
        if let Some(body) = last_body.filter(|_| waited.is_err() && !inputs.asks_in_secret()) {
            operation.show_log("the body of the last answer", &body);
        }
        Ok(Outputs::of(waited?.status.unwrap_or_default()))
    }

    async fn look(&self, operation: &Operation, inputs: &Inputs, (): &()) -> Result<Option<Sighting<Self>>> {
        let client = Client::new(inputs).inspect_err(|error| operation.warn(format!("not refreshed: {error:#}")));
        let Ok(client) = client else { return Ok(None) };
        // There is only this one attempt, so it gets more time than the first of a wait.
        let answer = client.attempt(FIRST_TIME_LIMIT * 3).await;
        let judgement = judge(inputs, &client, operation.criteria(), &answer);
        Ok(Some(Sighting { outputs: Outputs::of(answer.status.unwrap_or_default()), judgement, place: () }))
    }
}

fn judge(inputs: &Inputs, client: &Client, criteria: &Criteria, answer: &Answer) -> Judgement {
    let has_conditions = !criteria.ready.is_empty() || !criteria.fail.is_empty();
    let judgement = answer.status.as_ref().filter(|_| has_conditions).map_or(Judgement::READY, |status| {
        let document = json!({"status": status});
        criteria.judge(&Snapshot { confidential: inputs.asks_in_secret(), ..Snapshot::of(&document) })
    });
    match &answer.obstacle {
        Some(obstacle) if judgement.verdict != Verdict::Failed => {
            let name =
                if inputs.url.marks().holds_secret() { "the endpoint".to_owned() } else { client.address.to_string() };
            Judgement::pending(format!("{name} {}", client.wanted()), obstacle)
        }
        _ => judgement,
    }
}
