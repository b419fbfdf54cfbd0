//! The containers' logs that a wait has read. They are kept, because a pod may be gone by the time that the wait fails.

use std::collections::HashMap;

use tokio::time::Instant;

use super::cause::Run;
use crate::web::encoded;

/// Enough to reach back to the start of a long stack trace.
pub const TAIL_LINES: usize = 300;
/// This limit would cut off the end.
pub const MAX_BYTES: usize = 1 << 20;
/// After this many empty answers, a container counts as one that prints nothing.
const MAX_MISSES: u32 = 3;

/// How the kubelet begins, with the status 200, if it has removed the container or is removing its log.
const COMPLAINTS: [&str; 6] = [
    "unable to retrieve container logs for ",
    "failed to try resolving symlinks in path ",
    "failed to open log file ",
    "failed to tail ",
    "failed to seek ",
    "failed to read log file ",
];

/// Unlike a container's line, it has no line break.
pub fn is_kubelets_complaint(answer: &str) -> bool {
    !answer.contains('\n') && COMPLAINTS.iter().any(|start| answer.starts_with(start))
}

#[derive(Clone, PartialEq)]
pub struct LogSource {
    pub namespace: String,
    pub pod: String,
    pub container: String,
    pub run: Run,
    /// The names of the Secrets whose values the container could print.
    pub secrets: Vec<String>,
}

impl LogSource {
    /// In the order in which to try them.
    pub fn urls(&self) -> impl Iterator<Item = String> {
        let (namespace, pod, container) = (encoded(&self.namespace), encoded(&self.pod), encoded(&self.container));
        let url = format!("/api/v1/namespaces/{namespace}/pods/{pod}/log?container={container}");
        let previous: &[bool] = match self.run {
            Run::Running | Run::Final => &[false],
            // Since the survey it may have started again, or ended again, whereupon the kubelet drops the run before.
            Run::Ended | Run::Previous => &[true, false],
        };
        previous.iter().map(move |it| format!("{url}&previous={it}&tailLines={TAIL_LINES}&limitBytes={MAX_BYTES}"))
    }

    pub fn command(&self) -> String {
        let previous = if self.run == Run::Previous { " --previous" } else { "" };
        format!("kubectl logs -n {} {} -c {}{previous}", self.namespace, self.pod, self.container)
    }

    fn key(&self) -> Key {
        Key {
            container: format!("{}/{}/{}", self.namespace, self.pod, self.container),
            is_live: self.run == Run::Running,
        }
    }
}

/// The first lines of a restarted container must not take the place of those of its crash.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    container: String,
    is_live: bool,
}

#[derive(Default)]
pub struct Logs(HashMap<Key, Kept>);

struct Kept {
    read: Instant,
    lines: Vec<String>,
    /// The reads since then that have brought nothing.
    misses: u32,
}

impl Logs {
    /// A read that has brought nothing leaves the earlier lines.
    pub fn keep(&mut self, source: &LogSource, lines: Vec<String>) {
        let new = Kept { read: Instant::now(), lines, misses: 0 };
        let kept = match self.0.remove(&source.key()) {
            Some(earlier) if new.lines.is_empty() => Kept { read: new.read, misses: earlier.misses + 1, ..earlier },
            _ => new,
        };
        self.0.insert(source.key(), kept);
    }

    /// Whether it has no lines yet, and may still get some.
    pub fn lacks(&self, source: &LogSource) -> bool {
        self.0.get(&source.key()).is_none_or(|kept| kept.misses < MAX_MISSES && kept.lines.is_empty())
    }

    pub fn last_read(&self, source: &LogSource) -> Option<Instant> {
        Some(self.0.get(&source.key())?.read)
    }

    /// Gives nothing until it has been asked for. The container's other lines stand in for those that it lacks.
    pub fn lines(&self, source: &LogSource) -> Option<&[String]> {
        let own = source.key();
        let other = Key { is_live: !own.is_live, ..source.key() };
        let read = [own, other].into_iter().filter_map(|key| self.0.get(&key));
        read.map(|kept| &kept.lines[..]).min_by_key(|lines| lines.is_empty())
    }
}
