//! Follows the objects that a query selects: reads them once, and then takes their changes from a watch.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::anyhow;
use http::StatusCode;
use serde_json::Value as Json;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::batch::Batch;
use super::probes::Prober;
use super::query::{Query, Selection};
use crate::condition::Criteria;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::feeds::{Change, End, Feed, Hub, Interest, LIFETIME, Mail, Mailbox, Selector};
use crate::kubernetes::health::{PodChecks, PodReader, has_pods};
use crate::kubernetes::kind::Kind;
use crate::kubernetes::object::version_of;
use crate::lifecycle::Operation;
use crate::wait::{Observation, Source, SourceError};
use crate::web::encoded;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// An object that has changed more often than this may have left a backlog anywhere between the server and us.
const MAX_TRUSTED_EVENTS: usize = 8;

struct Subscription {
    mailbox: Arc<Mailbox>,
    /// A feed is read for as long as someone holds it.
    _feed: Arc<Feed>,
    unread: Mail,
}

/// All that outlasts a call of `next` is kept here, so the call may be dropped at any point.
pub struct Watch<'a> {
    pub cluster: &'a Cluster,
    operation: &'a Operation,
    _counted: Arc<()>,
    pub query: Query,
    pub batch: Option<Arc<Batch>>,
    selection: Selection,
    /// The version from which the next subscription starts. If there is none, the objects must be read first.
    resource_version: Option<String>,
    subscription: Option<Subscription>,
    own_watch: Option<OwnedSemaphorePermit>,
    /// How often in a row the shared watch could not tell what we have missed.
    failed_joins: usize,
    is_newly_read: bool,
    events_since_read: usize,
    is_lagging: bool,
    unreported: bool,
    has_reported: bool,
    after_gap: bool,
    may_watch: bool,
    next_poll: Instant,
    /// What the objects are to be judged by.
    pub criteria: &'a Criteria,
    needs_facts: bool,
    /// When to learn the facts for `healthy` again, if they were incomplete or pods have yet to stay up.
    relearn_at: Option<Instant>,
    pods: PodChecks,
    prober: Option<Prober>,
}

impl<'a> Watch<'a> {
    pub fn new(cluster: &'a Cluster, operation: &'a Operation, query: Query) -> Self {
        Self {
            cluster,
            operation,
            _counted: Arc::clone(&cluster.waits),
            query,
            batch: None,
            selection: Selection::default(),
            resource_version: None,
            subscription: None,
            own_watch: None,
            failed_joins: 0,
            is_newly_read: false,
            events_since_read: 0,
            is_lagging: false,
            unreported: false,
            has_reported: false,
            after_gap: false,
            may_watch: true,
            next_poll: Instant::now(),
            criteria: operation.criteria(),
            needs_facts: operation.criteria().needs().health_rule,
            relearn_at: None,
            pods: PodChecks::default(),
            prober: Prober::of(operation.criteria(), operation.is_refresh()),
        }
    }

    /// For objects that the resource's own conditions do not judge.
    pub fn judged_by(self, criteria: &'a Criteria) -> Self {
        let prober = Prober::of(criteria, self.operation.is_refresh());
        Self { criteria, needs_facts: criteria.needs().health_rule, prober, ..self }
    }

    /// Starts from the answer to our own write, which saves a read.
    pub fn starting_at(mut self, kind: Kind, object: Json) -> Self {
        self.resource_version = version_of(&object);
        self.selection.kind = Some(kind);
        self.selection.insert(object);
        self.unreported = true;
        self
    }

    /// The selection as it was last given.
    pub fn current(&self) -> &Selection {
        &self.selection
    }

    /// Whether `current` has changes that `next` has not given, and whose facts may still be missing.
    pub fn has_news(&self) -> bool {
        self.unreported
    }

    pub fn polls(&self) -> bool {
        !self.may_watch
    }

    fn hub(&self, kind: &Kind) -> Arc<Hub> {
        self.cluster.hubs.of(&kind.collection_url(self.query.namespace.as_deref()))
    }

    async fn step(&mut self) -> Result<(), ApiError> {
        match (self.selection.kind.clone(), self.resource_version.clone()) {
            _ if self.subscription.is_some() => {
                let due = self.relearn_at.into_iter().chain(self.prober.as_ref().and_then(|prober| prober.due)).min();
                let Some(due) = due else { return self.take_mail().await };
                let taken = timeout_at(due, self.take_mail()).await;
                self.unreported |= taken.is_err();
                taken.unwrap_or(Ok(()))
            }
            (Some(kind), Some(version)) if self.may_watch => self.subscribe(&kind, &version).await,
            _ => {
                sleep_until(self.next_poll).await;
                self.read().await.map(|()| self.unreported = true)
            }
        }
    }

    /// How the shared watch could serve this query, if it can.
    fn shared_interest(&self) -> Option<Interest> {
        match &self.query {
            Query { name: Some(name), .. } => Some(Interest::Name(name.clone())),
            Query { label_selector: Some(labels), field_selector: None, .. } => {
                Some(Interest::Labels(Selector::parse(labels)?, self.selection.by_name.keys().cloned().collect()))
            }
            _ => None,
        }
    }

    async fn subscribe(&mut self, kind: &Kind, version: &str) -> Result<(), ApiError> {
        // Any change may be a break in `stableFor`, so such a wait must not skip to the newest state.
        let needs_every_change = self.operation.stable_for().is_some_and(|time| !time.is_zero());
        let (hub, mailbox) = (self.hub(kind), Arc::new(Mailbox::new(needs_every_change)));
        self.own_watch = self.own_watch.take().or_else(|| hub.own_watch());
        let may_share = self.own_watch.is_none() && self.failed_joins < 2;
        // Joining a watch that is under way takes comparing versions, which only numbers allow.
        let shareable = self.shared_interest().zip(version.parse::<u64>().ok()).filter(|_| may_share);
        let feed = match shareable {
            Some((interest, number)) if !hub.is_forbidden.load(Ordering::Relaxed) => {
                self.join_shared_watch(&hub, kind, (version, number), interest, &mailbox).await?
            }
            _ => self.open_own_watch(kind, version, &mailbox).await?,
        };
        if let Some(feed) = feed {
            self.subscription = Some(Subscription { mailbox, _feed: feed, unread: Mail::default() });
            self.failed_joins = 0;
        }
        Ok(())
    }

    /// Opens it if nobody has. Gives nothing if the next step must read again, or open a watch of its own.
    async fn join_shared_watch(
        &mut self,
        hub: &Arc<Hub>,
        kind: &Kind,
        (version, number): (&str, u64),
        interest: Interest,
        mailbox: &Arc<Mailbox>,
    ) -> Result<Option<Arc<Feed>>, ApiError> {
        let mut shared = hub.feed.lock().await;
        if let Some(feed) = shared.clone().filter(|feed| !feed.has_ended()) {
            if feed.join(interest, number, mailbox) {
                return Ok(Some(feed));
            }
            (self.resource_version, self.after_gap) = (None, true);
            self.failed_joins += 1;
            return Ok(None);
        }
        // Another wait may have been refused while this one waited for the lock.
        if hub.is_forbidden.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let url = format!("{}?", kind.collection_url(self.query.namespace.as_deref()));
        let feed = match self.open(&url, version, interest, mailbox).await {
            Err(error) if is_denial(&error) => {
                hub.is_forbidden.store(true, Ordering::Relaxed);
                return Ok(None);
            }
            opened => opened?,
        };
        hub.close_when_unneeded(&feed);
        Ok(Some(Arc::clone(shared.insert(feed))))
    }

    /// Gives nothing if this user may not watch.
    async fn open_own_watch(
        &mut self,
        kind: &Kind,
        version: &str,
        mailbox: &Arc<Mailbox>,
    ) -> Result<Option<Arc<Feed>>, ApiError> {
        match self.open(&format!("{}&", self.query.url(kind)), version, Interest::All, mailbox).await {
            Err(error) if is_denial(&error) => {
                self.fall_back_to_polling(&error);
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }

    async fn open(
        &self,
        url: &str,
        version: &str,
        interest: Interest,
        mailbox: &Arc<Mailbox>,
    ) -> Result<Arc<Feed>, ApiError> {
        let options = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={}", LIFETIME.as_secs());
        let url = format!("{url}{options}&resourceVersion={}", encoded(version));
        Ok(Feed::start(self.cluster.open(&url).await?, version, self.query.namespace.is_none(), (interest, mailbox)))
    }

    fn fall_back_to_polling(&mut self, denial: &ApiError) {
        if std::mem::take(&mut self.may_watch) {
            // Without the name, all the objects of a kind have the same warning, which is shown once.
            let named = format!(" \"{}\" is ", self.query.name.as_deref().unwrap_or_default());
            let denial = denial.to_string().replacen(&named, " is ", 1);
            self.operation.warn(format!("cannot watch, so reading every second instead: {denial}"));
        }
    }

    /// The watch then goes on from this read, so nothing older can follow it.
    async fn read(&mut self) -> Result<(), ApiError> {
        (self.selection, self.resource_version) = self.fetch().await?;
        (self.subscription, self.events_since_read, self.is_lagging) = (None, 0, false);
        self.is_newly_read = true;
        let polls = !self.may_watch || self.resource_version.is_none();
        self.next_poll = Instant::now() + if polls { POLL_INTERVAL } else { Duration::ZERO };
        Ok(())
    }

    /// Gives the resource version to watch from, if there is one.
    async fn fetch(&mut self) -> Result<(Selection, Option<String>), ApiError> {
        let Query { api_version, kind, namespace, name, .. } = self.query.clone();
        let kind = match self.query.takes_any_version {
            true => self.cluster.kind_in_any_version(self.operation, &api_version, &kind).await?,
            false => self.cluster.kind(self.operation, &api_version, &kind).await?,
        };
        let Some(kind) = kind else { return Ok(Default::default()) };
        let mut selection = Selection::of(kind.clone(), namespace.is_none());
        if let Some((batch, name)) = self.batch.as_ref().zip(name.as_ref())
            && let Some((object, version)) =
                Box::pin(batch.read(self.cluster, &kind.collection_url(namespace.as_deref()), name)).await?
        {
            object.into_iter().for_each(|object| selection.insert(object));
            return Ok((selection, version));
        }
        if self.may_watch || name.is_none() {
            match self.cluster.get(&self.query.url(&kind)).await {
                Ok(mut list) => {
                    list["items"].as_array_mut().into_iter().flatten().for_each(|item| selection.insert(item.take()));
                    return Ok((selection, version_of(&list)));
                }
                Err(error) if is_denial(&error) && name.is_some() => self.fall_back_to_polling(&error),
                Err(error) => return Err(error),
            }
        }
        if let Some(object) = self.cluster.read(&kind, namespace.as_deref(), &name.unwrap_or_default()).await? {
            selection.insert(object);
        }
        Ok((selection, None))
    }

    async fn take_mail(&mut self) -> Result<(), ApiError> {
        let Some(Subscription { mailbox, unread, .. }) = &mut self.subscription else { return Ok(()) };
        let changes: Vec<Change> = unread.newest.drain().chain(unread.every.pop_front()).collect();
        if !changes.is_empty() {
            self.unreported = true;
            return changes.into_iter().try_for_each(|change| self.apply(change));
        }
        match unread.end.take() {
            None => {
                *unread = mailbox.take().await;
                self.events_since_read += unread.count;
                self.is_lagging |= unread.is_lagging;
                self.after_gap |= unread.has_gap;
            }
            Some(End::Resumable(version)) => (self.subscription, self.resource_version) = (None, Some(version)),
            Some(End::Expired) => {
                self.start_over();
                self.next_poll = Instant::now() + POLL_INTERVAL / 10;
            }
            Some(End::Refused(status)) => return Err(ApiError::from_status(StatusCode::INTERNAL_SERVER_ERROR, status)),
            Some(End::Broken(cause)) => return Err(self.cluster.connector.broken(cause, true)),
        }
        Ok(())
    }

    fn apply(&mut self, (name, event): Change) -> Result<(), ApiError> {
        match event.map(|line| serde_json::from_slice::<Json>(&line)) {
            Some(Ok(mut event)) => self.selection.insert(event["object"].take()),
            Some(Err(error)) => {
                return Err(self.cluster.connector.broken(format!("its watch is not JSON: {error}"), true));
            }
            None => self.selection.remove(&name),
        }
        Ok(())
    }

    async fn hand_out(&mut self) -> Result<Selection, ApiError> {
        if let Some(kind) = self.selection.kind.as_ref().filter(|_| self.needs_facts) {
            let mut facts = Box::pin(self.cluster.health_facts(kind, self.selection.objects())).await?;
            let selection = &self.selection;
            let passes_otherwise = |live: &&Json| {
                has_pods(live) && Criteria::healthy().judge(&facts.added_to(selection.snapshot(live, false))).is_ready()
            };
            let workloads =
                selection.objects().filter(passes_otherwise).map(|live| (live, selection.write_times(live).status));
            // After a change of one workload, the pods of all the others are of no use.
            let shared = self.batch.as_ref().filter(|_| self.is_newly_read).map(|batch| &batch.pods);
            let pods = PodReader { cluster: self.cluster, operation: self.operation, shared };
            let pods_due = Box::pin(self.pods.renew(&pods, workloads.collect())).await?;
            facts.unproven_pods = self.pods.unproven();
            // What was missing may have come, and that concerns every object.
            self.selection.changed.take_if(|_| self.relearn_at.is_some());
            self.relearn_at =
                facts.is_incomplete.then(|| Instant::now() + POLL_INTERVAL).into_iter().chain(pods_due).min();
            self.selection.facts = facts.into();
        }
        if let Some(prober) = &mut self.prober {
            Box::pin(self.selection.probe(prober, self.cluster)).await?;
        }
        (self.unreported, self.is_newly_read) = (false, false);
        Ok(self.selection.hand_out())
    }

    fn start_over(&mut self) {
        (self.subscription, self.resource_version, self.after_gap, self.unreported) = (None, None, true, false);
    }

    /// Once the query has worked, no error is final: a server that is restarting refuses all sorts of things.
    fn classify(&mut self, error: ApiError) -> SourceError {
        self.start_over();
        if error.is(StatusCode::NOT_FOUND) {
            self.cluster.forget_kinds(&self.query.api_version);
        } else if !self.has_reported {
            return error.into();
        }
        SourceError::Transient(anyhow!(error))
    }
}

fn is_denial(error: &ApiError) -> bool {
    error.is(StatusCode::FORBIDDEN) || error.is(StatusCode::METHOD_NOT_ALLOWED)
}

impl Source for Watch<'_> {
    type Seen = Selection;

    async fn next(&mut self) -> Result<Observation<Selection>, SourceError> {
        while !self.unreported {
            if let Err(error) = self.step().await {
                return Err(self.classify(error));
            }
        }
        let seen = self.hand_out().await.map_err(|error| self.classify(error))?;
        self.has_reported = true;
        Ok(Observation { seen, after_gap: std::mem::take(&mut self.after_gap) })
    }

    async fn confirm(&mut self) -> Result<Selection, SourceError> {
        self.read().await.map_err(|error| self.classify(error))?;
        self.unreported = true;
        self.hand_out().await.map_err(|error| self.classify(error))
    }

    /// Among several objects, a change of one may still be on its way when that of another has come.
    fn may_be_behind(&self) -> bool {
        self.is_lagging || self.events_since_read > if self.query.name.is_some() { MAX_TRUSTED_EVENTS } else { 0 }
    }
}
