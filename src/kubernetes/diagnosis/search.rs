//! Searches for what an object owns. The API has no such question, so the metadata of one kind after another is listed.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value as Json;

use super::collections::Collection;
use super::evidence::{Evidence, Purpose};
use crate::kubernetes::locator::{group_of, is_built_in};
use crate::kubernetes::object;
use crate::kubernetes::survey::Request;

/// For the kinds that operators commonly make, and for all the others.
const OFTEN: Purpose = Purpose::Search(Duration::from_secs(45));
const SELDOM: Purpose = Purpose::Search(Duration::from_secs(600));
/// The unlikely places are searched only after this.
const LONG_WAIT: Duration = Duration::from_secs(60);
/// Some providers of Crossplane have a hundred kinds in a group.
const MAX_KINDS_OF_A_GROUP: usize = 15;

pub fn is_owned_by(child: &Json, owner: &Json) -> bool {
    object::owners(child)
        .iter()
        .any(|reference| reference["uid"].as_str().is_some_and(|uid| object::uid(owner) == Some(uid)))
}

impl Evidence<'_> {
    /// The collections in which the object has been seen to own something, each with the namespace of that.
    pub fn search_for_children(&mut self, owner: &Json) -> Vec<(Collection, Option<String>)> {
        let (api_version, namespace) = (owner["apiVersion"].as_str(), object::namespace(owner));
        let Some(api_version) = api_version.filter(|it| !is_built_in(it)) else { return Vec::new() };
        // Of an object without a status, it is likelier that no controller has acted on it yet.
        let is_long = self.waited > LONG_WAIT;
        if !is_long && namespace.is_some() && owner["status"].is_null() {
            return Vec::new();
        }
        let mut found = Vec::new();
        let mut search = |evidence: &mut Self, collections: Option<Vec<Collection>>, purpose| {
            let may_be_owned = |it: &Collection| it.has_status && (it.is_namespaced || namespace.is_none());
            for collection in collections.into_iter().flatten().filter(may_be_owned).take(MAX_KINDS_OF_A_GROUP) {
                let request = Request { is_for_metadata: true, ..collection.listing(namespace) };
                let Some(listed) = evidence.read(request, purpose) else { continue };
                let children = listed.items().iter().filter(|child| is_owned_by(child, owner));
                let places = BTreeSet::from_iter(children.map(object::namespace));
                found.extend(places.into_iter().map(|place| (collection.clone(), place.map(str::to_owned))));
            }
        };
        // In a namespace, the survey finds the workloads whose pods are not ready.
        let well_known = || Some(Collection::well_known().map(|(_, it)| it).collect());
        search(self, well_known().filter(|_| namespace.is_none()), OFTEN);
        let own_group = self.collections_in(api_version, SELDOM);
        search(self, own_group, OFTEN);
        search(self, well_known().filter(|_| namespace.is_some()), OFTEN);
        for other in if is_long { self.other_groups(group_of(api_version)) } else { Vec::new() } {
            let collections = self.collections_in(&other, SELDOM);
            search(self, collections, SELDOM);
        }
        found
    }

    /// The preferred version of each. Those whose names end most like `own` come first.
    fn other_groups(&mut self, own: &str) -> Vec<String> {
        let preferred = self.api_versions(SELDOM).into_iter().flatten().filter_map(|it| it.into_iter().next());
        let is_other = |it: &String| group_of(it) != own && (!is_built_in(it) || group_of(it) == "networking.k8s.io");
        let mut others = Vec::from_iter(preferred.filter(is_other));
        let likeness = |it: &str| group_of(it).rsplit('.').zip(own.rsplit('.')).take_while(|(a, b)| a == b).count();
        others.sort_by_key(|it| std::cmp::Reverse(likeness(it)));
        others
    }
}
