//! One object or release of a group, which is followed by a watch of its own and retries by itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::goal::Goal;
use crate::condition::{Criteria, Judgement, Verdict};
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::diagnosis::{Diagnosed, Diagnosis};
use crate::kubernetes::freshness::Freshness;
use crate::kubernetes::watch::{Batch, Query, Selection, Watch};
use crate::lifecycle::Operation;
use crate::wait::{Backoff, Observation, Source, SourceError};

/// The index of a target, and 0 for the target itself or else a serial number for an object of that release.
pub(super) type Key = (usize, usize);
type News = Result<Observation<(Selection, Arc<Diagnosis>)>, SourceError>;

/// One call of a member's source. It owns the source until it ends, so news of one member interrupts no request of
/// another.
pub(super) struct Turn<'a> {
    pub(super) key: Key,
    pub(super) source: Box<Diagnosed<'a>>,
    pub(super) is_fresh_read: bool,
    /// None if it was recalled.
    pub(super) news: Option<News>,
}

pub struct Member<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) goal: Goal,
    pub(super) criteria: &'a Criteria,
    freshness: Freshness<'a>,
    /// None during a turn.
    pub(super) source: Option<Box<Diagnosed<'a>>>,
    pub(super) recall: CancellationToken,
    pub(super) must_read: bool,
    /// None until it has been seen, and after an error.
    pub(super) last_seen: Option<LastSeen>,
    /// Why its last turn has failed, and when to begin the next.
    pub(super) setback: Option<(String, Instant)>,
    backoff: Backoff,
}

pub(super) struct LastSeen {
    pub(super) subject: String,
    selection: Selection,
    pub(super) unexplained: Judgement,
    pub(super) explained: Judgement,
}

impl<'a> Member<'a> {
    pub fn new(cluster: &'a Cluster, operation: &'a Operation, goal: Goal, criteria: &'a Criteria) -> Self {
        let (query, criteria) = match &goal {
            // A manifest keeps the version that it was written in.
            Goal::Object(object) => {
                (Query { takes_any_version: object.is_of_a_release, ..Query::of(&object.locator) }, criteria)
            }
            Goal::Release(release) => (release.query(), Criteria::NONE),
        };
        let freshness = Freshness::new(cluster, operation);
        let source =
            Diagnosed::new(Watch::new(cluster, operation, query).judged_by(criteria), operation, &freshness.alarm);
        let (source, recall) = (Some(source.into()), CancellationToken::new());
        let (setback, backoff) = (None, Backoff::default());
        Self { cluster, goal, criteria, freshness, source, recall, must_read: false, last_seen: None, setback, backoff }
    }

    pub(super) fn is_known(&self) -> bool {
        self.last_seen.is_some() && !self.must_read
    }

    /// Polling it would tell nothing that the round of reads before a pass does not.
    pub(super) fn can_rest(&self, operation: &Operation) -> bool {
        matches!(self.goal, Goal::Object(_))
            && self.is_known()
            && self.verdict() == Some(Verdict::Ready)
            && self.source.as_ref().is_some_and(|source| source.watch.polls())
            && operation.stable_for().is_none_or(|time| time.is_zero())
    }

    pub(super) fn start_turn(&mut self, key: Key) -> Option<BoxFuture<'a, Turn<'a>>> {
        let (mut source, is_fresh_read) = (self.source.take()?, self.must_read);
        self.recall = CancellationToken::new();
        let (recall, resume_at) = (self.recall.clone(), self.setback.as_ref().map(|(_, at)| *at));
        let turn = async move {
            let work = async {
                if let Some(at) = resume_at {
                    sleep_until(at).await;
                }
                match is_fresh_read {
                    true => source.confirm().await.map(|seen| Observation { seen, after_gap: false }),
                    false => source.next().await,
                }
            };
            let news = recall.run_until_cancelled(work).await;
            Turn { key, source, is_fresh_read, news }
        };
        Some(turn.boxed())
    }

    /// Gives the error back if it is final.
    pub(super) fn note_error(&mut self, error: SourceError) -> Result<(), SourceError> {
        (self.last_seen, self.must_read) = (None, false);
        let subject = match &self.goal {
            Goal::Object(object) => object.locator.to_string(),
            Goal::Release(release) => release.subject(),
        };
        match error.context(format!("cannot read {subject}")) {
            SourceError::Transient(error) => {
                self.setback = Some((format!("{error:#}"), Instant::now() + self.backoff.next_pause()));
                Ok(())
            }
            fatal => Err(fatal),
        }
    }

    pub(super) fn verdict(&self) -> Option<Verdict> {
        Some(self.last_seen.as_ref()?.explained.verdict)
    }

    pub(super) fn judge(&mut self, selection: Selection, diagnosis: &Diagnosis, operation: &Operation) {
        let Some(source) = &mut self.source else { return };
        let (subject, unexplained) = match &mut self.goal {
            Goal::Release(release) => {
                (release.subject(), release.judge(&selection, operation, |secret| diagnosis.pods_stuck_for(secret)))
            }
            Goal::Object(object) => {
                let judgement = object.judge(self.criteria, &mut self.freshness, &selection, diagnosis);
                (object.subject(&selection), judgement)
            }
        };
        source.skips_diagnosis = unexplained.unmet().next().is_none();
        let explained = diagnosis.explain(unexplained.clone(), selection.objects().next());
        (self.last_seen, self.setback) = (Some(LastSeen { subject, selection, unexplained, explained }), None);
    }

    /// The uid of the revision's Secret, if the member is a release that is deployed.
    pub(super) fn deployed_uid(&self) -> Option<String> {
        let Goal::Release(release) = &self.goal else { return None };
        Some(release.deployed.as_ref()?.uid.clone())
    }

    pub(super) fn object(&self) -> Option<&Json> {
        let Goal::Object(goal) = &self.goal else { return None };
        self.last_seen.as_ref()?.selection.objects().next().or(goal.completed.as_ref())
    }
}

/// Gives a batch to those of the members that are many of one kind, namespace and cluster.
pub(super) fn share_reads<'a: 'b, 'b>(members: impl Iterator<Item = &'b mut Member<'a>>) {
    let mut alike = BTreeMap::<_, Vec<&mut Watch>>::new();
    for source in members.filter_map(|member| member.source.as_mut()) {
        let Watch { cluster, query: Query { api_version, kind, namespace, name: Some(_), .. }, .. } = &source.watch
        else {
            continue;
        };
        let key = (std::ptr::from_ref(*cluster), api_version.clone(), kind.clone(), namespace.clone());
        alike.entry(key).or_default().push(&mut source.watch);
    }
    for watches in alike.into_values().filter(|watches| watches.len() >= Batch::SMALLEST) {
        let batch = Arc::new(Batch::of(watches.iter().filter_map(|watch| watch.query.name.clone()).collect()));
        watches.into_iter().for_each(|watch| watch.batch = Some(Arc::clone(&batch)));
    }
}
