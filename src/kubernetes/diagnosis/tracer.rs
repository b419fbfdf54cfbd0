//! Follows every link from an object that is not ready, down to the deepest causes. It makes no request itself.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;

use super::cause::{Cause, Severity};
use super::claims::why_unbound;
use super::collections::Collection;
use super::evidence::Evidence;
use super::lacking::Lacking;
use super::missing::near_name;
use super::owners::Descendants;
use super::pods::{cause_of, why_still_there};
use super::progress::Progress;
use super::search::is_owned_by;
use super::trace::{Trace, TracedPod, label};
use crate::condition::Criteria;
use crate::condition::health::{Link, Rules, has_rule, links_of, tells_health};
use crate::kubernetes::health::Facts;
use crate::kubernetes::helm::{is_revision, unfinished_hooks};
use crate::kubernetes::object;
use crate::kubernetes::survey::{Claim, Event, Owner, Pod, Survey};

const MAX_DEPTH: usize = 6;
/// The most linked objects that one pass judges, and the most that it goes on from.
const MAX_JUDGED: usize = 2000;
const MAX_FOLLOWED: usize = 25;
const MAX_SEARCHES: usize = 10;
const MAX_NODES: usize = 3;
const HAVE_CLUSTER_WIDE_TWINS: [&str; 2] = ["Issuer", "SecretStore"];

pub struct Tracer<'a> {
    pub evidence: Evidence<'a>,
    own_rules: Option<Arc<Rules>>,
    /// By uid, or for a missing object by its kind and name.
    visited: HashSet<String>,
    followed: usize,
    searches: usize,
    nodes: HashSet<String>,
    /// The uids of the pods in `traces`.
    pods: HashSet<String>,
    /// The path to the object that is being visited.
    path: Vec<String>,
    traces: Vec<Trace>,
    /// How many pods of the earlier revisions of the first object are ready, if it has such revisions.
    pub still_serving: Option<usize>,
}

impl<'a> Tracer<'a> {
    pub fn new(evidence: Evidence<'a>, own_rules: Option<Arc<Rules>>) -> Self {
        let (visited, followed, searches, nodes, pods, path, traces, still_serving) = Default::default();
        Self { evidence, own_rules, visited, followed, searches, nodes, pods, path, traces, still_serving }
    }

    /// With `is_ready`, only its own pods are looked at.
    pub fn trace(&mut self, root: &Json, is_ready: bool) -> Vec<Trace> {
        self.visited.extend(object::uid(root).map(str::to_owned));
        if is_ready {
            self.owned_pods(root);
        } else if is_revision(root) {
            self.hooks(root);
        } else {
            self.go_on_from(root);
            self.unbound_claim(root);
            self.maker_of_secret(object::namespace(root).filter(|_| is_kind(root, "Secret")), object::name(root));
        }
        self.pods.clear();
        std::mem::take(&mut self.traces)
    }

    /// The object's own events, unless its traces tell more. What is behind a link does not say why the object's own
    /// controller fails, such as the one that makes a Service's load balancer.
    pub fn events_beside(&mut self, traces: &[Trace], root: &Json) -> &'a [Event] {
        let is_own = |trace: &Trace| trace.pod.as_ref().map_or(trace.path.is_empty(), |pod| pod.is_owned);
        if traces.iter().any(is_own) && !is_kind(root, "Service") { &[] } else { self.events_of(root) }
    }

    fn events_of(&mut self, object: &Json) -> &'a [Event] {
        // Events about an object without a namespace go to the default one.
        let survey = self.evidence.survey(object::namespace(object).unwrap_or("default"));
        survey.zip(object::uid(object)).map_or(&[], |(survey, uid)| survey.events_of(uid))
    }

    fn go_on_from(&mut self, holder: &Json) {
        let before = self.traces.len();
        self.owned_pods(holder);
        self.back_ends(holder);
        let mut links = links_of(self.own_rules.as_deref(), holder);
        // Requests are few, so they go first to the kinds that can be unhealthy.
        links.sort_by_cached_key(|Link { group, kind, .. }| {
            group.as_ref().is_some_and(|group| !group.is_empty() && !has_rule(None, &format!("{group}/v1"), kind))
                || ["ConfigMap", "Secret", "ServiceAccount"].contains(&kind.as_str())
        });
        links.iter().take(MAX_JUDGED).for_each(|link| self.follow(link, holder).unwrap_or_default());
        if self.traces.len() == before && self.searches < MAX_SEARCHES {
            self.searches += 1;
            for (collection, namespace) in self.evidence.search_for_children(holder) {
                self.visit_children(holder, &collection, namespace.as_deref());
            }
        }
    }

    fn visit_children(&mut self, holder: &Json, collection: &Collection, namespace: Option<&str>) {
        let Some(listed) = self.evidence.list(collection, namespace) else { return };
        listed.items().iter().filter(|child| is_owned_by(child, holder)).for_each(|child| self.visit(child, holder));
    }

    fn follow(&mut self, link: &Link, holder: &Json) -> Option<()> {
        let collection = self.evidence.collection(link.group.as_deref(), &link.kind, holder["apiVersion"].as_str()?)?;
        let namespace = link.namespace.as_deref().filter(|_| collection.is_namespaced);
        // No namespace has a dot, and `..` would lead to another address.
        namespace.is_none_or(|it| !it.contains('.')).then_some(())?;
        let Some(name) = &link.name else {
            self.visit_children(holder, &collection, namespace);
            return Some(());
        };
        (namespace.is_some() || !collection.is_namespaced).then_some(())?;
        let listed = self.evidence.list_with(&collection, namespace, name)?;
        if let Some(linked) = listed.items().iter().find(|item| object::name(item) == name) {
            self.visit(linked, holder);
            return Some(());
        }
        let label = label(&link.kind, namespace.filter(|it| Some(*it) != object::namespace(holder)), name);
        if self.followed < MAX_FOLLOWED && self.visited.insert(label.clone()) {
            self.followed += 1;
            let near = near_name(listed.items(), name).map(|near| format!("; did you mean {near}?"));
            let hint = self.cluster_wide_twin(link, holder).or(near).unwrap_or_default();
            let before = self.traces.len();
            self.path.push(label);
            self.maker_of_secret(namespace.filter(|_| link.kind == "Secret"), name);
            if self.traces.len() == before {
                self.report(Cause::plain(Severity::Faulty, format!("it does not exist{hint}")));
            }
            self.path.pop();
        }
        Some(())
    }

    fn maker_of_secret(&mut self, namespace: Option<&str>, name: &str) {
        if let Some(maker) = namespace.and_then(|namespace| self.evidence.maker_of_secret(namespace, name)) {
            self.visit(&maker, &maker);
        }
    }

    /// A hint, if the reference has only left out its kind.
    fn cluster_wide_twin(&mut self, link: &Link, holder: &Json) -> Option<String> {
        let kind = HAVE_CLUSTER_WIDE_TWINS.contains(&link.kind.as_str()).then(|| format!("Cluster{}", link.kind))?;
        let collection = self.evidence.collection(link.group.as_deref(), &kind, holder["apiVersion"].as_str()?)?;
        let listed = self.evidence.list(&collection, None)?;
        listed.items().iter().find(|item| Some(object::name(item)) == link.name.as_deref())?;
        Some(format!(", but a {kind} has that name; give the reference kind: {kind}"))
    }

    /// Goes on from a linked object unless it is healthy, and blames it if nothing behind it has a fault.
    fn visit(&mut self, linked: &Json, holder: &Json) {
        let has_room = self.path.len() < MAX_DEPTH && self.followed < MAX_FOLLOWED && self.visited.len() < MAX_JUDGED;
        let uid = object::uid(linked).unwrap_or_default().to_owned();
        if !has_room || !self.visited.insert(uid) {
            return;
        }
        let tells_health = tells_health(self.own_rules.as_deref(), linked);
        let facts = Facts::of_saved(linked, self.own_rules.clone());
        let judgement = Criteria::healthy().judge(&facts.added_to(object::snapshot_of(linked, false)));
        let fact = judgement.unmet().next().filter(|_| tells_health).map(|finding| finding.brief().0);
        // A Service is healthy whatever its pods do, and an object that tells nothing may have something behind it.
        let may_hide_more = is_kind(linked, "Service") || (!tells_health && linked["status"].is_object());
        if fact.is_none() && !may_hide_more {
            return;
        }
        self.followed += usize::from(fact.is_some());
        let elsewhere =
            object::namespace(linked).filter(|own| object::namespace(holder).is_some_and(|other| other != *own));
        self.path.push(label(linked["kind"].as_str().unwrap_or_default(), elsewhere, object::name(linked)));
        let before = self.traces.len();
        self.go_on_from(linked);
        let is_explained = self.traces[before..].iter().any(|it| it.pod.is_some() || it.cause.is_fault());
        if is_kind(linked, "PersistentVolumeClaim") {
            self.unbound_claim(linked);
        } else if let Some(fact) = fact.filter(|_| !is_explained) {
            self.blame(linked, &fact);
        }
        self.path.pop();
    }

    fn blame(&mut self, linked: &Json, fact: &str) {
        let has_reported = linked["status"].as_object().is_some_and(|status| !status.is_empty()) && !fact.is_empty();
        let event = self.events_of(linked).first().filter(|event| !fact.contains(&event.message));
        let event = event.map(|event| format!("; Warning event {}: {}", event.reason, event.message));
        let severity = if has_reported || event.is_some() { Severity::Faulty } else { Severity::Starting };
        let fact = if fact.is_empty() { "its controller has not seen its last change" } else { fact };
        self.report(Cause::new(severity, fact, fact.to_owned() + &event.unwrap_or_default()));
    }

    fn unbound_claim(&mut self, live: &Json) {
        let claim = is_kind(live, "PersistentVolumeClaim").then(|| Claim::deserialize(live).ok()).flatten();
        if let Some(why) = claim.and_then(|claim| why_unbound(&claim, self.events_of(live))) {
            self.report(Cause::plain(Severity::Faulty, format!("it is not bound: {why}")));
        }
    }

    fn owned_pods(&mut self, holder: &Json) {
        let Ok(owner) = Owner::deserialize(holder) else { return };
        let elsewhere = || self.evidence.namespaces_with_children_of(&owner.metadata.uid);
        for namespace in object::namespace(holder).map_or_else(elsewhere, |own| vec![own]) {
            let Some(survey) = self.evidence.survey(namespace) else { continue };
            let (descendants, before) = (Descendants::of(&owner, survey), self.traces.len());
            // These make the successor of a deleted pod at once.
            let replaces_at_once =
                holder["kind"] == "ReplicaSet" || holder["spec"]["strategy"]["type"] == "RollingUpdate";
            let terminating = descendants.terminating.filter(|_| !replaces_at_once && Progress::of(holder).is_some());
            self.add_descendants(descendants, survey, self.path.is_empty());
            if let Some(pod) = terminating.filter(|_| self.traces.len() == before) {
                let cause = why_still_there(pod, self.evidence.fault_of_node(pod));
                self.report(cause);
            }
        }
    }

    /// The pods of a release's hooks count as its own.
    fn hooks(&mut self, release: &Json) {
        for hook in unfinished_hooks(release).into_iter().take(MAX_FOLLOWED) {
            let Some(survey) = hook.namespace.as_ref().and_then(|it| self.evidence.survey(it)) else { continue };
            if hook.kind == "Pod" {
                let pod = survey.pods.values().find(|pod| pod.metadata.name == hook.name);
                pod.into_iter().for_each(|pod| self.add_pod(pod, &[], survey, true));
            }
            for job in survey.owners.values().filter(|it| it.kind == hook.kind && it.metadata.name == hook.name) {
                self.path.push(label(&hook.kind, None, &hook.name));
                self.add_descendants(Descendants::of(job, survey), survey, true);
                self.path.pop();
            }
        }
    }

    /// The pods that a Service selects, if none of them is ready.
    fn back_ends(&mut self, service: &Json) {
        let has_pods = is_kind(service, "Service") && service["spec"]["type"] != "ExternalName";
        let Some(selector) = service["spec"]["selector"].as_object().filter(|it| has_pods && !it.is_empty()) else {
            return;
        };
        // Its pods are not why a load balancer gives it no address.
        let has_address =
            service["status"]["loadBalancer"]["ingress"].is_array() || service["spec"]["externalIPs"].is_array();
        if self.path.is_empty() && service["spec"]["type"] == "LoadBalancer" && !has_address {
            return;
        }
        let survey = object::namespace(service).and_then(|namespace| self.evidence.survey(namespace));
        let Some(survey) = survey.filter(|survey| survey.has_pods) else { return };
        let is_selected = |pod: &&Pod| {
            let is_running = pod.metadata.deletion_timestamp.is_none() && pod.status.phase != "Failed";
            is_running && selector.iter().all(|(key, value)| pod.metadata.labels.get(key).is_some_and(|it| value == it))
        };
        let mut pods = Vec::from_iter(survey.pods.values().filter(is_selected));
        pods.sort_by_key(|pod| &pod.metadata.name);
        if pods.is_empty() {
            let terms = selector.iter().map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
            let sentence = format!("no pod has the labels that it selects, {}", Vec::from_iter(terms).join(","));
            self.report(Cause::plain(Severity::Faulty, sentence));
        } else if pods.iter().all(|pod| pod.is_unready()) {
            pods.into_iter().for_each(|pod| self.add_pod(pod, &[], survey, false));
        }
    }

    fn add_descendants(&mut self, descendants: Descendants, survey: &Survey, is_owned: bool) {
        self.still_serving = self.still_serving.or(descendants.still_serving.filter(|_| self.path.is_empty()));
        for (via, cause) in descendants.obstacles {
            self.traces.push(Trace { path: [&self.path[..], &via].concat(), pod: None, cause });
        }
        descendants.pods.into_iter().for_each(|(via, pod)| self.add_pod(pod, &via, survey, is_owned));
    }

    fn add_pod(&mut self, pod: &Pod, via: &[String], survey: &Survey, is_owned: bool) {
        if !self.pods.insert(pod.metadata.uid.clone()) {
            return;
        }
        let mut cause = cause_of(pod, survey);
        // A kubelet that reports a fault is alive.
        let may_be_the_node = cause.severity >= Severity::Faulty && pod.is_unready() && !pod.has_ended();
        if may_be_the_node && (self.nodes.len() < MAX_NODES || self.nodes.contains(&pod.spec.node_name)) {
            self.nodes.insert(pod.spec.node_name.clone());
            cause = self.evidence.cause_in_nodes(pod, &cause).unwrap_or(cause);
        }
        let cause = self.evidence.cause_in_lacking(&pod.metadata.namespace, &cause).unwrap_or(cause);
        let (lacking, traced) = (Lacking::named_in(&cause), TracedPod::of(pod, survey.taken, is_owned));
        self.traces.push(Trace { path: [&self.path[..], via].concat(), pod: Some(traced), cause });
        if let Some(Lacking { kind: "Secret", name: secret }) = lacking {
            self.path.push(label("Secret", None, &secret));
            self.maker_of_secret(Some(&pod.metadata.namespace), &secret);
            self.path.pop();
        }
    }

    fn report(&mut self, cause: Cause) {
        self.traces.push(Trace { path: self.path.clone(), pod: None, cause });
    }
}

/// For the kinds of the core group.
fn is_kind(object: &Json, kind: &str) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == kind
}
