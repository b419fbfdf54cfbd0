//! Keeps all of a cluster's diagnosis under one request a second, however many waits are slow.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

const INTERVAL: Duration = Duration::from_millis(1250);
/// Enough for a Job that fails at once: its pods, its events, its owner and its log.
const FIRST_CREDIT: u32 = 4;
const MAX_SAVED: u32 = 10;

/// What a request of the lowest priority leaves for the next survey.
const RESERVE: u32 = 2;

/// For the requests beside surveys. Only one of them waits for the budget at a time, so any number delay a survey by
/// one turn.
#[derive(Clone, Copy)]
pub enum Priority {
    First,
    /// One of these follows all those of the first priority that were waiting when its turn came.
    Second,
    /// It is not sent unless there is credit to spare.
    Spare,
}

pub struct Budget {
    /// The time up to which requests have been paid for, plus `MAX_SAVED` intervals.
    paid: Mutex<Instant>,
    /// Requests that have been sent, and that the next one waits for.
    owed: AtomicU32,
    first_queue: Mutex<()>,
    second_queue: Mutex<()>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            paid: Mutex::new(Instant::now() + INTERVAL * (MAX_SAVED - FIRST_CREDIT)),
            owed: AtomicU32::new(0),
            first_queue: Mutex::default(),
            second_queue: Mutex::default(),
        }
    }
}

impl Budget {
    /// Returns when one more request may be sent. Callers are served in order.
    pub async fn spend(&self) {
        let mut paid = self.paid.lock().await;
        *paid += INTERVAL * self.owed.swap(0, Ordering::Relaxed);
        let (now, next) = (Instant::now(), (*paid).max(Instant::now()) + INTERVAL);
        if let Some(pause) = (next - now).checked_sub(INTERVAL * MAX_SAVED) {
            sleep_until(now + pause).await;
        }
        *paid = next;
    }

    /// For a request that is sent at once, and paid for afterwards.
    pub fn owe(&self) {
        self.owed.fetch_add(1, Ordering::Relaxed);
    }

    /// Gives nothing if the request is not to be sent.
    pub async fn spend_with(&self, priority: Priority) -> Option<()> {
        let _places = match priority {
            Priority::First => (None, Some(self.first_queue.lock().await)),
            Priority::Second => (Some(self.second_queue.lock().await), Some(self.first_queue.lock().await)),
            Priority::Spare => {
                let paid = *self.paid.try_lock().ok()? + INTERVAL * self.owed.load(Ordering::Relaxed);
                let is_in_credit = paid <= Instant::now() + INTERVAL * (MAX_SAVED - RESERVE - 1);
                is_in_credit.then_some((None, None))?
            }
        };
        self.spend().await;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_crowd_of_lesser_requests_delays_a_survey_by_one() {
        let budget = Budget::default();
        assert!(budget.spend_with(Priority::Spare).await.is_some());
        let crowd = futures::future::join_all((0..200).map(|_| budget.spend_with(Priority::Second)));
        let survey = async {
            tokio::time::sleep(INTERVAL * 10).await;
            assert!(budget.spend_with(Priority::Spare).await.is_none());
            let asked = Instant::now();
            budget.spend().await;
            assert!(asked.elapsed() <= INTERVAL * 2);
        };
        tokio::join!(crowd, survey);
    }

    #[tokio::test(start_paused = true)]
    async fn a_crowd_of_ended_waits_delays_a_survey_by_one() {
        let budget = Budget::default();
        let crowd = futures::future::join_all((0..30).map(|_| budget.spend_with(Priority::First)));
        let survey = async {
            tokio::time::sleep(INTERVAL).await;
            let asked = Instant::now();
            budget.spend().await;
            assert!(asked.elapsed() <= INTERVAL * 2);
        };
        tokio::join!(crowd, survey);
    }

    #[tokio::test(start_paused = true)]
    async fn several_first_requests_pass_a_crowd_together() {
        let budget = Budget::default();
        let crowd = futures::future::join_all((0..30).map(|_| budget.spend_with(Priority::Second)));
        let log = async {
            tokio::time::sleep(INTERVAL).await;
            let asked = Instant::now();
            futures::future::join_all((0..5).map(|_| budget.spend_with(Priority::First))).await;
            assert!(asked.elapsed() <= INTERVAL * 6);
        };
        tokio::join!(crowd, log);
    }

    #[tokio::test(start_paused = true)]
    async fn what_is_owed_delays_the_next_request() {
        let (budget, began) = (Budget::default(), Instant::now());
        (0..FIRST_CREDIT + 3).for_each(|_| budget.owe());
        assert!(budget.spend_with(Priority::Spare).await.is_none());
        budget.spend().await;
        assert_eq!(began.elapsed(), INTERVAL * 4);
    }

    #[tokio::test(start_paused = true)]
    async fn a_quiet_hour_saves_up_no_more_than_a_burst() {
        let budget = Budget::default();
        for credit in [FIRST_CREDIT, MAX_SAVED] {
            let started = Instant::now();
            for _ in 0..credit + 8 {
                budget.spend().await;
            }
            assert_eq!(started.elapsed(), Duration::from_secs(10));
            tokio::time::sleep(Duration::from_secs(3600)).await;
        }
    }
}
