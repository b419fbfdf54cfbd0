//! The two things in a cluster that take other objects with them when they are deleted.

use std::collections::HashSet;

use http::StatusCode;
use serde_json::Value as Json;

use super::api_error::ApiError;
use super::cluster::Cluster;
use super::kind::{DEFINITIONS, Kind};
use super::locator::{Locator, is_built_in};
use super::object::{self, LiveContainer, owners};
use crate::lifecycle::Container;
use crate::web::encoded;

/// Each is an API group and a kind.
pub const NAMESPACE: (&str, &str) = ("", "Namespace");
pub const DEFINITION: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");
const CLAIM: &str = "PersistentVolumeClaim";
const SNAPSHOT_GROUP: &str = "snapshot.storage.k8s.io";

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
        NAMESPACE
        | DEFINITION
        | ("", CLAIM | "PersistentVolume")
        | (SNAPSHOT_GROUP, "VolumeSnapshot" | "VolumeSnapshotContent") => true,
        ("apps", "StatefulSet") => spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete",
        _ => false,
    }
}

fn namespace_url(name: &str) -> String {
    format!("/api/v1/namespaces/{}", encoded(name))
}

impl Cluster {
    /// An object's namespace and CRD, of those that exist and that we may read. Each is read once in a run.
    pub(super) async fn containers_of(&self, kind: &Kind, locator: &Locator) -> Result<Vec<LiveContainer>, ApiError> {
        let definition = (!is_built_in(&kind.api_version)).then(|| kind.definition_url());
        let mut containers = Vec::new();
        for url in locator.namespace.as_deref().map(namespace_url).into_iter().chain(definition) {
            let read = || async {
                let Some(live) = unless_hidden(self.get_metadata(&url).await)? else { return Ok(None) };
                let text = |key| live["metadata"][key].as_str().unwrap_or_default().to_owned();
                Ok::<_, ApiError>(Some(LiveContainer { uid: text("uid"), created_at: text("creationTimestamp") }))
            };
            containers.extend(self.containers.of(&url).get_or_try_init(read).await?.clone());
        }
        Ok(containers)
    }

    /// Its claims and volume snapshots, without those that are being deleted.
    pub(super) async fn data_in(&self, namespace: &str) -> Result<Vec<Content>, ApiError> {
        let claims = self.list_metadata(&format!("{}/persistentvolumeclaims", namespace_url(namespace))).await?;
        // A cluster that lacks the kind tells a restricted role only that it may not look.
        let url = format!("/apis/{SNAPSHOT_GROUP}/v1/namespaces/{}/volumesnapshots", encoded(namespace));
        let snapshots = unless_hidden(self.list_metadata(&url).await)?.unwrap_or_default();
        Ok(Content::all("", CLAIM, claims).chain(Content::all(SNAPSHOT_GROUP, "VolumeSnapshot", snapshots)).collect())
    }

    /// A CRD's objects, and the claims that they own.
    pub(super) async fn data_defined_by(&self, name: &str) -> Result<[Vec<Content>; 2], ApiError> {
        let Some(definition) = unless_hidden(self.get(&format!("{DEFINITIONS}/{}", encoded(name))).await)? else {
            return Ok(Default::default());
        };
        let spec = &definition["spec"];
        let [group, kind, plural] = [&spec["group"], &spec["names"]["kind"], &spec["names"]["plural"]]
            .map(|it| it.as_str().unwrap_or_default());
        // Any other than the stored version may need a conversion webhook, whose operator may be gone.
        let versions = spec["versions"].as_array().into_iter().flatten();
        let served = versions.filter(|version| version["served"] == true).max_by_key(|it| it["storage"] == true);
        let objects: Vec<Json> = match served.and_then(|version| version["name"].as_str()) {
            Some(version) => self.list_metadata(&format!("/apis/{group}/{version}/{plural}")).await?,
            None => Vec::new(),
        };
        let mut claims = Vec::new();
        if !objects.is_empty() {
            claims = unless_hidden(self.list_metadata("/api/v1/persistentvolumeclaims").await)?.unwrap_or_default();
        }
        claims.retain(|claim| {
            owners(claim).iter().any(|owner| objects.iter().any(|it| object::uid(it) == owner["uid"].as_str()))
        });
        Ok([Content::all(group, kind, objects).collect(), Content::all("", CLAIM, claims).collect()])
    }

    /// Whether some stack's resource stands for this object, or for one that it belongs to.
    pub(super) async fn is_held_by_a_resource(&self, live: &Json) -> Result<bool, ApiError> {
        let namespace = object::namespace(live);
        // A StatefulSet owns its claims only if it is to delete them.
        let url = format!("/apis/apps/v1/namespaces/{}/statefulsets", encoded(namespace.unwrap_or_default()));
        let mut holders: Vec<Json> = unless_hidden(self.list_metadata(&url).await)?.unwrap_or_default();
        holders.retain(|set| is_claim_of(object::name(live), object::name(set)));
        holders.push(live.clone());
        let mut seen = HashSet::new();
        while let Some(holder) = holders.pop() {
            if object::is_terminating(&holder) {
                continue;
            } else if object::token(&holder).is_some() {
                return Ok(true);
            }
            for owner in owners(&holder).iter().filter(|owner| seen.insert(owner["uid"].to_string())) {
                let [api_version, kind, name] =
                    ["apiVersion", "kind", "name"].map(|key| owner[key].as_str().unwrap_or_default());
                let Some(kind) = self.look_up(api_version, kind).await? else { continue };
                let url = kind.object_url(namespace, name);
                holders.extend(unless_hidden(self.get_metadata(&url).await)?);
            }
        }
        Ok(false)
    }
}

/// An object that a namespace or a CRD would take along.
pub struct Content {
    pub label: String,
    pub live: Json,
    pub holds_data: bool,
}

impl Content {
    fn all(group: &str, kind: &str, objects: Vec<Json>) -> impl Iterator<Item = Self> {
        let holds_data = holds_data(group, kind, &Json::Null);
        let kept = objects.into_iter().filter(|live| !object::is_terminating(live));
        kept.map(move |live| Self { label: format!("{kind} {}", object::name(&live)), live, holds_data })
    }
}

/// Such a claim is named `<template>-<set>-<ordinal>`.
fn is_claim_of(claim: &str, set: &str) -> bool {
    claim.rsplit_once('-').is_some_and(|(stem, ordinal)| {
        ordinal.parse::<u32>().is_ok() && stem.strip_suffix(set).is_some_and(|template| template.ends_with('-'))
    })
}

pub fn unless_hidden<T>(answer: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match answer {
        Err(error) if error.is(StatusCode::FORBIDDEN) || error.is(StatusCode::NOT_FOUND) => Ok(None),
        answer => answer.map(Some),
    }
}
