//! Adds the objects' recent Warning events to a watch: they usually hold the reason for a long wait.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::StatusCode;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep, sleep_until};

use super::query::{Selection, selector_value};
use super::source::Watch;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::feeds::Warnings;
use crate::kubernetes::object;
use crate::wait::{Observation, Source, SourceError};
use crate::web::encoded;

/// Most waits are over before this, and so cost no request for events. Many waits share a list that is no older.
const FIRST_LOOK: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const MOST_SHOWN: usize = 3;

pub struct WithWarnings<'a> {
    watch: Watch<'a>,
    /// After an error, the last selection must not be given again as if it were current.
    is_current: bool,
    lines: Vec<String>,
    look: BoxFuture<'a, Option<Arc<Warnings>>>,
    pause: Duration,
    /// When to give the last selection again, for a verdict that changes with time alone.
    pub repeat_at: Option<Instant>,
}

impl<'a> WithWarnings<'a> {
    pub fn new(watch: Watch<'a>) -> Self {
        let look = std::future::pending().boxed();
        Self { watch, is_current: false, lines: Vec::new(), look, pause: FIRST_LOOK, repeat_at: None }
    }

    fn plan_look(&mut self) {
        let (cluster, query, pause) = (self.watch.cluster, self.watch.query.clone(), self.pause);
        self.pause = (pause + FIRST_LOOK / 2).min(LONGEST_PAUSE);
        let kind = self.watch.selection.kind.as_ref().map(|kind| (kind.namespaced, self.watch.hub(kind)));
        self.look = Box::pin(async move {
            sleep(pause).await;
            let (is_namespaced, hub) = kind?;
            // Events about an object without a namespace go to the default one.
            let namespace = query.namespace.as_deref().filter(|_| is_namespaced).unwrap_or("default");
            let of_kind = format!("type=Warning,involvedObject.kind={}", selector_value(&query.kind));
            let listed = match query.name.filter(|_| !hub.has_many_waits()) {
                Some(name) => {
                    list(cluster, namespace, &format!("{of_kind},involvedObject.name={}", selector_value(&name))).await
                }
                None => match &mut *hub.warnings.lock().await {
                    Some((time, warnings)) if time.elapsed() < FIRST_LOOK => Ok(Arc::clone(warnings)),
                    shared => {
                        let listed = list(cluster, namespace, &of_kind).await;
                        *shared = Some((Instant::now(), listed.as_ref().cloned().unwrap_or_default()));
                        listed
                    }
                },
            };
            match listed {
                Err(error) if error.is(StatusCode::FORBIDDEN) => std::future::pending().await,
                listed => listed.ok(),
            }
        });
    }

    /// Tells whether the lines have changed.
    fn pick_lines(&mut self, warnings: &Warnings) -> bool {
        let ours = self.watch.selection.objects().filter_map(|object| warnings.get(object::uid(object)?));
        let mut latest_first: Vec<_> = ours.flatten().collect();
        latest_first.sort_by(|a, b| b.cmp(a));
        let lines: Vec<_> = latest_first.into_iter().take(MOST_SHOWN).map(|(_, line)| line.clone()).collect();
        std::mem::replace(&mut self.lines, lines) != self.lines
    }

    fn annotated(&self, selection: Selection) -> Selection {
        Selection { warnings: self.lines.clone(), ..selection }
    }
}

async fn list(cluster: &Cluster, namespace: &str, selector: &str) -> Result<Arc<Warnings>, ApiError> {
    let url = format!("/api/v1/namespaces/{}/events?fieldSelector={}", encoded(namespace), encoded(selector));
    let (mut warnings, text) = (Warnings::new(), |value: &Json| value.as_str().unwrap_or_default().to_owned());
    for event in cluster.get(&url).await?["items"].as_array().into_iter().flatten() {
        let time = event["lastTimestamp"].as_str().map_or_else(|| text(&event["eventTime"]), str::to_owned);
        let line = format!("Warning event {}: {}", text(&event["reason"]), text(&event["message"]));
        warnings.entry(text(&event["involvedObject"]["uid"])).or_default().push((time, line));
    }
    Ok(Arc::new(warnings))
}

impl Source for WithWarnings<'_> {
    type Seen = Selection;

    async fn next(&mut self) -> Result<Observation<Selection>, SourceError> {
        loop {
            tokio::select! {
                biased;
                next = self.watch.next() => {
                    let is_first = !std::mem::replace(&mut self.is_current, next.is_ok());
                    let Observation { seen, after_gap } = next?;
                    if is_first {
                        self.plan_look();
                    }
                    return Ok(Observation { seen: self.annotated(seen), after_gap });
                }
                warnings = &mut self.look, if self.is_current => {
                    self.plan_look();
                    if !warnings.is_some_and(|warnings| self.pick_lines(&warnings)) {
                        continue;
                    }
                }
                () = sleep_until(self.repeat_at.unwrap_or_else(Instant::now)), if self.repeat_at.is_some() && self.is_current => {
                    self.repeat_at = None;
                }
            }
            let seen = self.watch.selection.hand_out();
            return Ok(Observation { seen: self.annotated(seen), after_gap: false });
        }
    }

    async fn confirm(&mut self) -> Result<Selection, SourceError> {
        let confirmed = self.watch.confirm().await.inspect_err(|_| self.is_current = false)?;
        Ok(self.annotated(confirmed))
    }

    fn may_be_behind(&self) -> bool {
        self.watch.may_be_behind()
    }
}
