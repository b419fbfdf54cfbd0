//! The only wait loop. It owns the deadline, cancellation, `stableFor`, retries and progress; a back end only
//! supplies a [`Source`].

mod backoff;
mod polling;
mod report;
mod rereading;
#[cfg(test)]
mod simulation;
mod source;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

pub use self::backoff::Backoff;
pub use self::polling::{Extent, Polled, Polling, SINGLE_TIME_LIMIT};
pub use self::report::{Cause, WaitError, explanation, spelled, status_line};
pub use self::rereading::{News, Rereading, Subject};
pub use self::source::{Attempts, Observation, Source, SourceError};
use crate::condition::{Finding, Judgement, Verdict};

/// A connection can die without a word, so the object is read once more before a timeout is reported.
pub const LAST_LOOK: Duration = Duration::from_secs(1);
const STATUS_DELAY: Duration = Duration::from_millis(100);

pub struct Wait<'a> {
    pub started: Instant,
    pub deadline: Instant,
    pub stable_for: Duration,
    pub cancel: &'a CancellationToken,
    /// Called with the line of status, soon after it has changed.
    pub progress: &'a (dyn Fn(&str) + Sync),
}

/// What the loop remembers from one turn to the next.
struct LoopState {
    judgement: Option<Judgement>,
    holding_since: Option<Instant>,
    last_error: Option<String>,
    backoff: Backoff,
    resume_at: Instant,
    line: watch::Sender<String>,
}

impl Wait<'_> {
    /// Gives what was seen when `goal` was met.
    pub async fn until<S: Source>(
        &self,
        source: &mut S,
        mut goal: impl FnMut(&S::Seen) -> Judgement,
    ) -> Result<S::Seen, WaitError> {
        let mut state = LoopState::new();
        let lines = state.line.subscribe();
        let ended = tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(Cause::Cancelled),
            result = self.follow(source, &mut goal, &mut state) => result,
            () = sleep_until(self.deadline) => Err(Cause::TimedOut),
            never = self.show(lines) => match never {},
        };
        // A busy machine wakes us late, and a timeout should still name the limit that the user gave.
        let waited = Instant::now().min(self.deadline) - self.started;
        let ended = match ended {
            Err(Cause::TimedOut) => match timeout(LAST_LOOK, source.confirm()).await {
                Ok(Ok(seen)) => {
                    let observation = Observation { seen, after_gap: false };
                    self.weigh(observation, true, &mut goal, &mut state).unwrap_or(Err(Cause::TimedOut))
                }
                _ => Err(Cause::TimedOut),
            },
            other => other,
        };
        ended.map_err(|cause| WaitError {
            cause,
            waited,
            judgement: self.judgement(&state),
            last_error: state.last_error,
        })
    }

    async fn follow<S: Source>(
        &self,
        source: &mut S,
        goal: &mut impl FnMut(&S::Seen) -> Judgement,
        state: &mut LoopState,
    ) -> Result<S::Seen, Cause> {
        loop {
            if state.resume_at > Instant::now() {
                sleep_until(state.resume_at).await;
            }
            let stable_at = state.holding_since.map(|since| since + self.stable_for);
            // Changes that are already on their way are weighed first: one of them may be a break.
            let next = tokio::select! {
                biased;
                next = source.next() => Some(next),
                () = sleep_until(stable_at.unwrap_or(self.deadline)), if stable_at.is_some() => None,
            };
            let mut weighed = next.map(|next| next.map(|observation| self.weigh(observation, false, goal, state)));
            if let Some(Ok(Some(Ok(_)))) = weighed
                && source.may_be_behind()
            {
                weighed = None;
            }
            let weighed = match weighed {
                Some(weighed) => weighed,
                None => source
                    .confirm()
                    .await
                    .map(|seen| self.weigh(Observation { seen, after_gap: false }, true, goal, state)),
            };
            match weighed {
                Ok(Some(ended)) => return ended,
                Ok(None) => {}
                Err(SourceError::Fatal(error)) => return Err(Cause::Broken(error)),
                Err(SourceError::Transient(error)) => {
                    tracing::debug!("retrying after an error: {error:#}");
                    state.holding_since = None;
                    state.last_error = Some(format!("{error:#}"));
                    state.resume_at = Instant::now() + state.backoff.next_pause();
                }
            }
            self.report(state);
            // A source that always has news must not keep the deadline from being seen.
            tokio::task::yield_now().await;
        }
    }

    /// Gives the wait's result, if this observation ends it.
    fn weigh<T>(
        &self,
        observation: Observation<T>,
        is_fresh_read: bool,
        goal: &mut impl FnMut(&T) -> Judgement,
        state: &mut LoopState,
    ) -> Option<Result<T, Cause>> {
        state.last_error = None;
        if observation.after_gap {
            state.holding_since = None;
        }
        let judgement = goal(&observation.seen);
        let verdict = judgement.verdict;
        if !judgement.conditions.is_empty() || !judgement.is_ready() {
            tracing::debug!("verdict: {verdict:?} {}", status_line(&judgement));
        }
        state.judgement = Some(judgement).filter(|judgement| !judgement.is_ready());
        if verdict != Verdict::Ready {
            state.holding_since = None;
            return (verdict == Verdict::Failed).then_some(Err(Cause::Failed));
        }
        let held = state.holding_since.get_or_insert_with(Instant::now).elapsed();
        let is_stable = self.stable_for.is_zero() || (is_fresh_read && held >= self.stable_for);
        is_stable.then_some(Ok(observation.seen))
    }

    fn judgement(&self, state: &LoopState) -> Option<Judgement> {
        let Some(since) = state.holding_since.filter(|_| !self.stable_for.is_zero()) else {
            return state.judgement.clone();
        };
        let wanted = format!("them to hold for {}", spelled(self.stable_for));
        let fact = match since.elapsed() {
            held if held > self.stable_for + LAST_LOOK => {
                "the conditions held, but the look that was to confirm it has not ended".to_owned()
            }
            held => format!("the conditions have held for {}", spelled(held)),
        };
        Some(Judgement::of(vec![Finding::pending("stableFor", wanted, fact)]))
    }

    fn report(&self, state: &mut LoopState) {
        let line = match (&state.last_error, state.holding_since) {
            (Some(last_error), _) => format!("{last_error}; retrying"),
            (None, Some(_)) => format!("the conditions hold; waiting until they have for {}", spelled(self.stable_for)),
            (None, None) => state.judgement.as_ref().map(status_line).unwrap_or_default(),
        };
        state.line.send_if_modified(|last| std::mem::replace(last, line) != *last);
    }

    /// Each line costs the engine time, so a short wait shows none, and a busy one only a few a second.
    async fn show(&self, mut lines: watch::Receiver<String>) -> Infallible {
        loop {
            drop(lines.changed().await);
            sleep(STATUS_DELAY).await;
            (self.progress)(&lines.borrow_and_update());
        }
    }
}

impl LoopState {
    fn new() -> Self {
        let now = Instant::now();
        Self {
            judgement: None,
            holding_since: None,
            last_error: None,
            backoff: Backoff::default(),
            resume_at: now,
            line: watch::Sender::default(),
        }
    }
}
