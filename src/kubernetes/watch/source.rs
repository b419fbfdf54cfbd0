//! Follows the objects that a query selects: reads them once, and then takes their changes from a watch.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use http::StatusCode;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::batch::Batch;
use super::learner::Learner;
use super::probes::Prober;
use super::query::{Query, Selection};
use super::subscriber::{Outcome, Start, Subscriber, Subscription};
use crate::condition::Criteria;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::feeds::{Change, End};
use crate::kubernetes::health::PodReader;
use crate::kubernetes::kind::Kind;
use crate::kubernetes::object::version_of;
use crate::lifecycle::Operation;
use crate::wait::{Observation, Source, SourceError};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// An object that has changed more often than this may have left a backlog anywhere between the server and us.
const MAX_TRUSTED_EVENTS: usize = 8;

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
    subscriber: Subscriber,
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
    learner: Option<Learner>,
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
            subscriber: Subscriber::default(),
            is_newly_read: false,
            events_since_read: 0,
            is_lagging: false,
            unreported: false,
            has_reported: false,
            after_gap: false,
            may_watch: true,
            next_poll: Instant::now(),
            criteria: operation.criteria(),
            learner: Learner::of(operation.criteria()),
            prober: Prober::of(operation.criteria(), operation.is_refresh()),
        }
    }

    /// For objects that the resource's own conditions do not judge.
    pub fn judged_by(self, criteria: &'a Criteria) -> Self {
        let prober = Prober::of(criteria, self.operation.is_refresh());
        Self { criteria, learner: Learner::of(criteria), prober, ..self }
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

    async fn step(&mut self) -> Result<(), ApiError> {
        match (self.selection.kind.clone(), self.resource_version.clone()) {
            _ if self.subscription.is_some() => {
                let relearn_at = self.learner.as_ref().and_then(|learner| learner.due);
                let due = relearn_at.into_iter().chain(self.prober.as_ref().and_then(|prober| prober.due)).min();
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

    async fn subscribe(&mut self, kind: &Kind, version: &str) -> Result<(), ApiError> {
        // Any change may be a break in `stableFor`, so such a wait must not skip to the newest state.
        let needs_every_change = self.operation.stable_for().is_some_and(|time| !time.is_zero());
        let start = Start { cluster: self.cluster, query: &self.query, selection: &self.selection, kind, version };
        match self.subscriber.subscribe(&start, needs_every_change).await? {
            Outcome::Subscribed(subscription) => self.subscription = Some(subscription),
            Outcome::TooLate => (self.resource_version, self.after_gap) = (None, true),
            Outcome::MayNotShare => {}
            Outcome::MayNotWatch(denial) => self.fall_back_to_polling(&denial),
        }
        Ok(())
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
                Err(error) if error.is_not_allowed() && name.is_some() => self.fall_back_to_polling(&error),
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
        if let Some(learner) = &mut self.learner {
            // After a change of one workload, the pods of all the others are of no use.
            let shared = self.batch.as_ref().filter(|_| self.is_newly_read).map(|batch| &batch.pods);
            let pods = PodReader { cluster: self.cluster, operation: self.operation, shared };
            Box::pin(learner.learn(&mut self.selection, &pods)).await?;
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
