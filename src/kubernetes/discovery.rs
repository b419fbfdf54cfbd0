//! Asks the cluster where a kind lives. One group version is read at a time, so a broken one harms no other.

use http::StatusCode;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::api_error::ApiError;
use super::cluster::Cluster;
use super::kind::{Kind, base_url, kinds_in};
use super::locator::group_of;
use super::object;
use crate::lifecycle::Operation;
use crate::web::encoded;

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

impl Cluster {
    /// A miss is not kept, because a CRD may have just been made. But those who have waited for one answer share it.
    pub(super) async fn kind(
        &self,
        operation: &Operation,
        api_version: &str,
        name: &str,
    ) -> Result<Option<Kind>, ApiError> {
        let (asked, listing) = (Instant::now(), self.kinds.of(api_version));
        let find = |kinds: &[Kind]| kinds.iter().find(|kind| kind.name == name).cloned();
        let look_up = async {
            let mut listing = listing.lock().await;
            if let Some((listed, kinds)) = &*listing
                && (find(kinds).is_some() || *listed >= asked)
            {
                return Ok(find(kinds));
            }
            let (listed, kinds) =
                (Instant::now(), kinds_in(api_version, &self.discover(&base_url(api_version)).await?));
            Ok(find(&listing.insert((listed, kinds)).1))
        };
        operation.explain_if_slow(format!("waiting for the cluster to list the kinds of {api_version}"), look_up).await
    }

    /// Says that the cluster lacks a kind, and which it has instead.
    pub(super) async fn missing_kind(&self, api_version: &str, name: &str) -> String {
        let listing = self.kinds.of(api_version).lock_owned().await;
        let mut others = listing.iter().flat_map(|(_, kinds)| kinds).map(|kind| &kind.name);
        match others.find(|other| strsim::jaro_winkler(&other.to_lowercase(), &name.to_lowercase()) > 0.9) {
            Some(near) => format!("the cluster has no kind {name} in {api_version}; did you mean {near}?"),
            None => format!("the cluster has no kind {name} in {api_version}; is its CRD installed?"),
        }
    }

    pub(super) fn forget_kinds(&self, api_version: &str) {
        self.kinds.forget(api_version);
    }

    /// An object outlives the version that it was written in, so its absence there proves nothing.
    pub(super) async fn kind_in_any_version(
        &self,
        operation: &Operation,
        api_version: &str,
        name: &str,
    ) -> Result<Option<Kind>, ApiError> {
        let (kind, group) = (self.kind(operation, api_version, name).await?, group_of(api_version));
        if kind.is_some() || group.is_empty() {
            return Ok(kind);
        }
        let group = self.discover(&format!("/apis/{}", encoded(group))).await?;
        for version in group["versions"].as_array().into_iter().flatten().filter_map(|v| v["groupVersion"].as_str()) {
            if let Some(kind) = self.kind(operation, version, name).await? {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    /// For a kind that is not being served: says why that does not prove that its objects are gone. They outlast a
    /// proxy's 404, a server that is starting and a version that is switched off, and only go with their CRD.
    pub(super) async fn why_kind_may_exist(&self, api_version: &str, name: &str) -> Result<Option<String>, ApiError> {
        let group = group_of(api_version);
        let groups = if group.is_empty() { Json::Null } else { self.get("/apis").await? };
        let listed = groups["groups"].as_array().into_iter().flatten().find(|listed| listed["name"] == group);
        let versions = listed.and_then(|listed| listed["versions"].as_array()).into_iter().flatten();
        let mut versions: Vec<_> = versions.filter_map(|version| version["groupVersion"].as_str()).collect();
        versions.extend(group.is_empty().then_some("v1"));
        for version in versions {
            let listing = self.discover(&base_url(version)).await?;
            if listing.is_null() || kinds_in(version, &listing).iter().any(|kind| kind.name == name) {
                return Ok(Some(format!(
                    "the cluster has the API {version}, but a request for it was answered with 404"
                )));
            }
        }
        // The group of a CRD has a dot.
        if !group.contains('.') {
            return Ok(None);
        }
        let definitions = match self.list_metadata(DEFINITIONS).await {
            Err(error) if error.is(StatusCode::FORBIDDEN) && self.settings.delete_unreachable => return Ok(None),
            Err(error) if error.is(StatusCode::FORBIDDEN) => {
                return Ok(Some(
                    "this user may not list CRDs. If its CRD was deleted, set the provider's deleteUnreachable"
                        .to_owned(),
                ));
            }
            names => names?,
        };
        for definition in definitions
            .iter()
            .map(object::name)
            .filter(|own| own.split_once('.').is_some_and(|(_, rest)| rest == group))
        {
            if self.discover(&format!("{DEFINITIONS}/{}", encoded(definition))).await?["spec"]["names"]["kind"] == name
            {
                return Ok(Some(format!("the CRD {definition} still exists")));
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
