//! Judges one snapshot. It fails closed: what is missing, stale or of an odd shape passes no test.

use serde_json::Value as Json;

use super::compare::{exists, is_word, text};
use super::compile::Form;
use super::freshness::{entries, staleness};
use super::operator::Operator;
use super::spec::Quantifier;
use super::{Condition, Criteria, Finding, JsonPath, Judgement, Outcome, Probe, ProbeResult};

const MAX_VALUES_SHOWN: usize = 5;

/// An object, and what its back end knows about how far to trust it.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    pub object: &'a Json,
    /// A status that speaks for an older generation is neither ready nor failed.
    pub generation: Option<i64>,
    /// Why no ready condition can hold yet, whatever the object says.
    pub doubt: Option<&'a str>,
    /// The fail conditions held before our change too, and nothing has been reported since.
    pub failures_are_stale: bool,
    /// The object's data must not be shown.
    pub confidential: bool,
    /// What the back end found when it ran the probes on this object.
    pub probed: &'a [(Probe, ProbeResult)],
    /// An entry of `status.conditions` that gives this reason will never change.
    pub final_reason: Option<&'a str>,
}

impl<'a> Snapshot<'a> {
    pub fn of(object: &'a Json) -> Self {
        Self {
            object,
            generation: None,
            doubt: None,
            failures_are_stale: false,
            confidential: false,
            probed: &[],
            final_reason: None,
        }
    }

    fn has_status(&self) -> bool {
        exists(&self.object["status"])
    }

    fn staleness(&self, entry: Option<&Json>) -> Option<String> {
        staleness(self.object, entry, self.generation)
    }
}

impl Criteria {
    pub fn judge(&self, snapshot: &Snapshot) -> Judgement {
        let ready = self.ready.iter().map(|condition| condition.finding(snapshot));
        let about_failures =
            Snapshot { doubt: snapshot.failures_are_stale.then_some("that was so before our change too"), ..*snapshot };
        let fail = self.fail.iter().map(|condition| {
            let finding = condition.finding(&about_failures);
            Finding {
                verdict: if finding.verdict == Outcome::Met { Outcome::Failed } else { Outcome::Clear },
                ..finding
            }
        });
        Judgement::of(ready.chain(fail).collect())
    }
}

/// The result of one test, before freshness is taken into account.
#[derive(Default)]
struct Reading {
    passes: bool,
    never_will: bool,
    seen: String,
    stale: Option<String>,
}

impl Condition {
    fn finding(&self, snapshot: &Snapshot) -> Finding {
        let (verdict, seen) = self.judge(snapshot);
        Finding { path: self.at.clone(), verdict, wanted: self.wanted(), seen }
    }

    fn judge(&self, snapshot: &Snapshot) -> (Outcome, String) {
        let reading = match &self.form {
            Form::AnyOf(inner) => return judge_group(inner, snapshot, Quantifier::Any),
            Form::AllOf(inner) => return judge_group(inner, snapshot, Quantifier::All),
            Form::Entry { r#type, status, reason, quantifier } => read_entry(snapshot, r#type, *quantifier, |entry| {
                is_word(&entry["status"], status) && reason.as_ref().is_none_or(|r| is_word(&entry["reason"], r))
            }),
            Form::Phase(words) => read_phase(snapshot, words),
            Form::Probe(probe) => read_probe(snapshot, probe, self.secret),
            Form::Path { path, operator, quantifier } => read_path(snapshot, path, operator, *quantifier, self.secret),
        };
        let doubt = snapshot.doubt.filter(|_| reading.passes).map(str::to_owned);
        match reading.stale.or(doubt) {
            Some(why) => (Outcome::Pending, format!("{}, but {why}", reading.seen)),
            None if reading.passes => (Outcome::Met, reading.seen),
            None => (if reading.never_will { Outcome::Failed } else { Outcome::Pending }, reading.seen),
        }
    }

    fn wanted(&self) -> String {
        let joined = |inner: &[Self], word| inner.iter().map(Self::wanted).collect::<Vec<_>>().join(word);
        match &self.form {
            Form::Entry { r#type, status, reason: None, .. } => format!("condition {type} = {status}"),
            Form::Entry { r#type, status, reason: Some(reason), .. } => {
                format!("condition {type} = {status} with reason {reason}")
            }
            Form::Phase(words) => format!("status {}", words[0]),
            Form::Path { path, .. } if self.secret => format!("{path} to pass a test with a [secret] value"),
            Form::Path { path, operator, .. } => format!("{path} {operator}"),
            Form::Probe(_) if self.secret => "a [secret] probe to succeed".to_owned(),
            Form::Probe(probe) => probe.to_string(),
            Form::AnyOf(inner) => format!("({})", joined(inner, " or ")),
            Form::AllOf(inner) => format!("({})", joined(inner, " and ")),
        }
    }
}

fn judge_group(inner: &[Condition], snapshot: &Snapshot, needed: Quantifier) -> (Outcome, String) {
    let (outcomes, mut seen): (Vec<_>, Vec<_>) = inner.iter().map(|condition| condition.judge(snapshot)).unzip();
    let fatal = if needed == Quantifier::All { Quantifier::Any } else { Quantifier::All };
    let outcome = if needed.holds(outcomes.iter().map(|outcome| *outcome == Outcome::Met)) {
        Outcome::Met
    } else if fatal.holds(outcomes.iter().map(|outcome| *outcome == Outcome::Failed)) {
        Outcome::Failed
    } else {
        Outcome::Pending
    };
    if seen.iter().all(|each| *each == seen[0]) {
        seen.truncate(1);
    }
    (outcome, seen.join("; "))
}

fn read_entry(snapshot: &Snapshot, r#type: &str, quantifier: Quantifier, test: impl Fn(&Json) -> bool) -> Reading {
    let mut found: Vec<_> = entries(snapshot.object).filter(|entry| is_word(&entry["type"], r#type)).collect();
    // Some controllers append rather than replace. Where no time tells the entries apart, the quantifier does.
    let times: Option<Vec<_>> = found.iter().map(|entry| entry["lastTransitionTime"].as_str()).collect();
    if let Some(latest) = times.and_then(|times| times.into_iter().max()) {
        found.retain(|entry| entry["lastTransitionTime"] == latest);
    }
    let described = found
        .iter()
        .map(|entry| format!("{}{}", text(&entry["status"]).unwrap_or("no status".into()), explanation(entry)));
    Reading {
        passes: quantifier.holds(found.iter().map(|entry| test(entry))),
        never_will: snapshot.final_reason.is_some_and(|reason| found.iter().any(|entry| entry["reason"] == reason)),
        seen: if found.is_empty() { absent_entry(snapshot, r#type) } else { listed(described) },
        stale: found.iter().find_map(|entry| snapshot.staleness(Some(entry))),
    }
}

fn absent_entry(snapshot: &Snapshot, r#type: &str) -> String {
    let others = entries(snapshot.object).filter_map(|entry| {
        Some(format!("{} = {}{}", text(&entry["type"])?, text(&entry["status"])?, explanation(entry)))
    });
    match listed(others) {
        _ if !snapshot.has_status() => "no status yet".to_owned(),
        others if others.is_empty() => format!("no condition {type}{}", explanation(&snapshot.object["status"])),
        others => format!("no condition {type}, only {others}"),
    }
}

fn read_phase(snapshot: &Snapshot, words: &[String]) -> Reading {
    let status = &snapshot.object["status"];
    let seen = match text(&status["phase"]).filter(|phase| !phase.is_empty()) {
        Some(phase) => format!("{phase}{}", explanation(status)),
        None if snapshot.has_status() => format!("no status.phase{}", explanation(status)),
        None => "no status yet".to_owned(),
    };
    Reading {
        passes: words.iter().any(|word| is_word(&status["phase"], word)),
        seen,
        stale: snapshot.staleness(None),
        ..Reading::default()
    }
}

fn read_path(
    snapshot: &Snapshot,
    path: &JsonPath,
    operator: &Operator,
    quantifier: Quantifier,
    secret: bool,
) -> Reading {
    let found = path.matches(snapshot.object);
    let reads_status = path.may_read("status");
    if reads_status && !snapshot.has_status() && !found.iter().any(|found| exists(found.value)) {
        return Reading { seen: "no status yet".to_owned(), ..Reading::default() };
    }
    let about_status = if reads_status { explanation(&snapshot.object["status"]) } else { String::new() };
    if found.is_empty() {
        let seen = format!("no value{about_status}");
        return Reading {
            passes: operator.passes_without_a_value(),
            seen,
            stale: snapshot.staleness(None),
            ..Reading::default()
        };
    }
    let described = found.iter().map(|found| {
        let value = if secret || snapshot.confidential { "[secret]".to_owned() } else { found.value.to_string() };
        value + &found.entry.map(explanation).unwrap_or_default()
    });
    Reading {
        passes: quantifier.holds(found.iter().map(|found| operator.passes(found.value))),
        seen: listed(described) + &about_status,
        stale: found.iter().find_map(|found| snapshot.staleness(found.entry)),
        ..Reading::default()
    }
}

fn read_probe(snapshot: &Snapshot, probe: &Probe, secret: bool) -> Reading {
    match snapshot.probed.iter().find(|(tried, _)| tried == probe) {
        Some((_, ProbeResult { passed, seen, output })) => {
            let output = Some(output).filter(|output| !secret && !output.is_empty());
            let seen = output.map_or_else(|| seen.clone(), |output| format!("{seen} ({output})"));
            Reading { passes: *passed, seen, ..Reading::default() }
        }
        None => Reading { seen: "no result yet".to_owned(), ..Reading::default() },
    }
}

/// The controller's own reason and message, in parentheses.
fn explanation(holder: &Json) -> String {
    let parts: Vec<_> =
        ["reason", "message"].iter().filter_map(|key| text(&holder[key])).filter(|t| !t.is_empty()).collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(": ")) }
}

fn listed(mut items: impl Iterator<Item = String>) -> String {
    let shown = items.by_ref().take(MAX_VALUES_SHOWN).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
