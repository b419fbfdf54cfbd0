//! How a wait tells why it is not done.

use std::fmt;
use std::time::Duration;

use crate::condition::{Finding, Judgement};

#[derive(Debug)]
pub enum Cause {
    TimedOut,
    Cancelled,
    Failed,
    /// The source cannot go on.
    Broken(anyhow::Error),
}

/// A wait that did not succeed.
#[derive(Debug)]
pub struct WaitError {
    pub cause: Cause,
    pub waited: Duration,
    /// The last one, if anything was seen.
    pub judgement: Option<Judgement>,
    /// The source's last error, if nothing has been seen since.
    pub last_error: Option<String>,
}

impl WaitError {
    /// A timeout in which nothing was seen.
    pub fn silence(waited: Duration) -> Self {
        Self { cause: Cause::TimedOut, waited, judgement: None, last_error: None }
    }
}

impl std::error::Error for WaitError {}

impl fmt::Display for WaitError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waited = spelled(self.waited);
        match &self.cause {
            Cause::TimedOut => write!(out, "timed out after {waited}")?,
            Cause::Cancelled => write!(out, "cancelled after {waited}")?,
            Cause::Failed => write!(out, "failed after {waited}")?,
            Cause::Broken(error) => write!(out, "{error:#}")?,
        }
        if let Some(headline) = self.judgement.as_ref().and_then(Judgement::headline) {
            write!(out, ": {headline}")?;
        }
        out.write_str(&self.judgement.as_ref().map(explanation).unwrap_or_default())?;
        match (&self.last_error, &self.cause) {
            (_, Cause::Broken(_)) | (None, Cause::Cancelled) => Ok(()),
            (Some(last_error), _) => write!(out, "\n  the last error: {last_error}"),
            (None, _) if self.judgement.is_none() => write!(out, "\n  the server did not answer"),
            (None, _) => Ok(()),
        }
    }
}

/// An indented line for each unmet condition and each note, each after a line break.
pub fn explanation(judgement: &Judgement) -> String {
    let lines =
        judgement.unmet().map(|Finding { path, is_fail_condition, wanted, fact, .. }| match is_fail_condition {
            true => format!("{fact}; {path} fails on {wanted}"),
            false if path.is_empty() => format!("{fact}; the wait is for {wanted}"),
            false => format!("{fact}; {path} waits for {wanted}"),
        });
    lines.chain(judgement.notes.iter().cloned()).map(|line| format!("\n  {line}")).collect()
}

/// The cause comes first, because Pulumi cuts the line to the terminal's width.
pub fn status_line(judgement: &Judgement) -> String {
    if let Some(cause) = judgement.wording.as_ref().and_then(|wording| wording.cause.clone()) {
        return cause;
    }
    let (mut facts, mut wanted) = (Vec::new(), Vec::new());
    for (fact, goal) in judgement.unmet().map(Finding::brief) {
        facts.extend((!fact.is_empty() && !facts.contains(&fact)).then_some(fact));
        wanted.extend((!wanted.contains(&goal)).then_some(goal));
    }
    drop_repeated_doubts(&mut facts);
    let wanted = (!wanted.is_empty()).then(|| format!("waiting for {}", wanted.join(" and ")));
    facts.into_iter().chain(judgement.notes.iter().cloned()).chain(wanted).collect::<Vec<_>>().join("; ")
}

/// A doubt about the whole status ends each fact, and is said only after the last.
fn drop_repeated_doubts(facts: &mut [String]) {
    let Some((last, others)) = facts.split_last_mut() else { return };
    let Some(doubt) = last.rfind(", but ").map(|at| &last[at..]) else { return };
    for fact in others.iter_mut().filter(|fact| fact.ends_with(doubt)) {
        fact.truncate(fact.len() - doubt.len());
    }
}

/// A duration as people say it: `250ms`, `3.5s`, `1m 30s`.
pub fn spelled(duration: Duration) -> String {
    match duration.as_millis() {
        millis @ ..1000 => format!("{millis}ms"),
        millis @ ..10_000 => format!("{}s", (millis / 100) as f64 / 10.0),
        _ => humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string(),
    }
}
