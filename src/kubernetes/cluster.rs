//! The connection to a cluster, made on first use and shared by all its resources.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio::time::Instant;

use super::api_error::{ApiError, credentials_error};
use super::client::{CONNECTIONS, Client, Destination, Settings};
use super::clock::Clock;
use super::feeds::Hubs;
use super::kind::{Kind, Kinds};
use super::locator::Locator;
use super::object::LiveContainer;
use super::openapi::Schemas;
use super::survey::Surveys;
use crate::condition::health::Rules;
use crate::lifecycle::Operation;
use crate::registry::Registry;
use crate::remote::{Connector, Server, log_request};
use crate::web::{OWN_USER_AGENT, causes};

/// A request that takes longer, as with a slow webhook, no longer keeps others from opening a connection.
const LONGEST_TURN: Duration = Duration::from_millis(250);
const LONGEST_RETRY_AFTER: u64 = 10;
const JSON: &str = "application/json";
const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";
const ONE_OBJECTS_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json";

pub struct Cluster {
    pub(super) settings: Settings,
    pub(super) clock: Clock,
    pub(super) kinds: Kinds,
    /// By their URLs.
    pub(super) containers: Registry<OnceCell<Option<LiveContainer>>>,
    pub(super) hubs: Hubs,
    pub(super) surveys: Surveys,
    pub(super) schemas: Schemas,
    pub(super) own_rules: OnceLock<Arc<Rules>>,
    /// Each wait holds a clone, so the reference count tells how many are under way.
    pub(super) waits: Arc<()>,
    turns: Semaphore,
    pub(super) connector: Connector<Destination>,
    /// The client has a serial number, so that many requests that meet a 401 together cause one renewal.
    client: Mutex<(u64, Option<Client>)>,
    identity: OnceCell<Option<String>>,
}

/// A request's media type and its body.
pub type Payload = (&'static str, Bytes);

pub fn json_payload(media_type: &'static str, body: &Json) -> Payload {
    (media_type, body.to_string().into())
}

#[derive(serde::Deserialize)]
struct List<T> {
    items: Option<Vec<T>>,
}

type Warn<'a> = dyn Fn(&str) + Sync + 'a;

impl Cluster {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            clock: Clock::default(),
            kinds: Kinds::default(),
            containers: Registry::default(),
            hubs: Hubs::default(),
            surveys: Surveys::default(),
            schemas: Schemas::default(),
            own_rules: OnceLock::new(),
            waits: Arc::default(),
            turns: Semaphore::new(CONNECTIONS),
            connector: Connector::default(),
            client: Mutex::default(),
            identity: OnceCell::new(),
        }
    }

    pub(super) fn destination(&self) -> Result<&Destination, ApiError> {
        self.connector.route(|| self.settings.destination())
    }

    pub(super) fn namespace_or_default(&self, namespace: Option<&String>) -> Result<String, ApiError> {
        match namespace {
            Some(namespace) => Ok(namespace.clone()),
            None => Ok(self.destination()?.config.default_namespace.clone()),
        }
    }

    /// Fills in the default namespace, or drops the given one if the kind has no namespaces.
    pub(super) fn locate(&self, kind: &Kind, namespace: Option<&String>, name: &str) -> Result<Locator, ApiError> {
        let namespace = kind.namespaced.then(|| self.namespace_or_default(namespace)).transpose()?;
        Ok(Locator { api_version: kind.api_version.clone(), kind: kind.name.clone(), namespace, name: name.to_owned() })
    }

    /// A cluster is known by the uid of `kube-system`, if we may read it.
    pub(super) async fn server(&self) -> Result<Server, ApiError> {
        let read_identity = || async {
            match self.get("/api/v1/namespaces/kube-system").await {
                Ok(namespace) => Ok(namespace["metadata"]["uid"].as_str().map(str::to_owned)),
                Err(error) if error.is(StatusCode::FORBIDDEN) || error.missing_name().is_some() => Ok(None),
                Err(error) => Err(error),
            }
        };
        let identity = self.identity.get_or_try_init(read_identity).await?.clone();
        Ok(Server { identity, ..self.destination()?.server.clone() })
    }

    /// Gets the credentials, which the first request would otherwise do. It does not connect.
    pub(super) async fn log_in(&self) -> Result<(), ApiError> {
        self.client(None).await.map(drop)
    }

    pub(super) async fn get(&self, url: &str) -> Result<Json, ApiError> {
        self.get_as(url).await
    }

    pub(super) async fn get_as<T: DeserializeOwned>(&self, url: &str) -> Result<T, ApiError> {
        self.parse(&self.exchange(JSON, Method::GET, url, None, &|_| {}).await?)
    }

    pub(super) async fn get_metadata(&self, url: &str) -> Result<Json, ApiError> {
        self.parse(&self.exchange(ONE_OBJECTS_METADATA, Method::GET, url, None, &|_| {}).await?)
    }

    pub(super) async fn get_text(&self, url: &str) -> Result<String, ApiError> {
        Ok(String::from_utf8_lossy(&self.exchange("*/*", Method::GET, url, None, &|_| {}).await?).into_owned())
    }

    /// Gives any answer as it is. A 401 or a `Retry-After` may be a pod's, and then says nothing about the cluster.
    pub(super) async fn get_through_proxy(&self, url: &str) -> Result<Response<Body>, ApiError> {
        self.send(&self.client(None).await?.1, "*/*", &Method::GET, url, None).await
    }

    /// Shows the server's warnings, as kubectl does.
    pub(super) async fn write(
        &self,
        operation: &Operation,
        method: Method,
        url: &str,
        payload: Payload,
    ) -> Result<Json, ApiError> {
        self.parse(&self.exchange(JSON, method, url, Some(payload), &|warning| operation.warn(warning)).await?)
    }

    /// For a collection whose objects may be large.
    pub(super) async fn list_metadata<T: DeserializeOwned>(&self, url: &str) -> Result<Vec<T>, ApiError> {
        let list: List<T> = self.parse(&self.exchange(ONLY_METADATA, Method::GET, url, None, &|_| {}).await?)?;
        Ok(list.items.unwrap_or_default())
    }

    pub(super) async fn list<T: DeserializeOwned>(&self, url: &str) -> Result<Vec<T>, ApiError> {
        Ok(self.get_as::<List<T>>(url).await?.items.unwrap_or_default())
    }

    fn parse<T: DeserializeOwned>(&self, answer: &[u8]) -> Result<T, ApiError> {
        serde_json::from_slice(answer)
            .map_err(|error| self.connector.broken(format!("its answer is not JSON: {error}"), true))
    }

    /// Requests take turns on a few connections, because opening one costs far more than a request.
    async fn exchange(
        &self,
        accept: &str,
        method: Method,
        url: &str,
        payload: Option<Payload>,
        warn: &Warn<'_>,
    ) -> Result<Bytes, ApiError> {
        let turn = self.turns.acquire().await;
        // Boxed, or every wait would keep room for a request that it is not making.
        let mut answer = Box::pin(async {
            let body = self.open_as(accept, method, url, payload, warn).await?;
            self.in_time(body.collect()).await
        });
        let early = tokio::time::timeout(LONGEST_TURN, &mut answer).await;
        drop(turn);
        Ok(if let Ok(answer) = early { answer } else { answer.await }?.to_bytes())
    }

    /// Gives the body of a watch, unread.
    pub(super) async fn open(&self, url: &str) -> Result<Body, ApiError> {
        Box::pin(self.open_as(JSON, Method::GET, url, None, &|_| {})).await
    }

    async fn open_as(
        &self,
        accept: &str,
        method: Method,
        url: &str,
        payload: Option<Payload>,
        warn: &Warn<'_>,
    ) -> Result<Body, ApiError> {
        let (serial, client) = self.client(None).await?;
        let mut response = self.send(&client, accept, &method, url, payload.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            response = self.send(&self.client(Some(serial)).await?.1, accept, &method, url, payload).await?;
        }
        // Each is a code, an agent and a quoted text.
        let warnings = response
            .headers()
            .get_all(WARNING)
            .iter()
            .filter_map(|header| header.as_bytes().splitn(3, |byte| *byte == b' ').nth(2));
        warnings.filter_map(|quoted| serde_json::from_slice::<String>(quoted).ok()).for_each(|warning| warn(&warning));
        self.connector.note_answer();
        self.clock.set_by(response.headers());
        let (head, body) = response.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let status = serde_json::from_slice(&self.in_time(body.collect()).await?.to_bytes()).unwrap_or_default();
        if let Some(seconds) =
            head.headers.get(RETRY_AFTER).and_then(|header| header.to_str().ok()?.parse::<u64>().ok())
        {
            tokio::time::sleep(Duration::from_secs(seconds.min(LONGEST_RETRY_AFTER))).await;
        }
        Err(ApiError::from_status(head.status, status))
    }

    /// Gives nothing only if the server names the object as missing.
    pub(super) async fn read(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Json>, ApiError> {
        match self.get(&kind.object_url(namespace, name)).await {
            Ok(object) => Ok(Some(object)),
            Err(error) if error.missing_name().is_some() => Ok(None),
            Err(error) if error.is(StatusCode::NOT_FOUND) => {
                self.forget_kinds(&kind.api_version);
                Err(self.connector.broken(format!("it has stopped serving {}", kind.name), true))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn read_at(&self, kind: &Kind, locator: &Locator) -> Result<Option<Json>, ApiError> {
        self.read(kind, locator.namespace.as_deref(), &locator.name).await
    }

    async fn send(
        &self,
        client: &kube::Client,
        accept: &str,
        method: &Method,
        url: &str,
        payload: Option<Payload>,
    ) -> Result<Response<Body>, ApiError> {
        let request = Request::builder().method(method).uri(url).header(ACCEPT, accept);
        let request = request.header(USER_AGENT, OWN_USER_AGENT);
        let request = match payload {
            Some((media_type, body)) => request.header(CONTENT_TYPE, media_type).body(body.into()),
            None => request.body(Body::empty()),
        };
        let started = Instant::now();
        let response = self.in_time(client.send(request.map_err(|error| ApiError::Setup(error.into()))?)).await;
        log_request(format_args!("{method} {url}"), response.as_ref().map(Response::status), started);
        response
    }

    /// A new client gets new credentials, and so runs the exec plugin once for all the requests that wait here.
    async fn client(&self, rejected: Option<u64>) -> Result<(u64, kube::Client), ApiError> {
        let mut slot = self.client.lock().await;
        if let (serial, Some(client)) = &*slot
            && rejected != Some(*serial)
            && !client.has_expired()
        {
            return Ok((*serial, client.http.clone()));
        }
        let client = Box::pin(Client::new(self.destination()?.config.clone())).await.map_err(ApiError::Setup)?;
        *slot = (slot.0 + 1, Some(client.clone()));
        Ok((slot.0, client.http))
    }

    async fn in_time<T>(&self, step: impl Future<Output = Result<T, kube::Error>>) -> Result<T, ApiError> {
        self.connector.in_time(async { step.await.map_err(|error| self.failed(&error)) }).await
    }

    fn failed(&self, error: &kube::Error) -> ApiError {
        credentials_error(error).unwrap_or_else(|| {
            let mut http_errors =
                causes(error).filter_map(|cause| cause.downcast_ref::<hyper_util::client::legacy::Error>());
            let sent = !http_errors.any(|error| error.is_connect());
            self.connector.broken_by(error, sent)
        })
    }
}
