//! A wait that looks for the root cause once it is slow, and once more if it fails.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use serde_json::Value as Json;
use tokio::time::{Instant, sleep, sleep_until};

use super::advice::{Role, advice_after_failure};
use super::errands::{Fetched, Trip};
use super::inquiry::{Inquiry, Look};
use super::missing::look_around;
use super::report::Diagnosis;
use super::roots::{is_for_a_release, missing_secret, roots};
use super::surveying::survey;
use crate::condition::{Judgement, Needs, Verdict};
use crate::kubernetes::freshness::Alarm;
use crate::kubernetes::health::{has_pods, warn_of_idle};
use crate::kubernetes::survey::Priority;
use crate::kubernetes::watch::{Selection, Watch};
use crate::lifecycle::Operation;
use crate::wait::{Cause, Observation, Source, SourceError, WaitError, spelled};

/// Most waits are over before this, and so cost nothing more.
const FIRST_LOOK: Duration = Duration::from_secs(3);
/// A Job that restarts its containers deletes its pod when it gives up, which may be within seconds.
const FIRST_LOOK_AT_RESTARTS: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// The pause is shorter with `podsStuckFor`, whose verdict depends on each look.
const LONGEST_PAUSE_IF_JUDGED: Duration = Duration::from_secs(5);

pub struct Diagnosed<'a> {
    pub watch: Watch<'a>,
    operation: &'a Operation,
    needs: Arc<Needs>,
    inquiry: Inquiry<'a>,
    /// After an error, the last selection must not be given again as if it were current.
    is_current: bool,
    look: Option<BoxFuture<'a, Look>>,
    /// It runs beside the look, so that a queue of errands does not delay `podsStuckFor`.
    errand: Option<BoxFuture<'a, Option<Fetched>>>,
    pause: Duration,
    /// When it is due, the last selection is given again.
    alarm: Alarm,
    /// Set while there is no cause to look for: its objects are ready, or the wait is for them to be gone.
    pub skips_diagnosis: bool,
}

impl<'a> Diagnosed<'a> {
    pub fn new(watch: Watch<'a>, operation: &'a Operation, alarm: &Alarm) -> Self {
        let mut needs = watch.criteria.needs();
        needs.stuck_pods |= is_for_a_release(&watch.query) && operation.criteria().needs().stuck_pods;
        Self {
            needs: needs.into(),
            inquiry: Inquiry::new(watch.cluster, operation),
            watch,
            operation,
            is_current: false,
            look: None,
            errand: None,
            pause: FIRST_LOOK,
            alarm: alarm.clone(),
            skips_diagnosis: false,
        }
    }

    pub async fn until_ready(
        mut self,
        role: Role,
        mut goal: impl FnMut(&Selection, &Diagnosis) -> Judgement,
    ) -> Result<Selection> {
        let (operation, is_single, mut unexplained) = (self.operation, self.watch.query.name.is_some(), None);
        let explained = |(selection, diagnosis): &(Selection, Arc<Diagnosis>)| {
            let judgement = unexplained.insert(goal(selection, diagnosis)).clone();
            diagnosis.explain(judgement, selection.objects().next().filter(|_| is_single))
        };
        let waited = operation.wait_until_ready(&mut self, explained).await;
        self.abandon_look();
        let mut error = match waited {
            Ok((passed, _)) => {
                let judged_healthy = passed.objects().filter(|_| self.needs.health_rule).collect();
                Box::pin(warn_of_idle(self.watch.cluster, operation, judged_healthy)).await;
                return Ok(passed);
            }
            Err(error) => error,
        };
        match (judgement_to_explain(&mut error), unexplained) {
            (Some(judgement), Some(last)) if last.unmet().next().is_some() => {
                *judgement = self.post_mortem(role, last).await;
            }
            (Some(judgement), Some(last)) if last.is_ready() => {
                self.explain_relapse(judgement.clone()).await.into_iter().for_each(|explained| *judgement = explained);
            }
            _ => self.inquiry.show_logs(),
        }
        Err(error)
    }

    /// Looks once more, and gives the last judgement of a wait that has ended with its causes.
    pub async fn post_mortem(&mut self, role: Role, unexplained: Judgement) -> Judgement {
        let has_failed = unexplained.verdict == Verdict::Failed;
        let (hint, is_fresh) = match self.watch.current().by_name.is_empty() {
            true => (Box::pin(self.look_around()).await, true),
            false => (None, Box::pin(self.look_back(has_failed)).await),
        };
        let object = self.watch.current().objects().next().filter(|_| self.watch.query.name.is_some());
        let advice = object.filter(|_| has_failed).and_then(|object| advice_after_failure(role, object));
        let mut explained = self.inquiry.diagnosis.explain(unexplained, object);
        let age = self.inquiry.diagnosis.age().filter(|_| !is_fresh).map(spelled);
        explained.notes.extend(age.map(|age| format!("the pods were last seen {age} ago, and may have changed since")));
        explained.notes.extend(hint);
        explained.wording.iter_mut().for_each(|wording| wording.advice.clone_from(&advice));
        explained
    }

    /// For a wait that `stableFor` has held up. Gives its judgement with the cause, if a pod has crashed.
    pub async fn explain_relapse(&mut self, held: Judgement) -> Option<Judgement> {
        self.may_relapse().then_some(())?;
        let explained = self.post_mortem(Role::Observer, held).await;
        self.inquiry.diagnosis.first_fault().map(|_| explained)
    }

    fn may_relapse(&self) -> bool {
        self.operation.stable_for().is_some() && self.watch.current().objects().next().is_some_and(has_pods)
    }

    /// A look goes on only while `next` is awaited, and holds locks that other requests need, such as the one on the
    /// credentials. So it must be dropped before anything else is awaited. The next call of `next` begins another.
    pub fn abandon_look(&mut self) {
        (self.look, self.errand) = (None, None);
    }

    /// Events about an object without a namespace go to the default one. Of several, the first that has an object
    /// which is not ready is surveyed.
    fn namespace(&self) -> String {
        let is_namespaced = self.watch.current().kind.as_ref().is_some_and(|kind| kind.namespaced);
        let of_first_unmet = || roots(&self.watch, &self.needs, false).next()?.0["metadata"]["namespace"].as_str();
        let namespace = self.watch.query.namespace.as_deref().or_else(of_first_unmet);
        namespace.filter(|_| is_namespaced).unwrap_or("default").to_owned()
    }

    /// It takes another wait's survey if that is no older than `age`.
    fn look(&self, pause: Duration, age: Duration) -> BoxFuture<'a, Look> {
        let (cluster, needs, namespace) = (self.watch.cluster, Arc::clone(&self.needs), self.namespace());
        let kind = self.watch.current().kind.clone();
        async move {
            sleep(pause).await;
            let since = Instant::now().checked_sub(age).unwrap_or_else(Instant::now);
            let typos = match &kind {
                Some(kind) => cluster.typos(kind, &needs.fields).await.unwrap_or_default(),
                None => Vec::new(),
            };
            Look {
                survey: Box::pin(survey(cluster, &namespace, since)).await,
                typos: typos.into_iter().map(|(_, typo)| typo).collect(),
                namespace,
                since,
            }
        }
        .boxed()
    }

    fn next_pause(&self) -> Duration {
        let restarts =
            |it: &Json| it["kind"] == "Job" && it["spec"]["template"]["spec"]["restartPolicy"] == "OnFailure";
        let is_first = self.pause == FIRST_LOOK && self.watch.current().objects().next().is_some_and(restarts);
        if is_first { FIRST_LOOK_AT_RESTARTS } else { self.pause }
    }

    fn renew(&mut self) {
        let missing = missing_secret(&self.watch);
        let roots = roots(&self.watch, &self.needs, self.may_relapse()).chain(missing.iter().map(|it| (it, false)));
        self.watch.current().work_through(|| self.inquiry.renew(roots));
    }

    /// Tells whether a survey came in time. After a failure it takes a new one, because no earlier survey shows that.
    async fn look_back(&mut self, has_failed: bool) -> bool {
        self.abandon_look();
        let (age, mut is_fresh) = (if has_failed { Duration::ZERO } else { FIRST_LOOK }, false);
        let operation = self.operation;
        let work = async {
            let look = self.look(Duration::ZERO, age).await;
            is_fresh = look.survey.is_some();
            if is_fresh {
                self.inquiry.absorb_look(look);
                self.renew();
            }
            while let Some(Some(fetched)) = OptionFuture::from(self.inquiry.next_errand(true)).await {
                self.inquiry.absorb(fetched);
                self.renew();
            }
        };
        if operation.post_mortem(work).await.is_none() {
            self.inquiry.warn_of_unread_logs();
        }
        self.inquiry.show_logs();
        is_fresh
    }

    async fn look_around(&mut self) -> Option<String> {
        self.abandon_look();
        self.inquiry.show_logs();
        let since = Instant::now().checked_sub(FIRST_LOOK).unwrap_or_else(Instant::now);
        let trip = Trip { cluster: self.watch.cluster, operation: self.operation, priority: Priority::First, since };
        self.operation.post_mortem(look_around(&trip, self.watch.current().kind.as_ref()?, &self.watch.query)).await?
    }

    fn with_diagnosis(&self, selection: Selection) -> (Selection, Arc<Diagnosis>) {
        (selection, Arc::clone(&self.inquiry.diagnosis))
    }
}

/// The last judgement of a wait that has timed out or failed while the cluster was answering.
pub fn judgement_to_explain(error: &mut anyhow::Error) -> Option<&mut Judgement> {
    match error.downcast_mut()? {
        WaitError { cause: Cause::TimedOut | Cause::Failed, judgement, last_error: None, .. } => judgement.as_mut(),
        _ => None,
    }
}

impl Source for Diagnosed<'_> {
    type Seen = (Selection, Arc<Diagnosis>);

    async fn next(&mut self) -> Result<Observation<Self::Seen>, SourceError> {
        if !self.is_current || (self.skips_diagnosis && !self.needs.stuck_pods && !self.may_relapse()) {
            self.abandon_look();
        } else {
            self.look = self.look.take().or_else(|| Some(self.look(self.next_pause(), self.next_pause())));
            self.errand = self.errand.take().or_else(|| self.inquiry.next_errand(false));
        }
        let (mut changed, due) = (Some(Vec::new()), self.alarm.due());
        tokio::select! {
            biased;
            next = self.watch.next() => {
                self.is_current = next.is_ok();
                let Observation { seen, after_gap } = next.inspect_err(|_| self.abandon_look())?;
                return Ok(Observation { seen: self.with_diagnosis(seen), after_gap });
            }
            Some(look) = OptionFuture::from(self.look.as_mut()) => {
                let longest = if self.needs.stuck_pods { LONGEST_PAUSE_IF_JUDGED } else { LONGEST_PAUSE };
                (self.look, self.pause) = (None, (self.pause + FIRST_LOOK / 2).min(longest));
                self.inquiry.absorb_look(look);
                self.renew();
                self.errand.take_if(|_| self.inquiry.has_more_pressing_errand());
                changed.take_if(|_| self.needs.stuck_pods);
            }
            Some(fetched) = OptionFuture::from(self.errand.as_mut()) => {
                self.errand = None;
                match fetched {
                    Some(fetched) => {
                        self.inquiry.absorb(fetched);
                        self.renew();
                    }
                    None => self.inquiry.postpone_errands(),
                }
                changed.take_if(|_| self.needs.stuck_pods);
            }
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() && self.is_current => {
                self.alarm.clear();
                changed = None;
            }
        }
        if self.watch.has_news() {
            self.abandon_look();
            let Observation { seen, after_gap } = self.watch.next().await.inspect_err(|_| self.is_current = false)?;
            return Ok(Observation { seen: self.with_diagnosis(seen.with_changed(None)), after_gap });
        }
        let seen = self.watch.current().with_changed(changed);
        Ok(Observation { seen: self.with_diagnosis(seen), after_gap: false })
    }

    async fn confirm(&mut self) -> Result<Self::Seen, SourceError> {
        self.abandon_look();
        let confirmed = self.watch.confirm().await.inspect_err(|_| self.is_current = false)?;
        Ok(self.with_diagnosis(confirmed))
    }

    fn may_be_behind(&self) -> bool {
        self.watch.may_be_behind()
    }
}
