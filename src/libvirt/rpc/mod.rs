//! A small client for libvirt's RPC protocol, which libvirt keeps stable.

mod connection;
pub mod xdr;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use tokio::sync::{Mutex, broadcast};

pub use self::connection::Stream;
use self::connection::{Connection, Failure};
use self::xdr::{Decoder, Encoder, Malformed, Uuid};
use super::uri::{Settings, Target};
use crate::lifecycle::{Operation, Server};
use crate::wait::SourceError;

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

#[derive(Debug, thiserror::Error)]
pub enum RpcError {
    #[error("libvirt says: {message}")]
    Refused { code: u32, message: String },
    /// `known` tells whether the daemon has ever answered.
    #[error("cannot reach libvirt at {address}: {cause}")]
    Unreachable { address: String, cause: String, known: bool },
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("{0:#}")]
    Setup(anyhow::Error),
}

impl RpcError {
    pub fn is(&self, wanted: u32) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }
}

/// A daemon that has never answered is more likely misconfigured than restarting.
impl From<RpcError> for SourceError {
    fn from(error: RpcError) -> Self {
        match error {
            RpcError::Unreachable { known: true, .. } => Self::Transient(error.into()),
            _ => Self::Fatal(error.into()),
        }
    }
}

/// The connection to a daemon, made on first use and shared by all its resources.
pub struct Libvirt {
    settings: Settings,
    pub(super) detects_drift: bool,
    target: OnceLock<Target>,
    connection: Mutex<Option<Connection>>,
    has_answered: AtomicBool,
}

impl Libvirt {
    pub fn new(settings: Settings, detects_drift: bool) -> Self {
        Self {
            settings,
            detects_drift,
            target: OnceLock::new(),
            connection: Mutex::default(),
            has_answered: false.into(),
        }
    }

    fn target(&self) -> Result<&Target, RpcError> {
        let made = self.settings.target().map_err(RpcError::Setup)?;
        Ok(self.target.get_or_init(|| made))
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

    pub(super) async fn events(&self) -> Result<broadcast::Receiver<Uuid>, RpcError> {
        self.connection()
            .await?
            .events()
            .ok_or_else(|| self.failed(Failure::Broken("it closed the connection".to_owned())))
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
        let of_every_object = |event| Encoder::default().u32(event).u32(0);
        call(REGISTER_DOMAIN_EVENT, of_every_object(LIFECYCLE_EVENT)).await?;
        call(REGISTER_DOMAIN_EVENT, of_every_object(AGENT_EVENT)).await?;
        // A session may have no network daemon, and then has no networks to wait for.
        drop(call(REGISTER_NETWORK_EVENT, of_every_object(LIFECYCLE_EVENT)).await);
        self.has_answered.store(true, Ordering::Relaxed);
        Ok(slot.insert(connection).clone())
    }

    pub(super) fn failed(&self, failure: Failure) -> RpcError {
        match failure {
            Failure::Refused { code, message } => RpcError::Refused { code, message },
            Failure::Broken(cause) => RpcError::Unreachable {
                address: self.target.get().map(|target| target.server.address.clone()).unwrap_or_default(),
                known: self.has_answered.load(Ordering::Relaxed),
                cause,
            },
        }
    }

    pub(super) async fn supports(&self, feature: u32) -> Result<bool, RpcError> {
        Ok(Decoder(&self.call(SUPPORTS_FEATURE, Encoder::default().u32(feature)).await?).u32()? != 0)
    }
}
