//! One reason why a pod or another object is not ready, or is not there.

use std::sync::LazyLock;

use regex::Regex;

/// A registry's redirect carries its token in the query.
static QUERY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(://[^\s"?]*\?)[^\s"]+"#).expect("our own pattern is valid"));

/// In the order in which causes are shown.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// What `podsStuckFor` counts.
    Stuck,
    /// It has crashed before, and is running again.
    BetweenCrashes,
    #[default]
    Faulty,
    /// Nothing is wrong yet.
    Starting,
}

#[derive(Clone, Default)]
pub struct Cause {
    /// For the status line.
    pub brief: String,
    /// It is the same for all the pods that have the same trouble.
    pub sentence: String,
    pub severity: Severity,
    pub output: Option<Output>,
}

/// The container whose output may tell more.
#[derive(Clone, Default)]
pub struct Output {
    pub container: String,
    /// The names of the Secrets that it is given.
    pub secrets: Vec<String>,
    /// What the command of its failing probe has printed.
    pub of_probe: String,
    pub restarts: u32,
    pub run: Run,
    /// Its termination message.
    pub message: String,
    pub message_may_be_log: bool,
}

/// The run of a container whose log is meant.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Run {
    /// Its latest line tells what the container is doing.
    #[default]
    Running,
    /// It has ended, and another is to follow.
    Ended,
    /// It has ended, and none follows.
    Final,
    Previous,
}

impl Cause {
    pub fn new(severity: Severity, brief: impl Into<String>, sentence: impl Into<String>) -> Self {
        Self { brief: quotable(&brief.into()), sentence: quotable(&sentence.into()), severity, output: None }
    }

    pub fn plain(severity: Severity, sentence: impl Into<String>) -> Self {
        let sentence = sentence.into();
        Self::new(severity, sentence.clone(), sentence)
    }

    pub fn is_fault(&self) -> bool {
        self.severity != Severity::Starting
    }
}

/// The cluster's text on one line, and without tokens.
pub fn quotable(text: &str) -> String {
    QUERY.replace_all(&text.split_whitespace().collect::<Vec<_>>().join(" "), "$1…").into_owned()
}
