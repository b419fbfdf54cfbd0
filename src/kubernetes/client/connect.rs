//! Builds the HTTP client for a cluster, with its credentials.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use jiff::Timestamp;
use kube::client::ConfigExt;
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::exec::{self, Credential};
use super::settings::pem;
use super::tls;
use crate::web::MAX_HEADERS;

/// How many connections the requests share. Each watch has one besides.
pub const CONNECTIONS: usize = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Client {
    pub http: kube::Client,
    /// When the credentials of an exec plugin run out.
    expiry: Option<Timestamp>,
}

impl Client {
    pub async fn new(mut config: kube::Config) -> Result<Self> {
        let user = &mut config.auth_info;
        let certificate = pem(user.client_certificate_data.as_deref(), user.client_certificate.as_deref())
            .context("the kubeconfig's client-certificate")?;
        let key = pem(user.client_key_data.as_ref().map(ExposeSecret::expose_secret), user.client_key.as_deref())
            .context("the kubeconfig's client-key")?;
        let identity = certificate.zip(key);
        let has_credentials =
            identity.is_some() || user.token.is_some() || user.token_file.is_some() || user.username.is_some();
        let Credential { token, client_certificate_data, client_key_data, expiration_timestamp } =
            match user.exec.take().filter(|_| !has_credentials) {
                Some(plugin) => exec::run(&plugin).await?,
                None => Credential::default(),
            };
        user.token = user.token.take().or(token.map(Into::into));
        let issued = client_certificate_data.map(String::into_bytes).zip(client_key_data.map(String::into_bytes));
        let expiry = expiration_timestamp.and_then(|time| time.parse().ok());
        Ok(Self { http: build(&config, identity.or(issued))?, expiry })
    }

    pub fn has_expired(&self) -> bool {
        self.expiry.is_some_and(|expiry| expiry <= Timestamp::now())
    }
}

fn build(config: &kube::Config, identity: Option<tls::Identity>) -> Result<kube::Client> {
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls::config(config, identity)?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().context("the kubeconfig's tls-server-name")?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .http1_max_headers(MAX_HEADERS)
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(CONNECTIONS)
        .build(https.enable_http1().wrap_connector(route(config)?));
    let unusable = |error| anyhow!("cannot use the kubeconfig: {error}");
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(unusable)?)
        .layer(config.extra_headers_layer().map_err(unusable)?)
        .map_err(BoxError::from)
        .service(client);
    Ok(kube::Client::new(service, ""))
}

/// Opens a connection that leads to the server, on which TLS has not begun.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

fn route(config: &kube::Config) -> Result<Route> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let Some(proxy) = &config.proxy_url else {
        return Ok(Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let login = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
    let login = login.map(|(login, _)| percent_decode_str(login).decode_utf8_lossy().into_owned());
    match proxy.scheme_str().unwrap_or_default() {
        "socks5" | "socks5h" => {
            let mut socks = SocksV5::new(proxy.clone(), tcp);
            if let Some((user, password)) = login.as_ref().and_then(|login| login.split_once(':')) {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            Ok(Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)))
        }
        "http" | "https" => {
            let https = HttpsConnectorBuilder::new().with_tls_config(tls::config(config, None)?);
            let mut tunnel = Tunnel::new(proxy.clone(), https.https_or_http().enable_http1().wrap_connector(tcp));
            if let Some(login) = login {
                tunnel = tunnel.with_auth(format!("Basic {}", STANDARD.encode(login)).parse()?);
            }
            Ok(Route::new(tunnel.map_err(BoxError::from)))
        }
        other => bail!("a proxy must be an http, https or socks5 one, and not {other}"),
    }
}
