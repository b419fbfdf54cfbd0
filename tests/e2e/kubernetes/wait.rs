use super::*;

#[test]
fn it_waits_for_a_named_object_to_come_and_be_ready_and_never_touches_it() {
    needs!("kubernetes");
    let mut stack =
        stack(json!({"wait": wait(json!({"name": "w", "readyConditions": [{"type": "Ready"}], "triggers": [1]}))}));
    let mut up = stack.start_up();
    up.until_it_says(&format!("there is no such object in the namespace {}; waiting for Widget w", stack.name));
    stack.apply(their_widget("w", json!({"app": "web"})));
    up.until_it_says("there is no status yet");
    stack.set_status("widget/w", ready(1));
    up.finish().ok();
    assert_eq!(stack.outputs("wait")["status"], ready(1));

    stack.patch("widget/w", json!({"spec": {"size": 2}}));
    stack.assert_settled();
    stack.inputs("wait")["triggers"] = json!([2]);
    stack.up_with_status(ready(2)).ok().says("the status is stale");
    let before = stack.live("widget/w");
    stack.destroy().ok();
    assert_eq!(stack.live("widget/w"), before);
}

#[test]
fn a_selector_needs_enough_objects_and_all_of_them_ready() {
    needs!("kubernetes");
    let stack = stack(
        json!({"wait": wait(json!({"labelSelector": "app in (web)", "minCount": 2, "readyConditions": [{"type": "Ready"}]}))}),
    );
    let mut going = their_widget("going", json!({"app": "web"}));
    going["metadata"]["finalizers"] = json!(["ready.example/hold"]);
    [their_widget("b", json!({"app": "web"})), their_widget("other", json!({"app": "db"})), going]
        .into_iter()
        .for_each(|object| stack.apply(object));
    stack.kubectl(&["delete", "widget/going", "--wait=false"]).ok();
    stack.set_status("widget/b", ready(1));

    let mut up = stack.start_up();
    up.until_it_says("the selector finds 1").until_it_says("waiting for at least 2 of Widget with app in (web)");
    stack.apply(their_widget("a", json!({"app": "web"})));
    up.until_it_says("a: there is no status yet; waiting for condition Ready = True");
    stack.set_status("widget/a", ready(1));
    up.finish().ok();
    let objects = stack.outputs("wait")["objects"].take();
    assert_eq!(
        objects.as_array().unwrap().iter().map(|object| &object["metadata"]["name"]).collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn it_waits_for_a_kind_to_come_and_for_an_event_by_its_fields() {
    needs!("kubernetes");
    let stack = stack(json!({
        "kind": wait(json!({"apiVersion": "awaited.example/v1", "kind": "Awaited", "name": "a"})),
        "event": wait(json!({"apiVersion": "v1", "kind": "Event", "fieldSelector": "reason=Issued"})),
    }));
    let mut up = stack.start_up();
    up.until_it_says("the cluster has no kind Awaited")
        .until_it_says("waiting for at least 1 of Event with reason=Issued");
    stack.apply(definition("awaited.example", "Awaited", &["v1"]));
    up.until_it_says("there is no such object");
    stack.apply(json!({"apiVersion": "awaited.example/v1", "kind": "Awaited", "metadata": {"name": "a"}}));
    stack.apply(json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "involvedObject": {"namespace": stack.name}, "reason": "Issued"}));
    up.finish().ok();
}

#[test]
fn mistakes_are_refused_and_preview_needs_no_cluster() {
    needs!("kubernetes");
    let mut stack = stack(json!({"wait": wait(json!({}))}));
    stack.preview().fails().says("name: is required, unless");
    stack.program["resources"]["wait"] = wait(json!({"name": "w", "labelSelector": "a=b"}));
    stack.preview().fails().says("labelSelector: does not go with name");
    stack.program["resources"]["wait"] = wait(json!({"labelSelector": "a in ("}));
    stack.up().fails().says("unable to parse requirement");
    stack.configure("kubeconfig", "missing");
    stack.preview().ok();
}

fn held(name: &str) -> Json {
    let mut widget = their_widget(name, json!({"app": "web"}));
    widget["metadata"]["finalizers"] = json!(["ready.example/hold"]);
    widget
}

fn release(stack: &Stack, object: &str) {
    stack.patch(object, json!({"metadata": {"finalizers": null}}));
}

#[test]
fn absent_waits_until_nothing_is_left_and_names_the_finalizer() {
    needs!("kubernetes");
    let mut stack = stack(json!({"wait": wait(json!({"labelSelector": "app=web", "absent": true}))}));
    stack.apply(held("w"));
    let mut up = stack.start_up();
    up.until_it_says("Widget w still exists");
    stack.kubectl(&["delete", "widget/w", "--wait=false"]).ok();
    up.until_it_says("the finalizer ready.example/hold holds Widget w");
    release(&stack, "widget/w");
    up.finish().ok();
    assert_eq!(stack.outputs("wait")["objects"], json!([]));
    stack.assert_settled();
    stack.apply(their_widget("back", json!({"app": "web"})));
    stack.refresh().ok().says("no longer ready").says("Widget back still exists");

    // An object outlives the version that the program names.
    for (api_version, kind, advice) in
        [("raedy.example/v1", "Widget", "write ready.example/v"), (WIDGETS, "Wigdet", "write Widget")]
    {
        *stack.inputs("wait") = json!({"apiVersion": api_version, "kind": kind, "absent": true});
        stack.up().fails().says(advice);
    }
    *stack.inputs("wait") = json!({"apiVersion": "ready.example/v9", "kind": "Widget", "name": "back", "absent": true, "readyTimeout": "2s"});
    stack.up().fails().says("Widget back still exists");
    *stack.inputs("wait") = json!({"apiVersion": WIDGETS, "kind": "Widget", "absent": true, "readyTimeout": "2s"});
    stack.up().fails().says("Widget back still exists");
    stack.inputs("wait")["kind"] = json!("widgets");
    stack.up().fails().says("kind: the cluster has no kind widgets in ready.example/v1; write Widget");
    stack.inputs("wait")["kind"] = json!("Gone");
    stack.up().ok().says("no such object can be left, because the cluster has no kind Gone");
    stack.inputs("wait")["readyConditions"] = json!([{"type": "Ready"}]);
    stack.preview().fails().says("readyConditions: do not go with absent");
}

#[test]
fn at_delete_holds_back_the_delete_of_what_it_depends_on() {
    needs!("kubernetes");
    let mut stack = stack(json!({
        "operator": config_map("operator", json!({})),
        "drained": wait(json!({"name": "w", "absent": true, "atDelete": true, "readyTimeout": "2s"})),
    }));
    stack.options("drained")["dependsOn"] = json!(["${operator}"]);
    stack.apply(their_widget("w", json!({"app": "web"})));
    stack.up().ok();
    stack.assert_settled();
    let advice = format!("pulumi state delete '{}'", stack.urn("drained"));
    stack.destroy().fails().says("timed out after").says("Widget w still exists").says(&advice);
    assert!(stack.has("configmap/operator"));
    stack.shell(&format!("{advice} --yes"));
    stack.destroy().ok();

    *stack.inputs("drained") =
        wait(json!({"name": "w", "atDelete": true, "readyConditions": [{"type": "Ready"}]}))["properties"].take();
    stack.up().ok();
    let mut destroy = stack.start_destroy();
    destroy.until_it_says("waiting for condition Ready = True");
    assert!(stack.has("configmap/operator"));
    stack.set_status("widget/w", ready(1));
    destroy.finish().ok().says_in_order(" drained deleted", " operator deleted");
}

#[test]
fn at_delete_is_forgotten_with_its_cluster_only_if_the_provider_allows_that() {
    needs!("kubernetes");
    let stack = stack(json!({"drained": wait(json!({"name": "w", "absent": true, "atDelete": true}))}));
    let relay = stack.use_relay();
    stack.up().ok();
    relay.cut();
    stack.destroy().fails().says("set the provider's deleteUnreachable");
    stack.configure("deleteUnreachable", "true");
    stack.up().ok();
    stack.destroy().ok().says("it is forgotten without its wait");
}

#[test]
fn all_namespaces_tells_objects_of_the_same_name_apart() {
    needs!("kubernetes");
    let (mut stack, other) = (stack(json!({})), stack(json!({})));
    let label = stack.name.clone();
    let inputs = json!({"labelSelector": format!("app={label}"), "allNamespaces": true, "minCount": 2, "readyConditions": [{"type": "Ready"}]});
    // So many that the later ones share a watch.
    stack.program["resources"] = (0..6).map(|index| (format!("wait{index}"), wait(inputs.clone()))).collect();
    stack.apply(their_widget("w", json!({"app": label})));
    stack.set_status("widget/w", ready(1));
    let mut up = stack.start_up();
    eventually("every wait", || (up.count("the selector finds 1 in all namespaces") >= 6).then_some(()));
    other.apply(their_widget("w", json!({"app": label})));
    up.until_it_says(&format!("{}/w: there is no status yet", other.name));
    other.set_status("widget/w", ready(1));
    up.finish().ok();
    let objects = stack.outputs("wait5")["objects"].take();
    let mut namespaces = [&stack.name, &other.name];
    namespaces.sort();
    assert_eq!(json!([objects[0]["metadata"]["namespace"], objects[1]["metadata"]["namespace"]]), json!(namespaces));
    stack.inputs("wait0")["namespace"] = json!("default");
    stack.preview().fails().says("namespace: does not go with allNamespaces");
}

#[test]
fn always_waits_although_nothing_has_changed() {
    needs!("kubernetes");
    let stack =
        stack(json!({"wait": wait(json!({"name": "w", "always": true, "readyConditions": [{"type": "Ready"}]}))}));
    stack.apply(their_widget("w", json!({"app": "web"})));
    stack.up_with_status(ready(1)).ok();
    stack.patch("widget/w", json!({"spec": {"size": 2}}));
    stack.up_with_status(ready(2)).ok().says("the status is stale");
    assert_eq!(stack.outputs("wait")["status"], ready(2));
}

#[test]
fn all_selects_a_whole_kind_and_what_is_stored_hides_the_environment() {
    needs!("kubernetes");
    let inputs = json!({"apiVersion": "apps/v1", "kind": "Deployment", "all": true, "name": "web"});
    let mut stack = stack(json!({"web": wait(inputs)}));
    stack.preview().fails().says("name: does not go with all");
    let mut web = deployment("1")["properties"].take();
    web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": web["spec"]});
    web["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "PASSWORD", "value": "hunter-two"}]);
    stack.write("web.json", web.to_string());
    stack.kubectl(&["apply", "-f", "web.json"]).ok();
    *stack.inputs("web") = json!({"apiVersion": "apps/v1", "kind": "Deployment", "all": true});
    stack.up().ok();
    stack.stored().never_says("hunter-two");
    stack.pulumi(&["stack", "export", "--show-secrets"]).ok().says("hunter-two");
    assert_eq!(stack.outputs("web")["object"]["metadata"]["name"], "web");
    stack.inputs("web")["storeObject"] = json!(false);
    stack.up().ok();
    stack.pulumi(&["stack", "export", "--show-secrets"]).ok().never_says("hunter-two");
    stack.assert_settled();
}

#[test]
fn a_daemon_set_that_no_node_runs_is_healthy_with_a_warning() {
    needs!("kubernetes");
    let inputs =
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "readyConditions": [{"healthy": true}]});
    let stack = stack(json!({"d": wait(inputs)}));
    let spec = deployment("1")["properties"]["spec"].take();
    let mut template = spec["template"].clone();
    template["spec"]["nodeSelector"] = json!({"no": "node"});
    let spec = json!({"selector": spec["selector"], "template": template});
    stack.apply(json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "d"}, "spec": spec}));
    let counts = ["currentNumberScheduled", "numberMisscheduled", "desiredNumberScheduled", "numberReady"];
    let status = Json::from_iter(counts.map(|key| (key, 0)));
    stack.set_status("daemonset/d", with(status, json!({"observedGeneration": 1})));
    stack.up().ok().says("no node is to run it");
}

#[test]
fn a_failure_that_may_be_the_answer_counts_once_the_doubt_has_run_out() {
    needs!("kubernetes");
    let conditions = json!({"readyConditions": [{"status": "Up"}], "failConditions": [{"status": "Broken"}]});
    let stack = stack(json!({"w": wait(with(json!({"name": "w", "readyTimeout": "60s"}), conditions))}));
    stack.apply(json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 1}}));
    stack.apply(json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 2}}));
    let patch = json!({"status": {"phase": "Broken"}}).to_string();
    stack
        .kubectl(&[
            "patch",
            "widget/w",
            "--subresource=status",
            "--type=merge",
            "--field-manager=controller",
            "-p",
            &patch,
        ])
        .ok();
    stack.up().fails().says("failed after");
}

#[test]
fn the_api_servers_own_errors_are_never_taken_for_a_services_answer() {
    needs!("kubernetes");
    let http = json!({"port": 80, "expectStatus": [403, 503]});
    let inputs = json!({"apiVersion": "v1", "kind": "Service", "name": "web", "readyConditions": [{"http": http}], "readyTimeout": "3s"});
    let stack = stack(json!({"web": wait(inputs)}));
    stack.shell("kubectl create service clusterip web --tcp 80");
    stack.make_account("--verb=get,list,watch --resource=services");
    stack.use_user(json!({"token": stack.token()}));
    stack.up().fails().says("cannot get resource \"services/proxy\"").never_says("timed out");
    let rules =
        json!([{"apiGroups": [""], "verbs": ["get", "list", "watch"], "resources": ["services", "services/proxy"]}]);
    stack.patch("role/limited", json!({"rules": rules}));
    stack.up().fails().says("timed out after 3s").says("the API server says: no endpoints available");
}

#[test]
fn all_waits_until_there_are_enough_objects_and_each_is_ready() {
    needs!("kubernetes");
    let stack =
        stack(json!({"all": wait(json!({"all": true, "minCount": 2, "readyConditions": [{"type": "Ready"}]}))}));
    stack.apply(their_widget("a", json!({})));
    stack.set_status("widget/a", ready(1));
    let mut up = stack.start_up();
    up.until_it_says(&format!(
        "the cluster has 1 in the namespace {}; waiting for at least 2 of the kind Widget",
        stack.name
    ));
    stack.apply(their_widget("b", json!({})));
    up.until_it_says("b: there is no status yet");
    stack.set_status("widget/b", ready(1));
    up.finish().ok();
    assert_eq!(stack.outputs("all")["objects"].as_array().unwrap().len(), 2);
}

#[test]
fn credentials_that_the_proxy_rejects_are_renewed_although_the_watch_stays_open() {
    needs!("kubernetes");
    let inputs =
        json!({"apiVersion": "v1", "kind": "Service", "name": "web", "readyConditions": [{"http": {"port": 80}}]});
    let stack = stack(json!({"web": wait(inputs)}));
    stack.shell("kubectl create service clusterip web --tcp 80");
    stack.make_account("--verb=get,list,watch --resource=services,services/proxy");
    let issue = || {
        let next = stack.write("next", json!({"status": {"token": stack.token()}}).to_string());
        std::fs::rename(next, stack.path("credential")).unwrap();
    };
    issue();
    stack.use_user(json!({"exec": {"command": "cat", "args": [stack.path("credential")]}}));
    let mut up = stack.start_up();
    up.until_it_says("no endpoints available");
    // A token dies with its account.
    stack.kubectl(&["delete", "serviceaccount", "limited"]).ok();
    up.until_it_says("does not accept the kubeconfig's credentials");
    assert_eq!(up.count("the API server says: the cluster does not accept"), 0, "it was taken for the Service's state");
    let before = up.count("no endpoints available");
    stack.kubectl(&["create", "serviceaccount", "limited"]).ok();
    issue();
    eventually("the proxy to answer again", || (up.count("no endpoints available") > before).then_some(()));
    up.signal(rustix::process::Signal::INT).finish().fails();
}

#[test]
fn a_wait_that_finds_nothing_says_what_may_have_been_meant() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    stack.shell(&format!("kubectl create configmap {0}; kubectl label configmap {0} app=shop", stack.name));
    let name = stack.name.clone();
    for (mistake, hint) in [
        (json!({"name": format!("{name}s")}), format!("there is a ConfigMap named {name}; did you mean that?")),
        (json!({"name": name, "namespace": "default"}), format!("there is one in the namespace {name}")),
        (
            json!({"labelSelector": "application=shop"}),
            "has the label application=shop, but some have app=shop".to_owned(),
        ),
    ] {
        let properties = with(json!({"apiVersion": "v1", "kind": "ConfigMap", "readyTimeout": "1s"}), mistake);
        stack.program["resources"]["it"] = json!({"type": "ready:kubernetes:Wait", "properties": properties});
        stack.up().fails().says(&hint);
    }
}
