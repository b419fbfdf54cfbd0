//! A small client for libvirt's RPC protocol, which libvirt keeps stable.

mod connection;
mod link;
pub mod message;
pub mod xdr;

use anyhow::Result;
use tokio::sync::{Mutex, broadcast};

pub use self::connection::Stream;
use self::connection::{Connection, Failure};
use self::xdr::{Decoder, Encoder, Malformed, Uuid};
use super::settings::{Settings, Target};
use crate::lifecycle::{self, Contact, Operation, RequestError, Server};

const OPEN: u32 = 1;
const SUPPORTS_FEATURE: u32 = 60;
const LIST_AUTHENTICATION: u32 = 66;
const AUTHENTICATE_BY_POLKIT: u32 = 70;
const REGISTER_NETWORK_EVENT: u32 = 313;
const REGISTER_DOMAIN_EVENT: u32 = 316;

const POLKIT: u32 = 2;
const KEEPALIVE_FEATURE: u32 = 10;
const LIFECYCLE_EVENT: u32 = 0;
const AGENT_EVENT: u32 = 18;
/// "Invalid argument", which for these events can mean nothing else.
const ALREADY_REGISTERED: u32 = 8;

pub type RpcError = RequestError<Refusal>;

#[derive(Debug, thiserror::Error)]
#[error("libvirt says: {message}")]
pub struct Refusal {
    code: u32,
    pub message: String,
}

impl lifecycle::Refusal for Refusal {
    fn is_transient(&self) -> bool {
        false
    }

    fn changed_nothing(&self) -> bool {
        true
    }
}

impl RpcError {
    pub fn is(&self, wanted: u32) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == wanted)
    }
}

impl From<Malformed> for RpcError {
    fn from(error: Malformed) -> Self {
        Self::Setup(error.into())
    }
}

/// The connection to a daemon, made on first use and shared by all its resources.
pub struct Libvirt {
    settings: Settings,
    contact: Contact<Target>,
    connection: Mutex<Option<Connection>>,
}

impl Libvirt {
    pub fn new(settings: Settings) -> Self {
        Self { settings, contact: Contact::default(), connection: Mutex::default() }
    }

    pub(super) fn target(&self) -> Result<&Target, RpcError> {
        self.contact.route(|| self.settings.target())
    }

    /// A daemon is known by its URI.
    pub(super) fn server(&self) -> Result<Server, RpcError> {
        Ok(self.target()?.server.clone())
    }

    pub(super) async fn call(&self, procedure: u32, arguments: Encoder) -> Result<Vec<u8>, RpcError> {
        self.connection().await?.call(procedure, &arguments).await.map_err(|failure| self.failed(failure))
    }

    /// [`Self::call`], outlasting a short outage, for a call that may be repeated. The inner error is the
    /// daemon's last word.
    pub(super) async fn insist(
        &self,
        operation: &Operation,
        procedure: u32,
        arguments: Encoder,
    ) -> Result<Result<Vec<u8>, RpcError>> {
        let attempt = || async {
            match self.call(procedure, arguments.clone()).await {
                Err(error @ RpcError::Unreachable { .. }) => Err(error.into()),
                answer => Ok(answer),
            }
        };
        operation.retry(attempt).await
    }

    pub(super) async fn open_stream(&self, procedure: u32, arguments: Encoder) -> Result<Stream, RpcError> {
        self.connection().await?.open_stream(procedure, &arguments).await.map_err(|failure| self.failed(failure))
    }

    /// Only a wait asks for them: libvirtd 9.0 can crash if a client goes away in the middle of asking.
    pub(super) async fn events(&self) -> Result<broadcast::Receiver<Uuid>, RpcError> {
        let connection = self.connection().await?;
        let register = async || {
            let of_every_object = |event| Encoder::default().u32(event).u32(0);
            for event in [LIFECYCLE_EVENT, AGENT_EVENT] {
                match connection.call(REGISTER_DOMAIN_EVENT, &of_every_object(event)).await {
                    // An earlier attempt got this far.
                    Err(Failure::Refused(Refusal { code: ALREADY_REGISTERED, .. })) => {}
                    answer => drop(answer?),
                }
            }
            // A session may have no network daemon, and then has no networks to wait for.
            drop(connection.call(REGISTER_NETWORK_EVENT, &of_every_object(LIFECYCLE_EVENT)).await);
            Ok(())
        };
        connection.gets_events.get_or_try_init(register).await.map_err(|failure| self.failed(failure))?;
        connection.events().ok_or_else(|| self.failed(Failure::Broken("it closed the connection".to_owned())))
    }

    async fn connection(&self) -> Result<Connection, RpcError> {
        let mut slot = self.connection.lock().await;
        if let Some(open) = slot.as_ref().filter(|connection| connection.events().is_some()) {
            return Ok(open.clone());
        }
        let target = self.target()?;
        let connection =
            Connection::over(target.open().await.map_err(|error| self.failed(Failure::Broken(error.to_string())))?);
        let call = async |procedure, arguments: Encoder| {
            connection.call(procedure, &arguments).await.map_err(|failure| self.failed(failure))
        };
        if Decoder(&call(LIST_AUTHENTICATION, Encoder::default()).await?).list(Decoder::u32)?.contains(&POLKIT) {
            call(AUTHENTICATE_BY_POLKIT, Encoder::default()).await?;
        }
        // Asking about this feature is what switches it on.
        call(SUPPORTS_FEATURE, Encoder::default().u32(KEEPALIVE_FEATURE)).await?;
        call(OPEN, Encoder::default().optional_text(Some(&target.name())).u32(0)).await?;
        self.contact.note_answer();
        Ok(slot.insert(connection).clone())
    }

    pub(super) fn failed(&self, failure: Failure) -> RpcError {
        match failure {
            Failure::Refused(refusal) => RpcError::Refused(refusal),
            // Until a connection has been opened, nothing of a resource's has gone out.
            Failure::Broken(cause) => self.contact.broken(cause, self.contact.has_answered()),
        }
    }

    pub(super) async fn supports(&self, feature: u32) -> Result<bool, RpcError> {
        Ok(Decoder(&self.call(SUPPORTS_FEATURE, Encoder::default().u32(feature)).await?).u32()? != 0)
    }
}
