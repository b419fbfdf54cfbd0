//! Judges one answer.

use serde_json::{Value as Json, json};

use super::address::holds_password;
use super::answer::Answer;
use super::client::Client;
use super::inputs::Inputs;
use crate::condition::{Condition, Criteria, Finding, Judgement, Snapshot, Verdict};

/// Where an answer's `status` hands out a credential.
const CREDENTIALS: [&[&str]; 2] = [&["headers", "set-cookie"], &["headers", "authorization"]];
/// Where it may, since a redirect can lead to a signed URL.
const URLS: [&[&str]; 2] = [&["url"], &["headers", "location"]];

/// The keys that lead to each credential in an answer's `status`.
pub fn credentials_in(status: &Json) -> Vec<&'static [&'static str]> {
    let text = |keys: &[&str]| keys.iter().fold(status, |value, key| &value[key]).as_str();
    let signed = URLS.into_iter().filter(|keys| text(keys).is_some_and(holds_password));
    CREDENTIALS.into_iter().filter(|keys| text(keys).is_some()).chain(signed).collect()
}

pub fn judge(inputs: &Inputs, client: &Client, criteria: &Criteria, answer: &Answer) -> Judgement {
    let judgement = answer
        .status
        .as_ref()
        .map_or(Judgement::READY, |status| test(criteria, status, answer.why_partial, inputs.asks_in_secret()));
    let obstacle = match (inputs.is_absent(), &answer.obstacle) {
        (false, obstacle) => obstacle.clone(),
        (true, _) if answer.is_gone => None,
        (true, Some(obstacle)) => Some(format!("it is not known to be gone: {obstacle}")),
        (true, None) => Some("it is still there".to_owned()),
    };
    match obstacle {
        Some(obstacle) if judgement.verdict != Verdict::Failed => Judgement::pending(client.wanted(inputs), obstacle),
        _ => judgement,
    }
}

fn test(criteria: &Criteria, status: &Json, why_partial: Option<&str>, confidential: bool) -> Judgement {
    if criteria.ready.is_empty() && criteria.fail.is_empty() {
        return Judgement::READY;
    }
    let mut findings = findings_without_credentials(criteria, status, confidential);
    for (condition, finding) in criteria.ready.iter().chain(&criteria.fail).zip(&mut findings) {
        if let Some(why) = why_partial.filter(|_| !is_decided_by_start(condition, status)) {
            let wanted = match finding.is_fail_condition {
                true => format!("a whole body, to rule out {}", finding.wanted),
                false => finding.wanted.clone(),
            };
            *finding = Finding::pending(&finding.path, wanted, format!("{why}, and its start does not decide"));
        }
    }
    Judgement::of(findings)
}

fn findings(criteria: &Criteria, status: Json, confidential: bool) -> Vec<Finding> {
    let document = Json::from_iter([("status", status)]);
    criteria.judge(&Snapshot { confidential, ..Snapshot::of(&document) }).conditions
}

/// There are many ways to read a header. A finding that would differ with another credential has read one.
fn findings_without_credentials(criteria: &Criteria, status: &Json, confidential: bool) -> Vec<Finding> {
    let shown = findings(criteria, status.clone(), confidential);
    let present = credentials_in(status);
    if confidential || present.is_empty() {
        return shown;
    }
    let mut masked = status.clone();
    for keys in present {
        *keys.iter().fold(&mut masked, |value, key| &mut value[key]) = json!("[secret]");
    }
    let others = findings(criteria, masked, false).into_iter().zip(findings(criteria, status.clone(), true));
    shown
        .into_iter()
        .zip(others)
        .map(|(shown, (masked, hidden))| if shown == masked { shown } else { hidden })
        .collect()
}

/// Whether the rest of the body could not change the condition's result. So it is if the condition has found something
/// in the start: it holds there, not on an empty body, and still if the body goes on with the very words that it names.
fn is_decided_by_start(condition: &Condition, status: &Json) -> bool {
    let alone = Criteria { ready: vec![condition.clone()], fail: Vec::new() };
    let (fields, words) = (alone.needs().fields, String::from_iter(alone.descriptions()));
    let keys = Vec::from_iter(fields.iter().map(|field| field.keys.get(1).and_then(Option::as_deref)));
    // The fields leave out what CEL takes by index, as in `status['body']`.
    let names = |key| keys.contains(&Some(key)) || words.split(['\'', '"']).any(|quoted| quoted == key);
    // A secret condition does not tell what it reads.
    let may_read_any = keys.is_empty() || keys.contains(&None) || words.contains("[secret]");
    if names("json") && status.get("json").is_none() {
        return false;
    }
    if !names("body") && !may_read_any {
        return true;
    }
    let holds_on = |body: String| {
        let mut status = status.clone();
        status["body"] = body.into();
        findings(&alone, status, true).iter().all(|finding| finding.verdict == Verdict::Ready)
    };
    let start = status["body"].as_str().unwrap_or_default();
    holds_on(start.to_owned()) && !holds_on(String::new()) && holds_on(format!("{start} {words} "))
}
