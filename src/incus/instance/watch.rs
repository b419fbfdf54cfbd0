//! Follows an instance. An event is a reason to read it again; a timer stands in where Incus has no event.

use std::time::Duration;

use anyhow::anyhow;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep_until};

use super::State;
use super::probes::{self, CloudInit};
use super::view::{self, View};
use crate::condition::{Needs, Probe, ProbeResult};
use crate::incus::Incus;
use crate::incus::client::{ApiError, Subscription};
use crate::machine::{SLOW_PAUSE, polling_pause};
use crate::pulumi::Value;
use crate::wait::{Observation, Source, SourceError};

#[derive(Clone)]
pub struct Sighting {
    pub view: View,
    pub document: Json,
    /// None until the probes have been tried.
    pub probed: Option<Vec<(Probe, ProbeResult)>>,
}

/// What one read needs. It is a copy, so that a read can outlast the call that began it.
#[derive(Clone)]
struct Reader<'a> {
    incus: &'a Incus,
    state: State,
    needs: Needs,
    earlier_outputs: Value,
}

type Reading = Result<Option<(View, Option<Vec<(Probe, ProbeResult)>>)>, ApiError>;

/// All that outlasts a call of `next` is kept here, so the call may be dropped at any point.
pub struct Watch<'a> {
    reader: Reader<'a>,
    subscription: Option<Subscription>,
    reading: Option<BoxFuture<'a, Reading>>,
    read_at: Option<Instant>,
    cloud_init: CloudInit<'a>,
    started: Instant,
    has_reported: bool,
    after_gap: bool,
    last_boot: Option<String>,
}

impl<'a> Watch<'a> {
    pub fn new(incus: &'a Incus, state: State, needs: Needs, earlier_outputs: Value) -> Self {
        Self {
            cloud_init: CloudInit::new(incus, state.url()),
            reader: Reader { incus, state, needs, earlier_outputs },
            subscription: None,
            reading: None,
            read_at: None,
            started: Instant::now(),
            has_reported: false,
            after_gap: false,
            last_boot: None,
        }
    }

    async fn advance(&mut self) -> Result<Option<Sighting>, SourceError> {
        let Reader { incus, state, .. } = &self.reader;
        if self.subscription.is_none() {
            let subscribed = incus.subscribe(&state.project, &state.name).await;
            self.subscription = Some(subscribed.map_err(|error| self.classify(error))?);
            self.read_at = Some(Instant::now());
        }
        if let (None, Some(subscription)) = (&self.reading, &mut self.subscription) {
            tokio::select! {
                biased;
                event = subscription.next() => if event.is_none() {
                    (self.subscription, self.after_gap) = (None, true);
                    return Err(SourceError::Transient(anyhow!("the connection to Incus broke")));
                },
                () = self.cloud_init.progress() => {}
                () = sleep_until(self.read_at.unwrap_or(self.started)), if self.read_at.is_some() => {}
            }
            subscription.drain();
            // Events from here on are a reason for another read, if the server is sending them yet.
            self.read_at = Some(subscription.reliable_from).filter(|from| *from > Instant::now());
            // The first read tries no probe, so that one that hangs cannot keep the rest from being reported.
            self.reading = Some(self.reader.clone().read(self.has_reported).boxed());
        }
        let reading = match &mut self.reading {
            Some(reading) => reading.await,
            None => Ok(None),
        };
        self.reading = None;
        self.digest(reading)
    }

    fn digest(&mut self, reading: Reading) -> Result<Option<Sighting>, SourceError> {
        let found = reading.map_err(|error| self.classify(error))?;
        self.has_reported = true;
        let Some((view, probed)) = found else { return Ok(None) };
        self.reader.state.ready_boot = view.ready_boot();
        // A restart between two reads is a break, although both may look the same.
        let boot = view::boot(&view.live);
        self.after_gap |= self.last_boot.replace(boot.to_owned()).is_some_and(|last| last != boot);

        let pause = if probed.is_none() { Some(Duration::ZERO) } else { self.pause(&view) };
        self.read_at = self.read_at.into_iter().chain(pause.map(|pause| Instant::now() + pause)).min();
        let cloud_init = self.reader.needs.has_type("CloudInit").then(|| self.cloud_init.entry(&view));
        Ok(Some(Sighting { document: view.document(cloud_init), view, probed }))
    }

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
            (false, false) => None,
        }
    }

    fn classify(&mut self, error: ApiError) -> SourceError {
        (self.read_at, self.after_gap) = (Some(Instant::now()), true);
        // Reading an instance that is just starting or stopping can fail with any error.
        if matches!(error, ApiError::Setup(_)) {
            SourceError::Fatal(error.into())
        } else {
            SourceError::Transient(error.into())
        }
    }
}

impl Reader<'_> {
    /// Gives nothing if our instance is gone.
    async fn read(self, with_probes: bool) -> Reading {
        let Some(view) = self.view().await? else { return Ok(None) };
        if self.needs.probes.is_empty() || !with_probes {
            return Ok(Some((view, self.needs.probes.is_empty().then(Vec::new))));
        }
        let url = self.state.url();
        let tries = self.needs.probes.iter().map(async |probe| {
            (probe.clone(), probes::try_once(self.incus, &url, probe, &view, &self.earlier_outputs).await)
        });
        let probed = futures::future::join_all(tries).await;
        if !probed.iter().any(|(_, result)| result.passed) {
            return Ok(Some((view, Some(probed))));
        }
        // A probe takes time, and its result speaks only for the boot in which it ran.
        let is_same_boot = |now: &View| view::is_running(&now.live) && view::boot(&now.live) == view::boot(&view.live);
        Ok(self.view().await?.map(|now| (is_same_boot(&now).then_some(probed), now)).map(|(probed, now)| (now, probed)))
    }

    async fn view(&self) -> Result<Option<View>, ApiError> {
        let live = self.incus.find(&self.state.full_url()).await?.map(|reply| reply.metadata);
        let Some(live) = live.filter(|live| self.state.covers(live)) else { return Ok(None) };
        let mut view = View::of(live, self.state.ready_boot.as_deref());
        // Without metrics the agent reports no processes, but it serves files.
        if !view.has_agent
            && view::is_running(&view.live)
            && view.live["expanded_config"]["security.agent.metrics"] == "false"
        {
            view.has_agent = self.incus.file_kind(&self.state.url(), "/").await.is_ok_and(|kind| kind.is_some());
        }
        Ok(Some(view))
    }
}

impl Source for Watch<'_> {
    type Seen = Option<Sighting>;

    async fn next(&mut self) -> Result<Observation<Self::Seen>, SourceError> {
        let seen = self.advance().await?;
        Ok(Observation { seen, after_gap: std::mem::take(&mut self.after_gap) })
    }

    async fn confirm(&mut self) -> Result<Self::Seen, SourceError> {
        if self.reading.take().is_some() {
            self.read_at = Some(Instant::now());
        }
        let reading = self.reader.clone().read(true).await;
        let seen = self.digest(reading)?;
        if std::mem::take(&mut self.after_gap) {
            self.read_at = Some(Instant::now());
            return Err(SourceError::Transient(anyhow!(
                "the instance has restarted, or could not be seen for a while"
            )));
        }
        Ok(seen)
    }
}
