//! A small client for Incus's REST API, over the local socket or HTTPS.

mod error;
mod events;
mod exec;
mod files;
mod operations;
mod transport;
mod url;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, ETAG, IF_MATCH};
use http::{Method, Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use serde_json::Value as Json;
use tokio::sync::OnceCell;

pub use self::error::ApiError;
pub use self::events::Subscription;
pub use self::exec::{Command, Exit, SharedOutput};
pub use self::files::{Access, FileKind};
pub use self::operations::has_ended;
use self::transport::Transport;
pub use self::url::Url;
use super::settings::{Settings, Target};
use crate::lifecycle::{Operation, Server};
use crate::wait::SourceError;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(45);

type Body = UnsyncBoxBody<Bytes, std::io::Error>;

/// The connection to a server, made on first use and shared by all its resources.
pub struct Incus {
    pub(super) settings: Settings,
    pub(super) detects_drift: bool,
    link: OnceLock<(Target, Transport)>,
    identity: OnceCell<Option<String>>,
    has_answered: AtomicBool,
    events: events::Hubs,
}

/// The inside of a successful envelope.
pub struct Reply {
    pub metadata: Json,
    pub etag: Option<String>,
    /// The id of the operation that goes on in the background, if one does.
    pub operation: Option<String>,
}

impl Incus {
    pub fn new(settings: Settings, detects_drift: bool) -> Self {
        Self {
            settings,
            detects_drift,
            link: OnceLock::new(),
            identity: OnceCell::new(),
            has_answered: AtomicBool::new(false),
            events: events::Hubs::default(),
        }
    }

    /// Only a success is kept: another resource may yet write the configuration in this run.
    fn link(&self) -> Result<&(Target, Transport), ApiError> {
        if let Some(link) = self.link.get() {
            return Ok(link);
        }
        let target = self.settings.target().map_err(ApiError::Setup)?;
        let transport = Transport::to(&target).map_err(ApiError::Setup)?;
        Ok(self.link.get_or_init(|| (target, transport)))
    }

    pub(super) fn target(&self) -> Result<&Target, ApiError> {
        Ok(&self.link()?.0)
    }

    /// A server is known by its certificate.
    pub(super) async fn server(&self, operation: &Operation) -> Result<Server> {
        let read_identity = || async {
            let about = self.get(&Url::to(&[])).await?.metadata;
            if about["auth"] != "trusted" {
                let advice = "add it there with `incus config trust add-certificate`, or set incusClientCertificate";
                return Err(ApiError::Setup(anyhow!(
                    "the Incus server does not trust our client certificate; {advice}"
                )));
            }
            Ok(about["environment"]["certificate_fingerprint"].as_str().map(str::to_owned))
        };
        let identity =
            operation.retry(|| async { Ok(self.identity.get_or_try_init(read_identity).await?.clone()) }).await?;
        Ok(Server { identity, ..self.target()?.server.clone() })
    }

    pub(super) async fn get(&self, url: &Url) -> Result<Reply, ApiError> {
        self.request(Method::GET, url, None, None).await
    }

    /// Gives nothing only if Incus itself says "not found".
    pub(super) async fn find(&self, url: &Url) -> Result<Option<Reply>, ApiError> {
        match self.get(url).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// [`Self::find`], outlasting a short outage.
    pub(super) async fn read(&self, operation: &Operation, url: &Url) -> Result<Option<Reply>> {
        operation.retry(|| async { Ok(self.find(url).await?) }).await
    }

    /// Asks again only while the server is known not to have acted. The inner error is the server's last word.
    pub(super) async fn write(
        &self,
        operation: &Operation,
        method: Method,
        url: &Url,
        body: &Json,
        etag: Option<&str>,
    ) -> Result<Result<Reply, ApiError>> {
        let attempt = || async {
            match self.request(method.clone(), url, Some(body), etag).await {
                Err(error) if error.is_transient() && error.changed_nothing() => {
                    Err(SourceError::Transient(error.into()))
                }
                answer => Ok(answer),
            }
        };
        operation.retry(attempt).await
    }

    pub(super) async fn request(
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
        self.in_time(exchange).await
    }

    async fn in_time<T>(&self, exchange: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let silent = |_| Err(self.broken(format!("no answer in {} seconds", REQUEST_TIMEOUT.as_secs()), true));
        tokio::time::timeout(REQUEST_TIMEOUT, exchange).await.unwrap_or_else(silent)
    }

    async fn send(
        &self,
        request: http::request::Builder,
        url: &Url,
        body: Body,
    ) -> Result<Response<Incoming>, ApiError> {
        let transport = &self.link()?.1;
        let request = request.uri(format!("http://{}{url}", transport.authority())).body(body);
        let sent = transport.http.request(request.map_err(|error| ApiError::Setup(error.into()))?).await;
        let response = sent.map_err(|error| self.broken(error::root_cause(&error), !error.is_connect()))?;
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(response)
    }

    async fn open_envelope(&self, response: Response<Incoming>) -> Result<Reply, ApiError> {
        let (head, body) = response.into_parts();
        let bytes = body.collect().await.map_err(|error| self.broken(error::root_cause(&error), true))?.to_bytes();
        let mut envelope: Json = serde_json::from_slice(&bytes).unwrap_or_default();
        match envelope["type"].as_str() {
            Some("sync" | "async") if head.status.is_success() => Ok(Reply {
                etag: head.headers.get(ETAG).and_then(|etag| etag.to_str().ok()).map(str::to_owned),
                operation: envelope["metadata"]["id"]
                    .as_str()
                    .filter(|_| envelope["type"] == "async")
                    .map(str::to_owned),
                metadata: envelope["metadata"].take(),
            }),
            Some("error") => Err(ApiError::Refused {
                code: envelope["error_code"]
                    .as_u64()
                    .and_then(|code| StatusCode::from_u16(code as u16).ok())
                    .unwrap_or(head.status),
                message: envelope["error"].as_str().unwrap_or_default().to_owned(),
            }),
            _ => {
                let sent = head.status != StatusCode::TOO_MANY_REQUESTS;
                Err(self.broken(format!("something that is not Incus answered {}", head.status), sent))
            }
        }
    }

    fn broken(&self, cause: String, sent: bool) -> ApiError {
        let address = self.link.get().map(|(target, _)| target.server.address.clone()).unwrap_or_default();
        let known = self.has_answered.load(Ordering::Relaxed) || (sent && !cause.contains("alert"));
        ApiError::Unreachable { address, cause, sent, known }
    }
}

fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}
