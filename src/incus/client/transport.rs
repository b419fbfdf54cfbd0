//! Byte streams to the server, on which both HTTP and websockets run.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures::future::BoxFuture;
use http_body_util::combinators::UnsyncBoxBody;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_tungstenite::WebSocketStream;

use super::error::Refusal;
use super::tls;
use crate::incus::settings::{Address, Target};
use crate::lifecycle::{Route, Server};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

impl Connection for Box<dyn Io> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

pub type Body = UnsyncBoxBody<Bytes, io::Error>;
pub type Socket = WebSocketStream<Box<dyn Io>>;

pub struct Transport {
    pub target: Target,
    pub http: Client<Dialer, Body>,
    dialer: Dialer,
}

impl Route for Transport {
    const NOUN: &str = "Incus";
    type Refusal = Refusal;

    fn server(&self) -> &Server {
        &self.target.server
    }
}

#[derive(Clone)]
pub struct Dialer {
    address: Address,
    tls: Option<TlsConnector>,
}

impl Transport {
    pub fn to(target: Target) -> Result<Self> {
        let tls = matches!(target.address, Address::Https { .. })
            .then(|| tls::config(target.server_certificate.as_deref(), target.client_identity.as_ref()))
            .transpose()?;
        let dialer = Dialer { address: target.address.clone(), tls: tls.map(|config| Arc::new(config).into()) };
        let mut http = Client::builder(TokioExecutor::new());
        // A pool opens spare connections. On its local socket the daemon waits for the first bytes of each new
        // connection before it accepts another, so one spare connection would hang it for every client.
        if dialer.tls.is_none() {
            http.pool_max_idle_per_host(0);
        }
        Ok(Self { target, http: http.build(dialer.clone()), dialer })
    }

    pub async fn dial(&self) -> io::Result<Box<dyn Io>> {
        self.dialer.clone().dial().await
    }

    pub fn authority(&self) -> String {
        match &self.dialer.address {
            Address::Unix(_) => "incus".to_owned(),
            Address::Https { host, port } => format!("{host}:{port}"),
        }
    }
}

impl Dialer {
    async fn dial(self) -> io::Result<Box<dyn Io>> {
        match (self.address, self.tls) {
            #[cfg(unix)]
            (Address::Unix(path), _) => Ok(Box::new(tokio::net::UnixStream::connect(path).await?)),
            (Address::Https { host, port }, Some(tls)) => {
                let host = host.trim_matches(['[', ']']).to_owned();
                let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((host.as_str(), port))).await??;
                stream.set_nodelay(true)?;
                Ok(Box::new(tls.connect(ServerName::try_from(host).map_err(io::Error::other)?, stream).await?))
            }
            _ => Err(io::Error::other("this system has no local sockets; use an https address")),
        }
    }
}

impl tower::Service<http::Uri> for Dialer {
    type Response = TokioIo<Box<dyn Io>>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> std::task::Poll<io::Result<()>> {
        std::task::Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: http::Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async { dialer.dial().await.map(TokioIo::new) })
    }
}
