//! A cause, with the path that leads to it from the object of the wait.

use tokio::time::Instant;

use super::cause::Cause;
use super::logs::LogSource;
use crate::kubernetes::object;
use crate::kubernetes::survey::Pod;

#[derive(Clone)]
pub struct Trace {
    /// The kinds and names of the objects on the way, without the object of the wait. Unless the cause is a pod's, it
    /// is about the last of these.
    pub path: Vec<String>,
    pub pod: Option<TracedPod>,
    pub cause: Cause,
}

#[derive(Clone)]
pub struct TracedPod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// When it was surveyed.
    pub seen: Instant,
    /// False if a link other than ownership has led to it.
    pub is_owned: bool,
    /// Whether `podsStuckFor` takes it into account.
    pub counts: bool,
    pub is_terminating: bool,
    /// Then it may be deleted as soon as it fails, and its log with it.
    pub is_of_a_job: bool,
    /// It was in an earlier survey, and is kept because nothing else explains its Job.
    pub is_gone: bool,
}

impl TracedPod {
    pub fn of(pod: &Pod, seen: Instant, is_owned: bool) -> Self {
        let is_terminating = pod.metadata.deletion_timestamp.is_some();
        Self {
            namespace: pod.metadata.namespace.clone(),
            name: pod.metadata.name.clone(),
            uid: pod.metadata.uid.clone(),
            seen,
            is_owned,
            counts: is_owned && pod.is_unready() && !pod.is_unscheduled() && pod.status.phase != "Failed",
            is_terminating,
            is_of_a_job: pod.is_of_a_job(),
            is_gone: false,
        }
    }
}

impl Trace {
    pub fn log_source(&self) -> Option<LogSource> {
        let (pod, output) = self.pod.as_ref().zip(self.cause.output.as_ref())?;
        Some(LogSource {
            namespace: pod.namespace.clone(),
            pod: pod.name.clone(),
            container: output.container.clone(),
            run: output.run,
            secrets: output.secrets.clone(),
        })
    }
}

/// How an object is named in a path.
pub fn label(kind: &str, namespace: Option<&str>, name: &str) -> String {
    format!("{kind} {}", object::key(namespace, name))
}
