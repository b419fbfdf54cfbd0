//! Follows a background operation to its end. That is a download or a boot, which `readyTimeout` does not bound.

use anyhow::{Result, bail};
use http::{Method, StatusCode};
use serde_json::Value as Json;

use super::{ApiError, Incus, Reply, Url};
use crate::lifecycle::Operation;

const SUCCESS: u64 = 200;

impl Incus {
    /// Gives the operation once it has ended or a second has passed, and nothing if the server has forgotten it.
    pub(super) async fn look_at_operation(&self, id: &str) -> Result<Option<Json>, ApiError> {
        let url = Url::to(&["operations", id]);
        match self.get(&url.child("wait").with("timeout", "1")).await {
            Ok(reply) => Ok(Some(reply.metadata)),
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
            // Before 6.0.5, a failure and the end of our second are both errors that say no more.
            Err(ApiError::Refused(_)) => Ok(self.find(&url).await?.map(|reply| reply.metadata)),
            Err(error) => Err(error),
        }
    }

    /// Gives the server's error, if the operation failed. One that the server has forgotten tells nothing.
    pub(in crate::incus) async fn outcome(
        &self,
        operation: &Operation,
        id: &str,
        doing: &str,
    ) -> Result<Option<String>> {
        let mut last_line = String::new();
        loop {
            let Some(seen) = operation.retry(|| async { Ok(self.look_at_operation(id).await?) }).await? else {
                return Ok(Some("it has lost track of the operation, perhaps in a restart".to_owned()));
            };
            if has_ended(&seen) {
                let error =
                    seen["err"].as_str().filter(|error| !error.is_empty()).unwrap_or("the operation was cancelled");
                return Ok((seen["status_code"] != SUCCESS).then(|| error.to_owned()));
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
        match self.outcome(operation, &id, doing).await? {
            Some(error) => bail!("Incus says: {error}"),
            None => Ok(()),
        }
    }

    /// That it is gone already is no error.
    pub(in crate::incus) async fn delete(&self, operation: &Operation, url: &Url) -> Result<()> {
        match self.write(operation, Method::DELETE, url, &serde_json::json!({}), None).await? {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(()),
            reply => self.finish(operation, reply?, "deleting").await,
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
