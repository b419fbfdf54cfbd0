//! Which objects a wait is about, and how they stand.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;
use tokio::time::Instant;

use super::probes::{Probed, Prober};
use crate::condition::Snapshot;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::health::Facts;
use crate::kubernetes::kind::Kind;
use crate::kubernetes::locator::Locator;
use crate::kubernetes::object;
use crate::kubernetes::writes::WriteTimes;
use crate::web::encoded;

/// Handing the worker's other tasks to a new thread costs more than judging a few objects.
const MOST_JUDGED_IN_LINE: usize = 8;

#[derive(Clone, Default)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    /// None for a kind that has no namespaces, and for all of them.
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    /// Whether another version of the group will do if this one is not served.
    pub takes_any_version: bool,
}

impl Query {
    pub fn of(locator: &Locator) -> Self {
        let Locator { api_version, kind, namespace, name } = locator.clone();
        Self { api_version, kind, namespace, name: Some(name), ..Self::default() }
    }

    pub fn url(&self, kind: &Kind) -> String {
        let by_name = self.name.as_ref().map(|name| format!("metadata.name={}", selector_value(name)));
        let fields = by_name.into_iter().chain(self.field_selector.clone()).collect::<Vec<_>>().join(",");
        let labels = self.label_selector.as_deref().unwrap_or_default();
        let collection = kind.collection_url(self.namespace.as_deref());
        format!("{collection}?fieldSelector={}&labelSelector={}", encoded(&fields), encoded(labels))
    }
}

fn selector_value(text: &str) -> String {
    text.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=")
}

/// The selected objects at one moment. A copy costs nothing, as long as it is dropped before the next change.
#[derive(Clone, Default)]
pub struct Selection {
    /// None while the cluster does not have the kind.
    pub kind: Option<Kind>,
    pub by_name: Arc<BTreeMap<String, Json>>,
    /// By the same names, for the objects that have any.
    write_times: Arc<BTreeMap<String, WriteTimes>>,
    /// The names of the objects that have come, changed or gone since the last selection. None if any may have.
    pub changed: Option<Vec<String>>,
    /// They are learnt only for a wait with `healthy`.
    pub facts: Arc<Facts>,
    /// What the objects have answered to the `http` conditions.
    pub(super) probed: Arc<Probed>,
    /// If this is set, each key of `by_name` is `namespace/name`.
    pub spans_namespaces: bool,
}

impl Selection {
    /// Runs work on all its objects so that the other operations go on meanwhile.
    pub fn work_through<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.by_name.len() > MOST_JUDGED_IN_LINE { tokio::task::block_in_place(work) } else { work() }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Json> {
        self.by_name.values()
    }

    /// One of its objects, as someone who has not written it is to judge it.
    pub fn snapshot<'a>(&'a self, live: &'a Json, ignores_generation: bool) -> Snapshot<'a> {
        let lacks_status_subresource = self.kind.as_ref().is_some_and(|kind| !kind.has_status_subresource);
        let mut snapshot = self.facts.added_to(object::snapshot_of(live, ignores_generation));
        snapshot.generation = snapshot.generation.map(|live| live - i64::from(lacks_status_subresource));
        snapshot.probed = object::uid(live).and_then(|uid| self.probed.get(uid)).map_or(&[], Vec::as_slice);
        snapshot
    }

    pub fn write_times(&self, live: &Json) -> WriteTimes {
        self.write_times.get(&self.name_of(live)).copied().unwrap_or_default()
    }

    fn name_of(&self, live: &Json) -> String {
        object::key(object::namespace(live).filter(|_| self.spans_namespaces), object::name(live))
    }

    pub(super) fn of(kind: Kind, spans_namespaces: bool) -> Self {
        Self { kind: Some(kind), spans_namespaces, ..Self::default() }
    }

    pub(super) fn insert(&mut self, mut object: Json) {
        let name = self.name_of(&object);
        if let Some(kind) = self.kind.as_ref().filter(|_| object.is_object()) {
            // The items of a list of a built-in kind come without these.
            (object["apiVersion"], object["kind"]) = (kind.api_version.clone().into(), kind.name.clone().into());
            match WriteTimes::of(&object, kind.has_status_subresource) {
                times if times == WriteTimes::default() => Arc::make_mut(&mut self.write_times).remove(&name),
                times => Arc::make_mut(&mut self.write_times).insert(name.clone(), times),
            };
            object.get_mut("metadata").and_then(Json::as_object_mut).map(|metadata| metadata.remove("managedFields"));
        }
        self.changed.iter_mut().for_each(|changed| changed.push(name.clone()));
        Arc::make_mut(&mut self.by_name).insert(name, object);
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.changed.iter_mut().for_each(|changed| changed.push(name.to_owned()));
        Arc::make_mut(&mut self.by_name).remove(name);
        Arc::make_mut(&mut self.write_times).remove(name);
    }

    /// Asks all its objects if that is due, and else only those that have changed.
    pub(super) async fn probe(&mut self, prober: &mut Prober, cluster: &Cluster) -> Result<(), ApiError> {
        self.changed.take_if(|_| prober.due.is_none_or(|due| due <= Instant::now()));
        if let Some(changed) = &self.changed {
            let objects = self.by_name.iter().filter(|(name, _)| changed.contains(name)).map(|(_, live)| live);
            let probed = prober.ask(cluster, objects.collect()).await?;
            Arc::make_mut(&mut self.probed).extend(probed);
        } else {
            self.probed = prober.ask(cluster, self.objects().collect()).await?.into();
            prober.pause();
        }
        Ok(())
    }

    /// Gives a copy, and starts counting changes anew.
    pub(super) fn hand_out(&mut self) -> Self {
        let changed = self.changed.replace(Vec::new());
        self.with_changed(changed)
    }

    pub fn with_changed(&self, changed: Option<Vec<String>>) -> Self {
        Self { changed, ..self.clone() }
    }
}
