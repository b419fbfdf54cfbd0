//! Failures that only a log explains.

use super::*;

#[test]
fn what_runs_without_end_shows_its_latest_line() {
    needs!("node");
    let waiting = |what: &str| format!("echo starting; echo waiting for {what}-$((6 * 7)) with $A; exec sleep 1d");
    let with_secret = json!({"env": [{"name": "A", "value": secret("swordfish")}]});
    let beside_a_proxy =
        |main: &str| json!([container("istio-proxy", "echo proxying; exec sleep 1d"), container("main", main)]);
    let from_another = json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "a"}}}]});
    let probe = script("echo no quorum-$((6 * 7)) with $A; exit 1");
    let probed = with(script(&waiting("peers")), json!({"readinessProbe": {"exec": probe, "periodSeconds": 1}}));
    let stack = stack_of([
        app("probed", with(probed, from_another), json!({})),
        app("app", with(script(&waiting("db")), with_secret), json!({})),
        app("init", json!({}), json!({"initContainers": [container("check", &waiting("cache"))]})),
        job("hangs", "Never", beside_a_proxy(&waiting("lock")), json!({})),
        job("held", "Never", beside_a_proxy("true"), json!({})),
    ]);
    stack.shell("kubectl create secret generic login --from-literal a=opensesame");
    let held = "container \"istio-proxy\" is still running, although \"main\" has finished";
    let run = stack.up_until(&[
        "; its log says: waiting for db-42 with [secret]",
        "init container \"check\" is still running; its log says: waiting for cache-42",
        "container \"main\" is still running; its log says: waiting for lock-42",
        held,
        "; its probe says: no quorum-42 with [secret]; its log says: waiting for peers-42 with [secret]",
    ]);
    let run = run.says("printed:\n      no quorum-42 with [secret]").never_says("opensesame");
    stack.assert_error("probed", &["Readiness probe failed: its command does not exit with 0"]);
    run.says(":\n      starting\n      waiting for db-42 with [secret]").never_says("swordfish");
    stack.assert_error("held", &[held, "move it to initContainers and give it restartPolicy: Always"]);
    stack.pulumi(&["stack", "export", "--show-secrets"]).ok().never_says("-42 with");

    stack.configure("podLogs", "false");
    let mut stack = stack;
    for resource in stack.program["resources"].as_object_mut().unwrap().values_mut() {
        resource["properties"]["readyTimeout"] = json!(1);
    }
    stack.start_all().finish().fails().says("container \"main\" is still running").never_says("-42 with");
    stack.end();
}

#[test]
fn a_job_that_fails_keeps_its_exit_code_and_log_although_its_pod_is_deleted() {
    needs!("node");
    let trace = "echo java.sql.SQLException: no table t$((6 * 7)); for n in $(seq 80); do printf '\\tat shop.Main.run(Main.java:%s)\\n' $n; done; exit 1";
    let main = |text: &str| json!([container("main", text)]);
    let stack = stack_of([
        job("restarts", "OnFailure", main("echo no column c$((6 * 7)); sleep 2; exit 3"), json!({"backoffLimit": 2})),
        job("java", "Never", main(trace), json!({"backoffLimit": 0})),
        job("slow", "Never", main("echo copying row $((6 * 7)); exec sleep 1d"), json!({})),
        job("fine", "Never", main("sleep 4"), json!({})),
    ]);
    let mut up = stack.start_all();
    up.until_it_says("its log says: copying row 42");
    stack.patch("job/slow", json!({"spec": {"activeDeadlineSeconds": 1}}));
    let run = up.finish().fails().says("no column c42").says(":\n      copying row 42").never_says("its node");
    run.says(":\n      java.sql.SQLException: no table t42\n       at shop.Main.run(Main.java:1)\n");
    stack.assert_error("restarts", &["BackoffLimitExceeded", "container \"main\"", "exit code 3"]);
    stack.assert_error("java", &["container \"main\" has failed: exit code 1"]);
    stack.assert_error("slow", &["DeadlineExceeded", "before it was deleted: container \"main\" is still running"]);
    stack.stored().never_says("column c42").never_says("table t42").never_says("row 42");
    stack.end();
}

#[test]
fn a_helm_hook_that_cannot_pull_counts_as_stuck_and_one_that_fails_shows_its_log() {
    needs!("node", "helm");
    let inputs = json!({"name": "shop", "failConditions": [{"podsStuckFor": "0s"}]});
    let stack = stack(json!({"shop": {"type": "ready:kubernetes:WaitForRelease", "properties": inputs}}));
    let install = |more: Json| {
        let main = with(container("main", "echo no schema s$((6 * 7)); exit 5"), more);
        let mut hook = job("migrate", "Never", json!([main]), json!({"backoffLimit": 0}));
        hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install"});
        stack.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
        stack.write("chart/templates/hook.yaml", format!("{hook:#}"));
        stack.start_shell("exec helm install shop ./chart")
    };
    let helm = install(json!({"image": image("migrate:9")}));
    let run = stack.up().fails().says("/shop is pending-install in revision 1").says("fails on pods that are stuck");
    run.says("Job migrate → pod migrate-").says(&format!("cannot pull image \"{}\"", image("migrate:9")));
    drop(helm);

    stack.shell("kubectl delete secret --selector=owner=helm; kubectl delete job migrate --cascade=foreground");
    install(json!({})).finish().fails();
    let run =
        stack.up().fails().says("its hook Job migrate has failed").says("container \"main\" has failed: exit code 5");
    run.says("no schema s42");
    stack.end();
}

#[test]
#[ignore = "make test-all runs it"]
fn among_thirty_waits_each_crash_shows_its_log() {
    needs!("node");
    let unready = json!({"readinessProbe": {"tcpSocket": {"port": 81}, "periodSeconds": 30}});
    let idle =
        (0..22).map(|n| app(&format!("idle{n}"), with(script("echo idle; exec sleep 1d"), unready.clone()), json!({})));
    let crashing = |n| script(&format!("echo starting; sleep 8; echo fault {n} of $((6 * 7)); exit 1"));
    let mut stack = stack_of(idle.chain((0..8).map(|n| app(&format!("crash{n}"), crashing(n), json!({})))));
    for resource in stack.program["resources"].as_object_mut().unwrap().values_mut() {
        resource["properties"]["readyTimeout"] = json!(60);
    }
    let run = stack.start_all().finish().fails();
    (0..8).fold(run, |run, n| run.says(&format!("starting\n      fault {n} of 42")));

    // A warning advises this for a log that has had no turn.
    let mut alone = stack.start(&["up", "--yes", "--skip-preview", "--target", "**::idle21"]);
    alone.until_it_says("its log says: idle").signal(Signal::INT).finish().fails();
    stack.end();
}
