//! How a wait stands, and how it tells of that.

use std::fmt;
use std::time::Duration;

use crate::condition::{Judgement, Outcome, Verdict};

/// One line of the answer to "why not yet?".
#[derive(Clone, Debug, PartialEq)]
pub enum Unmet {
    /// `path` is the property that asks for it, if one does.
    Wish { path: String, wanted: String, seen: String },
    /// Something else that may hold the cause.
    Note(String),
}

#[derive(Debug, PartialEq)]
pub enum Standing {
    Met,
    Pending(Vec<Unmet>),
    Failed(Vec<Unmet>),
}

impl Standing {
    pub fn pending(wanted: impl Into<String>, seen: impl Into<String>) -> Self {
        Self::Pending(vec![Unmet::Wish { path: String::new(), wanted: wanted.into(), seen: seen.into() }])
    }

    pub fn failed(wanted: impl Into<String>, seen: impl Into<String>) -> Self {
        Self::Failed(vec![Unmet::Wish { path: String::new(), wanted: wanted.into(), seen: seen.into() }])
    }

    pub fn deleted(subject: impl Into<String>) -> Self {
        Self::failed(subject, "it deleted by someone else")
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        if let Self::Pending(unmet) | Self::Failed(unmet) = &mut self {
            unmet.extend(notes.into_iter().map(Unmet::Note));
        }
        self
    }
}

impl From<Judgement> for Standing {
    fn from(judgement: Judgement) -> Self {
        let with = |outcome| {
            let findings = judgement.conditions.into_iter().filter(|finding| finding.verdict == outcome);
            findings
                .map(|finding| Unmet::Wish { path: finding.path, wanted: finding.wanted, seen: finding.seen })
                .collect()
        };
        match judgement.verdict {
            Verdict::Ready => Self::Met,
            Verdict::Pending => Self::Pending(with(Outcome::Pending)),
            Verdict::Failed => Self::Failed(with(Outcome::Failed)),
        }
    }
}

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
pub struct Shortfall {
    pub cause: Cause,
    pub waited: Duration,
    pub unmet: Vec<Unmet>,
    /// The source's last error, if nothing has been seen since.
    pub trouble: Option<String>,
}

impl std::error::Error for Shortfall {}

impl fmt::Display for Shortfall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waited = spelled(self.waited);
        match &self.cause {
            Cause::TimedOut => write!(out, "timed out after {waited}")?,
            Cause::Cancelled => write!(out, "cancelled after {waited}")?,
            Cause::Failed => write!(out, "failed after {waited}")?,
            Cause::Broken(error) => write!(out, "{error:#}")?,
        }
        for unmet in &self.unmet {
            match unmet {
                Unmet::Wish { path, wanted, seen } if path.is_empty() => {
                    write!(out, "\n  wanted {wanted}, saw {seen}")?
                }
                Unmet::Wish { path, wanted, seen } if path.starts_with("failConditions") => {
                    write!(out, "\n  {path} holds: {wanted}, saw {seen}")?;
                }
                Unmet::Wish { path, wanted, seen } => write!(out, "\n  {path}: wanted {wanted}, saw {seen}")?,
                Unmet::Note(note) => write!(out, "\n  {note}")?,
            }
        }
        match (&self.trouble, &self.cause) {
            (_, Cause::Broken(_)) | (None, Cause::Cancelled) => Ok(()),
            (Some(trouble), _) => write!(out, "\n  the last error: {trouble}"),
            (None, _) if self.unmet.is_empty() => write!(out, "\n  the server did not answer"),
            (None, _) => Ok(()),
        }
    }
}

pub(super) fn status_line(unmet: &[Unmet]) -> String {
    let parts = unmet.iter().enumerate().map(|(position, unmet)| match unmet {
        Unmet::Wish { wanted, seen, .. } if position == 0 => format!("waiting for {wanted}, saw {seen}"),
        Unmet::Wish { wanted, seen, .. } => format!("and for {wanted}, saw {seen}"),
        Unmet::Note(note) => note.clone(),
    });
    parts.collect::<Vec<_>>().join("; ")
}

/// A duration as people say it: `250ms`, `3.5s`, `1m 30s`.
pub fn spelled(duration: Duration) -> String {
    match duration.as_millis() {
        millis @ ..1000 => format!("{millis}ms"),
        millis @ ..10_000 => format!("{}s", (millis / 100) as f64 / 10.0),
        _ => humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string(),
    }
}
