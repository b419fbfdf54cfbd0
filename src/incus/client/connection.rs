//! Requests to one server, and the envelopes of its answers.

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, ETAG, IF_MATCH};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::error::{ApiError, Refusal};
use super::events::{Hubs, Subscription};
use super::transport::{Body, Socket, Transport};
use super::url::Url;
use crate::incus::api::{About, Envelope, Task};
use crate::incus::settings::{Settings, Target};
use crate::lifecycle::{Backend, Connector, Operation, Policy, Repeat, Server, Write, log_request};

/// The connection to a server, made on first use and shared by all its resources.
pub struct Incus {
    pub(in crate::incus) settings: Settings,
    connector: Connector<Transport>,
    identity: OnceCell<Option<String>>,
    events: Hubs,
}

/// The inside of a successful envelope.
pub struct Reply {
    pub metadata: Json,
    pub etag: Option<String>,
    is_task: bool,
}

impl Reply {
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        T::deserialize(&self.metadata).map_err(|error| ApiError::Setup(anyhow!("cannot read Incus's answer: {error}")))
    }

    /// The work that goes on in the background, if any does.
    pub fn task(&self) -> Result<Option<Task>, ApiError> {
        self.is_task.then(|| self.decode()).transpose()
    }
}

impl Incus {
    pub fn new(settings: Settings) -> Self {
        Self { settings, connector: Connector::default(), identity: OnceCell::new(), events: Hubs::default() }
    }

    fn transport(&self) -> Result<&Transport, ApiError> {
        self.connector.route(|| Transport::to(self.settings.target()?))
    }

    pub(in crate::incus) fn target(&self) -> Result<&Target, ApiError> {
        Ok(&self.transport()?.target)
    }

    pub(in crate::incus) async fn get(&self, url: &Url) -> Result<Reply, ApiError> {
        self.request(Method::GET, url, None, None).await
    }

    /// Gives nothing only if Incus itself says "not found".
    pub(in crate::incus) async fn find(&self, url: &Url) -> Result<Option<Reply>, ApiError> {
        match self.get(url).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// [`Self::find`], outlasting a short outage.
    pub(in crate::incus) async fn read(&self, operation: &Operation, url: &Url) -> Result<Option<Reply>> {
        operation.retry(|| async { Ok(self.find(url).await?) }).await
    }

    pub(in crate::incus) async fn write(
        &self,
        operation: &Operation,
        method: Method,
        url: &Url,
        body: &(impl Serialize + Sync),
        etag: Option<&str>,
    ) -> Write<Reply> {
        let body = json!(body);
        operation.write(Repeat::Unsafe, || self.request(method.clone(), url, Some(&body), etag)).await
    }

    pub(in crate::incus) async fn subscribe(&self, project: &str, instance: &str) -> Result<Subscription, ApiError> {
        let url = Url::to(&["events"]).with("type", "lifecycle").with("project", project);
        self.events.subscribe(project, instance, self.websocket(&url)).await
    }

    pub(in crate::incus) async fn websocket(&self, url: &Url) -> Result<Socket, ApiError> {
        let transport = self.transport()?;
        let open = async {
            let stream = transport.dial().await.map_err(|error| self.connector.broken(error, false))?;
            let opened = tokio_tungstenite::client_async(format!("ws://{}{url}", transport.authority()), stream).await;
            opened.map(|(socket, _)| socket).map_err(|error| self.connector.broken_by(&error, true))
        };
        self.in_time(open).await
    }

    pub(in crate::incus) async fn in_time<T>(
        &self,
        exchange: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        self.connector.in_time(exchange).await
    }

    pub(in crate::incus) async fn request(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Json>,
        etag: Option<&str>,
    ) -> Result<Reply, ApiError> {
        let mut request = Request::builder().method(method).header(CONTENT_TYPE, "application/json");
        if let Some(etag) = etag {
            request = request.header(IF_MATCH, etag);
        }
        let exchange = async {
            self.open_envelope(self.send(request, url, whole(body.map(Json::to_string).unwrap_or_default())).await?)
                .await
        };
        self.connector.in_time(exchange).await
    }

    pub(in crate::incus) async fn send(
        &self,
        request: http::request::Builder,
        url: &Url,
        body: Body,
    ) -> Result<Response<Incoming>, ApiError> {
        let transport = self.transport()?;
        let request = request.uri(format!("http://{}{url}", transport.authority())).body(body);
        let (request, started) = (request.map_err(|error| ApiError::Setup(error.into()))?, Instant::now());
        // A query may hold the secret of a websocket.
        let line = format!("{} {}", request.method(), request.uri().path());
        let sent = transport
            .http
            .request(request)
            .await
            .map_err(|error| self.connector.broken_by(&error, !error.is_connect()));
        log_request(line, sent.as_ref().map(Response::status), started);
        sent.inspect(|_| self.connector.note_answer())
    }

    pub(in crate::incus) async fn open_envelope(&self, response: Response<Incoming>) -> Result<Reply, ApiError> {
        let (head, body) = response.into_parts();
        let bytes = body.collect().await.map_err(|error| self.connector.broken_by(&error, true))?.to_bytes();
        let Envelope { r#type, error_code, error, metadata } = serde_json::from_slice(&bytes).unwrap_or_default();
        match r#type.as_str() {
            "sync" | "async" if head.status.is_success() => Ok(Reply {
                etag: head.headers.get(ETAG).and_then(|etag| etag.to_str().ok()).map(str::to_owned),
                is_task: r#type == "async",
                metadata,
            }),
            "error" => Err(ApiError::Refused(Refusal {
                code: error_code.and_then(|code| StatusCode::from_u16(code).ok()).unwrap_or(head.status),
                message: error,
            })),
            _ => {
                let sent = head.status != StatusCode::TOO_MANY_REQUESTS;
                Err(self.connector.broken(format!("something that is not Incus answered {}", head.status), sent))
            }
        }
    }
}

impl Backend for Incus {
    type Refusal = Refusal;

    fn configured(&self) -> Option<&Server> {
        Some(&self.target().ok()?.server)
    }

    /// A server is known by its certificate.
    async fn identify(&self, operation: &Operation) -> Result<Server> {
        let read_identity = || async {
            let about: About = self.get(&Url::to(&[])).await?.decode()?;
            if about.auth != "trusted" {
                let advice = "add it there with `incus config trust add-certificate`, or set incusClientCertificate";
                return Err(ApiError::Setup(anyhow!(
                    "the Incus server does not trust our client certificate; {advice}"
                )));
            }
            Ok(about.environment.certificate_fingerprint)
        };
        let identity =
            operation.retry(|| async { Ok(self.identity.get_or_try_init(read_identity).await?.clone()) }).await?;
        Ok(Server { identity, ..self.target()?.server.clone() })
    }

    fn policy(&self) -> Policy {
        Policy {
            advice: "Switch the remote back; or, to make it here, set the provider's incusRemote or incusAddress",
            advice_if_gone: "Point the provider back at its server; if that is gone for good, use `pulumi state delete`",
            forgets: false,
            fails_refresh: false,
        }
    }
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}
