//! The standard gRPC health check.

use anyhow::{Context, Result};
use http::header::AUTHORIZATION;
use http::{HeaderMap, Uri};
use hyper_util::rt::TokioIo;
use tonic::metadata::MetadataMap;
use tonic::transport::Endpoint;
use tonic::{Code, Extensions};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::answer::Answer;
use super::route::{Protocol, Route};
use crate::web::host::Host;
use crate::web::why_unanswered;

pub async fn ask(
    route: &Route,
    (host, is_secure, service): (&Host, bool, &str),
    headers: &HeaderMap,
    asks_in_secret: bool,
) -> Result<Answer> {
    let origin: Uri = format!("{}://{host}", if is_secure { "https" } else { "http" }).parse()?;
    let stream = route.open(host, Protocol::Grpc, is_secure).await?.stream;
    let mut stream = Some(TokioIo::new(stream));
    let connector = tower::service_fn(move |_| std::future::ready(stream.take().context("the connection was closed")));
    let channel = Endpoint::from(origin).connect_with_connector(connector).await?;
    let message = HealthCheckRequest { service: service.to_owned() };
    let request = tonic::Request::from_parts(MetadataMap::from_headers(headers.clone()), Extensions::new(), message);
    Ok(match HealthClient::new(channel).check(request).await.map(|response| response.get_ref().status()) {
        Ok(ServingStatus::Serving) => Answer::up_without_data(),
        Ok(status) => Answer::down(format!("its health check says {}", status.as_str_name())),
        Err(status) if status.code() == Code::NotFound => {
            Answer::gone(format!("its health check does not know the service \"{service}\""))
        }
        Err(status) => Answer::down(match (status.code(), std::error::Error::source(&status)) {
            (Code::Unimplemented, _) => "it does not offer the standard health check".to_owned(),
            (_, Some(cause)) => why_unanswered(cause),
            // The message may quote any part of a credential.
            (code, None) if asks_in_secret || headers.contains_key(AUTHORIZATION) => {
                format!("its health check fails with {code:?}")
            }
            (code, None) => format!("its health check fails with {code:?}: {}", status.message()),
        }),
    })
}
