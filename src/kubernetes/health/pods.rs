//! Finds the pods of a workload.

use http::StatusCode;
use serde_json::Value as Json;

use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::object;
use crate::kubernetes::shared_list::SharedList;
use crate::lifecycle::Operation;
use crate::web::encoded;

/// A pod's name keeps this much of its owner's.
const LONGEST_PREFIX: usize = 58;

pub struct PodReader<'a> {
    pub cluster: &'a Cluster,
    pub operation: &'a Operation,
    pub shared: Option<&'a SharedList>,
}

pub fn has_pods(live: &Json) -> bool {
    let kind = live["kind"].as_str().unwrap_or_default();
    match live["apiVersion"].as_str() {
        Some("apps/v1") => ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"].contains(&kind),
        Some("v1") => kind == "Pod",
        _ => is_pooler(live),
    }
}

/// CloudNativePG's Pooler has a Deployment of its own name, and counts its pods whether or not they are ready.
pub(super) fn is_pooler(live: &Json) -> bool {
    live["apiVersion"] == "postgresql.cnpg.io/v1" && live["kind"] == "Pooler"
}

/// All the pods of an object's namespace.
pub(super) fn pods_url(beside: &Json) -> String {
    format!("/api/v1/namespaces/{}/pods", encoded(object::namespace(beside).unwrap_or_default()))
}

/// A map of labels, as a URL's parameter.
pub(super) fn selecting(labels: &Json) -> String {
    let labels = labels.as_object().into_iter().flatten();
    let terms = Vec::from_iter(labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())));
    format!("labelSelector={}", encoded(&terms.join(",")))
}

impl PodReader<'_> {
    /// Gives nothing if this user may not list them.
    pub(super) async fn pods_of(&self, workload: &Json) -> Result<Option<Vec<Json>>, ApiError> {
        let (url, name) = (pods_url(workload), object::name(workload));
        // Pods that a ReplicaSet has adopted may have any name.
        if let Some(shared) = self.shared.filter(|_| workload["kind"] != "ReplicaSet")
            && let Some(all) = shared.fresh(self.cluster, &url, |_| true).await?
        {
            let prefix = String::from_iter(name.chars().chain(['-']).take(LONGEST_PREFIX));
            let named = all.by_name.range(prefix.clone()..).take_while(|(name, _)| name.starts_with(&prefix));
            return Ok(Some(named.map(|(_, pod)| pod).filter(|pod| is_owned(pod, workload)).cloned().collect()));
        }
        let selector = match is_pooler(workload) {
            true => selecting(&serde_json::json!({"cnpg.io/poolerName": name})),
            false => selecting(&workload["spec"]["selector"]["matchLabels"]),
        };
        match self.cluster.list::<Json>(&format!("{url}?{selector}")).await {
            Err(error) if error.is(StatusCode::FORBIDDEN) => {
                self.operation
                    .warn("this user may not list pods, so a workload whose pods keep crashing may pass as healthy");
                Ok(None)
            }
            listed => Ok(Some(listed?.into_iter().filter(|pod| is_owned(pod, workload)).collect())),
        }
    }
}

/// Others may share its labels. A Deployment names each of its ReplicaSets after itself and the pods' hash.
fn is_owned(pod: &Json, workload: &Json) -> bool {
    let hash = pod["metadata"]["labels"]["pod-template-hash"].as_str().unwrap_or_default();
    object::owners(pod).iter().any(|owner| match workload["kind"].as_str() {
        Some("Deployment" | "Pooler") => owner["name"] == format!("{}-{hash}", object::name(workload)),
        _ => owner["uid"] == workload["metadata"]["uid"],
    })
}
