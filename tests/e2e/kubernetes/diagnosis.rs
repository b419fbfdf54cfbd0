//! Whose pods a diagnosis blames, what it costs, and `podsStuckFor`.

mod links;

use std::time::Instant;

use rustix::process::Signal;

use super::kubelet::*;
use super::tap::{Tap, Treatment, WATCH};
use super::*;

fn misconfigured(why: &str) -> Json {
    waiting("CreateContainerConfigError", why)
}

#[test]
fn the_pods_of_the_previous_revision_are_not_blamed() {
    needs!("kubernetes");
    let mut stack = stack(json!({"web": until_healthy(workload("Deployment", json!({})))}));
    let mut up = stack.start_up();
    stack.report(&stack.pods(3, "shop:v2"), &misconfigured("the old trouble"));
    up.until_it_says("0/3 available: the old trouble").signal(Signal::INT).finish().fails();

    stack.inputs("web")["spec"]["template"]["spec"]["containers"][0]["image"] = json!("shop:v3");
    stack.inputs("web")["failConditions"] = json!([{"podsStuckFor": "0s"}]);
    let mut up = stack.start_up();
    up.until_it_says("0/3 updated: its containers are being created");
    stack.report(&stack.pods(1, "shop:v3"), &misconfigured("the new trouble"));
    up.finish().fails().says("cannot start: the new trouble").never_says("the old trouble");
    assert!(stack.stored_error().starts_with("Deployment shop/web has 0 of 3 replicas updated and available\n"));
    assert_eq!(stack.pods(3, "shop:v2").len(), 3);
}

#[test]
fn a_custom_resource_is_followed_down_to_its_pods_and_not_to_others() {
    needs!("kubernetes");
    let stack = stack(json!({"web": widget(json!({"readyConditions": [{"type": "Ready"}]}))}));
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    let owned_by = |name: &str| {
        let uid = &stack.live(&format!("widget/{name}"))["metadata"]["uid"];
        json!([{"apiVersion": WIDGETS, "kind": "Widget", "name": name, "uid": uid}])
    };
    stack.kubectl(&["run", "stranger", "--image=other"]).ok();
    stack.apply(json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": {"name": "part", "ownerReferences": owned_by("w")}}));
    let mut set = workload("StatefulSet", json!({}));
    set["metadata"]["ownerReferences"] = owned_by("part");
    stack.apply(set);
    stack.report(&stack.pods(1, "shop:v2"), &misconfigured("secret \"db\" not found"));
    up.until_it_says("secret \"db\" not found").signal(Signal::INT).finish().fails();
    assert_eq!(
        stack.stored_error(),
        "Widget shop/w is not ready\n  there is no status yet; readyConditions[0] waits for condition Ready = True\n  \
         Widget part → StatefulSet web → pod web-0: container \"web\" cannot start: secret \"db\" not found\n\
         It stays in the stack, and the next `pulumi up` goes on from here."
    );
}

#[test]
fn healthy_alone_outlasts_stuck_pods_and_pods_stuck_for_needs_them_all() {
    needs!("kubernetes");
    let mut stack = stack(json!({"web": until_healthy(workload("Deployment", json!({})))}));
    let mut up = stack.start_up();
    let pods = stack.pods(3, "shop:v2");
    stack.report(&pods, &waiting("ErrImagePull", "not found"));
    up.until_it_says("image \"shop:v2\" not found");
    stack.report(&pods, &serving());
    up.finish().ok();

    stack.report(&pods[..1], &with(misconfigured("first"), json!({"conditions": null})));
    stack.report(&pods[1..2], &with(waiting("ContainerCreating", ""), json!({"phase": "Pending", "conditions": null})));
    eventually("the count", || (stack.live("deployment/web")["status"]["availableReplicas"] == 1).then_some(()));
    stack.inputs("web")["failConditions"] = json!([{"podsStuckFor": "2s"}]);
    let mut up = stack.start_up();
    up.until_it_says("1/3 available: first");
    // A later look, at which the first has been stuck for long enough.
    stack.report(&pods[..1], &misconfigured("still"));
    up.until_it_says("1/3 available: still");
    stack.report(&pods[1..2], &misconfigured("still"));
    let run = up.finish().fails().says("; failConditions[0] fails on pods that are stuck for 2s\n      2 pods: ");
    run.says("Once the cause is mended, run `pulumi up` again.");
    stack.report(&pods, &serving());
    stack.up().ok();
    stack.assert_settled();
}

#[test]
fn unschedulable_pods_are_never_stuck_and_the_form_is_only_for_failing() {
    needs!("kubernetes");
    let mut stack = stack(json!({"web": until_healthy(workload("Deployment", json!({"nodeName": ""})))}));
    stack.inputs("web")["failConditions"] = json!([{"podsStuckFor": "0s"}]);
    let mut up = stack.start_up();
    up.until_it_says("no node has been chosen yet");
    let status = json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available: full"}]});
    stack.report(&stack.pods(3, "shop:v2"), &status);
    up.until_it_says("no node fits: full").signal(Signal::INT).finish().fails().says("cancelled after");

    stack.inputs("web")["failConditions"] = json!([{"podsStuckFor": "soon"}]);
    stack.inputs("web")["readyConditions"] = json!([{"podsStuckFor": "1m"}]);
    let run = stack.preview().fails().says("failConditions[0].podsStuckFor: \"soon\" is not a duration");
    run.says("readyConditions[0].podsStuckFor: belongs in failConditions");
}

#[test]
fn a_role_that_may_not_read_pods_is_refused_once_and_told() {
    needs!("kubernetes");
    let mut stack = stack(json!({"web": until_healthy(workload("Deployment", json!({})))}));
    stack.inputs("web")["readyTimeout"] = json!(10);
    stack.make_account("--resource=deployments '--verb=*'");
    stack.use_user(json!({"token": stack.token()}));
    let run = stack.pulumi(&["up", "--yes", "--skip-preview", "--verbose=3", "--logflow", "--logtostderr"]).fails();
    let run = run.says("timed out after 10s").says("the cause may be hidden: this user may not list events or pods");
    let refusals: std::collections::BTreeSet<_> = run
        .text
        .lines()
        .filter_map(|line| line.split_once("ready: web: "))
        .map(|(_, line)| line)
        .filter(|line| line.contains("/pods?"))
        .collect();
    assert_eq!(refusals.len(), 1, "{}", run.text);
}

#[test]
fn two_hundred_stuck_deployments_cost_at_most_one_request_a_second() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    for n in 0..200 {
        let mut web = workload("Deployment", json!({"nodeName": ""}));
        (web["metadata"]["name"], web["spec"]["replicas"]) = (json!(format!("web{n}")), json!(1));
        stack.program["resources"][format!("web{n}")] = until_healthy(web);
    }
    let (tap, started) = (Tap::start(&stack, |_| Treatment::Pass), Instant::now());
    let mut up = stack.start_large_up(256);
    eventually("all to be diagnosed", || (up.count("no node has been chosen yet") >= 200).then_some(()));
    // By then the first credit no longer counts.
    eventually("a long wait", || (started.elapsed().as_secs() >= 30).then_some(()));
    let lists = ["/pods?", "/events?", "/replicasets ", "/deployments "].map(|list| tap.count(list));
    assert!(!lists.contains(&0) && lists.iter().sum::<usize>() as u64 <= started.elapsed().as_secs(), "{lists:?}");
    let namespace = tap.count(&format!("/namespaces/{} ", stack.name));
    assert_eq!(namespace, 1);
    let others = tap.count("GET") - lists.iter().sum::<usize>() - tap.count(WATCH) - namespace;
    assert!(others <= 5, "{:?}", tap.requests.lock().unwrap());
    up.signal(Signal::INT).finish();
    stack.kubectl(&["delete", "namespace", &stack.name, "--wait=false"]).ok();
}
