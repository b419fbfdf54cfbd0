//! Follows a background operation to its end. That is a download or a boot, which `readyTimeout` does not bound.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use http::{Method, StatusCode};
use serde_json::Value as Json;

use super::{ApiError, Incus, Reply, Url};
use crate::lifecycle::Operation;

const SUCCESS: u64 = 200;

/// Why an operation is not known to have succeeded.
#[derive(Debug, thiserror::Error)]
pub enum Mishap {
    #[error("Incus says: {0}")]
    Failed(String),
    /// The server keeps an ended operation for five seconds, which a busy host can let pass. Only the object tells.
    #[error("Incus has forgotten how its operation ended")]
    Forgotten,
    /// So the work may be half done.
    #[error("Incus has lost track of its operation, perhaps in a restart")]
    Interrupted,
}

impl Incus {
    /// Gives the operation once it has ended or a second has passed, and nothing if the server has forgotten it.
    pub(super) async fn look_at_operation(&self, id: &str) -> Result<Option<Json>, ApiError> {
        let url = Url::to(&["operations", id]);
        match self.get(&url.child("wait").with("timeout", "1")).await {
            Ok(reply) => Ok(Some(reply.metadata)),
            // Before 6.0.5, a failure and the end of our second are both errors. Even a 404 may be the operation's own.
            Err(error @ ApiError::Refused(_)) => match self.find(&url).await? {
                // The server was going down, and the caller must learn of that.
                None if error.is(StatusCode::SERVICE_UNAVAILABLE) => Err(error),
                reply => Ok(reply.map(|reply| reply.metadata)),
            },
            Err(error) => Err(error),
        }
    }

    /// The outer error is ours, and means that the operation may still go on.
    pub(in crate::incus) async fn outcome(
        &self,
        operation: &Operation,
        id: &str,
        doing: &str,
    ) -> Result<Result<(), Mishap>> {
        let (mut last_line, was_unreachable) = (String::new(), AtomicBool::new(false));
        let look = || async {
            let seen = self.look_at_operation(id).await;
            was_unreachable.fetch_or(seen.is_err(), Ordering::Relaxed);
            Ok(seen?)
        };
        loop {
            let Some(seen) = operation.retry(look).await? else {
                return Ok(Err(if was_unreachable.load(Ordering::Relaxed) {
                    Mishap::Interrupted
                } else {
                    Mishap::Forgotten
                }));
            };
            if has_ended(&seen) {
                let error =
                    seen["err"].as_str().filter(|error| !error.is_empty()).unwrap_or("the operation was cancelled");
                return Ok(if seen["status_code"] == SUCCESS { Ok(()) } else { Err(Mishap::Failed(error.to_owned())) });
            }
            let fields = seen["metadata"].as_object().into_iter().flatten();
            let progress = fields.filter(|(key, _)| key.ends_with("_progress")).find_map(|(_, text)| text.as_str());
            let line = progress.map_or_else(|| doing.to_owned(), |progress| format!("{doing}: {progress}"));
            if line != last_line {
                operation.status(&line);
                last_line = line;
            }
        }
    }

    pub(in crate::incus) async fn finish(&self, operation: &Operation, reply: Reply, doing: &str) -> Result<()> {
        let Some(id) = reply.operation else { return Ok(()) };
        Ok(self.outcome(operation, &id, doing).await??)
    }

    /// That it is gone already is no error.
    pub(in crate::incus) async fn delete(&self, operation: &Operation, url: &Url) -> Result<()> {
        match self.write(operation, Method::DELETE, url, &serde_json::json!({}), None).await? {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(()),
            reply => match self.finish(operation, reply?, "deleting").await {
                Err(error) if is_forgotten(&error) && self.read(operation, url).await?.is_none() => Ok(()),
                ended => ended,
            },
        }
    }

    /// Writes, and waits until that is done.
    pub(in crate::incus) async fn perform(
        &self,
        operation: &Operation,
        method: Method,
        url: &Url,
        body: &Json,
        doing: &str,
    ) -> Result<()> {
        let reply = self.write(operation, method, url, body, None).await??;
        self.finish(operation, reply, doing).await
    }
}

pub fn has_ended(operation: &Json) -> bool {
    operation["status_code"].as_u64().is_some_and(|code| code >= SUCCESS)
}

pub fn is_forgotten(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Mishap::Forgotten))
}
