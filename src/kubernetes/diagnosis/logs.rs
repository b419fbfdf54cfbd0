//! The containers' logs that a wait has read. They are kept, because a pod may be gone by the time that the wait fails.

use std::collections::HashMap;

use tokio::time::Instant;

use crate::web::encoded;

/// Enough to reach back to the start of a long stack trace.
pub const TAIL_LINES: usize = 300;
/// This limit would cut off the end.
pub const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, PartialEq)]
pub struct LogSource {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    /// The log is that of the run before the present one.
    pub is_previous: bool,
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
pub struct Logs(HashMap<String, (Instant, Vec<String>)>);

impl Logs {
    /// A read that has brought nothing leaves the earlier lines.
    pub fn keep(&mut self, source: &LogSource, lines: Vec<String>) {
        let earlier = self.0.remove(&source.key()).map(|(_, lines)| lines).filter(|_| lines.is_empty());
        self.0.insert(source.key(), (Instant::now(), earlier.unwrap_or(lines)));
    }

    pub fn last_read(&self, source: &LogSource) -> Option<Instant> {
        Some(self.0.get(&source.key())?.0)
    }

    /// Gives nothing until it has been asked for.
    pub fn lines(&self, source: &LogSource) -> Option<&[String]> {
        Some(&self.0.get(&source.key())?.1)
    }
}
