//! The two things in a cluster that take other objects with them when they are deleted.

use http::StatusCode;
use serde_json::Value as Json;

use super::api_error::ApiError;
use super::cluster::Cluster;
use super::kind::Kind;
use super::locator::{Locator, is_built_in};
use super::object;
use crate::lifecycle::Container;
use crate::web::encoded;

pub fn namespace(name: &str) -> Container {
    Container { noun: "namespace", name: name.to_owned() }
}

/// A CRD is known by its kind and group, because an object does not tell the name of its CRD.
pub fn definition_of(group: &str, kind: &str) -> Container {
    Container { noun: "CRD of", name: format!("{kind} in {group}") }
}

/// Whether deleting such an object deletes stored data, its own or that of its contents.
pub fn holds_data(group: &str, kind: &str, spec: &Json) -> bool {
    match (group, kind) {
        ("", "PersistentVolumeClaim" | "PersistentVolume" | "Namespace")
        | ("apiextensions.k8s.io", "CustomResourceDefinition")
        | ("snapshot.storage.k8s.io", "VolumeSnapshot" | "VolumeSnapshotContent") => true,
        ("apps", "StatefulSet") => spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete",
        _ => false,
    }
}

fn namespace_url(name: &str) -> String {
    format!("/api/v1/namespaces/{}", encoded(name))
}

impl Cluster {
    /// The uids of an object's namespace and CRD, of those that exist and that we may read. Each is read once in a run.
    pub(super) async fn container_uids(&self, kind: &Kind, locator: &Locator) -> Result<Vec<String>, ApiError> {
        let definition = (!is_built_in(&kind.api_version)).then(|| kind.definition_url());
        let mut uids = Vec::new();
        for url in locator.namespace.as_deref().map(namespace_url).into_iter().chain(definition) {
            let read = || async {
                match self.get_metadata(&url).await {
                    Ok(container) => Ok(object::uid(&container).map(str::to_owned)),
                    Err(error) if error.is(StatusCode::FORBIDDEN) || error.is(StatusCode::NOT_FOUND) => Ok(None),
                    Err(error) => Err(error),
                }
            };
            uids.extend(self.container_uids.of(&url).get_or_try_init(read).await?.clone());
        }
        Ok(uids)
    }

    /// Without those that are being deleted.
    pub(super) async fn claims_in(&self, namespace: &str) -> Result<Vec<String>, ApiError> {
        let claims: Vec<Json> =
            self.list_metadata(&format!("{}/persistentvolumeclaims", namespace_url(namespace))).await?;
        let kept = claims.iter().filter(|claim| !object::is_terminating(claim));
        Ok(kept.map(|claim| format!("PersistentVolumeClaim {}", object::name(claim))).collect())
    }
}
