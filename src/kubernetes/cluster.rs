//! The connection to a cluster, made on first use and shared by all its resources.

use std::time::Duration;

use anyhow::anyhow;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value as Json;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;

use super::api_error::{ApiError, Refusal, credentials_error};
use super::kind::{Kind, Kinds};
use super::kubeconfig::{Settings, Target};
use crate::lifecycle::{Backend, Connector, Operation, Policy, Server, log_request};
use crate::web::causes;

const LONGEST_RETRY_AFTER: u64 = 10;
const JSON: &str = "application/json";
const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";

pub struct Cluster {
    pub(super) settings: Settings,
    pub(super) kinds: Kinds,
    pub(super) connector: Connector<Target>,
    /// With a serial number, so that many requests that meet a 401 together cause one renewal.
    client: Mutex<(u64, Option<kube::Client>)>,
    identity: OnceCell<Option<String>>,
}

/// A request's body and its media type.
pub type Payload<'a> = (&'static str, &'a Json);

impl Cluster {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            kinds: Kinds::default(),
            connector: Connector::default(),
            client: Mutex::default(),
            identity: OnceCell::new(),
        }
    }

    pub(super) fn target(&self) -> Result<&Target, ApiError> {
        self.connector.route(|| self.settings.target())
    }

    pub(super) fn default_namespace(&self) -> Result<String, ApiError> {
        Ok(self.target()?.config.default_namespace.clone())
    }

    /// A cluster is known by the uid of `kube-system`, if we may read it.
    async fn server(&self) -> Result<Server, ApiError> {
        let read_identity = || async {
            match self.get("/api/v1/namespaces/kube-system").await {
                Ok(namespace) => Ok(namespace["metadata"]["uid"].as_str().map(str::to_owned)),
                Err(error) if error.is(StatusCode::FORBIDDEN) || error.missing_name().is_some() => Ok(None),
                Err(error) => Err(error),
            }
        };
        let identity = self.identity.get_or_try_init(read_identity).await?.clone();
        Ok(Server { identity, ..self.target()?.server.clone() })
    }

    pub(super) async fn get(&self, url: &str) -> Result<Json, ApiError> {
        self.request(Method::GET, url, None).await
    }

    pub(super) async fn request(
        &self,
        method: Method,
        url: &str,
        payload: Option<Payload<'_>>,
    ) -> Result<Json, ApiError> {
        self.parse(self.open(method, url, payload).await?).await
    }

    /// For a collection whose objects may be large.
    pub(super) async fn list_names(&self, url: &str) -> Result<Vec<String>, ApiError> {
        let list = self.parse(self.open_as(ONLY_METADATA, Method::GET, url, None).await?).await?;
        let items = list["items"].as_array().into_iter().flatten();
        Ok(items.filter_map(|item| item["metadata"]["name"].as_str().map(str::to_owned)).collect())
    }

    async fn parse(&self, body: Body) -> Result<Json, ApiError> {
        let bytes = self.in_time(body.collect()).await?.to_bytes();
        serde_json::from_slice(&bytes)
            .map_err(|error| self.connector.broken(format!("its answer is not JSON: {error}"), true))
    }

    /// Gives the body of a successful answer, unread.
    pub(super) async fn open(&self, method: Method, url: &str, payload: Option<Payload<'_>>) -> Result<Body, ApiError> {
        self.open_as(JSON, method, url, payload).await
    }

    async fn open_as(
        &self,
        accept: &str,
        method: Method,
        url: &str,
        payload: Option<Payload<'_>>,
    ) -> Result<Body, ApiError> {
        let (serial, client) = self.client(None).await?;
        let mut response = self.send(&client, accept, &method, url, payload).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            response = self.send(&self.client(Some(serial)).await?.1, accept, &method, url, payload).await?;
        }
        self.connector.note_answer();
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
                self.forget_kinds(&kind.api_version).await;
                Err(self.connector.broken(format!("it has stopped serving {}", kind.name), true))
            }
            Err(error) => Err(error),
        }
    }

    async fn send(
        &self,
        client: &kube::Client,
        accept: &str,
        method: &Method,
        url: &str,
        payload: Option<Payload<'_>>,
    ) -> Result<Response<Body>, ApiError> {
        let request = Request::builder().method(method).uri(url).header(ACCEPT, accept);
        let request = request.header(USER_AGENT, concat!("pulumi-ready/", env!("CARGO_PKG_VERSION")));
        let request = match payload {
            Some((media_type, json)) => {
                request.header(CONTENT_TYPE, media_type).body(json.to_string().into_bytes().into())
            }
            None => request.body(Body::empty()),
        };
        let started = Instant::now();
        let response = self.in_time(client.send(request.map_err(|error| ApiError::Setup(error.into()))?)).await;
        log_request(format_args!("{method} {url}"), response.as_ref().map(Response::status), started);
        response
    }

    /// The library renews a token only by its stated expiry, and a certificate never, so we build a new client.
    async fn client(&self, rejected: Option<u64>) -> Result<(u64, kube::Client), ApiError> {
        let mut slot = self.client.lock().await;
        let has_expired =
            |client: &kube::Client| client.valid_until().is_some_and(|end| end <= k8s_openapi::jiff::Timestamp::now());
        if let (serial, Some(client)) = &*slot
            && rejected != Some(*serial)
            && !has_expired(client)
        {
            return Ok((*serial, client.clone()));
        }
        // Building one runs the exec plugin, and blocks.
        let config = self.target()?.config.clone();
        let built = tokio::task::spawn_blocking(|| kube::Client::try_from(config)).await;
        let client = built.map_err(|error| ApiError::Setup(error.into()))?.map_err(|error| {
            credentials_error(&error).unwrap_or_else(|| ApiError::Setup(anyhow!("cannot use the kubeconfig: {error}")))
        })?;
        *slot = (slot.0 + 1, Some(client.clone()));
        Ok((slot.0, client))
    }

    async fn in_time<T>(&self, step: impl Future<Output = Result<T, kube::Error>>) -> Result<T, ApiError> {
        self.connector.in_time(async { step.await.map_err(|error| self.failed(&error)) }).await
    }

    pub(super) fn failed(&self, error: &kube::Error) -> ApiError {
        credentials_error(error).unwrap_or_else(|| {
            let mut http_errors =
                causes(error).filter_map(|cause| cause.downcast_ref::<hyper_util::client::legacy::Error>());
            let sent = !http_errors.any(|error| error.is_connect());
            self.connector.broken_by(error, sent)
        })
    }
}

impl Backend for Cluster {
    type Refusal = Refusal;

    fn configured(&self) -> Option<&Server> {
        Some(&self.target().ok()?.server)
    }

    async fn identify(&self, operation: &Operation) -> anyhow::Result<Server> {
        operation.persist(|| async { Ok(self.server().await?) }).await
    }

    fn policy(&self) -> Policy {
        Policy {
            advice: "Switch the context back; or, to use this cluster, set the provider's kubeconfig, kubeContext or \
                deleteUnreachable",
            advice_if_gone: "If the cluster is gone for good, set the provider's deleteUnreachable to forget the \
                resource; if this stack made the cluster, give the resource the option deletedWith",
            forgets: self.settings.delete_unreachable,
            fails_refresh: true,
        }
    }
}
