//! Root causes with their whole messages, where no real pod is needed or one cannot show them. Most are in `on_the_node`.

use rustix::process::Signal;

use super::kubelet::*;
use super::tap::{Tap, Treatment};
use super::*;

const GOES_ON: &str = "It stays in the stack, and the next `pulumi up` goes on from here.";
const PULL: &str = r#"failed to pull and unpack image "registry.example/shop:v2": "#;

/// `happen` is given the pods. In `lines`, POD stands for the first one's name.
fn assert_diagnosis(happen: impl Fn(&Stack, &[Json]), brief: &str, lines: &[&str]) {
    let stack = stack(json!({"web": until_healthy(workload("Deployment", json!({})))}));
    let mut up = stack.start_up();
    let pods = stack.pods(3, "shop:v2");
    happen(&stack, &pods);
    up.until_it_says(&format!(" 0/3 available: {brief}")).signal(Signal::INT).finish().fails();
    let lines = lines.join("\n  ").replace("POD ", &format!("{} ", pods.first().map_or("", name_of)));
    assert_eq!(
        stack.stored_error(),
        format!("Deployment shop/web has 0 of 3 replicas available\n  {lines}\n{GOES_ON}")
    );
}

#[test]
fn a_registry_that_refuses_and_whose_token_is_not_shown() {
    needs!("kubernetes");
    let why = |query| format!("{PULL}GET https://registry.example/blob?{query} 401 Unauthorized");
    let advice = "Check its name and the pod's imagePullSecrets.";
    assert_diagnosis(
        |stack, pods| stack.report(pods, &waiting("ErrImagePull", &why("token=hunter2"))),
        r#"access to image "shop:v2" denied"#,
        &[&format!(r#"3 pods: container "web" cannot pull image "shop:v2": {}. {advice}"#, why("…"))],
    );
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
    let probe = probe("<pod IP>".to_owned());
    assert_diagnosis(
        happen,
        &probe,
        &[
            &format!(r#"3 pods: container "web" is running but not ready: {probe}"#),
            "more: kubectl logs -n shop POD -c web",
        ],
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
fn a_role_that_may_not_read_logs_is_told() {
    needs!("kubernetes");
    let mut stack = stack(json!({"web": until_healthy(workload("Deployment", json!({})))}));
    stack.inputs("web")["failConditions"] = json!([{"podsStuckFor": "0s"}]);
    stack.make_account("--resource=deployments,replicasets,pods,events '--verb=*'");
    stack.use_user(json!({"token": stack.token()}));
    let mut up = stack.start_up();
    stack.report(&stack.pods(3, "shop:v2"), &crashing(json!({"exitCode": 1})));
    up.finish().fails().says("is crashing").says("no log is shown: this user may not get pods/log");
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
