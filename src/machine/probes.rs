//! The conditions that are tried on a machine's address, from where Pulumi runs.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use http_body_util::BodyExt;
use reqwest::redirect::Policy;
use tokio::net::TcpStream;

use super::interfaces::Interfaces;
use crate::condition::{HttpRequest, ProbeResult};
use crate::pulumi::Value;
use crate::web::tls::{self, Trust};
use crate::web::why_unanswered;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

impl Interfaces {
    fn socket(&self, port: u16, earlier_outputs: &Value) -> Option<SocketAddr> {
        let address: IpAddr = self.chosen_addresses(earlier_outputs).into_iter().flatten().next()?.parse().ok()?;
        Some((address, port).into())
    }

    pub async fn try_port(&self, port: u16, earlier_outputs: &Value) -> ProbeResult {
        let Some(socket) = self.socket(port, earlier_outputs) else { return ProbeResult::failed("no address yet") };
        let address = socket.ip();
        match tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(socket)).await {
            Ok(Ok(_)) => {
                ProbeResult { passed: true, seen: format!("a connection to {address}"), output: String::new() }
            }
            Ok(Err(error)) => ProbeResult::failed(format!("{} at {address}", error.kind())),
            Err(_) => ProbeResult::failed(format!("no answer from {address}")),
        }
    }

    pub async fn try_request(&self, request: &HttpRequest, earlier_outputs: &Value) -> ProbeResult {
        let Some(socket) = self.socket(request.port, earlier_outputs) else {
            return ProbeResult::failed("no address yet");
        };
        match Box::pin(send(request, socket)).await {
            Ok(response) => {
                let (head, body) = http::Response::<reqwest::Body>::from(response).into_parts();
                request.result(socket.ip(), head.status, body.into_data_stream()).await
            }
            Err(error) => ProbeResult::failed(format!("no answer from {}: {}", socket.ip(), why_unanswered(&*error))),
        }
    }
}

async fn send(request: &HttpRequest, socket: SocketAddr) -> Result<reqwest::Response> {
    let tls = tls::config(if request.insecure { Trust::Anyone } else { Trust::System }, None)?;
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().redirect(Policy::none());
    // A TLS handshake counts as connecting, and a machine that has just booted can be slow at it.
    let client = client.connect_timeout(CONNECT_TIMEOUT * 3).timeout(REQUEST_TIMEOUT).build()?;
    let url = format!("{}://{socket}{}", if request.https { "https" } else { "http" }, request.path);
    Ok(client.get(url).send().await?)
}
