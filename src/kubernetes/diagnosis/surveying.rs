//! Takes the survey of a namespace. It climbs from the pods that are not ready to their owners, so that it lists only
//! the kinds that matter, whichever those are.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;

use super::probes::set_output_apart;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::clock::{between, timestamp};
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::kind::base_url;
use crate::kubernetes::survey::{Claim, Event, Metadata, Owner, Pod, Reference, Survey};
use crate::web::encoded;

const MAX_KINDS: usize = 10;
/// The kubelet, too, forgets a crash after this long.
const LATELY: Duration = Duration::from_secs(600);
/// Owners change far less than pods, and listing them takes most of a survey's requests.
const OWNERS_MAX_AGE: Duration = Duration::from_secs(20);

/// Gives a survey that was begun at `since` or later, unless the cluster does not answer.
pub async fn survey(cluster: &Cluster, namespace: &str, since: Instant) -> Option<Arc<Survey>> {
    let mut latest = cluster.surveys.latest.of(namespace).lock_owned().await;
    if latest.as_ref().is_none_or(|latest| latest.taken < since) {
        // Only its first request waits. A survey that took long would be old when done, or be dropped with its wait.
        cluster.surveys.budget.spend().await;
        let mut surveyor = Surveyor { cluster, namespace, survey: Survey::empty(latest.as_deref()), is_paid: true };
        surveyor
            .fill(latest.as_deref())
            .await
            .inspect_err(|error| tracing::debug!("cannot survey the namespace: {error}"))
            .ok()?;
        *latest = Some(surveyor.survey.into());
    }
    latest.clone()
}

struct Surveyor<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
    survey: Survey,
    /// Whether its next request has been paid for.
    is_paid: bool,
}

impl Surveyor<'_> {
    async fn fill(&mut self, earlier: Option<&Survey>) -> Result<(), ApiError> {
        let (cluster, mut wanted) = (self.cluster, Vec::new());
        let url = self.url("v1", "pods?fieldSelector=status.phase!%3DSucceeded");
        for mut pod in self.list_if_allowed("pods", cluster.list::<Pod>(&url)).await? {
            for container in &mut pod.status.container_statuses {
                let end = container.last_state.terminated.as_ref().and_then(|run| timestamp(&run.finished_at));
                container.has_restarted_lately = end.is_some_and(|end| between(end, cluster.clock.now()) < LATELY);
            }
            let may_matter = pod.is_suspect() || pod.metadata.deletion_timestamp.is_some();
            wanted.extend(pod.metadata.owner_references.iter().filter(|_| may_matter).cloned());
            self.link(&pod.metadata);
            self.survey.pods.insert(pod.metadata.uid.clone(), pod);
        }
        self.survey.has_pods = !self.survey.forbidden.contains("pods");
        let url = self.url("v1", "events?fieldSelector=type%3DWarning");
        let mut events = self.list_if_allowed("events", cluster.list::<Event>(&url)).await?;
        events.sort_by(|a, b| b.time().cmp(&a.time()));
        for mut event in events {
            let pod = self.survey.pods.get(&event.involved_object.uid);
            set_output_apart(&mut event, pod);
            // An owner whose pods are refused has none to climb from.
            wanted.extend((event.reason == "FailedCreate").then(|| event.involved_object.clone()));
            self.survey.events.entry(event.involved_object.uid.clone()).or_default().push(event);
        }
        if self.survey.pods.values().any(|pod| pod.is_unscheduled() && pod.claim_names().next().is_some()) {
            let url = self.url("v1", "persistentvolumeclaims");
            let claims = self.list_if_allowed("persistentvolumeclaims", cluster.list::<Claim>(&url)).await?;
            self.survey.claims.extend(claims.into_iter().map(|claim| (claim.metadata.name.clone(), claim)));
        }
        // A pod that is new may be of a revision that the earlier owners do not show.
        let has_news = |earlier: &Survey| {
            self.survey.pods.iter().any(|(uid, pod)| pod.is_suspect() && !earlier.pods.contains_key(uid))
                || wanted.iter().any(|owner| !earlier.owners.contains_key(&owner.uid))
        };
        let Some(earlier) =
            earlier.filter(|earlier| earlier.owners_listed.elapsed() < OWNERS_MAX_AGE && !has_news(earlier))
        else {
            return self.climb(wanted).await;
        };
        earlier.owners.values().for_each(|owner| self.link(&owner.metadata));
        (self.survey.owners, self.survey.owners_listed) = (earlier.owners.clone(), earlier.owners_listed);
        Ok(())
    }

    async fn climb(&mut self, mut wanted: Vec<Reference>) -> Result<(), ApiError> {
        let (mut listed, mut climbed) = (BTreeSet::new(), BTreeSet::new());
        while let Some(Reference { api_version, kind, uid, .. }) = wanted.pop() {
            if listed.len() < MAX_KINDS && listed.insert((api_version.clone(), kind.clone())) {
                for owner in self.owners(&api_version, &kind).await? {
                    self.link(&owner.metadata);
                    let owner = Owner { api_version: api_version.clone(), kind: kind.clone(), ..owner };
                    self.survey.owners.insert(owner.metadata.uid.clone(), owner.into());
                }
            }
            let owner = self.survey.owners.get(&uid).filter(|_| climbed.insert(uid.clone()));
            wanted.extend(owner.into_iter().flat_map(|owner| owner.metadata.owner_references.clone()));
        }
        Ok(())
    }

    async fn owners(&mut self, api_version: &str, kind: &str) -> Result<Vec<Owner>, ApiError> {
        let cluster = self.cluster;
        if ["apps/v1", "batch/v1"].contains(&api_version) {
            let plural = format!("{}s", encoded(&kind.to_lowercase()));
            return self.list_if_allowed(&plural, cluster.list(&self.url(api_version, &plural))).await;
        }
        // Of any other kind only the references count, and its objects may be Secrets.
        let namespace = self.namespace;
        let list = async {
            match cluster.look_up(api_version, kind).await?.filter(|kind| kind.namespaced) {
                Some(kind) => cluster.list_metadata(&kind.collection_url(Some(namespace))).await,
                None => Ok(Vec::new()),
            }
        };
        self.list_if_allowed(&format!("objects of the kind {kind}"), list).await
    }

    /// A list that the cluster refuses counts as empty, and one that the role forbids is not requested again.
    async fn list_if_allowed<T>(
        &mut self,
        what: &str,
        list: impl Future<Output = Result<Vec<T>, ApiError>>,
    ) -> Result<Vec<T>, ApiError> {
        if self.survey.forbidden.contains(what) {
            return Ok(Vec::new());
        }
        if !std::mem::take(&mut self.is_paid) {
            self.cluster.surveys.budget.owe();
        }
        match list.await {
            Err(error) if error.is_lasting_refusal() => {
                self.survey.forbidden.extend(error.is(StatusCode::FORBIDDEN).then(|| what.to_owned()));
                Ok(Vec::new())
            }
            listed => listed,
        }
    }

    fn url(&self, api_version: &str, rest: &str) -> String {
        format!("{}/namespaces/{}/{rest}", base_url(api_version), encoded(self.namespace))
    }

    fn link(&mut self, child: &Metadata) {
        for owner in &child.owner_references {
            self.survey.children.entry(owner.uid.clone()).or_default().push(child.uid.clone());
        }
    }
}
