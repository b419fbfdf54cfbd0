//! Following `explainBy` and owner references through custom kinds, and what that costs.

use super::*;

fn part(name: &str, spec: Json) -> Json {
    json!({"apiVersion": "links.example/v1", "kind": "Part", "metadata": {"name": name}, "spec": spec})
}

fn broken(message: &str) -> Json {
    json!({"conditions": [{"type": "Ready", "status": "False", "message": message}]})
}

/// Its resource `web` is a Part with this spec, and a Part is explained by those that it needs.
fn stack_with_parts(spec: Json) -> Stack {
    let stack = stack(json!({"web": until_healthy(part("root", spec))}));
    let mut definition = definition("links.example", "Part", &["v1"]);
    // Then an object can be made with its status.
    definition["spec"]["versions"][0]["subresources"].take();
    stack.define(definition);
    let rule = json!({"kinds": ["Part"], "ready": [{"type": "Ready"}], "explainBy": [{"path": ".spec.needs", "kind": "Part"}, {"kind": "Part"}]});
    stack.configure("healthRules", &json!({"links.example": {"rules": [rule]}}).to_string());
    stack
}

#[test]
fn a_cycle_and_a_thousand_children_cost_one_list_and_the_deepest_cause_is_named_with_its_path() {
    needs!("kubernetes");
    let stack = stack_with_parts(json!({"needs": ["a"]}));
    for (name, needs, message) in [("a", json!(["b"]), "b is down"), ("b", json!(["a", "root"]), "no licence")] {
        stack.apply(with(part(name, json!({"needs": needs})), json!({"status": broken(message)})));
    }
    let tap = Tap::start(&stack, |_| Treatment::Pass);
    let mut up = stack.start_up();
    up.until_it_says("Part b: Ready is False (no licence)").signal(Signal::INT).finish().fails();
    assert!(stack.stored_error().contains("\n  Part a → Part b: Ready is False (no licence)\nIt stays"));

    let uid = &stack.live("part/root")["metadata"]["uid"];
    let owners = json!([{"apiVersion": "links.example/v1", "kind": "Part", "name": "root", "uid": uid}]);
    let children = (0..1000).map(|n| {
        let child = with(part(&format!("child-{n}"), json!({})), json!({"status": broken("no room")}));
        with(child, json!({"metadata": {"name": format!("child-{n}"), "ownerReferences": owners}}))
    });
    stack.write("children", json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(children)}).to_string());
    stack.kubectl(&["create", "--validate=false", "-f", "children"]).ok();
    stack.kubectl(&["delete", "part", "b", "a"]).ok();
    let before = tap.count("/parts?limit=");
    let mut up = stack.start_up();
    up.until_it_says("Part a: it does not exist");
    stack.patch("part/root", json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}));
    up.finish().ok();
    assert!(tap.count("/parts?limit=") - before <= 3 && tap.count("child-") == 0, "{:?}", tap.requests.lock().unwrap());
    stack.kubectl(&["delete", "namespace", &stack.name, "--wait=false"]).ok();
}

#[test]
fn a_link_that_the_role_may_not_follow_is_tried_once_and_told() {
    needs!("kubernetes");
    let mut stack =
        stack(json!({"web": widget(json!({"spec": {"uses": "db"}, "readyConditions": [{"healthy": true}]}))}));
    let rule = |entry: Json| {
        json!({"ready.example": {"rules": [{"kinds": ["Widget"], "ready": [{"type": "Ready"}], "explainBy": [entry]}]}})
            .to_string()
    };
    stack.configure("healthRules", &rule(json!({"path": ".spec.uses["})));
    stack.preview().fails().says("ready.example: rules[0].explainBy[0]: not a valid JSONPath");
    stack.configure("healthRules", &rule(json!({"path": ".spec.uses", "kind": "Secret"})));
    stack.make_account("--resource=widgets.ready.example,pods,events '--verb=*'");
    stack.use_user(json!({"token": stack.token()}));
    stack.inputs("web")["readyTimeout"] = json!(8);
    let run = stack.pulumi(&["up", "--yes", "--skip-preview", "--verbose=3", "--logflow", "--logtostderr"]).fails();
    let run = run.says("timed out after 8s").says("the cause may be hidden: this user may not list secrets");
    let lines = run.text.lines().filter_map(|line| line.split_once("ready: web: ")).map(|(_, line)| line);
    assert_eq!(std::collections::BTreeSet::from_iter(lines.filter(|line| line.contains("/secrets?"))).len(), 1);
}

#[test]
fn an_owned_object_of_a_kind_that_no_rule_names_is_found() {
    needs!("kubernetes");
    let stack = stack(
        json!({"web": until_healthy(json!({"apiVersion": "owners.example/v1", "kind": "Whole", "metadata": {"name": "w"}}))}),
    );
    ["Whole", "Piece"].into_iter().for_each(|kind| stack.define(definition("owners.example", kind, &["v1"])));
    let mut up = stack.start_up();
    up.until_it_says("there is no status yet");
    let owners = json!([{"apiVersion": "owners.example/v1", "kind": "Whole", "name": "w", "uid": stack.live("whole/w")["metadata"]["uid"]}]);
    stack.apply(json!({"apiVersion": "owners.example/v1", "kind": "Piece", "metadata": {"name": "p", "ownerReferences": owners}}));
    stack.set_status("piece/p", broken("no quota"));
    stack.set_status("whole/w", broken("a piece is missing"));
    up.until_it_says("Piece p: Ready is False (no quota)").signal(Signal::INT).finish().fails();
}

#[test]
#[ignore = "make test-all runs it"]
fn two_hundred_objects_with_links_and_logs_cost_at_most_one_request_a_second() {
    needs!("kubernetes");
    let mut stack = stack_with_parts(json!({}));
    for n in 0..100 {
        let mut job = job("shop:v2")["properties"].take();
        (job["metadata"]["name"], job["spec"]["template"]["spec"]["nodeName"]) =
            (json!(format!("j{n}")), json!("node"));
        stack.program["resources"][format!("j{n}")] = until_healthy(job);
        let needs = json!({"needs": [{"name": "base", "namespace": format!("other-{n}")}]});
        stack.program["resources"][format!("p{n}")] = until_healthy(part(&format!("p{n}"), needs));
    }
    let answer =
        |line: &str| if line.contains("/log?") { Treatment::Answer("busy".to_owned()) } else { Treatment::Pass };
    let (tap, started) = (Tap::start(&stack, answer), Instant::now());
    let mut up = stack.start_large_up(256);
    let running =
        json!({"phase": "Running", "containerStatuses": [container("main", json!({"state": {"running": {}}}))]});
    stack.report(&stack.pods(100, "shop:v2"), &running);
    up.until_it_says("Part other-").until_it_says("is still running");
    eventually("a long wait", || (started.elapsed().as_secs() >= 45).then_some(()));
    let requests = tap.count("GET") - tap.count(WATCH);
    // The waits themselves read the cluster's identity, their namespace, and their kinds with their schemas.
    assert!(requests as u64 <= started.elapsed().as_secs() + 6, "{requests}: {:?}", tap.requests.lock().unwrap());
    up.signal(Signal::INT).finish();
    stack.kubectl(&["delete", "namespace", &stack.name, "--wait=false"]).ok();
}
