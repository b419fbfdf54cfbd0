//! The `http` condition on Services and Pods: requests through the API server's proxy, repeated while a wait lasts.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use reqwest::Url;
use serde_json::Value as Json;
use tokio::time::{Instant, timeout};

use crate::condition::{Criteria, HttpRequest, Probe, ProbeResult};
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::object;
use crate::wait::spelled;
use crate::web::encoded;

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// It is short, so that a request that hangs hides little. It doubles each time, so that a slow server gets through.
const FIRST_TIME_LIMIT: Duration = Duration::from_secs(2);
const LONGEST_TIME_LIMIT: Duration = Duration::from_secs(10);
const MOST_AT_ONCE: usize = 16;
const LONGEST_STATUS: usize = 64 << 10;

/// By the objects' uids.
pub type Probed = HashMap<String, Vec<(Probe, ProbeResult)>>;

pub struct Prober {
    requests: Vec<HttpRequest>,
    started: Instant,
    time_limit: Duration,
    /// When to ask every object again, since no watch tells of a change in its answer.
    pub due: Option<Instant>,
}

/// On any other kind, the condition could never hold.
pub fn refuse_unprobeable(criteria: &Criteria, api_version: &str, kind: &str) -> Result<()> {
    let Some(at) = criteria.first_probe() else { return Ok(()) };
    ensure!(
        plural_of(api_version, kind).is_some(),
        "{at}.http: works only on a Service or a Pod, and this is a {kind} of {api_version}. Wait for its Service instead"
    );
    Ok(())
}

fn plural_of(api_version: &str, kind: &str) -> Option<&'static str> {
    match (api_version, kind) {
        ("v1", "Service") => Some("services"),
        ("v1", "Pod") => Some("pods"),
        _ => None,
    }
}

impl Prober {
    /// Gives nothing if the conditions have no request.
    pub fn of(criteria: &Criteria, is_refresh: bool) -> Option<Self> {
        let as_request = |probe| if let Probe::Http(request) = probe { Some(request) } else { None };
        let requests = Vec::from_iter(criteria.needs().probes.into_iter().filter_map(as_request));
        // A refresh has only one attempt.
        let time_limit = if is_refresh { LONGEST_TIME_LIMIT } else { FIRST_TIME_LIMIT };
        (!requests.is_empty()).then(|| Self { requests, started: Instant::now(), time_limit, due: None })
    }

    pub fn pause(&mut self) {
        self.due = Some(Instant::now() + (self.started.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }

    /// An error is about the API server or our right to use its proxy, and never about what lies behind that.
    pub async fn ask(&mut self, cluster: &Cluster, objects: Vec<&Json>) -> Result<Probed, ApiError> {
        let (limit, mut questions) = (self.time_limit, Vec::new());
        for live in objects.into_iter().filter(|live| !object::is_terminating(live)) {
            for (request, url) in self.requests.iter().filter_map(|request| Some((request, url_of(live, request)?))) {
                let question = async move {
                    let result = timeout(limit, send(cluster, live, request, &url)).await.ok().transpose()?;
                    Ok::<_, ApiError>((live, request.clone(), result))
                };
                questions.push(question.boxed());
            }
        }
        let answers: Vec<_> = stream::iter(questions).buffer_unordered(MOST_AT_ONCE).try_collect().await?;
        let mut probed = Probed::new();
        for (live, request, result) in answers {
            let result = result.unwrap_or_else(|| {
                self.time_limit = (limit * 2).min(LONGEST_TIME_LIMIT);
                ProbeResult::failed(format!("it has not answered in {}", spelled(limit)))
            });
            let uid = object::uid(live).unwrap_or_default().to_owned();
            probed.entry(uid).or_default().push((Probe::Http(request), result));
        }
        Ok(probed)
    }
}

fn url_of(live: &Json, request: &HttpRequest) -> Option<String> {
    let plural = plural_of(live["apiVersion"].as_str()?, live["kind"].as_str()?)?;
    let (namespace, name) = (encoded(object::namespace(live)?), encoded(object::name(live)));
    let (scheme, port) = (if request.https { "https" } else { "http" }, request.port);
    // Resolved by itself, a path with `..` cannot lead to another part of the API.
    let own = Url::parse(&format!("http://localhost{}", request.path)).ok()?;
    let (path, query) = (own.path(), own.query().map(|query| format!("?{query}")).unwrap_or_default());
    Some(format!("/api/v1/namespaces/{namespace}/{plural}/{scheme}:{name}:{port}/proxy{path}{query}"))
}

async fn send(cluster: &Cluster, live: &Json, request: &HttpRequest, url: &str) -> Result<ProbeResult, ApiError> {
    if live["kind"] == "Pod" && live["status"]["podIP"].is_null() {
        return Ok(ProbeResult::failed("it has no address yet"));
    }
    let (head, body) = cluster.get_through_proxy(url).await?.into_parts();
    let (mut body, mut start) = (body.into_data_stream().fuse(), Vec::new());
    // The API server's own errors have the same codes as those that `expectStatus` may name.
    if !head.status.is_success() && head.headers.get(CONTENT_TYPE).is_some_and(|it| it == "application/json") {
        while start.len() < LONGEST_STATUS
            && let Some(Ok(chunk)) = body.next().await
        {
            start.extend_from_slice(&chunk);
        }
        let status: Json = serde_json::from_slice(&start).unwrap_or_default();
        if status["kind"] == "Status" && status["apiVersion"] == "v1" {
            if head.status == StatusCode::UNAUTHORIZED {
                // This renews the credentials, if it is the cluster that has rejected them.
                cluster.get("/api").await?;
            }
            return result_of_refusal(ApiError::from_status(head.status, status), live);
        }
    }
    Ok(request.result("it", head.status, stream::iter([Ok(start.into())]).chain(body)).await)
}

fn result_of_refusal(error: ApiError, live: &Json) -> Result<ProbeResult, ApiError> {
    // A pod that is an API server itself refuses in the same form, but does not name the pod.
    let is_forbidden =
        error.is(StatusCode::FORBIDDEN) && error.subject().is_some_and(|it| it.contains(object::name(live)));
    if is_forbidden { Err(error) } else { Ok(ProbeResult::failed(format!("the API server says: {error}"))) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_stays_below_the_proxy() {
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "namespace": "shop"}});
        for (path, expected) in [
            ("/../../%2e%2E/secrets", "/secrets"),
            (r"/..\..\secrets", "/secrets"),
            ("/a b\r\n?c=d e#f", "/a%20b?c=d%20e"),
        ] {
            let path = path.to_owned();
            let request =
                HttpRequest { port: 443, path, https: true, insecure: false, expected: vec![], contains: None };
            let expected = format!("/api/v1/namespaces/shop/services/https:web:443/proxy{expected}");
            assert_eq!(url_of(&service, &request), Some(expected));
        }
    }
}
