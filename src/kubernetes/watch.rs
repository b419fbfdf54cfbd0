//! Follows the objects that a query selects, through one watch that carries them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use bytes::BytesMut;
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::api_error::ApiError;
use super::cluster::Cluster;
use super::kind::Kind;
use super::object;
use crate::lifecycle::Operation;
use crate::wait::{Observation, Source, SourceError};
use crate::web::encoded;

/// The server ends a watch after this long, so one that stays open much longer is dead.
const WATCH_LIFETIME: Duration = Duration::from_secs(55);
const WATCH_OVERDUE: Duration = Duration::from_secs(60);
/// A watch that ends sooner was cut, and reopening it at once could spin.
const SHORTEST_HEALTHY_WATCH: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
}

impl Query {
    fn url(&self, kind: &Kind) -> String {
        let by_name = self.name.as_ref().map(|name| format!("metadata.name={}", selector_value(name)));
        let fields = by_name.into_iter().chain(self.field_selector.clone()).collect::<Vec<_>>().join(",");
        let labels = self.label_selector.as_deref().unwrap_or_default();
        let collection = kind.collection_url(self.namespace.as_deref());
        format!("{collection}?fieldSelector={}&labelSelector={}", encoded(&fields), encoded(labels))
    }
}

pub fn selector_value(text: &str) -> String {
    text.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=")
}

/// The selected objects at one moment.
#[derive(Clone, Default)]
pub struct Selection {
    /// None while the cluster does not have the kind.
    pub kind: Option<Kind>,
    pub by_name: BTreeMap<String, Arc<Json>>,
    pub warnings: Vec<String>,
}

impl Selection {
    pub fn objects(&self) -> impl Iterator<Item = &Json> {
        self.by_name.values().map(|object| &**object)
    }

    fn insert(&mut self, mut object: Json) {
        if let (Some(kind), Some(fields)) = (&self.kind, object.as_object_mut()) {
            // The items of a list of a built-in kind come without these.
            fields.insert("apiVersion".to_owned(), kind.api_version.clone().into());
            fields.insert("kind".to_owned(), kind.name.clone().into());
            fields.get_mut("metadata").and_then(Json::as_object_mut).map(|metadata| metadata.remove("managedFields"));
        }
        self.by_name.insert(object::name(&object).to_owned(), Arc::new(object));
    }
}

struct Stream {
    body: Body,
    unread: BytesMut,
    opened: Instant,
}

/// All that outlasts a call of `next` is kept here, so the call may be dropped at any point.
pub struct Watch<'a> {
    cluster: &'a Cluster,
    operation: &'a Operation,
    query: Query,
    selection: Selection,
    /// What the selection is current as of. Without it, the next step is to read.
    resource_version: Option<String>,
    stream: Option<Stream>,
    unreported: bool,
    has_reported: bool,
    after_gap: bool,
    may_watch: bool,
    next_poll: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(cluster: &'a Cluster, operation: &'a Operation, query: Query) -> Self {
        Self {
            cluster,
            operation,
            query,
            selection: Selection::default(),
            resource_version: None,
            stream: None,
            unreported: false,
            has_reported: false,
            after_gap: false,
            may_watch: true,
            next_poll: Instant::now(),
        }
    }

    /// Starts from the answer to our own write, which saves a read.
    pub fn starting_at(mut self, kind: Kind, object: Json) -> Self {
        self.resource_version = object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        self.selection.kind = Some(kind);
        self.selection.insert(object);
        self.unreported = true;
        self
    }

    async fn step(&mut self) -> Result<(), ApiError> {
        match (&self.selection.kind, &self.resource_version, &self.stream) {
            (Some(_), Some(_), Some(_)) => self.take_event().await,
            (Some(kind), Some(version), None) if self.may_watch => {
                let options =
                    format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={}", WATCH_LIFETIME.as_secs());
                let url = format!("{}&{options}&resourceVersion={}", self.query.url(kind), encoded(version));
                match self.cluster.open(Method::GET, &url, None).await {
                    Ok(body) => self.stream = Some(Stream { body, unread: BytesMut::new(), opened: Instant::now() }),
                    Err(error) if is_denial(&error) => self.fall_back_to_polling(&error),
                    Err(error) => return Err(error),
                }
                Ok(())
            }
            _ => {
                sleep_until(self.next_poll).await;
                (self.selection, self.resource_version) = self.read().await?;
                let polls = !self.may_watch || self.selection.kind.is_none();
                self.next_poll = Instant::now() + if polls { POLL_INTERVAL } else { Duration::ZERO };
                self.unreported = true;
                Ok(())
            }
        }
    }

    fn fall_back_to_polling(&mut self, denial: &ApiError) {
        if std::mem::take(&mut self.may_watch) {
            self.operation.warn(format!("cannot watch, so reading every second instead: {denial}"));
        }
    }

    /// Gives the resource version to watch from, if there is one.
    async fn read(&mut self) -> Result<(Selection, Option<String>), ApiError> {
        let Query { api_version, kind, namespace, name, .. } = self.query.clone();
        let Some(kind) = self.cluster.kind(&api_version, &kind).await? else { return Ok(Default::default()) };
        let mut selection = Selection { kind: Some(kind.clone()), ..Selection::default() };
        if self.may_watch || name.is_none() {
            match self.cluster.get(&self.query.url(&kind)).await {
                Ok(mut list) => {
                    list["items"].as_array_mut().into_iter().flatten().for_each(|item| selection.insert(item.take()));
                    return Ok((selection, list["metadata"]["resourceVersion"].as_str().map(str::to_owned)));
                }
                Err(error) if is_denial(&error) && name.is_some() => self.fall_back_to_polling(&error),
                Err(error) => return Err(error),
            }
        }
        if let Some(object) = self.cluster.read(&kind, namespace.as_deref(), &name.unwrap_or_default()).await? {
            selection.insert(object);
        }
        Ok((selection, None))
    }

    async fn take_event(&mut self) -> Result<(), ApiError> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        if let Some(end) = stream.unread.iter().position(|byte| *byte == b'\n') {
            let event = serde_json::from_slice(&stream.unread.split_to(end + 1));
            return self
                .apply(event.map_err(|error| {
                    self.cluster.connector.broken(format!("its watch is not JSON: {error}"), true)
                })?);
        }
        match timeout_at(stream.opened + WATCH_OVERDUE, stream.body.frame()).await {
            Ok(Some(Ok(frame))) => stream.unread.extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
            Ok(None) if stream.opened.elapsed() >= SHORTEST_HEALTHY_WATCH => self.stream = None,
            Ok(Some(Err(error))) => return Err(self.cluster.failed(&error)),
            Ok(None) => return Err(self.cluster.connector.broken("it closed the watch at once", true)),
            Err(_) => return Err(self.cluster.connector.broken("the watch has gone silent", true)),
        }
        Ok(())
    }

    fn apply(&mut self, mut event: Json) -> Result<(), ApiError> {
        let object = event.get_mut("object").map(Json::take).unwrap_or_default();
        self.resource_version = object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        match event["type"].as_str() {
            Some("ADDED" | "MODIFIED") => self.selection.insert(object),
            Some("DELETED") => drop(self.selection.by_name.remove(object::name(&object))),
            Some("BOOKMARK") => return Ok(()),
            // Our resource version is too old to go on from, which is routine.
            _ if object["code"] == 410 => {
                self.start_over();
                self.next_poll = Instant::now() + POLL_INTERVAL / 10;
                return Ok(());
            }
            _ => return Err(ApiError::from_status(StatusCode::INTERNAL_SERVER_ERROR, object)),
        }
        self.unreported = true;
        Ok(())
    }

    fn start_over(&mut self) {
        (self.stream, self.resource_version, self.after_gap) = (None, None, true);
    }

    /// Once the query has worked, no error is final: a server that is restarting refuses all sorts of things.
    async fn classify(&mut self, error: ApiError) -> SourceError {
        self.start_over();
        if error.is(StatusCode::NOT_FOUND) {
            self.cluster.forget_kinds(&self.query.api_version).await;
        } else if !self.has_reported {
            return error.into();
        }
        SourceError::Transient(anyhow!(error))
    }
}

fn is_denial(error: &ApiError) -> bool {
    error.is(StatusCode::FORBIDDEN) || error.is(StatusCode::METHOD_NOT_ALLOWED)
}

impl Source for Watch<'_> {
    type Seen = Selection;

    async fn next(&mut self) -> Result<Observation<Selection>, SourceError> {
        while !std::mem::take(&mut self.unreported) {
            if let Err(error) = self.step().await {
                return Err(self.classify(error).await);
            }
        }
        self.has_reported = true;
        Ok(Observation { seen: self.selection.clone(), after_gap: std::mem::take(&mut self.after_gap) })
    }

    async fn confirm(&mut self) -> Result<Selection, SourceError> {
        match self.read().await {
            Ok((selection, _)) => Ok(selection),
            Err(error) => Err(self.classify(error).await),
        }
    }
}
