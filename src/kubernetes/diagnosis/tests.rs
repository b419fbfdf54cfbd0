//! Traces objects through surveys and readings that are written out here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use super::cause::Severity;
use super::evidence::Evidence;
use super::pods::cause_of;
use super::tracer::Tracer;
use crate::kubernetes::survey::{Pod, Readings, Survey};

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
