//! The conditions that are tried on a machine: a port, a request and a command.

use std::io::{self, ErrorKind};
use std::time::Duration;

use anyhow::Result;
use http::header::{ACCEPT, HOST, USER_AGENT};
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use reqwest::Url;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::interfaces::Interfaces;
use crate::condition::{HttpRequest, ProbeResult};
use crate::pulumi::Value;
use crate::web::host::{Host, Stream};
use crate::web::tls::{self, Trust};
use crate::web::{MAX_HEADERS, OWN_USER_AGENT, why_unanswered};

/// How long one run of a `command` condition may take.
pub const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A guest is near, and a new connection gets through sooner than the system's next try of a silent one.
const GUEST_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

impl Interfaces {
    pub async fn try_port(&self, port: u16, earlier_outputs: &Value) -> ProbeResult {
        let Some(address) = self.address(earlier_outputs) else { return ProbeResult::failed("no address yet") };
        try_port(&address, connect_to_guest(&address, port)).await
    }

    pub async fn try_request(&self, request: &HttpRequest, earlier_outputs: &Value) -> ProbeResult {
        let Some(address) = self.address(earlier_outputs) else { return ProbeResult::failed("no address yet") };
        try_request(&address, request, connect_to_guest(&address, request.port)).await
    }

    fn address(&self, earlier_outputs: &Value) -> Option<String> {
        self.chosen_addresses(earlier_outputs).into_iter().flatten().next()
    }
}

async fn connect_to_guest(address: &str, port: u16) -> Result<Box<dyn Stream>> {
    let connected = timeout(GUEST_CONNECT_TIMEOUT, TcpStream::connect((address, port))).await;
    Ok(Box::new(connected.map_err(|_| io::Error::from(ErrorKind::TimedOut))??))
}

/// `code` is missing if the command has not ended in time.
pub fn result_of_command(code: Option<i64>, mut printed: Vec<String>) -> ProbeResult {
    let seen =
        code.map_or_else(|| format!("no end in {}s", COMMAND_TIMEOUT.as_secs()), |code| format!("exit code {code}"));
    ProbeResult { passed: code == Some(0), seen, output: printed.pop().unwrap_or_default() }
}

pub async fn try_port(host: &str, connection: impl Future<Output = Result<Box<dyn Stream>>>) -> ProbeResult {
    match timeout(CONNECT_TIMEOUT, connection).await {
        Ok(Ok(_)) => ProbeResult { passed: true, seen: format!("a connection to {host}"), output: String::new() },
        Ok(Err(error)) => unanswered(host, &error),
        Err(_) => ProbeResult::failed(format!("no answer from {host}")),
    }
}

pub async fn try_request(
    host: &str,
    request: &HttpRequest,
    connection: impl Future<Output = Result<Box<dyn Stream>>>,
) -> ProbeResult {
    match timeout(REQUEST_TIMEOUT, Box::pin(async { send(host, request, connection.await?).await })).await {
        Ok(result) => result.unwrap_or_else(|error| unanswered(host, &error)),
        Err(_) => ProbeResult::failed(format!("no whole answer from {host} in {}s", REQUEST_TIMEOUT.as_secs())),
    }
}

fn unanswered(host: &str, error: &anyhow::Error) -> ProbeResult {
    ProbeResult::failed(format!("no answer from {host}: {}", why_unanswered(&**error)))
}

async fn send(host: &str, request: &HttpRequest, mut stream: Box<dyn Stream>) -> Result<ProbeResult> {
    if request.https {
        let config = tls::config(if request.insecure { Trust::Anyone } else { Trust::System }, None)?;
        stream = Box::new(tls::connect(config, host, stream).await?);
    }
    let (scheme, authority) =
        (if request.https { "https" } else { "http" }, Host { name: host.to_owned(), port: request.port });
    let url = Url::parse(&format!("{scheme}://{authority}{}", request.path))?;
    let target = url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path()));
    let get = http::Request::get(target)
        .header(HOST, url.authority())
        .header(ACCEPT, "*/*")
        .header(USER_AGENT, OWN_USER_AGENT);
    let (mut sender, connection) =
        http1::Builder::new().max_headers(MAX_HEADERS).handshake(TokioIo::new(stream)).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let (head, body) = sender.send_request(get.body(Empty::<bytes::Bytes>::new())?).await?.into_parts();
    Ok(request.result(host, head.status, body.into_data_stream()).await)
}
