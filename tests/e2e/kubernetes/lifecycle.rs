use super::*;

#[test]
fn built_in_kinds_are_made_settle_and_go() {
    needs!("kubernetes");
    let inside = json!({"namespace": "${space.metadata.name}"});
    let stack = stack(json!({
        "space": resource(json!({"apiVersion": "v1", "kind": "Namespace", "readyConditions": [{"status": "Active"}]})),
        "service": resource(json!({"apiVersion": "v1", "kind": "Service", "metadata": inside, "spec": {"ports": [{"port": 80}]}})),
        "web": deployment("1000m"),
    }));
    stack.pulumi(&["up", "--yes"]).ok();
    assert_eq!(stack.live("deployment/web")["metadata"]["generation"], 1);
    stack.assert_settled();
    let space = format!("namespace/{}", stack.outputs("space")["metadata"]["name"].as_str().unwrap());
    stack.destroy().ok();
    assert!(!stack.has(&space) && !stack.has("deployment/web"));
}

#[test]
fn an_update_removes_dropped_fields_and_a_new_name_replaces() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({"spec": {"size": 1, "colour": "red"}}))}));
    stack.up().ok();
    let uid = stack.live("widget/w")["metadata"]["uid"].take();

    stack.program["resources"]["w"] = widget(json!({"apiVersion": "ready.example/v2", "spec": {"size": 2}}));
    stack.preview().ok().says("~ size  : 1 => 2").never_says("replace");
    stack.up().ok();
    let live = stack.live("widget/w");
    assert_eq!((&live["spec"], &live["metadata"]["uid"]), (&json!({"size": 2}), &uid));

    stack.inputs("w")["metadata"]["name"] = json!("renamed");
    stack.up().ok().says("replaced");
    assert!(stack.has("widget/renamed") && !stack.has("widget/w"));
}

#[test]
fn going_back_after_a_failed_update_undoes_it() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({}))}));
    stack.up().ok();
    stack.program["resources"]["w"] =
        widget(json!({"spec": {"size": 2, "more": 1}, "readyConditions": [{"type": "Ready"}], "readyTimeout": 2}));
    stack.up().fails();
    stack.program["resources"]["w"] = widget(json!({}));
    stack.up().ok();
    assert_eq!(stack.live("widget/w")["spec"], json!({"size": 1}));
}

#[test]
fn refresh_sees_drift_only_in_our_fields_and_a_conflict_names_the_other_manager() {
    needs!("kubernetes");
    let mut stack = stack(json!({"web": deployment("500m")}));
    stack.up().ok();
    stack.patch("deployment/web", json!({"metadata": {"labels": {"theirs": "1"}}, "spec": {"minReadySeconds": 5}}));
    stack.assert_settled();

    stack.kubectl(&["set", "image", "deployment/web", "app=app:2"]).ok();
    stack.refresh().ok().says("1 updated");
    stack.up().fails().says("conflict with \"kubectl-set\"").says("forceConflicts");
    stack.inputs("web")["forceConflicts"] = json!(true);
    stack.up().ok();
    let spec = stack.live("deployment/web")["spec"].take();
    assert_eq!(
        (&spec["template"]["spec"]["containers"][0]["image"], &spec["minReadySeconds"]),
        (&json!("app:1"), &json!(5))
    );

    stack.kubectl(&["delete", "deployment/web"]).ok();
    stack.refresh().ok();
    assert!(stack.resources().is_empty());
}

#[test]
fn an_ignored_field_keeps_its_live_value_through_an_update() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({}))}));
    *stack.options("w") = json!({"ignoreChanges": ["spec.size"]});
    stack.up().ok();
    stack.patch("widget/w", json!({"spec": {"size": 9}}));
    stack.inputs("w")["spec"]["colour"] = json!("red");
    stack.up().ok();
    assert_eq!(stack.live("widget/w")["spec"], json!({"size": 9, "colour": "red"}));
}

#[test]
fn a_strangers_object_is_left_alone_until_it_is_imported() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({}))}));
    let theirs = json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 1}});
    stack.apply(theirs.clone());
    let (before, id) = (stack.live("widget/w"), format!("{WIDGETS}:Widget:{}/w", stack.name));
    stack.up().fails().says("already exists").says(&id);
    assert_eq!((stack.live("widget/w"), stack.resources().len()), (before.clone(), 0));

    *stack.options("w") = json!({"import": id});
    stack.program["resources"]["got"] = json!({"type": "ready:kubernetes:CustomResource", "get": {"id": id}});
    stack.up().ok();
    assert_eq!(stack.outputs("w")["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(stack.outputs("got")["spec"], json!({"size": 1}));
    stack.refresh().ok();
    assert_eq!(stack.outputs("got")["spec"], json!({"size": 1}));
    stack.assert_settled();

    stack.kubectl(&["delete", "widget/w"]).ok();
    stack.apply(theirs);
    stack.destroy().ok();
    assert!(stack.has("widget/w"), "one that someone else made again is not ours to delete");
}

#[test]
fn a_delete_waits_and_names_what_holds_it() {
    needs!("kubernetes");
    let mut stack =
        stack(json!({"w": widget(json!({"metadata": {"name": "w", "finalizers": ["ready.example/hold"]}}))}));
    *stack.options("w") = json!({"customTimeouts": {"delete": "10s"}});
    stack.up().ok();
    stack.destroy().fails().says("the finalizer ready.example/hold holds");
    assert!(stack.resources().contains_key("w"));
    stack.patch("widget/w", json!({"metadata": {"finalizers": null}}));
    stack.destroy().ok();
}

#[test]
fn a_kind_that_is_not_there_yet_is_waited_for() {
    needs!("kubernetes");
    let stack = stack(json!({"late": resource(json!({"apiVersion": "late.example/v1", "kind": "Late"}))}));
    stack.preview().ok();
    let mut up = stack.start_up();
    up.until_it_says("the cluster has no kind Late in late.example/v1");
    stack.apply(definition("late.example", "Late", &["v1"]));
    up.finish().ok();
    stack.kubectl(&["delete", "crd", "lates.late.example"]).ok();
    stack.destroy().ok();
}

#[test]
fn state_of_a_newer_format_is_refused_and_left_whole() {
    needs!("kubernetes");
    let stack = stack(json!({"w": widget(json!({}))}));
    stack.up().ok();
    let mut state = stack.pulumi(&["stack", "export"]).json();
    state["deployment"]["resources"].as_array_mut().unwrap().last_mut().unwrap()["outputs"]["__ready"]["version"] =
        json!(99);
    stack.pulumi(&["stack", "import", "--file", stack.write("state.json", state.to_string()).to_str().unwrap()]).ok();
    stack.destroy().fails().says("has format 99").says("upgrade the provider");
    assert!(stack.has("widget/w"));
}

/// By that time, a refresh tells a killed update's values from those that the server has only spelled differently.
#[test]
fn updates_in_quick_succession_each_leave_another_time() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    let times = ["1", "2", "3"].map(|value| {
        stack.program["resources"]["map"] = config_map("map", json!({"key": value}));
        stack.up().ok();
        let time = "jsonpath={.metadata.managedFields[0].time}";
        stack.kubectl(&["get", "configmap/map", "--show-managed-fields", "-o", time]).ok().stdout
    });
    assert!(times[0] < times[1] && times[1] < times[2], "{times:?}");
    stack.destroy().ok();
}
