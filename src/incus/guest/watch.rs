//! Follows an instance.

use std::time::Duration;

use anyhow::anyhow;
use futures::future::{BoxFuture, OptionFuture};
use futures::{FutureExt, TryFutureExt};
use serde_json::Value as Json;
use tokio::time::Instant;

use super::handle::Guest;
use super::probes::{self, CloudInit};
use super::view::View;
use crate::condition::{Needs, Probe, ProbeResult};
use crate::incus::client::{ApiError, Subscription};
use crate::lifecycle::Operation;
use crate::machine::{SLOW_PAUSE, polling_pause};
use crate::pulumi::Value;
use crate::wait::{News, Observation, Rereading, SourceError, Subject};

/// The events of another cluster member are lost while it restarts, and our own connection shows nothing of that.
const CLUSTER_PAUSE: Duration = Duration::from_secs(3);

/// One read of the instance, with the document that conditions see and the results of its probes.
#[derive(Clone)]
pub struct ProbedView {
    pub view: View,
    pub document: Json,
    /// None until the probes have been tried.
    pub probed: Option<Vec<(Probe, ProbeResult)>>,
}

/// What one read needs. It is a copy, so that a read can outlast the call that began it.
#[derive(Clone)]
pub struct Reader<'a> {
    pub guest: Guest<'a>,
    pub operation: &'a Operation,
    pub ready_boot: Option<String>,
    pub needs: Needs,
    pub earlier_outputs: Value,
}

/// Nothing if our instance is gone.
type Reading = Option<(View, Option<Vec<(Probe, ProbeResult)>>)>;

pub type Watch<'a> = Rereading<Watched<'a>>;

pub struct Watched<'a> {
    reader: Reader<'a>,
    subscription: Option<Subscription>,
    /// Set if the last read began before the server was sending events.
    events_reliable_from: Option<Instant>,
    cloud_init: CloudInit<'a>,
    started: Instant,
    last_boot: Option<String>,
}

/// Reads the instance and tries its probes, once.
pub async fn probe_once(reader: Reader<'_>) -> Result<Option<ProbedView>, ApiError> {
    let cloud_init = reader.needs.has_type("CloudInit").then(|| CloudInit::new(reader.guest.clone()));
    let Some((view, probed)) = reader.read(true).await? else { return Ok(None) };
    let cloud_init = OptionFuture::from(cloud_init.map(|cloud_init| cloud_init.entry_now(&view))).await;
    Ok(Some(ProbedView { document: view.snapshot(cloud_init), view, probed }))
}

pub fn watch(reader: Reader<'_>) -> Watch<'_> {
    Rereading::new(Watched {
        cloud_init: CloudInit::new(reader.guest.clone()),
        reader,
        subscription: None,
        events_reliable_from: None,
        started: Instant::now(),
        last_boot: None,
    })
}

impl<'a> Subject for Watched<'a> {
    type Read = BoxFuture<'a, Result<Reading, SourceError>>;
    type Reading = Reading;
    type Seen = Option<ProbedView>;

    async fn news(&mut self) -> Result<News, SourceError> {
        let Some(subscription) = &mut self.subscription else {
            self.subscription = Some(self.reader.guest.subscribe().await.map_err(ApiError::in_a_wait)?);
            return Ok(News::Change);
        };
        tokio::select! {
            biased;
            event = subscription.next() => if event.is_none() {
                self.subscription = None;
                return Err(SourceError::Transient(anyhow!("the connection to Incus broke")));
            },
            () = self.cloud_init.progress() => {}
        }
        Ok(News::Change)
    }

    fn read(&mut self) -> Self::Read {
        if let Some(subscription) = &mut self.subscription {
            subscription.drain();
            self.events_reliable_from = Some(subscription.reliable_from).filter(|from| *from > Instant::now());
        }
        // The first read tries no probe, so that one that hangs cannot keep the rest from being reported.
        self.reader.clone().read(self.last_boot.is_some()).map_err(ApiError::in_a_wait).boxed()
    }

    fn interpret(&mut self, reading: Reading) -> (Observation<Self::Seen>, Option<Duration>) {
        let Some((view, probed)) = reading else { return (Observation { seen: None, after_gap: false }, None) };
        self.reader.ready_boot = view.ready_boot();
        // A restart between two reads is a break, although both may look the same.
        let boot = view.live.boot.as_str();
        let after_gap = self.last_boot.replace(boot.to_owned()).is_some_and(|last| last != boot);

        let pause = if probed.is_none() { Some(Duration::ZERO) } else { self.pause(&view) };
        let pause = pause.into_iter().chain(self.events_reliable_from.map(|until| until - Instant::now())).min();
        let cloud_init = self.reader.needs.has_type("CloudInit").then(|| self.cloud_init.entry(&view));
        let seen = Some(ProbedView { document: view.snapshot(cloud_init), view, probed });
        (Observation { seen, after_gap }, pause)
    }
}

impl Watched<'_> {
    /// None if an event will tell of every change that matters.
    fn pause(&self, view: &View) -> Option<Duration> {
        let needs = &self.reader.needs;
        let awaits_agent = !view.has_agent && (needs.has_type("Agent") || needs.has_type("CloudInit"));
        let has_no_event = needs.anything || needs.has_type("IPv4") || needs.has_type("IPv6") || awaits_agent;
        let runs_commands = needs.probes.iter().any(|probe| matches!(probe, Probe::Command(_)));
        match (has_no_event || !needs.probes.is_empty(), view.is_ready) {
            (true, _) if !runs_commands => Some(polling_pause(self.started.elapsed())),
            // Commands cost the guest something. And no event tells that a guest has withdrawn its signal.
            (true, _) | (false, true) => Some(SLOW_PAUSE),
            (false, false) => self.reader.guest.incus.is_clustered().then_some(CLUSTER_PAUSE),
        }
    }
}

impl Reader<'_> {
    async fn read(self, with_probes: bool) -> Result<Reading, ApiError> {
        let Some(view) = self.view().await? else { return Ok(None) };
        if self.needs.probes.is_empty() || !with_probes {
            return Ok(Some((view, self.needs.probes.is_empty().then(Vec::new))));
        }
        let tries = self.needs.probes.iter().map(async |probe| {
            (probe.clone(), probes::try_once(&self.guest, self.operation, probe, &view, &self.earlier_outputs).await)
        });
        let probed = futures::future::join_all(tries).await;
        if !probed.iter().any(|(_, result)| result.passed) {
            return Ok(Some((view, Some(probed))));
        }
        // A probe takes time, and its result speaks only for the boot in which it ran.
        let is_same_boot = |now: &View| now.live.is_running() && now.live.boot == view.live.boot;
        let Some(now) = self.view().await? else { return Ok(None) };
        let probed = is_same_boot(&now).then_some(probed);
        Ok(Some((now, probed)))
    }

    async fn view(&self) -> Result<Option<View>, ApiError> {
        let Some(mut view) = self.guest.look(self.ready_boot.as_deref()).await? else { return Ok(None) };
        // Without metrics the agent reports no processes, but it serves files.
        if !view.has_agent
            && view.live.is_running()
            && view.live.expanded_setting("security.agent.metrics") == Some("false")
        {
            view.has_agent = self.guest.file_kind("/").await.is_ok_and(|kind| kind.is_some());
        }
        Ok(Some(view))
    }
}
