//! One server-side apply, and what its errors mean.

use std::time::Duration;

use anyhow::{Result, anyhow};
use http::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::manifest::{drop_refused_nulls, pruned_fields};
use super::yaml::as_yaml;
use crate::kubernetes::api_error::{ApiError, Refusal};
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::diagnosis::warn_of_webhook;
use crate::kubernetes::kind::Kind;
use crate::kubernetes::locator::Locator;
use crate::lifecycle::Operation;
use crate::remote::{NotYet, WriteError};

/// Another tool in the same run, such as Helm, may be about to create the namespace. After this long it is a mistake.
const NAMESPACE_TIMEOUT: Duration = Duration::from_secs(30);
pub const ABOUT_A_CONFLICT: &str = "\nSet forceConflicts to take these fields, or leave them out.";

pub struct Applier<'a> {
    pub cluster: &'a Cluster,
    pub operation: &'a Operation,
    pub kind: &'a Kind,
    pub locator: &'a Locator,
    pub manager: String,
    pub force: bool,
    pub is_dry_run: bool,
}

impl Applier<'_> {
    /// The outer error says that no answer came in time, and the inner one is the request's own.
    pub async fn apply(&self, mut manifest: Json) -> Result<Result<Json, ApiError>> {
        loop {
            match self.send(&manifest, self.is_dry_run).await? {
                Ok(stored) => {
                    for path in pruned_fields(&manifest, &stored) {
                        self.operation
                            .warn(format!("the server has dropped {path}, which {} does not have", self.kind.name));
                    }
                    return Ok(Ok(stored));
                }
                Err(error) if error.is_lasting_refusal() && drop_refused_nulls(&mut manifest, &error.to_string()) => {}
                Err(ApiError::Refused(refusal))
                    if refusal.is_unexplained() && self.is_about(&manifest, &refusal).await =>
                {
                    return Ok(Err(ApiError::Refused(refusal.about_the_input())));
                }
                Err(error) => {
                    Box::pin(warn_of_webhook(self.cluster, self.operation, &error)).await;
                    return Ok(Err(error));
                }
            }
        }
    }

    async fn send(&self, manifest: &Json, is_dry_run: bool) -> Result<Result<Json, ApiError>> {
        let options = if is_dry_run { "&dryRun=All" } else { "" };
        let url =
            format!("{}?fieldManager={}&force={}{options}", self.kind.url_of(self.locator), self.manager, self.force);
        let payload = ("application/apply-patch+yaml", as_yaml(manifest).into());
        self.operation.attempt(self.cluster.write(self.operation, Method::PATCH, &url, payload)).await
    }

    /// The server answers 500 to much that it cannot decode, such as `memory: 512MB`. It is about the manifest if a
    /// dry run without our fields gets further, and one with them fails in the same way.
    async fn is_about(&self, manifest: &Json, refusal: &Refusal) -> bool {
        let bare = json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": {"name": self.locator.name}});
        let gets_further = match self.send(&bare, true).await {
            Ok(answer) => answer.err().is_none_or(|error| error.is_lasting_refusal()),
            Err(_) => false,
        };
        gets_further
            && matches!(self.send(manifest, true).await, Ok(Err(again)) if again.to_string() == refusal.to_string())
    }

    pub fn explain(&self, error: ApiError) -> WriteError {
        let ending = if error.changed_nothing() { WriteError::Refused } else { WriteError::Unanswered };
        let may_come = error.is_missing_namespace() && self.operation.elapsed() < NAMESPACE_TIMEOUT;
        ending(if error.is_field_conflict() {
            anyhow!("{error}{ABOUT_A_CONFLICT}")
        } else if error.is(StatusCode::NOT_FOUND) && error.missing_name().is_none() {
            self.cluster.forget_kinds(&self.kind.api_version);
            NotYet(anyhow!("the cluster does not serve {} yet", self.kind.name)).into()
        } else if error.is(StatusCode::CONFLICT) || error.is_transient() || may_come {
            NotYet(error.into()).into()
        } else {
            error.into()
        })
    }
}
