//! What a resource may use while it acts: waits, retries, the status line and warnings.

use std::collections::HashSet;
use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::FutureExt;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Waiting, digest};
use crate::condition::Criteria;
use crate::pulumi::{Call, Reason, Redactor};
use crate::wait::{Attempts, Source, SourceError, Standing, Wait, spelled};

/// Time for a wait to end in its own words, before the operation is dropped where it stands.
const GRACE: Duration = Duration::from_millis(1200);
const FIRST_ATTEMPT: Duration = Duration::from_secs(10);
const REQUEST_PATIENCE: Duration = Duration::from_secs(60);
const MAX_STATUS_BYTES: usize = 400;
const MAX_LINE_BYTES: usize = 1000;

pub struct Operation {
    call: Call,
    redactor: Redactor,
    waiting: Waiting,
    /// For each wait on its own.
    timeout: Duration,
    /// For the whole, from `customTimeouts`.
    deadline: Option<Instant>,
    warnings: Mutex<HashSet<String>>,
}

impl Operation {
    pub(super) fn new(call: Call, redactor: Redactor, waiting: Waiting, default_timeout: Duration) -> Self {
        let timeout = waiting.timeout.into_iter().chain(call.timeout).min().unwrap_or(default_timeout);
        let deadline = call.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { call, redactor, waiting, timeout, deadline, warnings: Mutex::default() }
    }

    pub fn criteria(&self) -> &Criteria {
        &self.waiting.criteria
    }

    /// Ends, with the reason, at Ctrl-C or at the limit in `customTimeouts`. A moment is left then to tidy up.
    pub async fn interruption(&self) -> anyhow::Error {
        tokio::select! {
            () = self.call.cancel.cancelled() => anyhow!("cancelled"),
            () = sleep_until(self.deadline.unwrap_or_else(Instant::now)), if self.deadline.is_some() => {
                let limit = spelled(self.call.timeout.unwrap_or_default());
                anyhow!("timed out after {limit}, the limit in customTimeouts")
            }
        }
    }

    /// Stands on an object while it is being created, so that the run after a kill knows its own leftover.
    pub fn creating_mark(&self) -> String {
        digest(&[self.call.urn.as_bytes()])
    }

    /// The resource's final wait, to which `stableFor` applies.
    pub async fn wait_until_ready<S: Source>(
        &self,
        source: &mut S,
        goal: impl FnMut(&S::Seen) -> Standing,
    ) -> Result<S::Seen> {
        self.wait_with(self.timeout, self.waiting.stable_for, source, goal).await
    }

    pub async fn wait<S: Source>(&self, source: &mut S, goal: impl FnMut(&S::Seen) -> Standing) -> Result<S::Seen> {
        self.wait_with(self.timeout, Duration::ZERO, source, goal).await
    }

    /// A wait with a limit of its own, such as `stopTimeout`.
    pub async fn wait_at_most<S: Source>(
        &self,
        timeout: Duration,
        source: &mut S,
        goal: impl FnMut(&S::Seen) -> Standing,
    ) -> Result<S::Seen> {
        self.wait_with(timeout, Duration::ZERO, source, goal).await
    }

    /// Repeats a request while its errors are transient. This is a wait, and `readyTimeout` bounds it.
    pub async fn persist<T: Send, F>(&self, mut attempt: impl FnMut() -> F + Send) -> Result<T>
    where
        F: Future<Output = Result<T, SourceError>> + Send,
    {
        // But not the first attempt, which also connects: a short timeout must not keep the object from being made.
        let mut once = Attempts(|| {
            attempt().map(|result| match result {
                Err(SourceError::Transient(_)) => Ok(None),
                result => result.map(Some),
            })
        });
        match self.wait_at_most(self.timeout.max(FIRST_ATTEMPT), &mut once, |_| Standing::Met).await? {
            Some(answer) => Ok(answer),
            None => self.wait(&mut Attempts(attempt), |_| Standing::Met).await,
        }
    }

    /// The same for a request that is no wait, and that a short `readyTimeout` must not cut off on a busy server.
    pub async fn retry<T: Send, F>(&self, attempt: impl FnMut() -> F + Send) -> Result<T>
    where
        F: Future<Output = Result<T, SourceError>> + Send,
    {
        self.wait_with(REQUEST_PATIENCE, Duration::ZERO, &mut Attempts(attempt), |_| Standing::Met).await
    }

    async fn wait_with<S: Source>(
        &self,
        timeout: Duration,
        stable_for: Duration,
        source: &mut S,
        goal: impl FnMut(&S::Seen) -> Standing,
    ) -> Result<S::Seen> {
        let own_deadline = Instant::now() + timeout;
        let deadline = self.deadline.map_or(own_deadline, |whole| whole.min(own_deadline));
        let wait = Wait { deadline, stable_for, cancel: &self.call.cancel, progress: &|line| self.status(line) };
        Ok(wait.until(source, goal).await?)
    }

    pub fn status(&self, line: impl Display) {
        let one_line = self.redactor.redact(line).as_str().replace('\n', " ");
        self.call.log.status(&self.redactor.redact(one_line).shortened(MAX_STATUS_BYTES));
    }

    pub fn inform(&self, text: impl Display) {
        self.call.log.inform(&self.reason(text));
    }

    /// Once for each text, so that work which is tried again need not keep count.
    pub fn warn(&self, text: impl Display) {
        let warning = self.reason(text);
        if self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.to_string()) {
            self.call.log.warn(&warning);
        }
    }

    /// Lines are cut after redaction: half a secret would not be recognised.
    pub(super) fn reason(&self, text: impl Display) -> Reason {
        self.redactor.redact(format!("{text:#}")).with_lines_shortened(MAX_LINE_BYTES)
    }

    pub(super) fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub(super) fn check_stable_for(&self) -> Result<(), Reason> {
        self.waiting.check_stable_for(self.timeout).map_or(Ok(()), |problem| Err(self.reason(problem)))
    }

    /// Runs `work` so that it ends in time and with an answer, whatever it does.
    pub(super) async fn supervise<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let overdue = async {
            let reason = self.interruption().await;
            sleep(GRACE).await;
            reason
        };
        tokio::select! {
            result = AssertUnwindSafe(work).catch_unwind() => result.unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(anyhow!("the provider has a bug, please report it: {}", text.unwrap_or("it panicked")))
            }),
            reason = overdue => Err(reason),
        }
    }
}
