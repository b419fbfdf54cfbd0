//! Many waits on one watch, and waits that have fallen behind.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rustix::process::Signal;

use super::tap::{Tap, Treatment, WATCH};
use super::*;

fn until_up(more: Json) -> Json {
    wait(with(json!({"readyConditions": [{"status": "Up"}]}), more))
}

#[test]
fn two_hundred_waits_among_five_thousand_objects_take_few_requests_and_little_memory() {
    const WAITS: usize = 200;
    const THROTTLED: usize = 10;
    const ROUND: usize = 10;
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    let group = format!("{}.example", stack.name);
    let (api_version, plural) = (format!("{group}/v1"), format!("gadgets.{group}"));
    let mut crd = definition(&group, "Gadget", &["v1"]);
    // So that one command can make them all ready.
    crd["spec"]["versions"][0]["subresources"] = json!({});
    stack.define(crd);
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

    // It keeps the run going until the marks are off, for which the end of a run allows only a few seconds.
    stack.program["resources"]["other"] = json!({"type": "pulumi:providers:ready"});
    stack.program["resources"]["end"] = wait(json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "end"}));
    *stack.options("end") = json!({"provider": "${other}"});

    let mut to_throttle = THROTTLED;
    let throttle = move |line: &str| match to_throttle {
        1.. if line.starts_with("PATCH") => (Treatment::TooManyRequests, to_throttle -= 1).0,
        _ => Treatment::Pass,
    };
    let tap = Tap::start(&stack, throttle);
    let mut up = stack.start_large_up(256);
    eventually("all to wait", || (up.count(" waiting for status Up") == WAITS).then_some(()));
    assert_eq!(tap.count("PATCH"), WAITS + THROTTLED);
    for provider in up.children("pulumi-resource") {
        assert!(provider.peak_data_mib() < 35, "{} MiB", provider.peak_data_mib());
    }

    let mut ours = stack.kubectl(&["get", &plural, "--selector=ours", "-o", "json"]).json();
    ours["items"].as_array_mut().unwrap().iter_mut().for_each(|item| item["status"] = json!({"phase": "Up"}));
    // In rounds, so that one moment of falling behind on a busy machine concerns only a few waits.
    for (round, items) in ours["items"].as_array().unwrap().chunks(ROUND).enumerate() {
        stack.write("ours", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
        stack.kubectl(&["replace", "--validate=false", "-f", "ours"]).ok();
        // The other provider is created too.
        eventually("the round to pass", || (up.count(" created (") > (round + 1) * ROUND).then_some(()));
    }
    tap.until_it_has_seen(2 * WAITS + THROTTLED, "PATCH");
    stack.kubectl(&["create", "configmap", "end"]).ok();
    up.finish().ok();

    // A write and a clearing of the mark for each. Beside Warning events, all the rest are for all of them together.
    assert_eq!(tap.count("PATCH"), 2 * WAITS + THROTTLED);
    let requests = tap.requests.lock().unwrap().clone();
    let lines = requests.iter().map(|(line, _)| line);
    let (own, shared): (Vec<_>, Vec<_>) = lines
        .filter(|line| line.starts_with("GET") && !line.contains("/events?"))
        .partition(|line| line.contains("metadata.name") && !line.contains("watch=true"));
    assert!(shared.len() <= 20, "{shared:#?}");
    assert!(own.len() < WAITS / 2, "only a wait that has fallen behind reads its object again: {own:#?}");
    assert_eq!(tap.count("gadgets?fieldSelector=&"), 0, "it has listed the others' objects");
    for (line, first) in requests.iter().filter(|(line, _)| line.starts_with("PATCH")).take(THROTTLED) {
        assert!(tap.times_of(line)[1] - *first >= Duration::from_secs(1), "Retry-After was not kept");
    }
    stack.kubectl(&["delete", "crd", &plural, "--wait=false"]).ok();
}

#[test]
fn five_hundred_waits_by_name_and_by_label_hold_ten_connections() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    for n in 0..250 {
        stack.program["resources"][format!("name{n}")] = until_up(json!({"name": format!("w{}", n % 2)}));
        stack.program["resources"][format!("label{n}")] =
            until_up(json!({"labelSelector": format!("app in (web), x!={n}")}));
    }
    stack.apply(their_widget("leaving", json!({"app": "web"})));
    let port =
        stack.kubeconfig()["clusters"][0]["cluster"]["server"].as_str().unwrap().rsplit(':').next().unwrap().parse();
    let mut up = stack.start_large_up(600);
    eventually("all to wait", || (up.count(" waiting for ") >= 500).then_some(()));
    let providers = up.children("pulumi-resource");
    let connections = || providers.iter().map(|provider| provider.connections_to(port.clone().unwrap())).sum::<usize>();
    eventually("few connections", || (1..=10).contains(&connections()).then_some(()));

    stack.apply(their_widget("w0", json!({"app": "web"})));
    stack.apply(their_widget("w1", json!({"app": "db"})));
    ["widget/w0", "widget/w1"].into_iter().for_each(|object| stack.set_status(object, ready(1)));
    eventually("those by name to pass", || (up.count(" created (") >= 250).then_some(()));
    assert_eq!(up.count("label7 created"), 0);
    stack.kubectl(&["label", "widget/leaving", "app-"]).ok();
    up.finish().ok();
    assert_eq!(stack.outputs("label7")["objects"].as_array().unwrap().len(), 1);
}

#[test]
fn a_role_that_may_watch_only_its_names_gets_a_watch_for_each() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    (0..8).for_each(|n| stack.program["resources"][format!("w{n}")] = until_up(json!({"name": "w"})));
    stack.make_account("--resource=widgets --resource-name=w --verb=get,list,watch");
    stack.use_user(json!({"token": stack.token()}));
    let mut up = stack.start_large_up(600);
    eventually("all to wait", || (up.count(" waiting for ") >= 8).then_some(()));
    stack.apply(their_widget("w", json!({})));
    stack.set_status("widget/w", ready(1));
    up.finish().ok().never_says("cannot watch").never_says("retrying");
}

#[test]
fn waits_on_a_shared_watch_outlast_its_end_and_its_expiry() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    (0..8).for_each(|n| stack.program["resources"][format!("w{n}")] = until_up(json!({"name": "w"})));
    let mut shared_watches = 0;
    let tap = Tap::start(&stack, move |line| {
        shared_watches += usize::from(line.contains("widgets?watch"));
        match (line.split_once("resourceVersion=").filter(|_| line.contains("widgets?watch")), shared_watches) {
            (Some(_), 1) => Treatment::Rewrite(line.replace("timeoutSeconds=55", "timeoutSeconds=2")),
            (Some((start, _)), 2) => Treatment::Rewrite(format!("{start}resourceVersion=1 HTTP/1.1")),
            _ => Treatment::Pass,
        }
    });
    let mut up = stack.start_large_up(600);
    tap.until_it_has_seen(3, "widgets?watch");
    stack.apply(their_widget("w", json!({})));
    stack.set_status("widget/w", ready(1));
    up.finish().ok().never_says("retrying");
}

#[test]
fn a_few_waits_leave_a_shared_watch_that_others_flood() {
    needs!("kubernetes");
    let mut stack = stack(json!({"last": until_up(json!({"name": "last"}))}));
    (0..4).for_each(|n| stack.program["resources"][format!("w{n}")] = until_up(json!({"name": "w"})));
    *stack.options("last") = json!({"dependsOn": ["${w0}", "${w1}", "${w2}", "${w3}"]});
    let (tap, mut up) = (Tap::start(&stack, |_| Treatment::Pass), stack.start_large_up(600));
    tap.until_it_has_seen(4, WATCH);
    stack.apply(their_widget("w", json!({})));
    stack.set_status("widget/w", ready(1));
    tap.until_it_has_seen(1, "widgets?watch");
    for round in 0..8 {
        stack.apply(with(
            their_widget("noisy", json!({})),
            json!({"spec": {"text": round.to_string().repeat(700_000)}}),
        ));
    }
    tap.until_it_has_seen(1, "name%3Dlast&labelSelector=&watch");
    stack.apply(their_widget("last", json!({})));
    stack.set_status("widget/last", ready(1));
    up.finish().ok();
}

/// The watch shows the moment at which all was ready, and holds back what came after it.
#[test]
fn a_wait_that_has_fallen_behind_does_not_pass_on_an_old_picture() {
    needs!("kubernetes");
    for (selects, changes) in [(json!({"labelSelector": "app=web"}), 1), (json!({"name": "w"}), 10)] {
        let stack = stack(json!({"wait": until_up(selects)}));
        stack.apply(their_widget("w", json!({"app": "web"})));
        let allowed = Arc::new(AtomicUsize::new(0));
        let ration = Arc::clone(&allowed);
        let tap = Tap::start(&stack, move |line| {
            if line.contains(WATCH) { Treatment::Ration(Arc::clone(&ration)) } else { Treatment::Pass }
        });
        let mut up = stack.start_up();
        tap.until_it_has_seen(1, WATCH);
        (1..changes).for_each(|n| stack.set_status("widget/w", json!({"phase": format!("Step{n}")})));
        stack.set_status("widget/w", ready(1));
        stack.set_status("widget/w", json!({"phase": "Down"}));
        allowed.store(changes, Ordering::Relaxed);
        up.until_it_says("is Down");

        allowed.store(100, Ordering::Relaxed);
        stack.set_status("widget/w", with(ready(1), json!({"again": true})));
        up.finish().ok();
        assert_eq!(stack.outputs("wait")["status"]["again"], true);
    }
}

#[test]
fn a_provider_that_was_held_up_skips_to_the_newest_state() {
    needs!("kubernetes");
    let stack = stack(json!({"w": widget(json!({"readyConditions": [{"status": "Up"}]}))}));
    let mut up = stack.start_up();
    let providers = up.until_it_says("waiting for").children("pulumi-resource");
    providers.iter().for_each(|provider| provider.signal(Signal::STOP));
    stack.set_status("widget/w", ready(1));
    stack.set_status("widget/w", json!({"phase": "Down"}));
    // This is the fault: a pause of several heartbeats. A longer one does no harm.
    std::thread::sleep(Duration::from_secs(1));
    providers.iter().for_each(|provider| provider.signal(Signal::CONT));
    up.until_it_says("is Down");
    stack.set_status("widget/w", ready(1));
    up.finish().ok();
}

#[test]
fn waits_that_hold_all_of_pulumis_workers_say_so() {
    needs!("kubernetes");
    let (mut stack, workers) = (stack(json!({})), 4 * std::thread::available_parallelism().unwrap().get());
    stack.program["resources"]["w0"] = until_up(json!({"name": "w", "readyTimeout": 1}));
    stack.up().fails().never_says("--parallel");
    (0..workers)
        .for_each(|n| stack.program["resources"][format!("w{n}")] = until_up(json!({"name": "w", "readyTimeout": 5})));
    stack.up().fails().says("give the Wait the option dependsOn, or raise --parallel");

    stack.program["resources"]["it"] = config_map("w", json!({}));
    for n in 0..workers {
        let after_it = json!({"options": {"dependsOn": ["${it}"]}});
        stack.program["resources"][format!("w{n}")] =
            with(wait(json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "w"})), after_it);
    }
    stack.up().ok();
}
