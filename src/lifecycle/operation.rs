//! What a resource may use while it acts: its time limits, waits, the status line and warnings.

use std::collections::HashSet;
use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::FutureExt;
use tokio::sync::{RwLock, RwLockReadGuard};
use tokio::time::{Instant, sleep, sleep_until};

use super::run_secrets::RunSecrets;
use super::waiting::Waiting;
use crate::condition::{Criteria, Judgement};
use crate::digest::urn_digest;
use crate::pulumi::{Call, Reason, Redactor, trace};
use crate::remote::with_prompts;
use crate::wait::{Cause, LAST_LOOK, Source, Wait, WaitError, spelled};

/// Time for a wait to end in its own words, before the operation is dropped where it stands.
const GRACE: Duration = Duration::from_millis(1200);
const POST_MORTEM: Duration = Duration::from_secs(12);
/// What the last look and the search for the cause may add, where there is one deadline.
pub const OVERTIME: Duration = Duration::from_secs(2);
const SLOW: Duration = Duration::from_secs(2);
const MAX_STATUS_BYTES: usize = 400;
const MAX_LINE_BYTES: usize = 1000;

pub struct Operation {
    call: Call,
    redactor: Redactor,
    pub(super) run_secrets: Arc<RunSecrets>,
    pub(super) waiting: Waiting,
    /// The limit of each single wait.
    pub(super) timeout: Duration,
    /// The limit of the whole operation, from `customTimeouts`.
    deadline: Option<Instant>,
    /// The limit of all its waits together, if it only waits.
    one_deadline: OnceLock<Instant>,
    started: Instant,
    warnings: Mutex<HashSet<String>>,
    tidying: RwLock<()>,
    /// A refresh reads what is there now, and waits for nothing.
    pub(super) is_refresh: bool,
}

impl Operation {
    pub(super) fn new(call: Call, redactor: Redactor, waiting: Waiting, default_timeout: Duration) -> Self {
        let timeout = waiting.timeout.into_iter().chain(call.timeout).min().unwrap_or(default_timeout);
        let deadline = call.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self {
            call,
            redactor,
            run_secrets: Arc::default(),
            waiting,
            timeout,
            deadline,
            one_deadline: OnceLock::new(),
            started: Instant::now(),
            warnings: Mutex::default(),
            tidying: RwLock::default(),
            is_refresh: false,
        }
    }

    pub fn urn(&self) -> &str {
        &self.call.urn
    }

    pub fn is_refresh(&self) -> bool {
        self.is_refresh
    }

    /// Whether the state must stay within a few kilobytes, because a failure could not carry more to the engine.
    pub fn has_small_failures(&self) -> bool {
        self.call.has_small_failures
    }

    pub fn criteria(&self) -> &Criteria {
        &self.waiting.criteria
    }

    pub fn stable_for(&self) -> Option<Duration> {
        self.waiting.stable_for
    }

    /// Whether the program has set `recheck`.
    pub fn is_told_to_recheck(&self) -> bool {
        self.waiting.recheck == Some(true)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// From now on the timeout bounds all its waits together. Gives the deadline and that timeout.
    pub fn keep_one_deadline(&self) -> (Instant, Duration) {
        (*self.one_deadline.get_or_init(|| self.started + self.timeout), self.timeout)
    }

    /// Whether a wait has no use for any more judgements.
    pub fn is_past_last_look(&self) -> bool {
        self.call.cancel.is_cancelled() || self.one_deadline.get().is_some_and(|at| at.elapsed() > LAST_LOOK)
    }

    /// Shows `line` as the status if `work` takes long.
    pub async fn explain_if_slow<T>(&self, line: impl Display, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(result) = tokio::time::timeout(SLOW, &mut work).await {
            return result;
        }
        self.status(line);
        work.await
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

    /// Keeps an interrupted operation from being dropped while the guard is held. The holder must limit that time.
    pub async fn tidy_up(&self) -> RwLockReadGuard<'_, ()> {
        self.tidying.read().await
    }

    /// Gives a short time to finding out why a wait has ended so, and none after Ctrl-C.
    pub async fn post_mortem<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let now = Instant::now();
        let limit = self.one_deadline.get().map_or(now + POST_MORTEM, |deadline| now.min(*deadline) + OVERTIME);
        let limit = self.deadline.map_or(limit, |whole| limit.min(whole + GRACE * 3 / 4));
        self.call.cancel.run_until_cancelled(tokio::time::timeout_at(limit, work)).await?.ok()
    }

    /// Stands on an object while it is being created, so that the run after a kill knows its own leftover.
    pub fn creating_mark(&self) -> String {
        urn_digest(self.urn())
    }

    /// The resource's final wait, to which `stableFor` applies.
    pub async fn wait_until_ready<S: Source>(
        &self,
        source: &mut S,
        goal: impl FnMut(&S::Seen) -> Judgement,
    ) -> Result<S::Seen> {
        self.wait_with(self.timeout, self.stable_for().unwrap_or_default(), source, goal).await
    }

    pub async fn wait<S: Source>(&self, source: &mut S, goal: impl FnMut(&S::Seen) -> Judgement) -> Result<S::Seen> {
        self.wait_with(self.timeout, Duration::ZERO, source, goal).await
    }

    /// A wait with a limit of its own, such as `stopTimeout`.
    pub async fn wait_at_most<S: Source>(
        &self,
        timeout: Duration,
        source: &mut S,
        goal: impl FnMut(&S::Seen) -> Judgement,
    ) -> Result<S::Seen> {
        self.wait_with(timeout, Duration::ZERO, source, goal).await
    }

    async fn wait_with<S: Source>(
        &self,
        timeout: Duration,
        stable_for: Duration,
        source: &mut S,
        goal: impl FnMut(&S::Seen) -> Judgement,
    ) -> Result<S::Seen> {
        let started = Instant::now();
        let own_deadline = started + timeout;
        let whole = self.one_deadline.get().map(|at| (*at, self.timeout)).or(self.deadline.zip(self.call.timeout));
        let (deadline, limit) = whole.filter(|(at, _)| *at < own_deadline).unwrap_or((own_deadline, timeout));
        let wait =
            Wait { started, deadline, stable_for, cancel: &self.call.cancel, progress: &|line| self.status(line) };
        wait.until(source, goal).await.map_err(|error| match error {
            // The source's error is unwrapped, so that callers can downcast it.
            WaitError { cause: Cause::Broken(cause), judgement: None, .. } => cause,
            // What was left of the whole limit when this wait began would mean nothing to the user.
            error @ WaitError { cause: Cause::TimedOut, .. } => WaitError { waited: limit, ..error }.into(),
            error => error.into(),
        })
    }

    pub fn status(&self, line: impl Display) {
        let one_line = self.redactor.redact(line).as_str().replace('\n', " ");
        self.call.log.status(&self.redactor.redact(one_line).with_lines_shortened(MAX_STATUS_BYTES));
    }

    pub fn inform(&self, text: impl Display) {
        self.call.log.inform(&self.reason(text));
    }

    /// Each warning is shown only once, so that work which is retried need not keep track.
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

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// Runs `work` so that it ends in time and with an answer, whatever it does.
    pub(super) fn supervise<T>(&self, work: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
        // It is boxed at once, or each future around it would reserve room for a copy of its own.
        self.supervise_boxed(Box::pin(work))
    }

    async fn supervise_boxed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let work = with_prompts(&self.call.log, &self.redactor, work);
        let overdue = async {
            let reason = self.interruption().await;
            sleep(GRACE).await;
            drop(self.tidying.write().await);
            reason
        };
        tokio::select! {
            result = AssertUnwindSafe(trace::about(self.urn(), &self.redactor, work)).catch_unwind() => result.unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(anyhow!("the provider has a bug, please report it: {}", text.unwrap_or("it panicked")))
            }),
            reason = overdue => Err(reason),
        }
    }
}
