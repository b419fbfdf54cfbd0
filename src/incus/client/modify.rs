//! Changes an object that others may be changing too.

use anyhow::{Context, Result, bail};
use http::{Method, StatusCode};
use serde_json::Value as Json;

use super::{Incus, Url, is_forgotten};
use crate::lifecycle::Operation;

const MOST_CONFLICTS: usize = 20;

impl Incus {
    /// Writes what `change` makes of the live object, unless that is the same. If someone else writes in between,
    /// it starts again from their version. Tells whether it wrote.
    pub(in crate::incus) async fn modify(
        &self,
        operation: &Operation,
        url: &Url,
        change: impl Fn(&Json) -> Result<Json>,
    ) -> Result<bool> {
        let mut may_have_written = false;
        for _ in 0..MOST_CONFLICTS {
            let live = self.read(operation, url).await?.context("it was deleted by someone else")?;
            let document = change(&live.metadata)?;
            if document == live.metadata {
                return Ok(may_have_written);
            }
            match self.write(operation, Method::PUT, url, &document, live.etag.as_deref()).await? {
                Err(error) if error.is(StatusCode::PRECONDITION_FAILED) => {}
                reply => match self.finish(operation, reply?, "updating").await {
                    Err(error) if is_forgotten(&error) => may_have_written = true,
                    ended => return ended.map(|()| true),
                },
            }
        }
        bail!("someone else changed it {MOST_CONFLICTS} times while we tried to")
    }
}
