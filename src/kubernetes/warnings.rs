//! Adds the objects' recent Warning events to a watch: they usually hold the reason for a long wait.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::StatusCode;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep, sleep_until};

use super::cluster::Cluster;
use super::object;
use super::watch::{Query, Selection, Watch, selector_value};
use crate::wait::{Observation, Source, SourceError};
use crate::web::encoded;

/// Most waits are over before this, and so cost no request for events.
const FIRST_LOOK: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const MOST_SHOWN: usize = 3;

pub struct WithWarnings<'a> {
    watch: Watch<'a>,
    cluster: &'a Cluster,
    query: Query,
    last: Option<Selection>,
    events: Vec<Json>,
    look: BoxFuture<'a, Option<Vec<Json>>>,
    pause: Duration,
    /// When to give the last selection again, for a verdict that changes with time alone.
    pub repeat_at: Option<Instant>,
}

impl<'a> WithWarnings<'a> {
    pub fn new(watch: Watch<'a>, cluster: &'a Cluster, query: Query) -> Self {
        let look = std::future::pending().boxed();
        Self { watch, cluster, query, last: None, events: Vec::new(), look, pause: FIRST_LOOK, repeat_at: None }
    }

    fn plan_look(&mut self, namespaced: bool) {
        let mut selector = format!("type=Warning,involvedObject.kind={}", selector_value(&self.query.kind));
        selector.extend(self.query.name.iter().map(|name| format!(",involvedObject.name={}", selector_value(name))));
        // Events about an object without a namespace go to the default one.
        let namespace = self.query.namespace.as_deref().filter(|_| namespaced).unwrap_or("default");
        let url = format!("/api/v1/namespaces/{}/events?fieldSelector={}", encoded(namespace), encoded(&selector));
        let (cluster, pause) = (self.cluster, self.pause);
        self.pause = (pause + FIRST_LOOK / 2).min(LONGEST_PAUSE);
        self.look = Box::pin(async move {
            sleep(pause).await;
            match cluster.get(&url).await {
                Err(error) if error.is(StatusCode::FORBIDDEN) => std::future::pending().await,
                answer => answer.ok()?["items"].as_array().cloned(),
            }
        });
    }

    fn annotated(&self, mut selection: Selection) -> Selection {
        let is_about_ours =
            |event: &&Json| selection.objects().any(|o| object::uid(o) == event["involvedObject"]["uid"].as_str());
        let mut events: Vec<_> = self.events.iter().filter(is_about_ours).collect();
        events.sort_by_key(|event| std::cmp::Reverse(event["lastTimestamp"].as_str().or(event["eventTime"].as_str())));
        let text = |event: &Json, key: &str| event[key].as_str().unwrap_or_default().to_owned();
        let lines =
            events.iter().map(|event| format!("Warning event {}: {}", text(event, "reason"), text(event, "message")));
        selection.warnings = lines.take(MOST_SHOWN).collect();
        selection
    }
}

impl Source for WithWarnings<'_> {
    type Seen = Selection;

    async fn next(&mut self) -> Result<Observation<Selection>, SourceError> {
        loop {
            let namespaced = self.last.as_ref().and_then(|last| last.kind.as_ref()).is_none_or(|kind| kind.namespaced);
            tokio::select! {
                biased;
                next = self.watch.next() => {
                    // After an error, the last selection must not be given again as if it were current.
                    let is_first = self.last.take().is_none();
                    let Observation { seen, after_gap } = next?;
                    if is_first {
                        self.plan_look(seen.kind.as_ref().is_none_or(|kind| kind.namespaced));
                    }
                    self.last = Some(seen.clone());
                    return Ok(Observation { seen: self.annotated(seen), after_gap });
                }
                events = &mut self.look, if self.last.is_some() => {
                    self.plan_look(namespaced);
                    match events {
                        Some(events) if events != self.events => self.events = events,
                        _ => continue,
                    }
                }
                () = sleep_until(self.repeat_at.unwrap_or_else(Instant::now)), if self.repeat_at.is_some() && self.last.is_some() => {
                    self.repeat_at = None;
                }
            }
            if let Some(last) = self.last.clone() {
                return Ok(Observation { seen: self.annotated(last), after_gap: false });
            }
        }
    }

    async fn confirm(&mut self) -> Result<Selection, SourceError> {
        let confirmed = self.watch.confirm().await.inspect_err(|_| self.last = None)?;
        self.last = Some(confirmed.clone());
        Ok(self.annotated(confirmed))
    }
}
