//! Makes the requests that a diagnosis has asked for beside its survey, each within the budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::StatusCode;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::cause::Run;
use super::evidence::Errand;
use super::excerpt::excerpt;
use super::logs::{LogSource, MAX_BYTES, TAIL_LINES, is_kubelets_complaint};
use super::surveying::survey;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::object;
use crate::kubernetes::survey::{Answer, Priority, Reading, Request, Survey};
use crate::lifecycle::Operation;
use crate::pulumi::Cut;
use crate::web::encoded;

/// The most Secrets that are read to mask one container's output.
const MAX_SECRETS: usize = 10;
/// These do not wait for the budget, so that the log of a wait that has ended is still shown.
const SECRETS_AT_ONCE: usize = 2;

pub enum Fetched {
    /// It is among the cluster's readings.
    Reading,
    Survey(String, Arc<Survey>),
    /// Redacted, and empty if the log cannot be read.
    Log(LogSource, Vec<String>),
}

pub struct Trip<'a> {
    pub cluster: &'a Cluster,
    pub operation: &'a Operation,
    pub priority: Priority,
    /// What another wait has read since then will do.
    pub since: Instant,
}

impl Trip<'_> {
    /// Gives nothing if the budget has no request to spare, or the cluster does not answer.
    pub async fn run(self, errand: Errand, last: Option<Instant>) -> Option<Fetched> {
        match errand {
            Errand::Read(request) => self.read(&request, last).await.map(|()| Fetched::Reading),
            Errand::Survey(namespace) => {
                let survey = Box::pin(survey(self.cluster, &namespace, self.since)).await?;
                Some(Fetched::Survey(namespace, survey))
            }
            Errand::Log(source) => self.log(&source).await.map(|lines| Fetched::Log(source, lines)),
        }
    }

    pub async fn read(&self, request: &Request, last: Option<Instant>) -> Option<()> {
        let (cluster, slot) = (self.cluster, self.cluster.surveys.readings.of(request));
        let _turn = slot.turn.lock().await;
        if slot.latest().map(|latest| latest.taken) > last {
            return Some(());
        }
        cluster.surveys.budget.spend_with(self.priority).await?;
        let taken = Instant::now();
        let answer = match request.is_for_metadata {
            true => cluster.list_metadata::<Json>(&request.url).await.map(|items| serde_json::json!({"items": items})),
            false => cluster.get(&request.url).await,
        };
        let answer = match answer {
            Ok(found) => Answer::Found(trimmed(found)),
            Err(error) if error.is(StatusCode::NOT_FOUND) => Answer::Missing,
            Err(error) if error.is(StatusCode::FORBIDDEN) => Answer::Forbidden,
            Err(_) => Answer::Unknown,
        };
        slot.store(Reading { taken, answer });
        Some(())
    }

    async fn log(&self, source: &LogSource) -> Option<Vec<String>> {
        let surveys = &self.cluster.surveys;
        let is_read = |name| surveys.secrets_read.of(&format!("{}/{}/{name}", source.namespace, source.pod));
        let secrets = source.secrets.iter().take(MAX_SECRETS).map(|name| (name.as_str(), is_read(name)));
        let unread = Vec::from_iter(secrets.filter(|(_, is_read)| !is_read.load(Ordering::Relaxed)));
        if surveys.logs_are_forbidden.of(&source.namespace).load(Ordering::Relaxed) && unread.is_empty() {
            return Some(Vec::new());
        }
        surveys.budget.spend_with(self.priority).await?;
        let log = self.read_log(source).await;
        self.hide_secrets(&source.namespace, unread).await?;
        let cut = Cut { start: log.lines().count() >= TAIL_LINES, end: log.len() >= MAX_BYTES };
        Some(excerpt(self.operation.redact_log(&log, cut)))
    }

    /// The first request has been paid for. A log that cannot be read is empty.
    async fn read_log(&self, source: &LogSource) -> String {
        let surveys = &self.cluster.surveys;
        let is_forbidden = surveys.logs_are_forbidden.of(&source.namespace);
        for (index, url) in source.urls().enumerate() {
            if is_forbidden.load(Ordering::Relaxed) {
                break;
            } else if index > 0 {
                surveys.budget.owe();
            }
            match self.cluster.get_text(&url).await {
                Ok(text) if is_kubelets_complaint(&text) => {}
                Ok(text) if text.is_empty() && source.run == Run::Ended => {}
                Ok(text) => return text,
                Err(error) => _ = is_forbidden.fetch_or(error.is(StatusCode::FORBIDDEN), Ordering::Relaxed),
            }
        }
        String::new()
    }

    async fn hide_secrets(&self, namespace: &str, unread: Vec<(&str, Arc<AtomicBool>)>) -> Option<()> {
        let budget = &self.cluster.surveys.budget;
        for (index, (name, is_read)) in unread.into_iter().enumerate() {
            match index {
                ..SECRETS_AT_ONCE => budget.owe(),
                _ => budget.spend_with(self.priority).await?,
            }
            self.hide_secret(namespace, name).await?;
            is_read.store(true, Ordering::Relaxed);
        }
        Some(())
    }

    /// Another provider may have written it, so only the cluster can tell its values. It gives nothing if the cluster
    /// might tell them later.
    async fn hide_secret(&self, namespace: &str, name: &str) -> Option<()> {
        let url = format!("/api/v1/namespaces/{}/secrets/{}", encoded(namespace), encoded(name));
        match self.cluster.get(&url).await {
            Ok(secret) => self.operation.hide_in_logs(object::secret_data(&secret)?.into_values()),
            Err(error) => error.is_lasting_refusal().then_some(())?,
        }
        Some(())
    }
}

/// Drops the largest parts of a list's objects, and gives each its kind, which those of a built-in list lack.
fn trimmed(mut list: Json) -> Json {
    let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    let api_version = list["apiVersion"].clone();
    let items = list.get_mut("items").and_then(Json::as_array_mut).into_iter().flatten();
    for item in items.filter(|item| item["metadata"].is_object()) {
        item["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
        item.pointer_mut("/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration").map(Json::take);
        item.pointer_mut("/status/images").map(Json::take);
        if item["kind"].is_null() {
            (item["apiVersion"], item["kind"]) = (api_version.clone(), kind.clone().into());
        }
    }
    list
}
