//! Gets a wait the changes of its objects, from a watch of its own or from the one that many waits share.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::OwnedSemaphorePermit;

use super::query::{Query, Selection};
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::feeds::{Feed, Hub, Interest, LIFETIME, Mail, Mailbox, Selector};
use crate::kubernetes::kind::Kind;
use crate::web::encoded;

#[derive(Default)]
pub struct Subscriber {
    own_watch: Option<OwnedSemaphorePermit>,
    /// How often in a row the shared watch could not tell what we have missed.
    failed_joins: usize,
}

/// The objects whose changes are wanted, as they were at `version`.
pub struct Start<'a> {
    pub cluster: &'a Cluster,
    pub query: &'a Query,
    pub selection: &'a Selection,
    pub kind: &'a Kind,
    pub version: &'a str,
}

pub struct Subscription {
    pub mailbox: Arc<Mailbox>,
    /// A feed is read for as long as someone holds it.
    _feed: Arc<Feed>,
    pub unread: Mail,
}

pub enum Outcome {
    Subscribed(Subscription),
    /// The shared watch cannot tell what has changed since the version, so the objects must be read again.
    TooLate,
    /// This user may not watch the whole collection, so the next attempt opens a watch of its own.
    MayNotShare,
    MayNotWatch(ApiError),
}

impl Outcome {
    fn subscribed(mailbox: Arc<Mailbox>, feed: Arc<Feed>) -> Self {
        Self::Subscribed(Subscription { mailbox, _feed: feed, unread: Mail::default() })
    }
}

impl Subscriber {
    pub async fn subscribe(&mut self, start: &Start<'_>, needs_every_change: bool) -> Result<Outcome, ApiError> {
        let (hub, mailbox) =
            (start.cluster.hubs.of(&start.collection_url()), Arc::new(Mailbox::new(needs_every_change)));
        self.own_watch = self.own_watch.take().or_else(|| hub.own_watch());
        let may_share = self.own_watch.is_none() && self.failed_joins < 2;
        // Joining a watch that is under way takes comparing versions, which only numbers allow.
        let shareable = start.shared_interest().zip(start.version.parse::<u64>().ok()).filter(|_| may_share);
        let outcome = match shareable {
            Some((interest, number)) if !hub.is_forbidden.load(Ordering::Relaxed) => {
                start.join_shared_watch(&hub, number, interest, mailbox).await?
            }
            _ => start.open_own_watch(mailbox).await?,
        };
        match outcome {
            Outcome::Subscribed(_) => self.failed_joins = 0,
            Outcome::TooLate => self.failed_joins += 1,
            Outcome::MayNotShare | Outcome::MayNotWatch(_) => {}
        }
        Ok(outcome)
    }
}

impl Start<'_> {
    fn collection_url(&self) -> String {
        self.kind.collection_url(self.query.namespace.as_deref())
    }

    /// How the shared watch could serve the query, if it can.
    fn shared_interest(&self) -> Option<Interest> {
        match self.query {
            Query { name: Some(name), .. } => Some(Interest::Name(name.clone())),
            Query { label_selector: Some(labels), field_selector: None, .. } => {
                Some(Interest::Labels(Selector::parse(labels)?, self.selection.by_name.keys().cloned().collect()))
            }
            _ => None,
        }
    }

    /// Opens it if nobody has. `number` is the version.
    async fn join_shared_watch(
        &self,
        hub: &Arc<Hub>,
        number: u64,
        interest: Interest,
        mailbox: Arc<Mailbox>,
    ) -> Result<Outcome, ApiError> {
        let mut shared = hub.feed.lock().await;
        if let Some(feed) = shared.clone().filter(|feed| !feed.has_ended()) {
            let has_joined = feed.join(interest, number, &mailbox);
            return Ok(if has_joined { Outcome::subscribed(mailbox, feed) } else { Outcome::TooLate });
        }
        // Another wait may have been refused while this one waited for the lock.
        if hub.is_forbidden.load(Ordering::Relaxed) {
            return Ok(Outcome::MayNotShare);
        }
        let feed = match self.open(&format!("{}?", self.collection_url()), interest, &mailbox).await {
            Err(error) if error.is_not_allowed() => {
                hub.is_forbidden.store(true, Ordering::Relaxed);
                return Ok(Outcome::MayNotShare);
            }
            opened => opened?,
        };
        hub.close_when_unneeded(&feed);
        Ok(Outcome::subscribed(mailbox, Arc::clone(shared.insert(feed))))
    }

    async fn open_own_watch(&self, mailbox: Arc<Mailbox>) -> Result<Outcome, ApiError> {
        match self.open(&format!("{}&", self.query.url(self.kind)), Interest::All, &mailbox).await {
            Err(error) if error.is_not_allowed() => Ok(Outcome::MayNotWatch(error)),
            opened => Ok(Outcome::subscribed(mailbox, opened?)),
        }
    }

    async fn open(&self, url: &str, interest: Interest, mailbox: &Arc<Mailbox>) -> Result<Arc<Feed>, ApiError> {
        let options = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={}", LIFETIME.as_secs());
        let body = self.cluster.open(&format!("{url}{options}&resourceVersion={}", encoded(self.version))).await?;
        Ok(Feed::start(body, self.version, self.query.namespace.is_none(), (interest, mailbox)))
    }
}
