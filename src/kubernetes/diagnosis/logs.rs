//! The containers' logs that a wait has read. They are kept, because a pod may be gone by the time that the wait fails.

use std::collections::HashMap;

use tokio::time::Instant;

use crate::web::encoded;

/// Enough to reach back to the start of a long stack trace.
pub const TAIL_LINES: usize = 300;
/// This limit would cut off the end.
pub const MAX_BYTES: usize = 1 << 20;
/// After this many empty answers, a container counts as one that prints nothing.
const MAX_MISSES: u32 = 3;

#[derive(Clone, PartialEq)]
pub struct LogSource {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    /// The log is that of the run before the present one.
    pub is_previous: bool,
    pub has_crashed: bool,
    /// The names of the Secrets whose values the container could print.
    pub secrets: Vec<String>,
}

impl LogSource {
    pub fn url(&self) -> String {
        let (namespace, pod, container) = (encoded(&self.namespace), encoded(&self.pod), encoded(&self.container));
        let query = format!(
            "container={container}&previous={}&tailLines={TAIL_LINES}&limitBytes={MAX_BYTES}",
            self.is_previous
        );
        format!("/api/v1/namespaces/{namespace}/pods/{pod}/log?{query}")
    }

    pub fn command(&self) -> String {
        let previous = if self.is_previous { " --previous" } else { "" };
        format!("kubectl logs -n {} {} -c {}{previous}", self.namespace, self.pod, self.container)
    }

    fn key(&self) -> String {
        format!("{}/{}/{}", self.namespace, self.pod, self.container)
    }
}

#[derive(Default)]
pub struct Logs(HashMap<String, Kept>);

struct Kept {
    read: Instant,
    lines: Vec<String>,
    is_of_a_crash: bool,
    /// The reads since then that have brought nothing.
    misses: u32,
}

impl Logs {
    /// A read that has brought nothing leaves the earlier lines.
    pub fn keep(&mut self, source: &LogSource, lines: Vec<String>) {
        let new = Kept { read: Instant::now(), lines, is_of_a_crash: source.has_crashed, misses: 0 };
        let kept = match self.0.remove(&source.key()) {
            Some(earlier) if new.lines.is_empty() => Kept { read: new.read, misses: earlier.misses + 1, ..earlier },
            _ => new,
        };
        self.0.insert(source.key(), kept);
    }

    /// Whether it has no lines yet, or only those from before the crash.
    pub fn lacks(&self, source: &LogSource) -> bool {
        self.0.get(&source.key()).is_none_or(|kept| {
            kept.misses < MAX_MISSES && (kept.lines.is_empty() || (source.has_crashed && !kept.is_of_a_crash))
        })
    }

    pub fn last_read(&self, source: &LogSource) -> Option<Instant> {
        Some(self.0.get(&source.key())?.read)
    }

    /// Gives nothing until it has been asked for.
    pub fn lines(&self, source: &LogSource) -> Option<&[String]> {
        Some(&self.0.get(&source.key())?.lines)
    }
}
