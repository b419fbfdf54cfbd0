//! Traces objects through surveys and readings that are written out here.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use super::cause::{Run, Severity};
use super::deleted::DeletedPods;
use super::evidence::{Errand, Evidence};
use super::logs::{LogSource, Logs, is_kubelets_complaint};
use super::pods::cause_of;
use super::probes::set_output_apart;
use super::report::Diagnosis;
use super::tracer::Tracer;
use crate::condition::{Criteria, Judgement, Snapshot};
use crate::kubernetes::survey::{Answer, Pod, Reading, Readings, Request, Survey};

/// What has been read of a cluster. The namespace `shop` has been surveyed.
struct Seen {
    readings: Readings,
    surveys: BTreeMap<String, Arc<Survey>>,
    since: Instant,
}

impl Seen {
    fn new(survey: Survey) -> Self {
        let surveys = [("shop".to_owned(), Survey { has_pods: true, ..survey }.into())].into();
        Self { readings: Readings::default(), surveys, since: Instant::now() }
    }

    fn answer(&self, url: &str, found: Json) {
        let slot = self.readings.of(&Request { url: url.to_owned(), is_for_metadata: false });
        slot.store(Reading { taken: Instant::now(), answer: Answer::Found(found) });
    }

    fn tracer(&self) -> Tracer<'_> {
        Tracer::new(Evidence::new(&self.readings, &self.surveys, self.since, Duration::ZERO), None)
    }
}

fn object(api_version: &str, kind: &str, spec: Json) -> Json {
    let metadata = json!({"name": "web", "namespace": "shop", "uid": kind});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": {}})
}

fn pod(restart_policy: &str, ready: &str, containers: Json) -> Pod {
    let mut pod = object("v1", "Pod", json!({"restartPolicy": restart_policy, "nodeName": "one"}));
    let conditions = json!([{"type": "Ready", "status": ready}]);
    pod["status"] = json!({"phase": "Running", "conditions": conditions, "containerStatuses": containers});
    Pod::deserialize(pod).unwrap()
}

#[test]
fn a_container_that_succeeded_at_its_second_try_is_not_stuck() {
    let containers = json!([
        {"name": "fetch", "restartCount": 1, "state": {"terminated": {"exitCode": 0}}, "lastState": {"terminated": {"exitCode": 1}}},
        {"name": "load", "ready": true},
    ]);
    let cause = cause_of(&pod("OnFailure", "False", containers.clone()), &Survey::empty(None));
    assert!(!cause.is_fault() && cause.brief.starts_with("container \"load\" is still running"), "{}", cause.brief);
    assert!(cause_of(&pod("Always", "False", containers), &Survey::empty(None)).severity == Severity::Stuck);
}

#[test]
fn of_two_containers_that_have_restarted_the_recent_one_is_named() {
    let restarted = |name| json!({"name": name, "ready": true, "lastState": {"terminated": {"exitCode": 4}}});
    let mut pod = pod("Always", "True", json!([restarted("calm"), restarted("flaky")]));
    pod.status.container_statuses[1].has_restarted_lately = true;
    let brief = cause_of(&pod, &Survey::empty(None)).brief;
    assert_eq!(brief, "container \"flaky\" has crashed, and runs again: exit code 4");
}

/// The Secret of a revision whose hook is the Job `web`.
fn revision(phase: &str) -> Json {
    let manifest = object("batch/v1", "Job", json!({})).to_string();
    let hook = json!({"manifest": manifest, "events": ["pre-upgrade"], "last_run": {"phase": phase}});
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(json!({"info": {}, "hooks": [hook]}).to_string().as_bytes()).unwrap();
    let mut secret = object("v1", "Secret", Json::Null);
    secret["type"] = json!("helm.sh/release.v1");
    secret["data"] = json!({"release": STANDARD.encode(STANDARD.encode(zipped.finish().unwrap()))});
    secret
}

#[test]
fn a_pod_that_has_gone_is_blamed_only_if_its_hook_or_job_has_not_succeeded() {
    let (mut survey, mut job) = (Survey::empty(None), object("batch/v1", "Job", json!({})));
    survey.pods.insert("Pod".to_owned(), pod("Never", "False", json!([{"name": "main"}])));
    survey.owners.insert("Job".to_owned(), Arc::new(Deserialize::deserialize(&job).unwrap()));
    survey.children.insert("Job".to_owned(), vec!["Pod".to_owned()]);
    let (before, after, mut deleted) = (Seen::new(survey), Seen::new(Survey::empty(None)), DeletedPods::default());
    let mut count = |seen: &Seen, root: &Json| deleted.stand_in(root, seen.tracer().trace(root, false)).len();

    assert_eq!(count(&before, &revision("Running")), 1);
    assert_eq!(["Running", "Succeeded", "Failed"].map(|phase| count(&after, &revision(phase))), [0, 0, 1]);

    assert_eq!((count(&before, &job), count(&after, &job)), (1, 1));
    job["status"]["conditions"] = json!([{"type": "Complete", "status": "True"}]);
    assert_eq!(count(&after, &job), 0);
}

#[test]
fn the_back_ends_of_a_service_do_not_hide_what_its_load_balancer_says() {
    let mut survey = Survey::empty(None);
    let event = json!({"involvedObject": {}, "reason": "SyncLoadBalancerFailed", "message": "no subnet"});
    survey.events.insert("Service".to_owned(), vec![Deserialize::deserialize(event).unwrap()]);
    let seen = Seen::new(survey);
    let mut service = object("v1", "Service", json!({"type": "LoadBalancer", "selector": {"app": "web"}}));
    assert!(seen.tracer().trace(&service, false).is_empty());
    service["status"]["loadBalancer"] = json!({"ingress": [{"ip": "192.0.2.1"}]});
    let traces = seen.tracer().trace(&service, false);
    assert!(traces[0].cause.sentence.starts_with("no pod has the labels"));
    assert_eq!(seen.tracer().events_beside(&traces, &service).len(), 1);
}

fn api_service(namespace: &str) -> Json {
    object("apiregistration.k8s.io/v1", "APIService", json!({"service": {"name": "web", "namespace": namespace}}))
}

#[test]
fn a_path_says_where_it_leaves_the_namespace() {
    let (seen, mut service) =
        (Seen::new(Survey::empty(None)), object("v1", "Service", json!({"type": "LoadBalancer"})));
    for (namespace, path) in [("shop", "Service web"), ("edge", "Service edge/web")] {
        service["metadata"]["namespace"] = json!(namespace);
        seen.answer(&format!("/api/v1/namespaces/{namespace}/services?limit=1000"), json!({"items": [service]}));
        assert_eq!(seen.tracer().trace(&api_service(namespace), false)[0].path, [path]);
    }
}

fn reads_for(seen: &Seen, root: &Json) -> Vec<Request> {
    let mut tracer = seen.tracer();
    tracer.trace(root, false);
    let errands = tracer.evidence.due.into_iter().map(|due| due.errand);
    errands.filter_map(|errand| if let Errand::Read(request) = errand { Some(request) } else { None }).collect()
}

#[test]
fn a_namespace_in_a_reference_cannot_change_the_address() {
    let seen = Seen::new(Survey::empty(None));
    let lists = |namespace| reads_for(&seen, &api_service(namespace)).iter().any(|it| it.url.contains("/services"));
    assert!(lists("edge") && !lists(".."));
}

#[test]
fn the_schemas_of_linked_definitions_are_not_read() {
    let seen = Seen::new(Survey::empty(None));
    seen.answer("/apis", json!({"groups": [{"versions": [{"groupVersion": "apiextensions.k8s.io/v1"}]}]}));
    let resources = json!([{"name": "customresourcedefinitions", "kind": "CustomResourceDefinition"}]);
    seen.answer("/apis/apiextensions.k8s.io/v1", json!({"resources": resources}));
    let mut flux = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", json!({}));
    flux["status"]["inventory"] =
        json!({"entries": [{"id": "_a.b.example_apiextensions.k8s.io_CustomResourceDefinition"}]});
    let reads = reads_for(&seen, &flux);
    assert!(reads.iter().find(|it| it.url.contains("/customresourcedefinitions?")).unwrap().is_for_metadata);
}

#[test]
fn a_missing_issuer_leads_to_the_cluster_issuer_of_its_name() {
    let (seen, base) = (Seen::new(Survey::empty(None)), "/apis/cert-manager.io/v1");
    let resources = json!([{"name": "issuers", "kind": "Issuer", "namespaced": true}, {"name": "clusterissuers", "kind": "ClusterIssuer"}]);
    seen.answer(base, json!({"resources": resources}));
    seen.answer(&format!("{base}/namespaces/shop/issuers?limit=1000"), json!({"items": []}));
    seen.answer(&format!("{base}/clusterissuers?limit=1000"), json!({"items": [{"metadata": {"name": "corp"}}]}));
    let cause = |name| {
        let certificate = object("cert-manager.io/v1", "Certificate", json!({"issuerRef": {"name": name}}));
        seen.tracer().trace(&certificate, false).remove(0).cause.sentence
    };
    assert!(cause("corp").ends_with("but a ClusterIssuer has that name; give the reference kind: ClusterIssuer"));
    assert_eq!(cause("other"), "it does not exist");
}

#[test]
fn the_kubelets_odd_words_are_put_plainly() {
    let brief = |state: Json, event: &str| {
        let mut pod = pod("Always", "False", json!([{"name": "web", "restartCount": 1, "state": state}]));
        pod.spec.containers.push(Deserialize::deserialize(json!({"name": "web"})).unwrap());
        let event = json!({"involvedObject": {"fieldPath": "spec.containers{web}"}, "message": event});
        let mut survey = Survey::empty(None);
        survey.events.insert("Pod".to_owned(), vec![Deserialize::deserialize(event).unwrap()]);
        cause_of(&pod, &survey).brief
    };
    assert_eq!(
        brief(json!({}), "Readiness probe errored: strconv.Atoi: parsing \"http\": invalid syntax"),
        "Readiness probe names the port \"http\", but no port of the container has that name"
    );
    assert!(brief(json!({"terminated": {"exitCode": 0}}), "").ends_with("exit code 0, but it must keep running"));
    let message = "runc create failed: unable to start container process: exec: \"bash\": not found";
    assert_eq!(
        brief(json!({"waiting": {"reason": "RunContainerError", "message": message}}), ""),
        "\"bash\": not found"
    );
}

#[test]
fn a_pod_that_seems_to_be_starting_comes_with_what_the_role_may_not_list() {
    let mut survey = Survey::empty(None);
    survey.pods.insert("Pod".to_owned(), pod("Always", "False", json!([{"name": "web"}])));
    survey.children.insert("ReplicaSet".to_owned(), vec!["Pod".to_owned()]);
    let (seen, set, mut diagnosis) =
        (Seen::new(survey), object("apps/v1", "ReplicaSet", json!({})), Diagnosis::default());
    diagnosis.set_causes(seen.tracer().trace(&set, false), Vec::new());
    diagnosis.forbidden.insert("events".to_owned());
    let notes = diagnosis.explain(Criteria::healthy().judge(&Snapshot::of(&set)), Some(&set)).notes.join("\n");
    assert!(notes.contains("not ready yet") && notes.ends_with("this user may not list events"), "{notes}");
}

#[test]
fn what_a_probes_command_prints_is_taken_out_of_its_event() {
    let split = |probe: Json, message: &str| {
        let mut pod = pod("Always", "False", json!([]));
        pod.spec.containers.push(Deserialize::deserialize(json!({"name": "web", "livenessProbe": probe})).unwrap());
        let event = json!({"involvedObject": {"fieldPath": "spec.containers{web}"}, "message": message});
        let mut event = Deserialize::deserialize(event).unwrap();
        set_output_apart(&mut event, Some(&pod).filter(|_| !probe.is_null()));
        (event.message.strip_prefix("Liveness probe ").unwrap().to_owned(), event.output)
    };
    let (exec, http) = (json!({"exec": {"command": ["check"]}}), json!({"httpGet": {}}));
    for (probe, message, kept, output) in [
        (&exec, "failed: no quorum\n", "failed: its command does not exit with 0", "no quorum"),
        (&exec, "failed: command timed out: \"check -pw\"", "failed: its command takes longer than timeoutSeconds", ""),
        (&exec, "failed: command \"check\" timed out", "failed: its command takes longer than timeoutSeconds", ""),
        (&Json::Null, "failed: no quorum", "failed", ""),
        (&http, "failed: statuscode: 404", "failed: statuscode: 404", ""),
        (&http, "warning: Probe terminated redirects, Response body: hello", "warning: Probe terminated redirects", ""),
    ] {
        assert_eq!(split(probe.clone(), &format!("Liveness probe {message}")), (kept.to_owned(), output.to_owned()));
    }
    assert_eq!(split(exec, "(combined from similar events): Liveness probe failed: no quorum").1, "no quorum");
}

#[test]
fn a_containers_secrets_are_those_of_its_variables_and_of_the_pods_volumes() {
    let env =
        json!([{"valueFrom": {"secretKeyRef": {"name": "a"}}}, {"valueFrom": {"configMapKeyRef": {"name": "x"}}}]);
    let containers = json!([
        {"name": "web", "env": env, "envFrom": [{"secretRef": {"name": "b"}}]},
        {"name": "other", "envFrom": [{"secretRef": {"name": "y"}}]},
    ]);
    let volumes = json!([
        {"secret": {"secretName": "c"}},
        {"projected": {"sources": [{"secret": {"name": "d"}}, {"configMap": {"name": "z"}}]}},
        {"projected": {"sources": null}},
    ]);
    let pod = Pod::deserialize(json!({"spec": {"containers": containers, "volumes": volumes}})).unwrap();
    assert_eq!(Vec::from_iter(pod.secret_names("web")), ["a", "b", "c", "d"]);
}

#[test]
fn a_pod_is_not_stuck_on_a_secret_that_has_arrived() {
    let waiting = json!({"reason": "CreateContainerConfigError", "message": "secret \"database\" not found"});
    let cause_beside = |secret: &str| {
        let mut survey = Survey::empty(None);
        survey.pods.insert("Pod".to_owned(), pod("Always", "False", json!([{"state": {"waiting": waiting}}])));
        let seen = Seen::new(survey);
        let request = Request { url: "/api/v1/namespaces/shop/secrets?limit=1000".to_owned(), is_for_metadata: true };
        let answer = Answer::Found(json!({"items": [{"metadata": {"name": secret}}]}));
        seen.readings.of(&request).store(Reading { taken: Instant::now(), answer });
        seen.tracer().trace(&object("v1", "Pod", json!({})), false).remove(0).cause
    };
    let (arrived, misspelt) = (cause_beside("database"), cause_beside("databse"));
    assert!(!arrived.is_fault() && arrived.brief.starts_with("its Secret database exists by now"));
    assert!(misspelt.severity == Severity::Stuck && misspelt.brief.ends_with("not found; did you mean databse?"));
}

#[test]
fn a_failing_probe_does_not_hide_the_first_crash() {
    let status = json!({"name": "web", "restartCount": 1, "lastState": {"terminated": {"exitCode": 4}}});
    let (mut pod, mut survey) = (pod("Always", "False", json!([status])), Survey::empty(None));
    pod.spec.containers.push(Deserialize::deserialize(json!({"name": "web"})).unwrap());
    let event =
        json!({"involvedObject": {"fieldPath": "spec.containers{web}"}, "message": "Readiness probe failed: no"});
    survey.events.insert("Pod".to_owned(), vec![Deserialize::deserialize(event).unwrap()]);
    let sentence = cause_of(&pod, &survey).sentence;
    assert!(sentence.ends_with("Readiness probe failed: no; it has crashed once: exit code 4"), "{sentence}");
}

#[test]
fn an_event_does_not_hide_what_is_seen_now() {
    let event = json!({"involvedObject": {}, "reason": "ClusterIPNotAllocated", "message": "repairing"});
    let mut diagnosis = Diagnosis::default();
    diagnosis.set_causes(Vec::new(), vec![&Deserialize::deserialize(event).unwrap()]);
    let judgement = Judgement::pending("an answer", "it answers 404 Not Found");
    let explained = diagnosis.explain(judgement, Some(&object("v1", "Service", json!({}))));
    let cause = explained.wording.unwrap().cause.unwrap();
    assert_eq!(cause, "Warning event ClusterIPNotAllocated: repairing; it answers 404 Not Found");
}

#[test]
fn the_kubelets_complaint_is_told_from_a_containers_line() {
    assert!(is_kubelets_complaint(r#"failed to try resolving symlinks in path "/var/log/pods/web/1.log": lstat"#));
    assert!(!is_kubelets_complaint("failed to open log file /app.log\n"));
}

#[test]
fn a_restarted_containers_first_lines_do_not_replace_those_of_its_crash() {
    let (namespace, pod, container, secrets) = Default::default();
    let live = LogSource { namespace, pod, container, secrets, run: Run::Running };
    let (crashed, mut logs) = (LogSource { run: Run::Ended, ..live.clone() }, Logs::default());
    logs.keep(&live, vec!["starting".to_owned()]);
    assert!(logs.lacks(&crashed) && logs.last_read(&crashed).is_none());
    assert_eq!(logs.lines(&crashed).unwrap(), ["starting"]);
    logs.keep(&crashed, vec!["fault".to_owned()]);
    logs.keep(&live, vec!["starting".to_owned()]);
    assert_eq!([&crashed, &live].map(|source| logs.lines(source).unwrap()), [["fault"], ["starting"]]);
}
