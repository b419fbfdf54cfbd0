//! Judges one snapshot. It fails closed: what is missing, stale or of an odd shape passes no test.

use super::compare::is_word;
use super::form::{Condition, Criteria, Form};
use super::reading::{Missing, Reading, conditions_in, read_cel, read_entry, read_path, read_phase, read_probe};
use super::snapshot::Snapshot;
use super::spec::Quantifier;
use super::verdict::{Finding, Judgement, Verdict};
use super::{cost, health};

impl Criteria {
    pub fn judge(&self, snapshot: &Snapshot) -> Judgement {
        let ready = self.ready.iter().map(|condition| condition.finding(snapshot));
        let about_failures = snapshot.about_failures();
        let fail = self.fail.iter().map(|condition| {
            let finding = condition.finding(&about_failures);
            let verdict = if finding.verdict == Verdict::Pending { Verdict::Ready } else { Verdict::Failed };
            Finding { verdict, is_fail_condition: true, ..finding }
        });
        Judgement::of(ready.chain(fail).collect())
    }

    /// How messages name each condition. No secret is among that.
    pub fn descriptions(&self) -> impl Iterator<Item = String> {
        self.ready.iter().chain(&self.fail).filter(|condition| !condition.secret).map(Condition::wanted)
    }
}

impl Condition {
    fn finding(&self, snapshot: &Snapshot) -> Finding {
        let (verdict, seen) = self.judge(snapshot);
        Finding { path: self.at.clone(), is_fail_condition: false, verdict, wanted: self.wanted(), seen }
    }

    fn judge(&self, snapshot: &Snapshot) -> (Verdict, String) {
        match &self.form {
            Form::AnyOf(inner) => judge_group(inner, snapshot, Quantifier::Any),
            Form::AllOf(inner) => judge_group(inner, snapshot, Quantifier::All),
            Form::Healthy => judge_health(snapshot),
            _ => weigh(self.read(snapshot), snapshot),
        }
    }

    /// Gives nothing if that is too much work, and for a form that consists of others.
    fn read(&self, snapshot: &Snapshot) -> Option<Reading> {
        match &self.form {
            Form::AnyOf(_) | Form::AllOf(_) | Form::Healthy => None,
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
        }
    }

    /// What was seen, worded to stand without what was wanted.
    fn fact(&self, snapshot: &Snapshot) -> String {
        let ((outcome, seen), missing) =
            (self.judge(snapshot), self.read(snapshot).and_then(|reading| reading.missing));
        match &self.form {
            Form::AnyOf(inner) | Form::AllOf(inner) => {
                let deciding = inner.iter().filter(|condition| condition.judge(snapshot).0 == outcome);
                let mut facts: Vec<_> = deciding.map(|condition| condition.fact(snapshot)).collect();
                facts.dedup();
                facts.join(", ")
            }
            Form::Path { path, .. } if missing == Some(Missing::Value) => seen.replacen("value", &path.to_string(), 1),
            _ if missing.is_some() => seen,
            Form::Path { path, .. } => format!("{path} = {seen}"),
            Form::Entry { r#type, .. } => format!("condition {type} = {seen}"),
            Form::Phase(_) => format!("status {seen}"),
            _ => seen,
        }
    }

    fn reads_conditions(&self) -> bool {
        match &self.form {
            Form::Entry { .. } => true,
            Form::AnyOf(inner) | Form::AllOf(inner) => inner.iter().any(Self::reads_conditions),
            Form::Cel(expression) => expression.survey.fields.iter().flatten().any(|key| key == "conditions"),
            _ => false,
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

fn weigh(reading: Option<Reading>, snapshot: &Snapshot) -> (Verdict, String) {
    let Some(reading) = reading else {
        return (Verdict::Failed, "that the expression exceeded the evaluation limit".to_owned());
    };
    let doubt = snapshot.doubt.filter(|_| reading.passes).map(str::to_owned);
    match reading.stale.or(doubt) {
        Some(why) => (Verdict::Pending, format!("{}, but {why}", reading.seen)),
        None if reading.passes => (Verdict::Ready, reading.seen),
        None => (if reading.never_will { Verdict::Failed } else { Verdict::Pending }, reading.seen),
    }
}

fn judge_group(inner: &[Condition], snapshot: &Snapshot, needed: Quantifier) -> (Verdict, String) {
    let (outcomes, mut seen): (Vec<_>, Vec<_>) = inner.iter().map(|condition| condition.judge(snapshot)).unzip();
    let fatal = if needed == Quantifier::All { Quantifier::Any } else { Quantifier::All };
    let outcome = if needed.holds(outcomes.iter().map(|outcome| *outcome == Verdict::Ready)) {
        Verdict::Ready
    } else if fatal.holds(outcomes.iter().map(|outcome| *outcome == Verdict::Failed)) {
        Verdict::Failed
    } else {
        Verdict::Pending
    };
    if seen.iter().all(|each| *each == seen[0]) {
        seen.truncate(1);
    }
    (outcome, seen.join("; "))
}

fn judge_health(snapshot: &Snapshot) -> (Verdict, String) {
    let Some(rule) = health::rule_of(snapshot.object) else {
        return (Verdict::Failed, "a kind that has no built-in rule".to_owned());
    };
    let holds = |condition: &&Condition, snapshot: &Snapshot| condition.judge(snapshot).0 == Verdict::Ready;
    let undoubted = Snapshot { doubt: None, ..*snapshot };
    let obstacles =
        rule.unless.iter().filter(|condition| holds(condition, &undoubted)).map(|condition| (condition, &undoubted));
    let unmet = rule.ready.iter().find(|condition| !holds(condition, snapshot)).map(|condition| (condition, snapshot));
    let reasons: Vec<_> = obstacles.chain(unmet).collect();
    if reasons.is_empty() {
        return (Verdict::Ready, "a healthy object".to_owned());
    }
    let about_failures = snapshot.about_failures();
    if let Some(failure) = rule.failed.iter().find(|condition| holds(condition, &about_failures)) {
        return (Verdict::Failed, failure.fact(&about_failures));
    }
    let mut seen: Vec<_> = reasons.iter().map(|(condition, snapshot)| condition.fact(snapshot)).collect();
    // Counts do not say why they are short, and the conditions often do.
    if !reasons.iter().any(|(condition, _)| condition.reads_conditions()) {
        seen.extend(conditions_in(&snapshot.object["status"]["conditions"]));
    }
    (Verdict::Pending, seen.join("; "))
}
