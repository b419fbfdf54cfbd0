use super::*;

const MARKER: &str = "s3cr3t-marker";
const MARKER_IN_BASE64: &str = "czNjcjN0LW1hcmtlc";

#[track_caller]
fn assert_hidden(run: Run) -> Run {
    run.never_says(MARKER).never_says(MARKER_IN_BASE64)
}

#[test]
fn a_secret_input_shows_nowhere_not_even_where_the_controller_repeats_it() {
    needs!("kubernetes");
    let conditions = json!([{"type": "Ready"}, {"jsonPath": ".status.echo", "equals": secret(MARKER)}]);
    let stack = stack(
        json!({"w": widget(json!({"spec": {"list": [{"password": secret(MARKER)}]}, "readyConditions": conditions, "readyTimeout": 2}))}),
    );
    assert_hidden(stack.preview().ok());
    assert_hidden(stack.up().fails());
    let refusal = json!([{"type": "Ready", "status": "False", "message": format!("bad password {MARKER}")}]);
    stack.set_status("widget/w", json!({"echo": format!("{MARKER}?"), "conditions": refusal}));
    assert_hidden(stack.up().fails()).says("bad password [secret]");
    assert_hidden(stack.stored());

    stack.set_status("widget/w", with(ready(1), json!({"echo": MARKER})));
    assert_hidden(stack.pulumi(&["up", "--yes", "--diff"]).ok());
    assert_hidden(stack.refresh().ok());
    assert_hidden(stack.stored());
    assert_eq!(stack.live("widget/w")["spec"]["list"][0]["password"], MARKER);
}

#[test]
fn all_of_a_secrets_data_is_secret_unasked() {
    needs!("kubernetes");
    let inputs = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "otherFields": {"stringData": {"a": MARKER, "b": "dropped"}}});
    let mut stack = stack(json!({"s": resource(inputs)}));
    stack.program["outputs"] = json!({"data": "${s.secretData}"});
    assert_hidden(stack.pulumi(&["up", "--yes", "--diff"]).ok());
    stack.assert_settled();
    stack.inputs("s")["otherFields"]["stringData"] = json!({"a": MARKER});
    stack.up().ok();
    assert_eq!(stack.exported()["data"], json!({"a": MARKER}));

    stack
        .kubectl(&["create", "secret", "generic", "theirs", "--save-config", &format!("--from-literal=key={MARKER}")])
        .ok();
    stack.program["resources"]["got"] =
        json!({"type": "ready:kubernetes:CustomResource", "get": {"id": "v1:Secret:theirs"}});
    assert_hidden(stack.up().ok());
    assert_hidden(stack.stored());
}

#[test]
fn a_secret_is_hidden_in_the_servers_refusal_and_a_secret_name_in_the_id() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({"metadata": {"labels": {"a": secret(&format!("{MARKER}!"))}}}))}));
    assert_hidden(stack.up().fails()).says("Invalid value: \"[secret]\"");
    stack.inputs("w")["metadata"] = json!({"name": secret(MARKER)});
    assert_hidden(stack.up().ok());
    assert_hidden(stack.stored());
    stack.destroy().ok();
    assert!(!stack.has(&format!("widget/{MARKER}")));
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({}))}));
    let path = stack.write("broken", format!("users:\n- name: a\n  user: {{token: {MARKER}\ncontexts: 3"));
    stack.environment.insert("KUBECONFIG".to_owned(), path.display().to_string());
    assert_hidden(stack.up().fails()).says("not a valid kubeconfig, at line");
}
