//! Judges one snapshot. It fails closed: what is missing, stale or of an odd shape passes no test.

use serde_json::Value as Json;

use super::compare::{exists, is_word};
use super::compile::Form;
use super::freshness::staleness;
use super::reading::{conditions_in, read_cel, read_entry, read_path, read_phase, read_probe};
use super::spec::Quantifier;
use super::{Condition, Criteria, Finding, Judgement, Outcome, Probe, ProbeResult, cost, health};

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

    fn about_failures(&self) -> Self {
        Self {
            doubt: self.failures_are_stale.then_some("that was so before our change too"),
            final_reason: None,
            ..*self
        }
    }

    pub(super) fn has_status(&self) -> bool {
        exists(&self.object["status"])
    }

    pub(super) fn staleness(&self, entry: Option<&Json>) -> Option<String> {
        staleness(self.object, entry, self.generation)
    }
}

impl Criteria {
    pub fn judge(&self, snapshot: &Snapshot) -> Judgement {
        let ready = self.ready.iter().map(|condition| condition.finding(snapshot));
        let about_failures = snapshot.about_failures();
        let fail = self.fail.iter().map(|condition| {
            let finding = condition.finding(&about_failures);
            Finding {
                verdict: if finding.verdict == Outcome::Pending { Outcome::Clear } else { Outcome::Failed },
                ..finding
            }
        });
        Judgement::of(ready.chain(fail).collect())
    }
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
            Form::Healthy => return judge_health(snapshot),
            Form::Cel(expression) => cost::metered(|| read_cel(snapshot, expression, self.secret)),
            Form::Path { path, operator, quantifier } => {
                cost::metered(|| read_path(snapshot, path, operator, *quantifier, self.secret))
            }
            Form::Entry { r#type, status, reason, quantifier } => {
                Some(read_entry(snapshot, r#type, *quantifier, |entry| {
                    is_word(&entry["status"], status) && reason.as_ref().is_none_or(|r| is_word(&entry["reason"], r))
                }))
            }
            Form::Phase(words) => Some(read_phase(snapshot, words)),
            Form::Probe(probe) => Some(read_probe(snapshot, probe, self.secret)),
        };
        let Some(reading) = reading else { return (Outcome::Failed, "it do too much work on this object".to_owned()) };
        let doubt = snapshot.doubt.filter(|_| reading.passes).map(str::to_owned);
        match reading.stale.or(doubt) {
            Some(why) => (Outcome::Pending, format!("{}, but {why}", reading.seen)),
            None if reading.passes => (Outcome::Met, reading.seen),
            None => (if reading.never_will { Outcome::Failed } else { Outcome::Pending }, reading.seen),
        }
    }

    /// What was seen, worded to stand without what was wanted.
    fn fact(&self, snapshot: &Snapshot) -> String {
        let (outcome, seen) = self.judge(snapshot);
        match &self.form {
            Form::AnyOf(inner) | Form::AllOf(inner) => {
                let deciding = inner.iter().filter(|condition| condition.judge(snapshot).0 == outcome);
                let mut facts: Vec<_> = deciding.map(|condition| condition.fact(snapshot)).collect();
                facts.dedup();
                facts.join(", ")
            }
            Form::Path { path, .. } if seen.starts_with("no value") => seen.replacen("value", &path.to_string(), 1),
            _ if seen.starts_with("no ") => seen,
            Form::Path { path, .. } => format!("{path} = {seen}"),
            Form::Entry { r#type, .. } => format!("condition {type} = {seen}"),
            Form::Phase(_) => format!("status {seen}"),
            _ => seen,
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
            Form::Healthy => "healthy".to_owned(),
            Form::Cel(_) if self.secret => "a [secret] expression".to_owned(),
            Form::Cel(expression) => expression.to_string(),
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

fn judge_health(snapshot: &Snapshot) -> (Outcome, String) {
    let Some(rule) = health::rule_of(snapshot.object) else {
        return (Outcome::Failed, "a kind that has no built-in rule".to_owned());
    };
    let described = |conditions: &[Condition], snapshot: &Snapshot, holds: bool| -> Vec<String> {
        let chosen = conditions.iter().filter(|condition| (condition.judge(snapshot).0 == Outcome::Met) == holds);
        chosen.map(|condition| condition.fact(snapshot)).collect()
    };
    let mut seen = described(&rule.unless, &Snapshot { doubt: None, ..*snapshot }, true);
    seen.extend(described(&rule.ready, snapshot, false).into_iter().next());
    if seen.is_empty() {
        return (Outcome::Met, "it healthy".to_owned());
    }
    if let Some(failure) = described(&rule.failed, &snapshot.about_failures(), true).into_iter().next() {
        return (Outcome::Failed, failure);
    }
    // Counts do not say why they are short, and the conditions often do.
    if !seen.iter().any(|text| text.contains("condition")) {
        seen.extend(conditions_in(&snapshot.object["status"]["conditions"]));
    }
    (Outcome::Pending, seen.join("; "))
}
