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

use super::error::{ApiError, Refusal, without_logins};
use super::events::{Hubs, Subscription};
use super::transport::{Body, Socket, Transport};
use super::url::Url;
use crate::incus::api::{Envelope, Task};
use crate::incus::settings::{Destination, Settings};
use crate::lifecycle::{Container, Operation};
use crate::registry::Registry;
use crate::remote::{Connector, Repeat, Write, log_request};

/// The connection to a server, made on first use and shared by all its resources.
pub struct Incus {
    pub(in crate::incus) settings: Settings,
    connector: Connector<Transport>,
    pub(super) facts: OnceCell<Facts>,
    events: Hubs,
    /// For each instance, the time before which no request for its files may be sent.
    pub(in crate::incus) file_turns: Registry<tokio::sync::Mutex<Option<Instant>>>,
}

/// What the server says of itself, which is read once.
pub(super) struct Facts {
    pub fingerprint: Option<String>,
    /// The other names by which the server is recognised after its certificate has changed.
    pub aliases: Vec<String>,
    pub is_clustered: bool,
    pub has_several_members: bool,
    pub version: Vec<u32>,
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
        Self {
            settings,
            connector: Connector::default(),
            facts: OnceCell::new(),
            events: Hubs::default(),
            file_turns: Registry::default(),
        }
    }

    fn transport(&self) -> Result<&Transport, ApiError> {
        self.connector.route(|| Transport::to(self.settings.destination()?))
    }

    pub(in crate::incus) fn destination(&self) -> Result<&Destination, ApiError> {
        Ok(&self.transport()?.target)
    }

    /// The project that the program gives, else the one that the object is in already, else the provider's.
    pub(in crate::incus) fn project<'a>(
        &'a self,
        given: Option<&'a str>,
        earlier: Option<&'a String>,
    ) -> Result<&'a str, ApiError> {
        Ok(given.or(earlier.map(String::as_str)).unwrap_or(&self.destination()?.project))
    }

    /// For something that is named within a project, which is chosen as in [`Self::project`].
    pub(in crate::incus) fn container(
        &self,
        noun: &'static str,
        (given, earlier): (Option<&String>, Option<&String>),
        name: Option<&String>,
    ) -> Option<Container> {
        let project = self.project(given.map(String::as_str), earlier).ok()?;
        Some(Container { noun, name: format!("{project}/{}", name?) })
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

    /// [`Self::find`], with retries during a short outage.
    pub(in crate::incus) async fn read(&self, operation: &Operation, url: &Url) -> Result<Option<Reply>> {
        operation.retry(|| async { Ok(self.find(url).await?) }).await
    }

    /// [`Self::read`], decoded.
    pub(in crate::incus) async fn read_as<T: DeserializeOwned>(
        &self,
        operation: &Operation,
        url: &Url,
    ) -> Result<Option<T>> {
        Ok(self.read(operation, url).await?.map(|reply| reply.decode()).transpose()?)
    }

    /// The objects of a collection. One that does not exist has none.
    pub(in crate::incus) async fn list<T: DeserializeOwned>(
        &self,
        operation: &Operation,
        collection: Url,
    ) -> Result<Vec<T>> {
        Ok(self.read_as(operation, &collection.with("recursion", "1")).await?.flatten().unwrap_or_default())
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
        // A wait calls `is_clustered`, which needs the facts.
        self.facts().await?;
        let url = Url::to(&["events"]).with("type", "lifecycle").with("project", project);
        self.events.subscribe(project, instance, self.websocket(&url)).await
    }

    pub(in crate::incus) async fn websocket(&self, url: &Url) -> Result<Socket, ApiError> {
        let transport = self.transport()?;
        let open = async {
            let opened = transport.websocket(url).await.map_err(|error| self.connector.broken(error, false))?;
            opened.map_err(|error| self.connector.broken_by(&error, true))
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
        self.in_time(exchange).await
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
        let sent =
            transport.request(request).await.map_err(|error| self.connector.broken_by(&error, !error.is_connect()));
        log_request(line, sent.as_ref().map(Response::status), started);
        sent.inspect(|_| self.connector.note_answer())
    }

    pub(super) async fn send_empty(&self, url: &Url) -> Result<Response<Incoming>, ApiError> {
        self.send(Request::builder(), url, whole("")).await
    }

    pub(in crate::incus) async fn open_envelope(&self, response: Response<Incoming>) -> Result<Reply, ApiError> {
        match self.decode_envelope(response).await {
            Err(ApiError::Refused(refusal)) => Err(Box::pin(self.blame_member(refusal)).await),
            opened => opened,
        }
    }

    pub(super) async fn decode_envelope(&self, response: Response<Incoming>) -> Result<Reply, ApiError> {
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
                message: without_logins(&error),
            })),
            _ => {
                let sent = head.status != StatusCode::TOO_MANY_REQUESTS;
                Err(self.connector.broken(format!("something that is not Incus answered {}", head.status), sent))
            }
        }
    }
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

#[cfg(all(test, unix))]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;
    use tokio::io::AsyncReadExt;
    use tokio::net::UnixListener;

    use super::*;

    #[tokio::test]
    async fn a_connection_gets_its_request_although_the_caller_is_busy_with_something_else() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("unix.socket");
        let daemon = UnixListener::bind(&path).unwrap();
        let incus_address = Some(format!("unix://{}", path.display())).into();
        let (incus, url) = (Incus::new(Settings { incus_address, ..Settings::default() }), Url::to(&["events"]));
        for mut exchange in [incus.get(&url).map(drop).boxed(), incus.websocket(&url).map(drop).boxed()] {
            assert!(futures::poll!(&mut exchange).is_pending());
            let first_byte = async { daemon.accept().await?.0.read_u8().await };
            let first_byte = tokio::time::timeout(Duration::from_secs(30), first_byte).await;
            assert_eq!(first_byte.expect("the connection stayed silent").unwrap(), b'G');
        }
    }
}
