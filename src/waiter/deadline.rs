//! A resource that only waits has one deadline, however many stages its wait has.

use std::time::Duration;

use anyhow::Result;
use tokio::time::timeout_at;

use crate::condition::Judgement;
use crate::lifecycle::{OVERTIME, Operation};
use crate::wait::WaitError;

/// Lets a wait that has used all its overtime end in its own words.
const MARGIN: Duration = Duration::from_millis(200);

pub async fn by_one_deadline<T>(operation: &Operation, work: impl Future<Output = Result<T>>) -> Result<T> {
    let (deadline, timeout) = operation.keep_one_deadline();
    timeout_at(deadline + OVERTIME + MARGIN, work).await.map_err(|_| WaitError::silence(timeout))?
}

/// Makes a wait's error tell of an attempt that was still under way, where earlier ones have shown less.
pub fn with_last_word(mut error: anyhow::Error, unfinished: Option<Judgement>) -> anyhow::Error {
    if let Some((wait, unfinished)) = error.downcast_mut::<WaitError>().zip(unfinished) {
        wait.judgement = Some(unfinished);
    }
    error
}
