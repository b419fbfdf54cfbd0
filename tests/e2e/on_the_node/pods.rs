//! Waits for pods that a real kubelet runs.

use super::*;
use crate::kubernetes::kubelet::until_healthy;
use crate::kubernetes::{stack, web_container};

impl Stack {
    /// What the pods that are not being deleted answer, which they must all do at once.
    fn answers(&self) -> Vec<String> {
        let pods: Vec<Json> = serde_json::from_value(self.live("pods")["items"].take()).unwrap();
        let pods = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let ask = |pod: &Json| self.run("curl", &["--fail", pod["status"]["podIP"].as_str().unwrap()]).ok().stdout;
        pods.map(ask).collect()
    }
}

#[test]
fn up_ends_when_the_declared_version_serves_also_after_an_update_and_a_revert() {
    needs!("node");
    let mut stack = stack(json!({"web": until_healthy(web("busybox:1", json!({})))}));
    for tag in [1, 2, 1] {
        web_container(&mut stack)["image"] = json!(image(&format!("busybox:{tag}")));
        stack.up().ok();
        assert_eq!(stack.answers(), [format!("tag {tag}\n")]);
    }
    stack.assert_settled();
    stack.destroy().ok();
    eventually("the pods to go", || (stack.live("pods")["items"] == json!([])).then_some(()));
}

#[test]
fn an_image_that_comes_late_is_named_and_waited_for() {
    needs!("node");
    let mut stack = stack(json!({}));
    let late = format!("{}:late", stack.name);
    stack.program["resources"]["web"] = until_healthy(web(&late, json!({})));
    let mut up = stack.start_up();
    up.until_it_says(&format!("0/1 available: image \"{}\" not found", image(&late)));
    stack.run("push-image", &[&late]).ok();
    up.finish().ok();
    assert_eq!(stack.answers(), ["tag late\n"]);
    stack.destroy().ok();
}

#[test]
fn a_crash_is_reported_with_its_exit_code_and_log_and_the_mended_program_goes_on() {
    needs!("node");
    let crashing = web("busybox:1", json!({"command": ["sh", "-c", "echo no route to db-$((6 * 7)); exit 3"]}));
    let mut stack = stack(json!({"web": until_healthy(crashing)}));
    stack.inputs("web")["failConditions"] = json!([{"podsStuckFor": "5s"}]);
    stack.up().fails().says("container \"web\" is crashing (CrashLoopBackOff): exit code 3").says("no route to db-42");
    stack.stored().never_says("db-42");

    stack.change_inputs("web", web("busybox:2", json!({})));
    stack.up().ok();
    assert_eq!(stack.answers(), ["tag 2\n"]);
    stack.destroy().ok();
}

#[test]
fn wait_for_follows_a_helm_release_of_pulumi_kubernetes_to_its_pod() {
    needs!("node", "helm", "pulumi-kubernetes");
    let release = json!({"name": "shop", "chart": "./chart", "skipAwait": true});
    let mut stack = stack(json!({
        "shop": {"type": "kubernetes:helm.sh/v3:Release", "properties": release},
        "up": {"type": "ready:kubernetes:WaitFor", "properties": {"targets": ["${shop}"]}},
    }));
    stack.inputs("shop")["namespace"] = json!(stack.name);
    stack.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    stack.write("chart/templates/web.yaml", format!("{:#}", web("busybox:2", json!({}))));
    stack.up().ok();
    assert_eq!(stack.answers(), ["tag 2\n"]);
    stack.run("helm", &["status", "shop"]).ok().says("deployed");
    stack.destroy().ok();
}

#[test]
fn the_demo_shows_the_kubelets_own_reasons() {
    needs!("node");
    (crate::demo::run("node").says_in_order("database created", "web creating"))
        .says(&format!("image \"{}\" not found", image("shop:v2")))
        .says("container \"worker\" is crashing: exit code 1")
        .says("5 deleted");
}
