//! Attempts at intervals, as a source for what never tells of a change by itself.

use std::time::Duration;

use anyhow::anyhow;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::{Instant, sleep_until};

use super::source::{Observation, Source, SourceError};

const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// It is short, so that a connection that hangs costs little. It doubles each time, so that a slow server gets through.
const FIRST_TIME_LIMIT: Duration = Duration::from_secs(4);
/// For a refresh, which makes only one attempt.
pub const SINGLE_TIME_LIMIT: Duration = Duration::from_secs(12);
const LONGEST_TIME_LIMIT: Duration = Duration::from_secs(64);

/// Something that can be tried again and again.
pub trait Polled: Sync {
    type Answer: Send;

    /// Where the default interval starts.
    const FIRST_INTERVAL: Duration = Duration::from_millis(100);

    /// It must end by itself within the limit.
    fn attempt(&self, time_limit: Duration) -> impl Future<Output = Self::Answer> + Send;
    fn extent(answer: &Self::Answer) -> Extent;
}

/// How much of an answer has come within the time limit.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    All,
    Part,
    Nothing,
}

pub struct Polling<'a, P: Polled> {
    polled: &'a P,
    interval: Option<Duration>,
    started: Instant,
    next_attempt: Instant,
    time_limit: Duration,
    /// It is kept here, so that a call of `next` may be dropped.
    under_way: Option<BoxFuture<'a, P::Answer>>,
    is_silent: bool,
}

impl<'a, P: Polled> Polling<'a, P> {
    pub fn new(polled: &'a P, interval: Option<Duration>) -> Self {
        let started = Instant::now();
        Self {
            polled,
            interval,
            started,
            next_attempt: started,
            time_limit: FIRST_TIME_LIMIT,
            under_way: None,
            is_silent: true,
        }
    }

    async fn attempt(&mut self) -> P::Answer {
        let attempt = self.under_way.get_or_insert_with(|| {
            // So the default interval adds at most a tenth to any wait.
            let growing = (self.started.elapsed() / 10).clamp(P::FIRST_INTERVAL, LONGEST_INTERVAL);
            // A little early, so that the answer too comes within the interval.
            self.next_attempt = Instant::now() + self.interval.unwrap_or(growing) * 9 / 10;
            self.polled.attempt(self.time_limit).boxed()
        });
        let answer = attempt.await;
        let extent = P::extent(&answer);
        self.under_way = None;
        self.is_silent = extent == Extent::Nothing;
        if extent != Extent::All {
            self.time_limit = (self.time_limit * 2).min(LONGEST_TIME_LIMIT);
        }
        answer
    }
}

impl<P: Polled> Source for Polling<'_, P> {
    type Seen = P::Answer;

    async fn next(&mut self) -> Result<Observation<P::Answer>, SourceError> {
        if self.under_way.is_none() {
            sleep_until(self.next_attempt).await;
        }
        Ok(Observation { seen: self.attempt().await, after_gap: false })
    }

    /// A server that is silent gets no last look, which would only outlast the timeout.
    async fn confirm(&mut self) -> Result<P::Answer, SourceError> {
        if self.is_silent {
            Err(SourceError::Transient(anyhow!("it does not answer")))
        } else {
            Ok(self.attempt().await)
        }
    }
}
