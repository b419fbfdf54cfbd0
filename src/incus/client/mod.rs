//! A small client for Incus's REST API, over the local socket or HTTPS.

mod error;
mod events;
mod exec;
mod files;
mod modify;
mod operations;
mod tls;
mod transport;
mod url;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, ETAG, IF_MATCH};
use http::{Method, Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use self::error::Refusal;
pub use self::error::{ApiError, despite_hiccups};
pub use self::events::Subscription;
pub use self::exec::{Command, Exit, SharedOutput};
pub use self::files::{Access, FileKind};
use self::operations::has_ended;
pub use self::operations::is_forgotten;
use self::transport::Transport;
pub use self::url::Url;
use super::settings::{Settings, Target};
use crate::lifecycle::{Contact, Operation, Server};
use crate::wait::SourceError;
use crate::web::root_cause;

type Body = UnsyncBoxBody<Bytes, std::io::Error>;

/// The connection to a server, made on first use and shared by all its resources.
pub struct Incus {
    pub(super) settings: Settings,
    contact: Contact<Transport>,
    identity: OnceCell<Option<String>>,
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
    pub fn new(settings: Settings) -> Self {
        Self { settings, contact: Contact::default(), identity: OnceCell::new(), events: events::Hubs::default() }
    }

    fn transport(&self) -> Result<&Transport, ApiError> {
        self.contact.route(|| Transport::to(self.settings.target()?))
    }

    pub(super) fn target(&self) -> Result<&Target, ApiError> {
        Ok(&self.transport()?.target)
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
        self.contact.in_time(exchange).await
    }

    async fn send(
        &self,
        request: http::request::Builder,
        url: &Url,
        body: Body,
    ) -> Result<Response<Incoming>, ApiError> {
        let transport = self.transport()?;
        let request = request.uri(format!("http://{}{url}", transport.authority())).body(body);
        let sent = transport.http.request(request.map_err(|error| ApiError::Setup(error.into()))?).await;
        let response = sent.map_err(|error| self.contact.broken(root_cause(&error), !error.is_connect()))?;
        self.contact.note_answer();
        Ok(response)
    }

    async fn open_envelope(&self, response: Response<Incoming>) -> Result<Reply, ApiError> {
        let (head, body) = response.into_parts();
        let bytes = body.collect().await.map_err(|error| self.contact.broken(root_cause(&error), true))?.to_bytes();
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
            Some("error") => Err(ApiError::Refused(Refusal {
                code: envelope["error_code"]
                    .as_u64()
                    .and_then(|code| StatusCode::from_u16(code as u16).ok())
                    .unwrap_or(head.status),
                message: envelope["error"].as_str().unwrap_or_default().to_owned(),
            })),
            _ => {
                let sent = head.status != StatusCode::TOO_MANY_REQUESTS;
                Err(self.contact.broken(format!("something that is not Incus answered {}", head.status), sent))
            }
        }
    }
}

fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}
