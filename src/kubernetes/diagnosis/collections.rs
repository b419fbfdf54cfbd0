//! Finds the collection that a link leads to, and an object in it.

use std::sync::Arc;

use serde_json::Value as Json;

use super::evidence::{Evidence, Purpose};
use crate::kubernetes::kind::{base_url, kinds_in};
use crate::kubernetes::locator::group_of;
use crate::kubernetes::survey::{Answer, Reading, Request};
use crate::web::encoded;

/// Of a longer list, only the start is read.
const LIMIT: usize = 1000;
/// Kinds that need no discovery, with their API versions. All have namespaces, and a regular plural.
const WELL_KNOWN: [(&str, &str); 9] = [
    ("Deployment", "apps/v1"),
    ("StatefulSet", "apps/v1"),
    ("DaemonSet", "apps/v1"),
    ("Job", "batch/v1"),
    ("Pod", "v1"),
    ("PersistentVolumeClaim", "v1"),
    ("Service", "v1"),
    ("Secret", "v1"),
    ("ConfigMap", "v1"),
];

/// The objects of one kind, in one namespace or in all.
#[derive(Clone)]
pub struct Collection {
    pub kind: String,
    pub is_namespaced: bool,
    pub has_status: bool,
    base: String,
    plural: String,
}

impl Collection {
    pub fn well_known() -> impl Iterator<Item = (&'static str, Self)> {
        WELL_KNOWN.into_iter().map(|(kind, api_version)| {
            let (base, plural) = (base_url(api_version), format!("{}s", kind.to_lowercase()));
            let has_status = !["Secret", "ConfigMap"].contains(&kind);
            (group_of(api_version), Self { kind: kind.to_owned(), is_namespaced: true, has_status, base, plural })
        })
    }

    /// `rest` follows the collection's address. The contents of Secrets and ConfigMaps are never asked for, and nor are
    /// the schemas of CRDs, which together can take hundreds of megabytes.
    fn request(&self, namespace: Option<&str>, rest: &str) -> Request {
        let place = namespace.filter(|_| self.is_namespaced).map(|it| format!("/namespaces/{}", encoded(it)));
        let url = format!("{}{}/{}?{rest}", self.base, place.unwrap_or_default(), self.plural);
        let is_plain_data = !self.has_status && self.base == base_url("v1");
        Request { url, is_for_metadata: is_plain_data || self.kind == "CustomResourceDefinition" }
    }

    pub fn listing(&self, namespace: Option<&str>) -> Request {
        self.request(namespace, &format!("limit={LIMIT}"))
    }
}

impl Evidence<'_> {
    pub fn collections_in(&mut self, api_version: &str, purpose: Purpose) -> Option<Vec<Collection>> {
        let base = base_url(api_version);
        let listing = self.read(Request { url: base.clone(), is_for_metadata: false }, purpose)?;
        let collections = kinds_in(api_version, listing.found()).into_iter().map(|kind| Collection {
            plural: kind.collection_url(None).rsplit('/').next().unwrap_or_default().to_owned(),
            is_namespaced: kind.namespaced,
            has_status: kind.has_status_subresource,
            base: base.clone(),
            kind: kind.name,
        });
        Some(collections.collect())
    }

    /// Each group's API versions, the preferred one first.
    pub fn api_versions(&mut self, purpose: Purpose) -> Option<Vec<Vec<String>>> {
        let listing = self.read(Request { url: "/apis".to_owned(), is_for_metadata: false }, purpose)?;
        let versions_of = |group: &Json| {
            let versions = group["versions"].as_array().into_iter().flatten();
            versions.filter_map(|version| Some(version["groupVersion"].as_str()?.to_owned())).collect()
        };
        Some(listing.found()["groups"].as_array()?.iter().map(versions_of).collect())
    }

    /// Without a group, the kind is sought in the group of the object that names it, in that group's parent, and in
    /// the core group. It gives nothing while that is not known.
    pub fn collection(&mut self, group: Option<&str>, kind: &str, beside: &str) -> Option<Collection> {
        let is_meant = |(own, it): &(&str, Collection)| it.kind == kind && group.is_none_or(|group| group == *own);
        if let Some((_, collection)) = Collection::well_known().find(is_meant) {
            return Some(collection);
        }
        let own = group_of(beside);
        let parent = own.split_once('.').map_or("", |(_, parent)| parent);
        for group in group.map_or(vec![own, parent, ""], |group| vec![group]) {
            let versions = match group {
                "" => vec!["v1".to_owned()],
                _ if group == own => vec![beside.to_owned()],
                _ => self.api_versions(Purpose::Discovery)?.concat(),
            };
            for version in versions.iter().filter(|version| group_of(version) == group) {
                let collections = self.collections_in(version, Purpose::Discovery)?;
                if let Some(collection) = collections.into_iter().find(|it| it.kind == kind) {
                    return Some(collection);
                }
            }
        }
        None
    }

    /// Gives nothing unless the cluster has listed them.
    pub fn list(&mut self, collection: &Collection, namespace: Option<&str>) -> Option<Arc<Reading>> {
        self.listed(collection, collection.listing(namespace))
    }

    /// A list that holds the object with this name, if that exists.
    pub fn list_with(&mut self, collection: &Collection, namespace: Option<&str>, name: &str) -> Option<Arc<Reading>> {
        let all = self.list(collection, namespace)?;
        let is_whole = all.items().len() < LIMIT;
        if is_whole || all.items().iter().any(|item| item["metadata"]["name"] == name) {
            return Some(all);
        }
        let by_name = format!("fieldSelector={}", encoded(&format!("metadata.name={name}")));
        self.listed(collection, collection.request(namespace, &by_name))
    }

    fn listed(&mut self, collection: &Collection, request: Request) -> Option<Arc<Reading>> {
        let reading = self.read(request, Purpose::Status)?;
        self.forbidden.extend(matches!(reading.answer, Answer::Forbidden).then(|| collection.plural.clone()));
        matches!(reading.answer, Answer::Found(_)).then_some(reading)
    }
}
