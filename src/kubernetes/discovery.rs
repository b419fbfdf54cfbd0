//! Asks the cluster where a kind lives. One group version is read at a time, so a broken one harms no other.

use std::collections::HashMap;

use http::StatusCode;
use serde_json::Value as Json;
use tokio::sync::Mutex;

use super::Cluster;
use super::api_error::ApiError;
use super::locator::{Locator, group_of};
use crate::web::encoded;

#[derive(Clone, Debug)]
pub struct Kind {
    pub api_version: String,
    pub name: String,
    pub namespaced: bool,
    /// Without one, the controller's own write of the status raises the object's generation.
    pub has_status_subresource: bool,
    plural: String,
}

impl Kind {
    pub fn collection_url(&self, namespace: Option<&str>) -> String {
        let base = base_url(&self.api_version);
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{base}/namespaces/{}/{}", encoded(namespace), self.plural),
            None => format!("{base}/{}", self.plural),
        }
    }

    pub fn object_url(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection_url(namespace), encoded(name))
    }

    pub fn url_of(&self, locator: &Locator) -> String {
        self.object_url(locator.namespace.as_deref(), &locator.name)
    }
}

fn base_url(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", encoded(group), encoded(version)),
        None => format!("/api/{}", encoded(api_version)),
    }
}

/// The kinds that were found, by API version. A miss asks again, because a CRD may have just been made.
#[derive(Default)]
pub struct Kinds(Mutex<HashMap<String, Vec<Kind>>>);

impl Cluster {
    pub(super) async fn kind(&self, api_version: &str, name: &str) -> Result<Option<Kind>, ApiError> {
        let mut known = self.kinds.0.lock().await;
        let find = |kinds: &Vec<Kind>| kinds.iter().find(|kind| kind.name == name).cloned();
        if let Some(kind) = known.get(api_version).and_then(find) {
            return Ok(Some(kind));
        }
        let kinds = kinds_in(api_version, &self.discover(&base_url(api_version)).await?);
        let found = find(&kinds);
        known.insert(api_version.to_owned(), kinds);
        Ok(found)
    }

    /// Says that the cluster lacks a kind, and which it has instead.
    pub(super) async fn missing_kind(&self, api_version: &str, name: &str) -> String {
        let known = self.kinds.0.lock().await;
        let mut others = known.get(api_version).into_iter().flatten().map(|kind| &kind.name);
        match others.find(|other| strsim::jaro_winkler(&other.to_lowercase(), &name.to_lowercase()) > 0.9) {
            Some(near) => format!("the cluster has no kind {name} in {api_version}; did you mean {near}?"),
            None => format!("the cluster has no kind {name} in {api_version}; is its CRD installed?"),
        }
    }

    pub(super) async fn forget_kinds(&self, api_version: &str) {
        self.kinds.0.lock().await.remove(api_version);
    }

    /// An object outlives the version that it was written in, so its absence there proves nothing.
    pub(super) async fn kind_in_any_version(&self, api_version: &str, name: &str) -> Result<Option<Kind>, ApiError> {
        let (kind, group) = (self.kind(api_version, name).await?, group_of(api_version));
        if kind.is_some() || group.is_empty() {
            return Ok(kind);
        }
        let group = self.discover(&format!("/apis/{}", encoded(group))).await?;
        for version in group["versions"].as_array().into_iter().flatten().filter_map(|v| v["groupVersion"].as_str()) {
            if let Some(kind) = self.kind(version, name).await? {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    async fn discover(&self, url: &str) -> Result<Json, ApiError> {
        match self.get(url).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(Json::Null),
            answer => answer,
        }
    }
}

fn kinds_in(api_version: &str, listing: &Json) -> Vec<Kind> {
    let resources = || listing["resources"].as_array().into_iter().flatten();
    let kinds = resources().filter_map(|resource| {
        let plural = resource["name"].as_str().filter(|name| !name.contains('/'))?;
        Some(Kind {
            api_version: api_version.to_owned(),
            name: resource["kind"].as_str()?.to_owned(),
            namespaced: resource["namespaced"] == true,
            has_status_subresource: resources().any(|other| other["name"] == format!("{plural}/status")),
            plural: encoded(plural).to_string(),
        })
    });
    kinds.collect()
}
