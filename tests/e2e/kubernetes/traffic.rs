//! What goes over the wire in a wait, and a server that breaks it off.

use std::time::Duration;

use rustix::process::Signal;

use super::tap::{Tap, Treatment};
use super::*;

const WATCH: &str = "watch=true";

#[test]
fn a_wait_outlasts_a_restart_of_the_apiserver() {
    needs!("kubernetes");
    let (stack, port) = (waiting_widget(), free_port().to_string());
    let address = format!("https://127.0.0.1:{port}");
    let start = || Process::start(&mut stack.command(&std::env::var("READY_TESTBED_APISERVER").unwrap(), &[&port]), "");
    let mut server = start();
    eventually("the server", || stack.kubectl(&["--server", &address, "get", "--raw=/readyz"]).succeeded.then_some(()));
    stack.use_kubeconfig(|config| config["clusters"][0]["cluster"]["server"] = json!(address));

    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    server.signal(Signal::KILL).finish();
    up.until_it_says("Connection refused");
    stack.set_status("widget/w", ready(1));
    let _server = start();
    up.finish().ok();
    assert_eq!(stack.outputs("w")["metadata"]["uid"], stack.live("widget/w")["metadata"]["uid"]);
}

#[test]
fn a_watch_that_is_closed_again_and_again_is_reopened_after_growing_pauses() {
    needs!("kubernetes");
    let stack = waiting_widget();
    let cut = |line: &str| {
        if line.contains(WATCH) { Treatment::CloseAfter(Duration::from_millis(100)) } else { Treatment::Pass }
    };
    let (tap, mut up) = (Tap::start(&stack, cut), stack.start_up());
    tap.until_it_has_seen(7, WATCH);
    stack.set_status("widget/w", ready(1));
    up.finish().ok();
    // A slow machine only makes it longer.
    let watches = tap.times_of(WATCH);
    assert!(watches[6] - watches[5] > Duration::from_secs(1));
}

#[test]
fn a_watch_that_is_too_old_is_followed_by_a_list_and_a_new_watch() {
    needs!("kubernetes");
    let (stack, mut is_first) = (waiting_widget(), true);
    let age = move |line: &str| match line.split_once("resourceVersion=") {
        Some((start, _)) if line.contains(WATCH) && std::mem::take(&mut is_first) => {
            Treatment::Rewrite(format!("{start}resourceVersion=1 HTTP/1.1\r\n"))
        }
        _ => Treatment::Pass,
    };
    let (tap, mut up) = (Tap::start(&stack, age), stack.start_up());
    tap.until_it_has_seen(2, WATCH);
    assert_eq!(tap.count("labelSelector= HTTP"), 1);
    stack.set_status("widget/w", ready(1));
    up.finish().ok().never_says("retrying");
}

#[test]
fn two_hundred_waits_among_five_thousand_objects_take_few_requests_and_sockets_and_little_memory() {
    const WAITS: usize = 200;
    const THROTTLED: usize = 10;
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    let group = format!("{}.example", stack.name);
    let (api_version, plural) = (format!("{group}/v1"), format!("gadgets.{group}"));
    let mut crd = definition(&group, "Gadget", &["v1"]);
    // So that one command can make them all ready.
    crd["spec"]["versions"][0]["subresources"] = json!({});
    stack.apply(crd);
    eventually("the CRD", || stack.kubectl(&["get", &plural]).succeeded.then_some(()));
    let unrelated = (0..5000)
        .map(|n| json!({"apiVersion": api_version, "kind": "Gadget", "metadata": {"name": format!("other-{n}")}}));
    stack.write(
        "unrelated",
        json!({"apiVersion": "v1", "kind": "List", "items": unrelated.collect::<Vec<_>>()}).to_string(),
    );
    stack.kubectl(&["create", "--validate=false", "-f", "unrelated"]).ok();
    for n in 0..WAITS {
        let inputs = json!({"apiVersion": api_version, "kind": "Gadget", "metadata": {"labels": {"ours": "yes"}}, "readyConditions": [{"status": "Up"}]});
        stack.program["resources"][format!("g{n}")] = resource(inputs);
    }

    let mut to_throttle = THROTTLED;
    let throttle = move |line: &str| match to_throttle {
        1.. if line.starts_with("PATCH") => (Treatment::TooManyRequests, to_throttle -= 1).0,
        _ => Treatment::Pass,
    };
    let tap = Tap::start(&stack, throttle);
    stack.environment.insert("PULUMI_SKIP_CHECKPOINTS".to_owned(), "true".to_owned());
    let mut up = stack.start(&["up", "--yes", "--skip-preview", "--parallel", "256"]);
    let first_watches = || {
        let requests = tap.requests.lock().unwrap();
        let watched = requests
            .iter()
            .filter(|(line, _)| line.contains(WATCH))
            .map(|(line, _)| line.split('&').next().unwrap().to_owned());
        watched.collect::<std::collections::BTreeSet<_>>()
    };
    eventually("a watch for each", || (first_watches().len() == WAITS).then_some(()));
    assert!(first_watches().iter().all(|line| line.contains("fieldSelector=metadata.name")));
    for provider in up.children("pulumi-resource") {
        eventually("one socket for each", || (provider.open_files() < WAITS + 30).then_some(()));
        assert!(provider.peak_mib() < 50, "{} MiB", provider.peak_mib());
    }

    let mut ours = stack.kubectl(&["get", &plural, "--selector=ours", "-o", "json"]).json();
    ours["items"].as_array_mut().unwrap().iter_mut().for_each(|item| item["status"] = json!({"phase": "Up"}));
    stack.write("ours", ours.to_string());
    stack.kubectl(&["replace", "--validate=false", "-f", "ours"]).ok();
    up.finish().ok();

    // Beside watches and Warning events: a write and a clearing of the mark for each, and for all of them one
    // question about the cluster, one about the kind and one for leftovers.
    assert_eq!(tap.count("PATCH"), 2 * WAITS + THROTTLED);
    assert_eq!(tap.count("GET") - tap.count(WATCH) - tap.count("/events?"), 3);
    let requests = tap.requests.lock().unwrap().clone();
    for (line, first) in requests.iter().filter(|(line, _)| line.starts_with("PATCH")).take(THROTTLED) {
        assert!(tap.times_of(line)[1] - *first >= Duration::from_secs(1), "Retry-After was not kept");
    }
    stack.kubectl(&["delete", "crd", &plural, "--wait=false"]).ok();
}
