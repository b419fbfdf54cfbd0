use super::*;

#[test]
fn mistakes_fail_at_preview_all_at_once_with_their_paths_and_nothing_is_created() {
    needs!("kubernetes");
    let conditions = json!([{"jsonPath": ".status.conditions["}, {"type": "Ready", "jsonPath": ".a"}, {"tcpPort": 80}]);
    let stack = stack(
        json!({"w": widget(json!({"readyConditions": conditions, "readyTimeout": "5 minuets", "apiVersion": "a/b/c"}))}),
    );
    (stack.pulumi(&["up", "--yes"]).fails())
        .says("readyConditions[0].jsonPath: not a valid JSONPath")
        .says("readyConditions[1]: a condition takes exactly one form, but this has type and jsonPath")
        .says("readyConditions[2].tcpPort: works only on instances and domains")
        .says("readyTimeout: \"5 minuets\" is not a duration")
        .says("apiVersion: must be a version or group/version");
    assert!(!stack.has("widget/w"));
}

/// From Python without an SDK, since YAML's own type checker would get there first.
#[test]
fn an_unknown_key_names_the_nearest_valid_one_with_or_without_a_preview() {
    needs!("kubernetes");
    let inputs = json!({"apiVersion": WIDGETS, "kind": "Widget", "readyTimout": "1m", "readyConditions": [{"jsonPath": ".a", "equal": 1}]});
    let stack = stack(json!({})).with_python(&format!(
        "import pulumi\npulumi.CustomResource('ready:kubernetes:CustomResource', 'w', {inputs})"
    ));
    for run in [stack.preview(), stack.up()] {
        (run.fails())
            .says("readyConditions[0].equal: unknown key; did you mean \"equals\"?")
            .says("readyTimout: unknown key; did you mean \"readyTimeout\"?")
            .never_says("unknown value");
    }
}

#[test]
fn wait_inputs_that_could_not_work_are_refused_at_preview() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({"failConditions": [{"type": "Failed"}]}))}));
    stack.preview().fails().says("failConditions: would never be tested");
    stack.program["resources"]["w"] = widget(json!({"readyConditions": [{"type": "Ready"}], "stableFor": "11m"}));
    stack.preview().fails().says("stableFor: must be shorter than the timeout, which is 10m");
}

#[test]
fn bad_configuration_is_named() {
    needs!("kubernetes");
    let stack = stack(json!({"w": widget(json!({}))}));
    for (key, value, expected) in [
        ("readyTimeout", "soon", "readyTimeout: \"soon\" is not a duration"),
        ("kubeconfg", "x", "kubeconfg: unknown key; did you mean \"kubeconfig\"?"),
        ("incusAddress", "http://host", "incusAddress: must be unix://"),
        ("kubeContext", "other", "the kubeconfig has no context \"other\", only [testbed]"),
        ("kubeconfig", "missing.yaml", "missing.yaml"),
    ] {
        stack.configure(key, value);
        stack.up().fails().says(expected);
        stack.pulumi(&["config", "rm", &format!("ready:{key}")]).ok();
    }
    assert!(stack.resources().is_empty());
}

#[test]
fn what_the_server_refuses_fails_at_once_and_leaves_nothing_in_the_stack() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    for (more, expected) in [
        (json!({"spec": {"a": 1}}), ".spec: field not declared in schema"),
        (json!({"metadata": {"name": "Not_Valid"}}), "metadata.name: Invalid value"),
        (json!({"metadata": {"namespace": "absent"}}), "namespaces \"absent\" not found"),
        (json!({"kind": "Configmap", "readyTimeout": 2}), "did you mean ConfigMap?"),
    ] {
        stack.program["resources"]["map"] = resource(with(json!({"apiVersion": "v1", "kind": "ConfigMap"}), more));
        stack.up().fails().says(expected);
        assert!(stack.resources().is_empty(), "{expected}");
    }
}

#[test]
fn a_request_to_what_is_no_service_or_pod_is_refused_before_anything_is_written() {
    needs!("kubernetes");
    let request = json!({"readyConditions": [{"anyOf": [{"http": {"port": 80}}]}]});
    let wait_for = with(json!({"targets": ["${plain}"]}), request.clone());
    let stack = stack(json!({
        "w": widget(request.clone()),
        "wait": wait(with(json!({"name": "w"}), request)),
        "plain": config_map("plain", json!({})),
        "up": {"type": "ready:kubernetes:WaitFor", "properties": wait_for},
    }));
    let refusal = "readyConditions[0].anyOf[0].http: works only on a Service or a Pod, and this is a";
    stack.preview().fails().says(refusal);
    let run = stack.pulumi(&["up", "--yes", "--skip-preview", "--continue-on-error"]).fails();
    run.says(&format!("{refusal} ConfigMap")).says(&format!("{refusal} Widget"));
    assert!(!stack.has("widget/w") && !stack.resources().contains_key("wait"));
}
