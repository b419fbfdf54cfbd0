//! Judges one snapshot. It fails closed: what is missing, stale or of an odd shape passes no test.

use std::time::Duration;

use humantime::format_duration;

use super::compare::is_word;
use super::cost;
use super::form::{Condition, Criteria, Form};
use super::freshness::{reports_generation, staleness_in};
use super::health::{Standard, in_words};
use super::reading::{
    NO_STATUS, SeenKind, conditions_in, read_cel, read_entry, read_path, read_phase, read_probe, troubles_in,
};
use super::snapshot::Snapshot;
use super::spec::Quantifier;
use super::verdict::{Finding, Judgement, Verdict};

impl Criteria {
    pub fn judge(&self, snapshot: &Snapshot) -> Judgement {
        let snapshot = &match snapshot.is_current_by_rule() {
            Some(false) => {
                let doubt = snapshot.doubt.or(Some("that status is about an earlier spec"));
                Snapshot { doubt, failures_are_stale: true, ..*snapshot }
            }
            _ => *snapshot,
        };
        let ready = self.ready.iter().map(|condition| condition.finding(snapshot));
        let about_failures = snapshot.about_failures();
        let fail = self.fail.iter().map(|condition| {
            let finding = condition.finding(&about_failures);
            let verdict = if finding.verdict == Verdict::Pending { Verdict::Ready } else { Verdict::Failed };
            Finding { verdict, is_fail_condition: true, ..finding }
        });
        Judgement::of(ready.chain(fail).collect())
    }

    /// Only the fail conditions that ask whether pods are stuck.
    pub fn only_about_pods(&self) -> Self {
        let is_about_pods = |it: &&Condition| Self { ready: Vec::new(), fail: vec![(*it).clone()] }.needs().stuck_pods;
        Self { ready: Vec::new(), fail: self.fail.iter().filter(is_about_pods).cloned().collect() }
    }

    /// How messages name each condition. No secret is among that.
    pub fn descriptions(&self) -> impl Iterator<Item = String> {
        self.ready
            .iter()
            .chain(&self.fail)
            .filter(|condition| !condition.secret)
            .map(|condition| condition.wanted(None))
    }
}

impl Snapshot<'_> {
    /// What the `current` of its kind's rule says, if there is one and no reported generation outranks it.
    pub fn is_current_by_rule(&self) -> Option<bool> {
        self.generation.filter(|_| !reports_generation(self.object))?;
        let (standard, undoubted) = (Standard::of(self.object, &self.health), Self { doubt: None, ..*self });
        let current = &standard.rule().filter(|rule| !rule.current.is_empty())?.current;
        Some(current.iter().all(|condition| condition.judge(&undoubted).verdict == Verdict::Ready))
    }
}

/// The parts of a [`Finding`] that come from the snapshot.
struct Outcome {
    verdict: Verdict,
    seen: String,
    fact: String,
    /// The clause at the end of `fact` that says why the status cannot be trusted yet.
    doubt: Option<String>,
}

impl Outcome {
    fn of(verdict: Verdict, fact: impl Into<String>) -> Self {
        let fact = fact.into();
        Self { verdict, seen: fact.clone(), fact, doubt: None }
    }
}

impl Condition {
    fn finding(&self, snapshot: &Snapshot) -> Finding {
        let Outcome { verdict, seen, fact, .. } = self.judge(snapshot);
        let wanted = self.wanted(Some(snapshot));
        let is_by_built_in_rule = matches!(self.form, Form::Healthy)
            && matches!(Standard::of(snapshot.object, &snapshot.health), Standard::BuiltIn(_));
        Finding { path: self.at.clone(), is_fail_condition: false, is_by_built_in_rule, verdict, wanted, seen, fact }
    }

    fn judge(&self, snapshot: &Snapshot) -> Outcome {
        let reading = match &self.form {
            Form::AnyOf(inner) => return judge_group(inner, snapshot, Quantifier::Any),
            Form::AllOf(inner) => return judge_group(inner, snapshot, Quantifier::All),
            Form::Healthy => return judge_health(snapshot),
            Form::PodsStuck(limit) => return judge_stuck_pods(snapshot, *limit),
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
        let Some(reading) = reading else {
            return Outcome::of(Verdict::Failed, "the expression exceeded the evaluation limit");
        };
        let why = reading.stale.as_deref().or(snapshot.doubt.filter(|_| reading.passes));
        let doubt = why.map(|why| format!(", but {why}"));
        let verdict = match doubt {
            None if reading.passes => Verdict::Ready,
            None if reading.never_will => Verdict::Failed,
            _ => Verdict::Pending,
        };
        let seen = reading.seen + doubt.as_deref().unwrap_or_default();
        Outcome { verdict, fact: self.fact(&seen, reading.kind), seen, doubt }
    }

    fn fact(&self, seen: &str, kind: SeenKind) -> String {
        match (&self.form, kind) {
            (Form::Path { path, .. }, SeenKind::NoValue) => format!("{path} has {seen}"),
            (_, SeenKind::NoValue | SeenKind::Absence) => format!("there is {seen}"),
            (_, SeenKind::Boolean) => format!("the expression is {seen}"),
            (Form::Path { path, .. }, _) => format!("{path} is {seen}"),
            (Form::Entry { r#type, .. }, _) => format!("{type} is {seen}"),
            (Form::Phase(_), _) => format!("the status is {seen}"),
            _ => seen.to_owned(),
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

    fn wanted(&self, snapshot: Option<&Snapshot>) -> String {
        let joined = |inner: &[Self], word| {
            inner.iter().map(|condition| condition.wanted(snapshot)).collect::<Vec<_>>().join(word)
        };
        match &self.form {
            Form::Entry { r#type, status, reason: None, .. } => format!("condition {type} = {status}"),
            Form::Entry { r#type, status, reason: Some(reason), .. } => {
                format!("condition {type} = {status} with reason {reason}")
            }
            Form::Phase(words) => format!("status {}", words[0]),
            Form::Path { path, .. } if self.secret => format!("{path} to pass a test with a [secret] value"),
            Form::Path { path, operator, .. } => format!("{path} {operator}"),
            Form::Healthy => snapshot
                .map_or("the object to be healthy", |snapshot| Standard::of(snapshot.object, &snapshot.health).wanted())
                .to_owned(),
            Form::PodsStuck(limit) => format!("pods that are stuck for {}", format_duration(*limit)),
            Form::Cel(_) if self.secret => "a [secret] expression".to_owned(),
            Form::Cel(expression) => expression.to_string(),
            Form::Probe(_) if self.secret => "a [secret] probe to succeed".to_owned(),
            Form::Probe(probe) => probe.to_string(),
            Form::AnyOf(inner) => format!("({})", joined(inner, " or ")),
            Form::AllOf(inner) => format!("({})", joined(inner, " and ")),
        }
    }
}

fn judge_group(inner: &[Condition], snapshot: &Snapshot, needed: Quantifier) -> Outcome {
    let outcomes: Vec<_> = inner.iter().map(|condition| condition.judge(snapshot)).collect();
    let fatal = if needed == Quantifier::All { Quantifier::Any } else { Quantifier::All };
    let verdict = if needed.holds(outcomes.iter().map(|outcome| outcome.verdict == Verdict::Ready)) {
        Verdict::Ready
    } else if fatal.holds(outcomes.iter().map(|outcome| outcome.verdict == Verdict::Failed)) {
        Verdict::Failed
    } else {
        Verdict::Pending
    };
    let mut seen: Vec<_> = outcomes.iter().map(|outcome| outcome.seen.as_str()).collect();
    if seen.iter().all(|each| *each == seen[0]) {
        seen.truncate(1);
    }
    let deciding = outcomes.iter().filter(|outcome| outcome.verdict == verdict);
    let mut facts: Vec<_> = deciding.clone().map(|outcome| outcome.fact.as_str()).collect();
    facts.dedup();
    // A doubt about the whole status is said once, at the end.
    let mut doubts = deciding.filter_map(|outcome| outcome.doubt.as_deref());
    let doubt = doubts.find(|doubt| facts.last().is_some_and(|last| last.ends_with(doubt)));
    if let Some(doubt) = doubt {
        facts.iter_mut().rev().skip(1).for_each(|fact| *fact = fact.strip_suffix(doubt).unwrap_or(fact));
    }
    Outcome { verdict, seen: seen.join("; "), fact: facts.join(", and "), doubt: doubt.map(str::to_owned) }
}

/// The pods were seen during this wait, so no doubt about the object's own status applies.
fn judge_stuck_pods(snapshot: &Snapshot, limit: Duration) -> Outcome {
    let Some(stuck_for) = snapshot.pods_stuck_for else { return Outcome::of(Verdict::Pending, "no stuck pods") };
    let fact = format!("its pods have been stuck for {}", format_duration(Duration::from_secs(stuck_for.as_secs())));
    Outcome::of(if stuck_for >= limit { Verdict::Ready } else { Verdict::Pending }, fact)
}

fn judge_health(snapshot: &Snapshot) -> Outcome {
    let standard = Standard::of(snapshot.object, &snapshot.health);
    // The user's rule may well accept a few pods that are down.
    let unproven_pods = snapshot.health.unproven_pods.filter(|_| !matches!(standard, Standard::Own(_)));
    let exists = || match snapshot.doubt.or(unproven_pods) {
        Some(doubt) => Outcome::of(Verdict::Pending, doubt),
        None => Outcome::of(Verdict::Ready, "a healthy object"),
    };
    let Some(rule) = standard.rule() else { return exists() };
    let undoubted = Snapshot { doubt: None, ..*snapshot };
    let obstacles = with_outcomes(&rule.unless, &undoubted).filter(|(_, outcome)| outcome.verdict == Verdict::Ready);
    let unmet = with_outcomes(&rule.ready, snapshot).find(|(_, outcome)| outcome.verdict != Verdict::Ready);
    let reasons = Vec::from_iter(obstacles.chain(unmet));
    if reasons.is_empty() {
        return exists();
    }
    let about_failures = snapshot.about_failures();
    match with_outcomes(&rule.failed, &about_failures).find(|(_, outcome)| outcome.verdict == Verdict::Ready) {
        Some((_, failure)) => {
            let fact = if standard.is_ours() { in_words(&failure.fact) } else { failure.fact.clone() };
            Outcome { fact, ..Outcome::of(Verdict::Failed, failure.fact) }
        }
        None => why_unhealthy(&reasons, &standard, snapshot),
    }
}

fn with_outcomes<'a>(
    conditions: &'a [Condition],
    snapshot: &Snapshot,
) -> impl Iterator<Item = (&'a Condition, Outcome)> {
    conditions.iter().map(|condition| (condition, condition.judge(snapshot)))
}

/// A controller often gives several conditions the same reason and message, which are then said only after the last.
fn drop_repeated_explanations(facts: &mut [String]) {
    let Some((last, others)) = facts.split_last_mut() else { return };
    let Some(explanation) = last.find(" (").map(|at| &last[at..]) else { return };
    for fact in others.iter_mut().filter(|fact| *fact != last && fact.ends_with(explanation)) {
        fact.truncate(fact.len() - explanation.len());
    }
}

/// What was seen has the rule's paths, for whoever tries a rule. The fact has words instead, unless the rule is the user's.
fn why_unhealthy(reasons: &[(&Condition, Outcome)], standard: &Standard, snapshot: &Snapshot) -> Outcome {
    let status = &snapshot.object["status"];
    let lacks_status = reasons.iter().any(|(_, outcome)| outcome.fact.ends_with(NO_STATUS));
    let otherwise = standard.rule().and_then(|rule| rule.otherwise.as_deref()).filter(|_| !lacks_status);
    let sentence = |(condition, outcome): &(&Condition, Outcome)| match (staleness_in(&outcome.fact), otherwise) {
        _ if matches!(condition.form, Form::Entry { .. } | Form::Phase(_)) => outcome.fact.clone(),
        (Some(stale), _) if !condition.reads_conditions() || otherwise.is_some() => stale.to_owned(),
        (_, Some(otherwise)) if outcome.verdict != Verdict::Ready && outcome.doubt.is_none() => {
            // A group does not pass on the doubt about one of its members.
            let would_hold =
                |_: &&str| condition.judge(&Snapshot { doubt: None, ..*snapshot }).verdict == Verdict::Ready;
            snapshot.doubt.filter(would_hold).unwrap_or(otherwise).to_owned()
        }
        _ if standard.is_ours() => in_words(&outcome.fact),
        _ => outcome.fact.clone(),
    };
    let mut seen = Vec::from_iter(reasons.iter().map(|(_, outcome)| outcome.fact.clone()));
    let mut facts = Vec::from_iter(reasons.iter().map(sentence));
    // Counts do not say why they are short, and the conditions often do.
    let has_read_conditions = reasons.iter().any(|(condition, _)| condition.reads_conditions());
    seen.extend(conditions_in(&status["conditions"]).filter(|_| !has_read_conditions));
    if !has_read_conditions || facts.last().map(String::as_str) == otherwise {
        facts.extend(troubles_in(status));
    }
    drop_repeated_explanations(&mut facts);
    let [seen, fact] = [seen, facts].map(|mut clauses| {
        clauses.dedup();
        clauses.extend(standard.advice(snapshot.object).map(str::to_owned));
        clauses.join("; ")
    });
    Outcome { verdict: Verdict::Pending, seen, fact, doubt: None }
}
