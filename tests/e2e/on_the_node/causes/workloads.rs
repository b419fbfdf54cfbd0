//! Pods that cannot start, or cannot stay up.

use super::*;

#[test]
fn stuck_pods_fail_with_the_detail_that_gives_the_fix() {
    needs!("node");
    let variable = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}});
    let hungry = with(script("sleep 1; exec tail /dev/zero"), json!({"resources": {"limits": {"memory": "32Mi"}}}));
    let hook = json!({"lifecycle": {"postStart": {"exec": {"command": ["false"]}}}});
    let probe = json!({"httpGet": {"port": 80, "path": "/live"}, "initialDelaySeconds": 2, "periodSeconds": 1, "failureThreshold": 1});
    let mut stack = stack_of([
        app("tag", json!({"image": image("busybox:9")}), json!({})),
        app("private", json!({"image": image("private:1")}), json!({"imagePullSecrets": [{"name": "regcerd"}]})),
        app("secret", json!({"env": [variable]}), json!({})),
        app("volume", json!({}), json!({"volumes": [{"name": "etc", "configMap": {"name": "settings"}}]})),
        app("command", json!({"command": ["serv"]}), json!({})),
        app("hungry", hungry, json!({})),
        app("hook", hook, json!({})),
        app("killed", json!({"livenessProbe": probe, "readinessProbe": probe}), json!({})),
        app("init", json!({}), json!({"initContainers": [container("migrate", "exit 2")]})),
    ]);
    stack.inputs("volume")["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] =
        json!([{"name": "etc", "mountPath": "/settings"}]);
    for resource in stack.program["resources"].as_object_mut().unwrap().values_mut() {
        resource["properties"]["failConditions"] = json!([{"podsStuckFor": "0s"}]);
    }
    stack.start_all().finish().fails();
    stack.assert_error(
        "tag",
        &[&format!("container \"web\" cannot pull image \"{}\"", image("busybox:9")), "not found"],
    );
    stack.assert_error("private", &["Its pull secret \"regcerd\" does not exist."]);
    stack.assert_error("secret", &["container \"web\" cannot start: secret \"db\" not found"]);
    stack.assert_error("volume", &["a volume cannot be mounted: configmap \"settings\" not found"]);
    stack.assert_error("command", &["it cannot be run: ", "\"serv\": executable file not found in $PATH"]);
    stack.assert_error("hungry", &["it ran out of memory at its limit of 32Mi (OOMKilled, exit code 137)"]);
    stack.assert_error("hook", &["it is killed because its postStart hook fails"]);
    stack.assert_error("killed", &["it is killed because of its probe (Liveness probe failed", "/live"]);
    stack.assert_error("init", &["init container \"migrate\" is crashing (CrashLoopBackOff): exit code 2"]);
    stack.end();
}

#[test]
fn a_probes_path_is_named_and_the_old_pod_still_serves_and_a_normal_rollout_has_plain_lines() {
    needs!("node");
    let mut stack = stack_of([app("web", json!({}), json!({}))]);
    let first = stack.up().ok();
    let probe = json!({"readinessProbe": {"httpGet": {"port": 80, "path": "/helthz"}, "periodSeconds": 1}});
    stack.change_inputs("web", app("web", probe, json!({})));
    let why = "Readiness probe failed: HTTP probe failed with statuscode: 404, for GET /helthz on port 80";
    stack.up_until(&[why]);
    stack.assert_error("web", &[why, "1 pod of an earlier revision still serves"]);

    stack.change_inputs("web", app("web", json!({"image": image("busybox:2")}), json!({})));
    for run in [first, stack.up().ok()] {
        run.never_says("observedGeneration").never_says("status.").never_says(" = ");
    }
    stack.end();
}

#[test]
fn the_advice_about_a_slow_start_works() {
    needs!("node");
    let probe = |failures| json!({"httpGet": {"port": 80}, "periodSeconds": 1, "failureThreshold": failures});
    let slow =
        with(script("sleep 30; echo up >/www/index.html; exec httpd -f -h /www"), json!({"livenessProbe": probe(1)}));
    let mut stack = stack_of([app("web", slow.clone(), json!({}))]);
    stack.up_until(&["is crashing: Liveness probe failed"]);
    stack.assert_error("web", &["if it only starts slowly, give it a startupProbe"]);
    stack.change_inputs("web", app("web", with(slow, json!({"startupProbe": probe(100)})), json!({})));
    stack.up().ok();
    stack.end();
}

#[test]
fn the_advice_about_a_missing_service_account_works() {
    needs!("node");
    let mut stack = stack_of([app("web", json!({}), json!({"serviceAccountName": "shop"}))]);
    let missing = "serviceaccount \"shop\" not found";
    stack.up_until(&[missing]);
    stack.change_inputs("web", app("web", json!({}), json!({})));
    stack.up_until(&[missing]);
    stack.assert_error("web", &["set serviceAccountName to default: removing that field keeps the old name"]);
    stack.change_inputs("web", app("web", json!({}), json!({"serviceAccountName": "default"})));
    stack.up().ok();
    stack.end();
}

#[test]
fn a_crash_loop_is_named_under_stable_for() {
    needs!("node");
    let flaky = with(script("sleep 3; echo lost the $((6 * 7))nd lease; exit 4"), json!({"readinessProbe": null}));
    let mut stack = stack_of([app("flaky", flaky, json!({}))]);
    let inputs = json!({"readyConditions": [{"type": "Available"}], "stableFor": "1m", "readyTimeout": "2m"});
    stack.change_inputs("flaky", inputs);
    stack.up_until(&["exit code 4"]);
    // This wait ends while its condition holds, which it begins to do too late.
    let conditions = json!([{"jsonPath": ".metadata.labels.go"}]);
    stack.change_inputs("flaky", json!({"readyConditions": conditions, "stableFor": "9s", "readyTimeout": "10s"}));
    let mut up = stack.start_up();
    up.until_it_says("exit code 4");
    stack.kubectl(&["label", "deployment", "flaky", "go=yes"]).ok();
    up.finish().fails().says("lost the 42nd lease");
    stack.assert_error("flaky", &["the conditions have held for", "exit code 4"]);
    stack.end();
}

#[test]
#[ignore = "make test-all runs it"]
fn wait_for_names_a_crash_loop_under_stable_for() {
    needs!("node", "pulumi-kubernetes");
    let mut flaky = app("flaky", with(script("sleep 3; exit 4"), json!({"readinessProbe": null})), json!({}));
    flaky["metadata"]["annotations"] = json!({"pulumi.com/skipAwait": "true"});
    let conditions = json!([{"jsonPath": ".metadata.labels.go"}]);
    let inputs =
        json!({"targets": ["${flaky}"], "readyConditions": conditions, "stableFor": "39s", "readyTimeout": "40s"});
    let stack = stack(json!({
        "flaky": {"type": "kubernetes:apps/v1:Deployment", "properties": flaky},
        "up": {"type": "ready:kubernetes:WaitFor", "properties": inputs},
    }));
    let mut up = stack.start_up();
    up.until_it_says("exit code 4");
    stack.kubectl(&["label", "deployment", "flaky", "go=yes"]).ok();
    up.finish().fails().says("stableFor waits for them to hold for 39s\n      pod flaky-");
    stack.end();
}

#[test]
fn pods_that_wait_for_a_node_or_a_volume_say_for_which() {
    needs!("node");
    let claim = |name: &str, class: &str| {
        let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
    };
    let stack = stack_of([
        app("greedy", json!({"resources": {"requests": {"cpu": "500"}}}), json!({})),
        app("picky", json!({}), json!({"nodeSelector": {"kubernetes.io/os": "Linux"}})),
        app("tiny", json!({"resources": {"limits": {"memory": "128m"}}}), json!({})),
        app("store", json!({}), json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]})),
        claim("bare", ""),
        claim("misspelt", "fsat"),
    ]);
    let class = json!({"provisioner": "disk.csi.example", "volumeBindingMode": "WaitForFirstConsumer"});
    stack.apply(with(
        class,
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": stack.name}}),
    ));
    stack.apply(claim("data", &stack.name));
    let lines = [
        ("greedy", "1 Insufficient cpu; container \"web\" requests 500 of cpu"),
        ("picky", "no node has the label kubernetes.io/os=Linux, but some have kubernetes.io/os=linux"),
        ("tiny", "is 128m, in thousandths of a byte; did you mean 128Mi?"),
        ("store", "claim \"data\" is not bound: the provisioner \"disk.csi.example\" has made no volume yet"),
        ("bare", "it is not bound: it has no storage class, and no volume fits it"),
        ("misspelt", "it is not bound: storage class \"fsat\" not found"),
    ];
    stack.up_until(&lines.map(|(_, line)| line));
    lines.iter().for_each(|(resource, line)| stack.assert_error(resource, &[line]));
    stack.stored().never_says("preemption").never_says("deallocate");
    stack.end();
}

/// It runs itself again in a second testbed, whose kubelet it may stop.
#[test]
#[ignore = "make test-all runs it"]
fn a_dead_node_is_named() {
    needs!("node");
    const INSIDE: &str = "READY_TEST_HAS_OWN_NODE";
    if std::env::var_os(INSIDE).is_none() {
        let mut command = std::process::Command::new("setpriv");
        command.args(["--pdeathsig", "TERM", concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/testbed")]);
        command.args(["--bare", "--only", "node", "--"]).arg(std::env::current_exe().unwrap());
        command.args(["--ignored", "a_dead_node_is_named"]).env(INSIDE, "1").env("READY_PROVIDER", provider_binary());
        let patience = std::time::Duration::from_secs(300);
        Process::start(&mut command, "").ended_gently().with_patience(patience).finish().ok().says("1 passed");
        return;
    }
    let store = with(app("store", json!({}), json!({})), json!({"kind": "StatefulSet"}));
    let stack = stack_of([app("web", json!({}), json!({})), app("later", json!({}), json!({})), store]);
    let scratch = std::env::var("KUBECONFIG").unwrap().replace("/kubeconfig", "");
    let cgroup =
        &super::super::testbed::cgroups_named(&format!("ready-node-{}", scratch.rsplit('.').next().unwrap()))[0];
    let processes = format!("cat $(find {cgroup} -name cgroup.procs) | sed 's|.*|/proc/&/comm|'");
    stack.shell(&format!("kill -STOP $({processes} | xargs grep -slx kubelet | cut -d/ -f3)"));

    let fault = "node \"node-1\" is not ready: Kubelet stopped posting node status";
    let mut up = stack.start_all();
    up.until_it_says(&format!("0/1 available: its {fault}"));
    stack.kubectl(&["delete", "pods", "--selector=app in (later, store)", "--wait=false"]).ok();
    up.until_it_says(&format!("pod store-0 is still terminating, and its {fault}"));
    up.until_it_says(&format!("no node fits, and {fault}")).signal(Signal::INT).finish().fails();
    stack.assert_error("later", &["cannot be scheduled", fault]);
}
