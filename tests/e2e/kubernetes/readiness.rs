use rustix::process::Signal;

use super::*;

#[test]
fn a_dependent_comes_only_after_the_conditions_hold_and_gets_the_status_that_passed() {
    needs!("kubernetes");
    let conditions = json!([{"type": "Ready"}, {"jsonPath": "{.status.url}"}]);
    let stack = stack(
        json!({"w": widget(json!({"readyConditions": conditions})), "user": config_map("user", json!({"url": "${w.status.url}"}))}),
    );
    stack.preview().ok();
    assert!(!stack.has("widget/w"));

    let mut up = stack.start_up();
    up.until_it_says("there is no status yet; waiting for condition Ready = True");
    stack.set_status(
        "widget/w",
        json!({"url": "early", "conditions": [{"type": "Ready", "status": "False", "reason": "Booting"}]}),
    );
    up.until_it_says("Ready is False (Booting)");
    stack.set_status("widget/w", ready(1));
    up.until_it_says("{.status.url} has no value; waiting for {.status.url} to exist");
    assert!(!stack.has("configmap/user"));

    stack.set_status("widget/w", with(ready(1), json!({"url": "final"})));
    up.finish().ok();
    assert_eq!(stack.live("configmap/user")["data"]["url"], "final");
    assert_eq!(stack.live("widget/w")["metadata"]["labels"], Json::Null, "the creating mark is gone");
    stack.assert_settled();
    stack.destroy().ok();
    assert!(!stack.has("widget/w") && !stack.has("configmap/user"));
}

#[test]
fn a_message_that_looks_like_pulumis_colours_is_shown_whole_and_loses_nothing() {
    needs!("kubernetes");
    let conditions = json!({"readyConditions": [{"type": "Ready"}], "failConditions": [{"type": "Failed"}]});
    let stack = stack(json!({"w": widget(conditions)}));
    let report = |r#type: &str, status: &str, message: &str| {
        stack.set_status("widget/w", json!({"conditions": [{"type": r#type, "status": status, "message": message}]}));
    };
    let mut up = stack.start(&["up", "--yes", "--skip-preview", "--color=always"]);
    up.until_it_says("there is no status yet");
    report("Ready", "False", "<{% if x %}> is bad");
    up.until_it_says("{% if x %}> is bad");
    report("Failed", "True", "<{% endif %}> and <{% never closed");
    up.finish().fails().says("{% endif %}> and ").says("{% never closed").never_says("panic");
    assert!(stack.resources().contains_key("w"));
    stack.pulumi(&["refresh", "--yes", "--diff", "--color=always"]).ok().says("{% never closed");
    stack.pulumi(&["destroy", "--yes", "--diff", "--color=always"]).ok();
    assert!(!stack.has("widget/w"));
}

#[test]
fn an_old_status_does_not_pass_after_an_update_in_any_form() {
    needs!("kubernetes");
    let forms =
        json!([{"anyOf": [{"type": "Ready"}, {"status": "Up"}, {"jsonPath": ".status.phase", "equals": "Up"}]}]);
    let mut stack = stack(json!({"w": widget(json!({"readyConditions": forms}))}));
    stack.up_with_status(ready(1)).ok();

    stack.inputs("w")["spec"]["size"] = json!(2);
    stack.up_with_status(ready(2)).ok().says("waiting for the controller").never_says("its observedGeneration");
    assert_eq!(stack.outputs("w")["status"]["observedGeneration"], 2);
}

#[test]
fn a_generation_that_is_never_observed_is_named_and_can_be_ignored() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({"readyConditions": [{"type": "Ready"}], "readyTimeout": 2}))}));
    stack.up().fails();
    stack.set_status(
        "widget/w",
        json!({"observedGeneration": -1, "conditions": [{"type": "Ready", "status": "False", "reason": "NoDisk"}]}),
    );
    stack.up().fails().says(
        "is False (NoDisk), but the status is stale: its observedGeneration is -1 and the object's generation is 1",
    );

    stack.set_status("widget/w", ready(0));
    stack.up().fails().says("ignoreObservedGeneration");
    stack.inputs("w")["ignoreObservedGeneration"] = json!(true);
    stack.up().ok();
}

#[test]
fn without_a_reported_generation_the_old_status_is_doubted_until_it_changes_or_time_passes() {
    needs!("kubernetes");
    let inputs = json!({"readyConditions": [{"status": "Done"}], "failConditions": [{"status": "Broken"}]});
    let mut stack = stack(json!({"w": widget(inputs)}));
    stack.up_with_status(json!({"phase": "Broken"})).fails().says("failConditions[0] fails on");

    stack.inputs("w")["spec"]["size"] = json!(2);
    stack.up_with_status(json!({"phase": "Done"})).ok();

    stack.inputs("w")["spec"]["size"] = json!(3);
    let mut up = stack.start_up();
    up.until_it_says("is Done, but that status is from before our change");
    stack.set_status("widget/w", json!({"phase": "Updating"}));
    up.until_it_says("is Updating");
    stack.set_status("widget/w", json!({"phase": "Done"}));
    up.finish().ok();

    stack.inputs("w")["spec"]["size"] = json!(4);
    stack.up().ok().says("from before our change");
}

#[test]
fn a_fail_condition_ends_the_wait_with_the_controllers_reason() {
    needs!("kubernetes");
    let inputs = json!({"readyConditions": [{"type": "Complete"}], "failConditions": [{"type": "Failed"}], "readyTimeout": "1h"});
    let stack = stack(json!({"w": widget(inputs)}));
    let failed =
        json!({"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded", "message": "tried 6 times"});
    let up = stack.up_with_status(json!({"conditions": [failed, {"type": "Complete", "status": "True"}]}));
    up.fails().says(
        "Failed is True (BackoffLimitExceeded: tried 6 times); failConditions[0] fails on condition Failed = True",
    );
    assert!(stack.resources().contains_key("w"));
}

#[test]
fn one_of_looks_only_at_its_own_field_and_odd_shapes_mean_not_yet() {
    needs!("kubernetes");
    let conditions = json!([{"jsonPath": ".status.phase", "oneOf": ["Up", "Paused"]}, {"type": "Ready"}]);
    let stack = stack(json!({"w": widget(json!({"readyConditions": conditions}))}));
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    stack.set_status("widget/w", with(ready(1), json!({"phase": "Busy", "note": "Paused"})));
    up.until_it_says(r#".status.phase is "Busy"; waiting for .status.phase in ["Up","Paused"]"#);
    for (message, conditions) in [("null", json!(null)), ("a number", json!([7])), ("text", json!("Ready"))] {
        stack.set_status("widget/w", json!({"phase": "Paused", "message": message, "conditions": conditions}));
        up.until_it_says(&format!("there is no condition Ready ({message})"));
    }
    stack.set_status("widget/w", with(ready(1), json!({"phase": "Paused"})));
    up.finish().ok();
}

#[test]
fn a_timeout_explains_itself_keeps_the_object_and_survives_a_refresh() {
    needs!("kubernetes");
    let conditions =
        json!([{"type": "Ready"}, {"jsonPath": ".status.replicas", "atLeast": 3}, {"jsonPath": ".spec.size"}]);
    let inputs = json!({"metadata": {}, "spec": {"size": 1, "bulk": "x".repeat(50_000)}, "readyConditions": conditions, "readyTimeout": "2s"});
    let stack = stack(json!({"w": widget(inputs)}));
    stack
        .up()
        .fails()
        .says("timed out after 2s")
        .says("there is no status yet; readyConditions[0] waits for condition Ready = True");
    let made = stack.outputs("w")["metadata"].take();
    let object = format!("widget/{}", made["name"].as_str().unwrap());

    stack.set_status(&object, json!({"replicas": 1, "conditions": [{"type": "Ready", "status": "False", "reason": "Slow", "message": "1 of 3"}]}));
    (stack.up().fails())
        .says("Ready is False (Slow: 1 of 3); readyConditions[0] waits for condition Ready = True")
        .says(".status.replicas is 1; readyConditions[1] waits for .status.replicas >= 3")
        .never_says("readyConditions[2]");

    stack.set_status(&object, with(ready(1), json!({"replicas": 3})));
    stack.refresh().ok();
    assert!(stack.resources()["w"]["initErrors"][0].as_str().unwrap().contains("timed out"));
    stack.pulumi(&["preview", "--expect-no-changes"]).fails();

    stack.up().ok();
    assert_eq!((&stack.resources()["w"]["initErrors"], &stack.outputs("w")["metadata"]), (&Json::Null, &made));
    assert_eq!(stack.live("widgets")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn many_long_unmet_conditions_still_keep_the_object() {
    needs!("kubernetes");
    let conditions: Vec<_> =
        (0..200).map(|index| json!({"jsonPath": format!(".status.field{index}"), "equals": "é".repeat(100)})).collect();
    let stack = stack(json!({"w": widget(json!({"readyConditions": conditions, "readyTimeout": 2}))}));
    stack.up().fails().says("readyConditions[199] waits for");
    stack.destroy().ok();
    assert!(!stack.has("widget/w"));
}

#[test]
fn ctrl_c_ends_the_wait_and_keeps_the_object() {
    needs!("kubernetes");
    let stack = stack(json!({"w": widget(json!({"readyConditions": [{"type": "Ready"}], "readyTimeout": "1h"}))}));
    stack.start_up().until_it_says("waiting for").signal(Signal::INT).finish().fails().says("cancelled after");
    assert_eq!(stack.outputs("w")["metadata"]["uid"], stack.live("widget/w")["metadata"]["uid"]);
    stack.up_with_status(ready(1)).ok();
}

#[test]
fn the_timeout_comes_from_the_resource_then_custom_timeouts_then_the_provider() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({"readyConditions": [{"type": "Ready"}]}))}));
    stack.configure("readyTimeout", "2s");
    stack.up().fails().says("timed out after 2s");
    stack.configure("readyTimeout", "1h");
    *stack.options("w") = json!({"customTimeouts": {"update": "2s"}});
    stack.up().fails().says("timed out");
    stack.inputs("w")["readyTimeout"] = json!("1h");
    stack.up().fails().says("timed out");
}

#[test]
fn stable_for_starts_again_after_a_break_and_editing_it_changes_nothing() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({"readyConditions": [{"status": "Up"}], "stableFor": "9m"}))}));
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    stack.set_status("widget/w", ready(1));
    up.until_it_says("the conditions hold; waiting until they have for 9m");
    stack.set_status("widget/w", json!({"phase": "Down"}));
    up.until_it_says("is Down").signal(Signal::INT).finish().fails();

    stack.set_status("widget/w", ready(1));
    stack.inputs("w")["stableFor"] = json!("1s");
    stack.up().ok();
    let before = stack.live("widget/w");
    stack.inputs("w")["stableFor"] = json!("2s");
    stack.up().ok().says("waiting until they have for 2s");
    assert_eq!(stack.live("widget/w"), before);
}

#[test]
fn deletion_in_mid_wait_fails_at_once_and_the_next_up_makes_it_again() {
    needs!("kubernetes");
    let stack = stack(json!({"w": widget(json!({"readyConditions": [{"type": "Ready"}], "readyTimeout": "1h"}))}));
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    stack.kubectl(&["delete", "widget/w"]).ok();
    up.finish().fails().says("deleted by someone else");
    stack.up_with_status(ready(1)).ok().says("so it is created again");
}

#[test]
fn a_long_wait_shows_the_objects_warning_events() {
    needs!("kubernetes");
    let stack = stack(json!({"w": widget(json!({"readyConditions": [{"type": "Ready"}]}))}));
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    let about = json!({"kind": "Widget", "name": "w", "namespace": stack.name, "uid": stack.live("widget/w")["metadata"]["uid"]});
    for (name, r#type, about) in [
        ("a", "Warning", about.clone()),
        ("b", "Normal", about.clone()),
        ("c", "Warning", with(about, json!({"uid": "earlier"}))),
    ] {
        stack.apply(json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "involvedObject": about, "type": r#type, "reason": "NoQuota", "message": format!("event {name}")}));
    }
    let ended = up.until_it_says(" Warning event NoQuota: event a").signal(Signal::INT).finish();
    ended.says("  Warning event NoQuota: event a").never_says("event b").never_says("event c");
}
