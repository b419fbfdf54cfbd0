//! Opens a connection for HTTP or gRPC: to the `address`, through a proxy, and with TLS, as far as each applies.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

use super::proxy::{Kind, Proxy};
use crate::web::host::{Host, Stream, host_name, port_number, split_port};
use crate::web::tls::{self, Trust};
use crate::web::{MAX_HEADERS, why_unanswered};

/// After this, a connection that gets no reply is begun anew, because the system would retry it only rarely.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(12);

/// The input `address`.
pub struct Detour {
    name: String,
    port: Option<u16>,
}

impl Detour {
    pub fn parse(given: &str) -> Result<Self> {
        ensure!(!given.trim().is_empty(), "must not be empty");
        ensure!(!given.contains('/'), "must be a host or host:port, with no scheme and no path");
        let (name, port) = split_port(given.trim());
        let port = Some(port).filter(|port| !port.is_empty()).map(port_number).transpose()?;
        Ok(Self { name: host_name(name)?, port })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Http,
    Grpc,
}

pub struct Route {
    pub tls: ClientConfig,
    /// The URL's own host, and where to connect in its place.
    pub detour: Option<(Host, Detour)>,
}

pub struct Connection {
    pub stream: Box<dyn Stream>,
    pub certificate: Option<CertificateDer<'static>>,
    /// The stream ends at this proxy, which passes a plain HTTP request on.
    pub forwarder: Option<Proxy>,
}

impl Route {
    /// A redirect to another port of the URL's host stays on the detour, and keeps that port.
    pub fn target(&self, host: &Host) -> Host {
        match &self.detour {
            Some((own, Detour { name, port })) if own.name == host.name => {
                Host { name: name.clone(), port: port.filter(|_| own.port == host.port).unwrap_or(host.port) }
            }
            _ => host.clone(),
        }
    }

    /// As with gRPC's own clients, `HTTPS_PROXY` counts whether or not the service uses TLS.
    pub fn proxy(&self, host: &Host, protocol: Protocol, is_secure: bool) -> Result<Option<Proxy>> {
        let scheme = if is_secure || protocol == Protocol::Grpc { "https" } else { "http" };
        Proxy::from_environment(scheme, [host, &self.target(host)])
    }

    pub async fn open(&self, host: &Host, protocol: Protocol, is_secure: bool) -> Result<Connection> {
        let target = self.target(host);
        // A proxy that passes a request on would go to the host in its URL.
        let may_forward = protocol == Protocol::Http && !is_secure && target == *host;
        let connecting = async {
            let Some(proxy) = self.proxy(host, protocol, is_secure)? else {
                return Ok((Box::new(target.connect().await?) as Box<dyn Stream>, None));
            };
            // Only its words are kept: a proxy that is gone says nothing about the endpoint.
            let failed = |error: anyhow::Error| anyhow!("at the proxy, {}", why_unanswered(&*error));
            match proxy.kind {
                Kind::Http | Kind::Https if may_forward => Ok((reach(&proxy).await.map_err(failed)?, Some(proxy))),
                Kind::Http | Kind::Https => Ok((tunnel(&proxy, &target).await.map_err(failed)?, None)),
                Kind::Socks4 { resolves } | Kind::Socks5 { resolves } => {
                    let target = if resolves { target } else { first_address(&target).await? };
                    anyhow::Ok((socks(&proxy, &target).await.map_err(failed)?, None))
                }
            }
        };
        let (stream, forwarder) =
            timeout(CONNECT_TIMEOUT, connecting).await.ok().context("the connection timed out")??;
        if !is_secure {
            return Ok(Connection { stream, certificate: None, forwarder });
        }
        let mut config = self.tls.clone();
        config.alpn_protocols = Vec::from_iter((protocol == Protocol::Grpc).then(|| b"h2".to_vec()));
        let stream = tls::connect(config, &host.name, stream).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first).cloned();
        Ok(Connection { stream: Box::new(stream), certificate, forwarder })
    }
}

async fn reach(proxy: &Proxy) -> Result<Box<dyn Stream>> {
    let stream: Box<dyn Stream> = Box::new(proxy.host.connect().await?);
    if proxy.kind != Kind::Https {
        return Ok(stream);
    }
    Ok(Box::new(tls::connect(tls::config(Trust::System, None)?, &proxy.host.name, stream).await?))
}

async fn tunnel(proxy: &Proxy, target: &Host) -> Result<Box<dyn Stream>> {
    let mut request = Request::connect(target.to_string()).header(HOST, target.to_string());
    if let Some((user, password)) = &proxy.login {
        request = request.header(PROXY_AUTHORIZATION, basic_login(user, password)?);
    }
    let (response, _connection) = exchange(reach(proxy).await?, request.body(Full::default())?).await?;
    ensure!(response.status().is_success(), "the answer is {}", response.status());
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
}

/// SOCKS 4 has no IPv6.
async fn first_address(host: &Host) -> Result<Host> {
    let address = host.resolve().await?.into_iter().min_by_key(|address| address.is_ipv6());
    Ok(Host { name: address.context("the host's name has no address")?.ip().to_string(), port: host.port })
}

async fn socks(proxy: &Proxy, target: &Host) -> Result<Box<dyn Stream>> {
    let mut stream = Some(TokioIo::new(proxy.host.connect().await?));
    let connector = tower::service_fn(move |_| std::future::ready(stream.take().ok_or(std::fmt::Error)));
    let target: Uri = format!("http://{target}").parse()?;
    let stream: TokioIo<TcpStream> = match (proxy.kind, proxy.login.clone()) {
        (Kind::Socks4 { .. }, _) => SocksV4::new(Uri::default(), connector).oneshot(target).await?,
        (_, None) => SocksV5::new(Uri::default(), connector).oneshot(target).await?,
        (_, Some((user, password))) => {
            SocksV5::new(Uri::default(), connector).with_auth(user, password).oneshot(target).await?
        }
    };
    Ok(Box::new(stream.into_inner()))
}

pub fn basic_login(user: &str, password: &str) -> Result<HeaderValue> {
    Ok(format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))).parse()?)
}

/// Sends one request, and reads the answer's head as leniently as curl. The connection lasts as long as the handle.
pub async fn exchange(
    stream: Box<dyn Stream>,
    request: Request<Full<Bytes>>,
) -> Result<(Response<Incoming>, AbortOnDropHandle<hyper::Result<()>>)> {
    let mut builder = hyper::client::conn::http1::Builder::new();
    builder.title_case_headers(true).max_headers(MAX_HEADERS).ignore_invalid_headers_in_responses(true);
    builder.allow_obsolete_multiline_headers_in_responses(true).allow_spaces_after_header_name_in_responses(true);
    let (mut sender, connection) = builder.handshake(TokioIo::new(stream)).await?;
    // The request is queued first, because some servers answer before they have read it.
    let response = sender.send_request(request);
    let connection = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));
    Ok((response.await?, connection))
}
