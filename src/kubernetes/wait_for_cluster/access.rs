//! `can`: asks the cluster what its user may do.

use http::Method;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::condition::Verdict;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::{Cluster, json_payload};
use crate::lifecycle::{Check, Operation};
use crate::pulumi::Input;

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
/// A role may name these in the core group, although the server does not list them.
const UNLISTED: [&str; 3] = ["*", "users", "groups"];

/// Something that the kubeconfig's user must be allowed to do, in the words of a role.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "ready:kubernetes:Permission")]
pub struct Permission {
    /// Such as `create`, or `*` for every verb.
    verb: Input<String>,
    /// Such as `deployments` or `pods/log`, or `*` for every resource.
    resource: Input<String>,
    /// The resource's API group, such as `apps`, or `*` for every group. The default is the core group.
    group: Input<Option<String>>,
    /// The namespace in which it must be allowed. Without one, it must be allowed in the whole cluster.
    namespace: Input<Option<String>>,
}

impl Permission {
    /// The server takes any words, and would only ever say no to these.
    pub fn check(&self, check: &mut Check) {
        let is_word = |text: &str| {
            !text.is_empty() && text.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '*' | ':'))
        };
        if self.verb.known().is_some_and(|verb| !is_word(verb)) {
            check.refuse(&self.verb, "must be one verb in lower case, like \"create\"");
        }
        if self.resource.known().is_some_and(|resource| !resource.splitn(2, '/').all(is_word)) {
            check
                .refuse(&self.resource, "must be one plural in lower case and without its group, like \"deployments\"");
        }
        if self.group.get().is_some_and(|group| !group.is_empty() && !group.split('.').all(is_word)) {
            check.refuse(&self.group, "must be an API group without a version, like \"apps\"");
        }
    }

    pub fn wanted(&self) -> String {
        let group = Some(self.group()).filter(|group| !group.is_empty()).map(|group| format!(".{group}"));
        let place = match self.namespace.get().filter(|namespace| !namespace.is_empty()) {
            Some(namespace) => format!("the namespace {namespace}"),
            None => "the whole cluster".to_owned(),
        };
        format!("the right to {} {}{} in {place}", *self.verb, *self.resource, group.unwrap_or_default())
    }

    fn group(&self) -> &str {
        self.group.as_deref().unwrap_or_default()
    }

    pub async fn review(&self, cluster: &Cluster, operation: &Operation) -> Result<(Verdict, String), ApiError> {
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((&self.resource, ""));
        let attributes = json!({
            "verb": self.verb,
            "group": self.group(),
            "resource": resource,
            "subresource": subresource,
            "namespace": self.namespace,
        });
        let review = json_payload("application/json", &json!({"spec": {"resourceAttributes": attributes}}));
        let status = cluster.write(operation, Method::POST, REVIEWS, review).await?["status"].take();
        if status["allowed"] == true {
            return Ok((Verdict::Ready, String::new()));
        }
        if self.group().is_empty() && !UNLISTED.contains(&resource) && lacks_in_core(cluster, resource).await? {
            return Ok((
                Verdict::Failed,
                format!("the core group has no resource {resource}, so correct it or set group"),
            ));
        }
        let reason = status["reason"].as_str().filter(|reason| !reason.is_empty());
        let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        Ok((Verdict::Pending, format!("the cluster does not allow it{reason}")))
    }
}

async fn lacks_in_core(cluster: &Cluster, resource: &str) -> Result<bool, ApiError> {
    let listing = cluster.get("/api/v1").await?;
    Ok(listing["resources"].as_array().is_some_and(|listed| listed.iter().all(|one| one["name"] != resource)))
}
