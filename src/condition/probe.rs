//! The conditions that a snapshot alone cannot answer. The back end tries them, and hands the judge the results.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Command(Vec<String>),
    TcpPort(u16),
}

#[derive(Clone, Debug)]
pub struct ProbeResult {
    pub passed: bool,
    pub seen: String,
    /// The last line that a command printed.
    pub output: String,
}

impl fmt::Display for Probe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(arguments) => write!(out, "`{}` to succeed", arguments.join(" ")),
            Self::TcpPort(port) => write!(out, "port {port} to accept a connection"),
        }
    }
}

impl ProbeResult {
    pub fn failed(seen: impl Into<String>) -> Self {
        Self { passed: false, seen: seen.into(), output: String::new() }
    }
}
