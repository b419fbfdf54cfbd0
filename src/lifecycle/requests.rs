//! How an operation bounds its requests, and which of them it sends again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;

use super::operation::Operation;
use crate::condition::Judgement;
use crate::remote::{Refusal, Repeat, RequestError, Write, WriteError};
use crate::wait::{Attempts, SourceError, WaitError};

const FIRST_ATTEMPT: Duration = Duration::from_secs(10);
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);

impl Operation {
    /// Retries a request while its errors are transient. This is a wait, and `readyTimeout` bounds it.
    pub async fn persist<T: Send, F>(&self, mut attempt: impl FnMut() -> F + Send) -> Result<T>
    where
        F: Future<Output = Result<T, SourceError>> + Send,
    {
        // The first attempt gets longer, because it also connects: a short timeout must not prevent the create.
        let mut once = Attempts(|| {
            attempt().map(|result| match result {
                Err(SourceError::Transient(_)) => Ok(None),
                result => result.map(Some),
            })
        });
        match self.wait_at_most(self.timeout.max(FIRST_ATTEMPT), &mut once, |_| Judgement::READY).await? {
            Some(answer) => Ok(answer),
            None => self.wait(&mut Attempts(attempt), |_| Judgement::READY).await,
        }
    }

    /// Like [`Self::persist`], for a request that a short `readyTimeout` must not cut off on a busy server.
    pub async fn retry<T: Send, F>(&self, attempt: impl FnMut() -> F + Send) -> Result<T>
    where
        F: Future<Output = Result<T, SourceError>> + Send,
    {
        self.wait_at_most(RETRY_TIMEOUT, &mut Attempts(attempt), |_| Judgement::READY).await
    }

    /// Bounds one request of a write that may be started again. It gets as long as the first attempt of `persist`.
    pub async fn attempt<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        let waited = self.timeout.max(FIRST_ATTEMPT);
        Ok(tokio::time::timeout(waited, request).await.map_err(|_| WaitError::silence(waited))?)
    }

    /// Sends a write, and sends it again after a transient error if that cannot do it twice.
    pub async fn write<T: Send, R: Refusal, F>(&self, repeat: Repeat, request: impl Fn() -> F + Sync) -> Write<T>
    where
        F: Future<Output = Result<T, RequestError<R>>> + Send,
    {
        let (may_have_changed, has_ended) = (AtomicBool::new(false), AtomicBool::new(false));
        let attempt = || async {
            // These stand if the attempt is dropped before its answer.
            let had_changed = may_have_changed.swap(true, Ordering::Relaxed);
            has_ended.store(false, Ordering::Relaxed);
            request().await.map_err(|error| {
                let is_over = error.changed_nothing() || error.refusal().is_some_and(Refusal::is_final);
                may_have_changed.store(had_changed || !error.changed_nothing(), Ordering::Relaxed);
                has_ended.store(is_over, Ordering::Relaxed);
                if is_over || repeat == Repeat::Safe { error.into() } else { SourceError::Fatal(error.into()) }
            })
        };
        let written = self.retry(attempt).await;
        written.map_err(match (may_have_changed.into_inner(), has_ended.into_inner()) {
            (false, _) => WriteError::Refused,
            (true, true) => WriteError::Failed,
            (true, false) => WriteError::Unanswered,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lifecycle::waiting::Waiting;
    use crate::pulumi::{Call, Redactor};

    #[tokio::test(start_paused = true)]
    async fn a_request_that_the_whole_operations_limit_cuts_off_names_that_limit() {
        let call = Call { timeout: Some(Duration::from_secs(8)), ..Call::default() };
        let operation = Operation::new(call, Redactor::default(), Waiting::default(), RETRY_TIMEOUT);
        for _ in 0..2 {
            let error = operation.retry(std::future::pending::<Result<(), SourceError>>).await.unwrap_err();
            assert!(error.to_string().starts_with("timed out after 8s"), "{error}");
        }
    }
}
