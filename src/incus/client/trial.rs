//! Finds out, without changing anything, whether the server would refuse a create.

use anyhow::{Result, ensure};
use http::{Method, StatusCode};
use serde_json::json;

use super::connection::Incus;
use super::url::Url;
use crate::incus::api::Document;
use crate::lifecycle::Operation;

impl Incus {
    /// Fails only on the server's "not found": a restricted client may not be allowed to look.
    pub(in crate::incus) async fn require(&self, operation: &Operation, url: &Url, subject: &str) -> Result<()> {
        ensure!(!matches!(self.read(operation, url).await, Ok(None)), "the server has no {subject}");
        Ok(())
    }

    pub(in crate::incus) async fn require_project(&self, operation: &Operation, name: &str) -> Result<()> {
        self.require(operation, &Url::to(&["projects", name]), &format!("project {name}")).await
    }

    /// Incus has no dry run. But it validates a new profile's keys and devices before it finds that the name is
    /// taken, and `default` always is: that profile can be neither deleted nor renamed.
    pub(in crate::incus) async fn validate_as_profile(&self, project: &str, mut document: Document) -> Result<()> {
        // Only an instance may have these.
        document.config.retain(|key, _| !key.starts_with("image."));
        let profile = json!({"name": "default", "config": document.config, "devices": document.devices});
        match self.request(Method::POST, &Url::to(&["profiles"]).with("project", project), Some(&profile), None).await {
            Err(error) if error.is(StatusCode::BAD_REQUEST) => Err(error.into()),
            _ => Ok(()),
        }
    }
}
