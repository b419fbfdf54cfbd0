//! Gives the wait loop the joint verdict of a group's members.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures::future::{BoxFuture, join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::Value as Json;
use tokio::time::{Instant, sleep_until};

use super::goal::{Goal, Object};
use super::member::{Key, Member, Turn, share_reads};
use super::report::{MAX_SHOWN, combined, deciding};
use crate::condition::{Criteria, Judgement, Verdict, reports_generation};
use crate::kubernetes::diagnosis::{Role, judgement_to_explain};
use crate::kubernetes::health::warn_of_idle;
use crate::kubernetes::helm::{History, job_key};
use crate::kubernetes::object;
use crate::lifecycle::Operation;
use crate::wait::{Observation, Source, SourceError};

/// A round of reads that takes longer is no picture of one moment, so those that are done are watched meanwhile.
const LONGEST_UNWATCHED: Duration = Duration::from_secs(1);
/// Costly conditions must not hold up the deadline, or the other operations.
const LONGEST_WITHOUT_YIELDING: Duration = Duration::from_millis(20);

/// How the group stands.
pub struct Standing {
    judgement: Judgement,
    /// False while a member cannot be read.
    is_complete: bool,
}

pub struct Group<'a> {
    operation: &'a Operation,
    /// What the objects of a release are judged by.
    healthy: &'a Criteria,
    members: BTreeMap<Key, Member<'a>>,
    turns: FuturesUnordered<BoxFuture<'a, Turn<'a>>>,
    serial: usize,
    unreported: bool,
    after_gap: bool,
    /// When the round of reads began that is under way, or that the last verdict is from. None once a change has
    /// come after it, or has altered a verdict during it.
    round: Option<Instant>,
}

impl<'a> Group<'a> {
    pub fn new(operation: &'a Operation, targets: impl IntoIterator<Item = Member<'a>>, healthy: &'a Criteria) -> Self {
        let mut members =
            BTreeMap::from_iter(targets.into_iter().enumerate().map(|(index, member)| ((index, 0), member)));
        share_reads(members.values_mut());
        Self {
            operation,
            healthy,
            members,
            turns: FuturesUnordered::new(),
            serial: 0,
            unreported: true,
            after_gap: false,
            round: Some(Instant::now()),
        }
    }

    pub async fn until_ready(&mut self) -> Result<()> {
        let goal = |standing: &Standing| standing.judgement.clone();
        let Err(mut error) = self.operation.wait_until_ready(self, goal).await else {
            Box::pin(self.warn_of_idle()).await;
            return Ok(());
        };
        if self.setback().is_none()
            && let Some(judgement) = judgement_to_explain(&mut error)
            && let Some(explained) = Box::pin(self.post_mortem(judgement)).await
        {
            *judgement = explained;
        }
        Err(error)
    }

    /// Judges the members once, without waiting for them to be ready.
    pub async fn look(&mut self) -> Result<Judgement> {
        let goal = |seen: &Standing| if seen.is_complete { Judgement::READY } else { seen.judgement.clone() };
        Ok(self.operation.wait(self, goal).await?.judgement)
    }

    /// A target's objects as they were last seen, and its revision if it is a release.
    pub fn seen_of(&self, target: usize) -> (Vec<&Json>, Option<u32>) {
        let members = self.members.range((target, 0)..(target + 1, 0)).map(|(_, member)| member);
        let objects = members.filter_map(Member::object);
        let revision = self.members.get(&(target, 0)).and_then(|member| match &member.goal {
            Goal::Release(release) => Some(release.deployed.as_ref()?.revision),
            Goal::Object(_) => None,
        });
        (objects.collect(), revision)
    }

    /// What it has last seen of its releases.
    pub fn history(&self) -> History {
        let mut history = History::default();
        for (&(target, _), member) in &self.members {
            history.revisions.extend(member.deployed_uid());
            let revision = self.members.get(&(target, 0)).and_then(Member::deployed_uid);
            let (Goal::Object(goal), Some(revision)) = (&member.goal, revision) else { continue };
            history.jobs.extend(goal.completed.as_ref().map(|_| job_key(&revision, &goal.locator)));
            let silent = member.object().filter(|live| live["status"].is_object() && !reports_generation(live));
            history.generations.extend(silent.and_then(object::generation).map(|it| (goal.locator.to_string(), it)));
        }
        history
    }

    /// The uids of the Jobs among its targets that have been seen complete.
    pub fn completed_jobs(&self) -> impl Iterator<Item = &String> {
        self.members.values().filter_map(|member| match &member.goal {
            Goal::Object(Object { uid, completed: Some(_), .. }) => uid.as_ref(),
            _ => None,
        })
    }

    async fn warn_of_idle(&mut self) {
        self.recall_all().await;
        let mut by_cluster = BTreeMap::new();
        for member in self.members.values().filter(|member| member.criteria.needs().health_rule) {
            let entry = by_cluster.entry(std::ptr::from_ref(member.cluster).addr());
            entry.or_insert((member.cluster, Vec::new())).1.extend(member.object());
        }
        join_all(by_cluster.into_values().map(|(cluster, passed)| warn_of_idle(cluster, self.operation, passed))).await;
    }

    /// Ends every turn, which might hold what another request needs.
    async fn recall_all(&mut self) {
        self.members.values().for_each(|member| member.recall.cancel());
        while let Some(Turn { key, source, .. }) = self.turns.next().await {
            self.members.entry(key).and_modify(|member| member.source = Some(source));
        }
        self.abandon_idle_looks();
    }

    fn judgement(&self) -> Judgement {
        let all_seen = self.members.values().filter_map(|member| member.last_seen.as_ref());
        let deciding = deciding(all_seen, |last_seen| last_seen.explained.verdict);
        let shown = deciding.iter().take(MAX_SHOWN).map(|last_seen| (last_seen.subject.as_str(), &last_seen.explained));
        combined(&Vec::from_iter(shown), deciding.len())
    }

    /// Gives nothing if it was `stableFor` that held the group up, and no pod has crashed.
    async fn post_mortem(&mut self, last: &Judgement) -> Option<Judgement> {
        self.recall_all().await;
        if self.judgement().is_ready() {
            let sources = self.members.values_mut().filter_map(|member| member.source.as_mut());
            return join_all(sources.map(|source| source.explain_relapse(last.clone())))
                .await
                .into_iter()
                .flatten()
                .next();
        }
        let seen = self.members.values_mut().filter_map(|member| member.last_seen.as_mut().zip(member.source.as_mut()));
        let looks = deciding(seen, |(last_seen, _)| last_seen.explained.verdict).into_iter().take(MAX_SHOWN);
        join_all(looks.filter(|(_, source)| !source.skips_diagnosis).map(async |(last_seen, source)| {
            last_seen.explained = source.post_mortem(Role::Observer, last_seen.unexplained.clone()).await;
        }))
        .await;
        Some(self.judgement()).filter(|judgement| !judgement.is_ready())
    }

    fn setback(&self) -> Option<&str> {
        self.members.values().find_map(|member| Some(member.setback.as_ref()?.0.as_str()))
    }

    /// Returns once there is news, and every member has been seen or one cannot be. It may be dropped at any point.
    /// A member's error is no error of the group's, for which the wait loop would pause all the others.
    async fn gather(&mut self) -> Result<Standing, SourceError> {
        loop {
            let is_complete = self.members.values().all(Member::is_known);
            if (is_complete || self.setback().is_some()) && std::mem::take(&mut self.unreported) {
                let retrying = |error| Judgement::because(Verdict::Pending, format!("{error}; retrying"));
                return Ok(Standing {
                    judgement: self.setback().map_or_else(|| self.judgement(), retrying),
                    is_complete,
                });
            }
            let watch_at = self.round.map(|began| began + LONGEST_UNWATCHED);
            let watch_at = watch_at.filter(|at| !is_complete && *at > Instant::now());
            let due = self.members.iter_mut().filter(|(_, member)| watch_at.is_none() || !member.is_known());
            let due = due.filter(|(_, member)| self.round.is_some() || !member.can_rest(self.operation));
            self.turns.extend(due.filter_map(|(key, member)| member.start_turn(*key)));
            self.abandon_idle_looks();
            let mut ended = tokio::select! {
                Some(ended) = self.turns.next() => Some(ended),
                () = sleep_until(watch_at.unwrap_or_else(Instant::now)), if watch_at.is_some() => None,
                else => std::future::pending().await,
            };
            // News that has come together is weighed together.
            let mut yielded = Instant::now();
            while let Some(turn) = ended {
                self.absorb(turn, is_complete)?;
                if yielded.elapsed() > LONGEST_WITHOUT_YIELDING {
                    tokio::task::yield_now().await;
                    yielded = Instant::now();
                }
                ended = self.turns.next().now_or_never().flatten();
            }
        }
    }

    /// A member has its source only while it is not taking a turn.
    fn abandon_idle_looks(&mut self) {
        self.members.values_mut().filter_map(|member| member.source.as_mut()).for_each(|source| source.abandon_look());
    }

    fn absorb(&mut self, turn: Turn<'a>, was_complete: bool) -> Result<(), SourceError> {
        let Turn { key, source, is_fresh_read, news } = turn;
        let Some(member) = self.members.get_mut(&key) else { return Ok(()) };
        member.source = Some(source);
        let Some(news) = news else { return Ok(()) };
        let verdict_before = member.verdict().filter(|_| !member.must_read);
        self.unreported = true;
        self.round.take_if(|_| was_complete);
        let Observation { seen: (selection, diagnosis), after_gap } = match news {
            Ok(observation) => observation,
            Err(error) => return member.note_error(error),
        };
        member.must_read &= !is_fresh_read;
        self.after_gap |= after_gap;
        let deployed_before = member.deployed_uid();
        member.judge(selection, &diagnosis, self.operation);
        self.round.take_if(|_| verdict_before.is_some_and(|before| member.verdict() != Some(before)));
        if member.deployed_uid() != deployed_before {
            self.replace_objects_of(key.0);
        }
        Ok(())
    }

    fn replace_objects_of(&mut self, target: usize) {
        let former = self.members.extract_if((target, 1)..(target + 1, 0), |_, _| true);
        former.for_each(|(_, member)| member.recall.cancel());
        let Some(Member { cluster, goal: Goal::Release(release), .. }) = self.members.get(&(target, 0)) else { return };
        let (cluster, deployed) = (*cluster, release.deployed.iter());
        let objects = deployed.flat_map(|deployed| {
            deployed.objects.iter().map(|locator| Object::of_release(locator.clone(), deployed, &release.history))
        });
        for object in Vec::from_iter(objects) {
            self.serial += 1;
            let member = Member::new(cluster, self.operation, Goal::Object(object), self.healthy);
            self.members.insert((target, self.serial), member);
        }
        share_reads(self.members.range_mut((target, 1)..(target + 1, 0)).map(|(_, member)| member));
        self.after_gap = true;
    }
}

impl Source for Group<'_> {
    type Seen = Standing;

    async fn next(&mut self) -> Result<Observation<Standing>, SourceError> {
        Ok(Observation { seen: self.gather().await?, after_gap: std::mem::take(&mut self.after_gap) })
    }

    async fn confirm(&mut self) -> Result<Standing, SourceError> {
        for member in self.members.values_mut() {
            member.must_read = true;
            member.recall.cancel();
        }
        self.round = Some(Instant::now());
        let mut standing = self.gather().await?;
        // A new revision has objects of its own, for which the time that has been held does not count.
        if self.after_gap
            && standing.judgement.is_ready()
            && self.operation.stable_for().is_some_and(|it| !it.is_zero())
        {
            standing.judgement = Judgement::because(Verdict::Pending, "something has changed unseen");
            self.unreported = true;
        }
        Ok(standing)
    }

    /// A change of one member may still be on its way when that of another has come.
    fn may_be_behind(&self) -> bool {
        let is_behind = |member: &Member| member.source.as_ref().is_none_or(|source| source.may_be_behind());
        self.round.is_none() && (self.members.len() > 1 || self.members.values().any(is_behind))
    }
}
