//! What the judge says, and so how a wait stands.

use serde::Serialize;

use super::freshness::without_staleness;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// A ready condition holds, or a fail condition does not.
    Ready,
    Pending,
    /// A ready condition will not come to hold, or a fail condition holds.
    Failed,
}

/// The result for one condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The condition's property path. It is empty for what a resource waits for by itself.
    pub path: String,
    pub is_fail_condition: bool,
    /// The condition is `healthy`, and a built-in rule has judged it.
    pub is_by_built_in_rule: bool,
    pub verdict: Verdict,
    pub wanted: String,
    pub seen: String,
    /// What was seen, as a sentence that stands by itself.
    pub fact: String,
}

impl Finding {
    pub fn pending(path: &str, wanted: String, fact: String) -> Self {
        let (path, seen) = (path.to_owned(), fact.clone());
        Self {
            path,
            is_fail_condition: false,
            is_by_built_in_rule: false,
            verdict: Verdict::Pending,
            wanted,
            seen,
            fact,
        }
    }

    /// Its fact and what it waits for, for the status line. Every update begins with a stale status, so the details of
    /// that are left to the error.
    pub fn brief(&self) -> (String, &str) {
        match without_staleness(&self.fact) {
            Some(rest) => (rest, "the controller, as the status is stale"),
            None => (self.fact.clone(), &self.wanted),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub conditions: Vec<Finding>,
    /// Sentences that say more about why it is not ready.
    pub notes: Vec<String>,
    pub wording: Option<Box<Wording>>,
}

/// What a back end that has looked for the root cause has to say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wording {
    /// How the object stands, for the first line of an error.
    pub headline: Option<String>,
    /// The root cause in few words, which takes the place of the status line.
    pub cause: Option<String>,
    /// What to do, where running `up` again cannot help.
    pub advice: Option<String>,
}

impl Judgement {
    pub const READY: Self = Self { verdict: Verdict::Ready, conditions: Vec::new(), notes: Vec::new(), wording: None };

    pub fn of(conditions: Vec<Finding>) -> Self {
        let has = |verdict| conditions.iter().any(|finding| finding.verdict == verdict);
        let verdict = [Verdict::Failed, Verdict::Pending].into_iter().find(|verdict| has(*verdict));
        Self { verdict: verdict.unwrap_or(Verdict::Ready), conditions, notes: Vec::new(), wording: None }
    }

    pub fn pending(wanted: impl Into<String>, fact: impl Into<String>) -> Self {
        Self::of(vec![Finding::pending("", wanted.into(), fact.into())])
    }

    pub fn because(verdict: Verdict, sentence: impl Into<String>) -> Self {
        Self { verdict, conditions: Vec::new(), notes: vec![sentence.into()], wording: None }
    }

    /// The sentence is both the status line and the first line of an error.
    pub fn stated(verdict: Verdict, sentence: String) -> Self {
        let wording = Wording { headline: Some(sentence.clone()), cause: Some(sentence), advice: None };
        Self { verdict, wording: Some(wording.into()), ..Self::READY }
    }

    pub fn deleted(subject: impl std::fmt::Display) -> Self {
        Self::because(Verdict::Failed, format!("{subject} was deleted by someone else"))
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    pub fn headline(&self) -> Option<&str> {
        self.wording.as_ref()?.headline.as_deref()
    }

    pub fn advice(&self) -> Option<&str> {
        self.wording.as_ref()?.advice.as_deref()
    }

    pub fn is_ready(&self) -> bool {
        self.verdict == Verdict::Ready
    }

    /// The findings that decide the verdict, unless that is ready.
    pub fn unmet(&self) -> impl Iterator<Item = &Finding> {
        self.conditions.iter().filter(|finding| finding.verdict == self.verdict && !self.is_ready())
    }
}
