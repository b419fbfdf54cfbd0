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
    pub trouble: Option<String>,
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
        out.write_str(&self.judgement.as_ref().map(explanation).unwrap_or_default())?;
        match (&self.trouble, &self.cause) {
            (_, Cause::Broken(_)) | (None, Cause::Cancelled) => Ok(()),
            (Some(trouble), _) => write!(out, "\n  the last error: {trouble}"),
            (None, _) if self.judgement.is_none() => write!(out, "\n  the server did not answer"),
            (None, _) => Ok(()),
        }
    }
}

/// An indented line for each unmet condition and each note, each after a line break.
pub fn explanation(judgement: &Judgement) -> String {
    let lines =
        judgement.unmet().map(|Finding { path, is_fail_condition, wanted, seen, .. }| match is_fail_condition {
            true => format!("{path} holds: {wanted}, saw {seen}"),
            false if path.is_empty() => format!("wanted {wanted}, saw {seen}"),
            false => format!("{path}: wanted {wanted}, saw {seen}"),
        });
    lines.chain(judgement.notes.iter().cloned()).map(|line| format!("\n  {line}")).collect()
}

pub(super) fn status_line(judgement: &Judgement) -> String {
    let parts = judgement.unmet().enumerate().map(|(position, Finding { wanted, seen, .. })| match position {
        0 => format!("waiting for {wanted}, saw {seen}"),
        _ => format!("and for {wanted}, saw {seen}"),
    });
    parts.chain(judgement.notes.iter().cloned()).collect::<Vec<_>>().join("; ")
}

/// A duration as people say it: `250ms`, `3.5s`, `1m 30s`.
pub fn spelled(duration: Duration) -> String {
    match duration.as_millis() {
        millis @ ..1000 => format!("{millis}ms"),
        millis @ ..10_000 => format!("{}s", (millis / 100) as f64 / 10.0),
        _ => humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string(),
    }
}
