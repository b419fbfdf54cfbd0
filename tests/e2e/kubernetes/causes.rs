//! Each root cause, with its status line and its whole message.

use rustix::process::Signal;

use super::kubelet::*;
use super::tap::{Tap, Treatment};
use super::*;

const GOES_ON: &str = "It stays in the stack, and the next `pulumi up` goes on from here.";
const PULL: &str = r#"failed to pull and unpack image "registry.example/shop:v2": "#;

/// `happen` is given the pods. In `lines`, POD stands for the first one's name.
fn assert_diagnosis(pod: Json, count: usize, happen: impl Fn(&Stack, &[Json]), brief: &str, lines: &[&str]) {
    let stack = stack(json!({"web": until_healthy(workload("Deployment", pod))}));
    let mut up = stack.start_up();
    let pods = stack.pods(count, "shop:v2");
    happen(&stack, &pods);
    up.until_it_says(&format!(" 0/3 available: {brief}")).signal(Signal::INT).finish().fails();
    let lines = lines.join("\n  ").replace("POD ", &format!("{} ", pods.first().map_or("", name_of)));
    assert_eq!(
        stack.stored_error(),
        format!("Deployment shop/web has 0 of 3 replicas available\n  {lines}\n{GOES_ON}")
    );
}

/// The event comes first, so that no look sees the status without it.
fn assert_of_status(status: Json, event: Option<(&str, &str)>, brief: &str, lines: &[&str]) {
    let happen = |stack: &Stack, pods: &[Json]| {
        event.iter().for_each(|(reason, message)| stack.warn_of(pods, reason, message));
        stack.report(pods, &status);
    };
    assert_diagnosis(json!({}), 3, happen, brief, lines);
}

#[test]
fn an_image_that_is_not_found() {
    needs!("kubernetes");
    let event = format!(r#"Failed to pull image "shop:v2": rpc error: code = NotFound desc = {PULL}not found"#);
    assert_of_status(
        waiting("ImagePullBackOff", r#"Back-off pulling image "shop:v2""#),
        Some(("Failed", &event)),
        r#"image "shop:v2" not found"#,
        &[&format!(r#"3 pods: container "web" cannot pull image "shop:v2": {PULL}not found"#)],
    );
}

#[test]
fn a_registry_that_refuses_and_whose_token_is_not_shown() {
    needs!("kubernetes");
    let why = |query| format!("{PULL}GET https://registry.example/blob?{query} 401 Unauthorized");
    let advice = "Check its name and the pod's imagePullSecrets.";
    assert_of_status(
        waiting("ErrImagePull", &why("token=hunter2")),
        None,
        r#"access to image "shop:v2" denied"#,
        &[&format!(r#"3 pods: container "web" cannot pull image "shop:v2": {}. {advice}"#, why("…"))],
    );
}

#[test]
fn a_container_that_runs_out_of_memory() {
    needs!("kubernetes");
    assert_of_status(
        crashing(json!({"exitCode": 137, "reason": "OOMKilled"})),
        None,
        r#"container "web" is crashing: out of memory"#,
        &[
            r#"3 pods: container "web" is crashing (CrashLoopBackOff): it ran out of memory (OOMKilled, exit code 137), 6 restarts"#,
            "more: kubectl logs -n shop POD -c web --previous",
        ],
    );
}

#[test]
fn an_init_container_that_crashes() {
    needs!("kubernetes");
    let mut status = waiting("PodInitializing", "");
    let init = crashing(json!({"exitCode": 2, "reason": "Error"}))["containerStatuses"][0].take();
    status["initContainerStatuses"] = json!([with(init, json!({"name": "migrate"}))]);
    assert_diagnosis(
        json!({"initContainers": [{"name": "migrate", "image": "shop:v2"}]}),
        3,
        |stack, pods| stack.report(pods, &status),
        r#"init container "migrate" is crashing: exit code 2"#,
        &[
            r#"3 pods: init container "migrate" is crashing (CrashLoopBackOff): exit code 2, 6 restarts"#,
            "more: kubectl logs -n shop POD -c migrate --previous",
        ],
    );
}

#[test]
fn a_secret_that_a_variable_needs() {
    needs!("kubernetes");
    let why = r#"secret "db" not found"#;
    let line = format!(r#"3 pods: container "web" cannot start: {why}"#);
    assert_of_status(waiting("CreateContainerConfigError", why), None, why, &[&line]);
}

#[test]
fn a_config_map_that_a_volume_needs() {
    needs!("kubernetes");
    let why = r#"configmap "settings" not found"#;
    let event = format!(r#"MountVolume.SetUp failed for volume "etc" : {why}"#);
    let line = format!("3 pods: a volume cannot be mounted: {why}");
    assert_of_status(waiting("ContainerCreating", ""), Some(("FailedMount", &event)), why, &[&line]);
}

#[test]
fn a_readiness_probe_that_fails() {
    needs!("kubernetes");
    let probe = |address| format!("Readiness probe failed: dial tcp {address}:80: connection refused");
    let happen = |stack: &Stack, pods: &[Json]| {
        for (index, pod) in pods.chunks(1).enumerate() {
            stack.warn_of(pod, "Unhealthy", &probe(format!("192.0.2.{index}")));
        }
        let mut pods = pods.to_vec();
        for (index, pod) in pods.iter_mut().enumerate() {
            let running = container("web", json!({"state": {"running": {}}}));
            pod["status"] =
                json!({"phase": "Running", "podIP": format!("192.0.2.{index}"), "containerStatuses": [running]});
            pod["metadata"]["resourceVersion"].take();
        }
        stack.write("pods", json!({"apiVersion": "v1", "kind": "List", "items": pods}).to_string());
        stack.kubectl(&["replace", "--subresource=status", "-f", "pods"]).ok();
    };
    let probe = probe("POD_IP".to_owned());
    assert_diagnosis(
        json!({}),
        3,
        happen,
        &probe,
        &[&format!(r#"3 pods: container "web" is running but not ready: {probe}"#)],
    );
}

#[test]
fn a_liveness_probe_that_kills() {
    needs!("kubernetes");
    let probe = "Liveness probe failed: HTTP probe failed with statuscode: 404";
    assert_of_status(
        crashing(json!({"exitCode": 143, "reason": "Error"})),
        Some(("Unhealthy", probe)),
        r#"container "web" is crashing: Liveness probe failed"#,
        &[
            &format!(
                r#"3 pods: container "web" is crashing (CrashLoopBackOff): it is killed because of its probe ({probe}), 6 restarts"#
            ),
            "more: kubectl logs -n shop POD -c web --previous",
        ],
    );
}

#[test]
fn pods_that_no_node_fits() {
    needs!("kubernetes");
    let message =
        "0/2 nodes are available: 2 Insufficient cpu. preemption: 0/2 nodes are available: 2 No victims found.";
    let status = json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]});
    assert_diagnosis(
        json!({"nodeName": ""}),
        3,
        |stack, pods| stack.report(pods, &status),
        "no node fits: 2 Insufficient cpu",
        &["3 pods: cannot be scheduled: 0/2 nodes are available: 2 Insufficient cpu"],
    );
}

#[test]
fn a_claim_whose_class_does_not_exist() {
    needs!("kubernetes");
    let spec = json!({"storageClassName": "fast", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec});
    let why = r#"claim "data" is not bound: storage class "fast" not found"#;
    assert_diagnosis(
        json!({"nodeName": "", "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}),
        3,
        |stack, _| stack.apply(claim.clone()),
        why,
        &[&format!("3 pods: {why}")],
    );
}

#[test]
fn pods_that_a_quota_or_an_admission_check_refuses() {
    needs!("kubernetes");
    let quota = "exceeded quota: tiny, requested: pods=1, used: pods=0, limited: pods=0";
    let admission = r#"violates PodSecurity "baseline:latest": host namespaces (hostPID=true)"#;
    for (kind, why) in [("Deployment", quota), ("StatefulSet", admission)] {
        let stack = stack(json!({"web": until_healthy(workload(kind, json!({"hostPID": true})))}));
        if why == quota {
            stack.kubectl(&["create", "quota", "tiny", "--hard=pods=0"]).ok();
            eventually("the quota", || stack.live("quota/tiny")["status"].get("used").map(drop));
        } else {
            stack.kubectl(&["label", "namespace", &stack.name, "pod-security.kubernetes.io/enforce=baseline"]).ok();
        }
        stack.start_up().until_it_says(&format!("0/3 available: {why}")).signal(Signal::INT).finish().fails();
        let cause = format!("{kind} web: its pods are refused: {why}");
        assert_eq!(
            stack.stored_error(),
            format!("{kind} shop/web has 0 of 3 replicas available\n  {cause}\n{GOES_ON}")
        );
    }
}

#[test]
fn a_crash_shows_its_log_which_is_redacted_and_never_stored() {
    needs!("kubernetes");
    let mut web = until_healthy(workload("Deployment", json!({})));
    web["properties"]["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "A", "value": secret("swordfish")}]);
    web["properties"]["readyTimeout"] = json!(1);
    let stack = stack(json!({"web": web}));
    let log = "starting\n\x1b[31mFATAL\x1b[0m: the password swordfish is wrong\n";
    let tap = Tap::start(&stack, |line| match line.contains("/log?container=web&previous=true") {
        true => Treatment::Answer(log.to_owned()),
        false => Treatment::Pass,
    });
    stack.up().fails();
    let pods = stack.pods(3, "shop:v2");
    stack.report(&pods, &crashing(json!({"exitCode": 1, "reason": "Error", "message": "no database"})));
    let pod = name_of(&pods[0]);
    let run = stack
        .up()
        .fails()
        .says(&format!("the last log lines of {pod}:\n      starting\n      FATAL: the password [secret] is wrong"));
    run.says(&format!("the termination message of {pod}:\n      no database")).never_says("swordfish");
    assert_eq!(
        stack.stored_error(),
        format!(
            "Deployment shop/web has 0 of 3 replicas available\n  \
             3 pods: container \"web\" is crashing (CrashLoopBackOff): exit code 1, 6 restarts\n  \
             more: kubectl logs -n shop {pod} -c web --previous\n{GOES_ON}"
        )
    );
    stack.stored().never_says("FATAL").never_says("no database");

    stack.configure("podLogs", "false");
    stack.up().fails().says("is crashing").never_says("FATAL");
    assert_eq!(tap.count("/log?"), 1);
    stack.pulumi(&["destroy", "--yes", "--refresh"]).ok().says("left it unfinished").never_says("goes on from here");
}

#[test]
fn a_failed_job_names_its_pod_and_how_to_run_it_again() {
    needs!("kubernetes");
    let pod =
        json!({"nodeName": "node", "restartPolicy": "Never", "containers": [{"name": "web", "image": "shop:v2"}]});
    let spec = json!({"backoffLimit": 0, "template": {"spec": pod}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "web"}, "spec": spec});
    let stack = stack(json!({"web": until_healthy(job)}));
    let ended = |phase, code| json!({"phase": phase, "containerStatuses": [container("web", json!({"state": {"terminated": {"exitCode": code}}}))]});
    let mut up = stack.start_up();
    let pods = stack.pods(1, "shop:v2");
    stack.report(&pods, &ended("Failed", 3));
    up.finish().fails();
    let pod = name_of(&pods[0]);
    // The controller says FailureTarget a moment before it says Failed.
    assert_eq!(
        stack.stored_error().replace("FailureTarget", "Failed"),
        format!(
            "Job shop/web has failed\n  \
             Failed is True (BackoffLimitExceeded: Job has reached the specified backoff limit); \
             readyConditions[0] waits for the object to be healthy by the built-in rule\n  \
             pod {pod}: container \"web\" has failed: exit code 3\n  \
             more: kubectl logs -n shop {pod} -c web\n\
             It stays in the stack. A failed Job never runs again. To run a new one: \
             kubectl delete job -n shop web && pulumi up --refresh"
        )
    );

    stack.kubectl(&["delete", "job", "-n", &stack.name, "web"]).ok();
    let mut up = stack.start(&["up", "--yes", "--refresh"]);
    up.until_it_says("waiting for");
    let new = eventually("a new pod", || Some(stack.pods(1, "shop:v2")).filter(|new| name_of(&new[0]) != pod));
    stack.report(&new, &ended("Succeeded", 0));
    up.finish().ok();
}

#[test]
fn a_terminating_namespace_names_what_holds_it() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    let name = format!("{}-held", stack.name);
    stack.program["resources"]["it"] =
        resource(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}, "readyTimeout": 1}));
    stack.up().ok();
    let metadata = json!({"name": "w", "namespace": name, "finalizers": ["ready.example/hold"]});
    stack.apply(json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": metadata}));
    stack.destroy().fails();
    stack.kubectl(&["wait", "namespace", &name, "--for=condition=NamespaceFinalizersRemaining", "--timeout=5m"]).ok();
    stack.destroy().fails().says(&format!(
        "\n      Some content in the namespace has finalizers remaining: ready.example/hold in 1 resource instances; \
         Some resources are remaining: widgets.ready.example has 1 resource instances; \
         the finalizer kubernetes holds Namespace {name}, which is terminating\
         \n      the finalizer ready.example/hold holds widgets.ready.example/w, which is terminating\
         \n    A delete waits as long as"
    ));
    stack
        .kubectl(&["patch", "-n", &name, "widget/w", "--type=merge", "-p", r#"{"metadata": {"finalizers": null}}"#])
        .ok();
    eventually("it to go", || stack.destroy().succeeded.then_some(()));
}
