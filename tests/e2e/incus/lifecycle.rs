use rustix::process::Signal;

use super::*;

#[test]
fn an_update_is_made_in_place_and_removes_only_our_own_keys() {
    needs!("incus");
    let config = json!({"user.a": "1", "user.b": "1", "user.blank": "", "environment.C": "1"});
    let mut stack = stack(
        json!({"box": instance(json!({"config": config, "description": "first", "devices": {"gone": {"type": "none"}}}))}),
    );
    stack.up().ok();
    let (name, boots) = (stack.machine_name(), stack.boots());
    stack.incus(&["config", "set", &name, "user.theirs=1"]).ok();
    stack.assert_settled();

    stack.program["resources"]["box"] =
        instance(json!({"config": {"user.a": "2", "cloud-init.user-data": "#cloud-config"}}));
    stack.up().ok().says("takes effect only in a new instance");
    let live = stack.machine();
    let config = ["user.a", "user.b", "environment.C", "user.theirs"].map(|key| live["config"][key].as_str());
    assert_eq!(config, [Some("2"), None, None, Some("1")]);
    assert_eq!((&live["description"], &live["devices"], stack.boots()), (&json!(""), &json!({}), boots));

    stack.incus(&["config", "set", &name, "user.a=drifted"]).ok();
    stack.up().ok();
    assert_eq!(stack.machine()["config"]["user.a"], "2");
    stack.destroy().ok();
}

#[test]
fn a_restart_needs_consent_and_is_still_made_after_a_failure() {
    needs!("incus");
    let mut stack = stack(json!({"box": instance(json!({}))}));
    stack.up().ok();
    let boots = stack.boots();
    stack.inputs("box")["config"] = json!({"limits.kernel.nofile": "999"});
    stack.preview().fails().says("config[\"limits.kernel.nofile\"]: this change needs a restart");
    stack.up().fails().says("allowRestart");
    assert_eq!(stack.machine()["config"]["limits.kernel.nofile"], Json::Null);

    stack.inputs("box")["allowRestart"] = json!(true);
    stack.inputs("box")["steps"] = json!([{"name": "blocked", "file": {"path": "/etc", "content": ""}}]);
    stack.up().fails().says("cannot write /etc: it is a directory");
    assert_eq!(stack.boots(), boots);
    stack.inputs("box")["steps"] = json!([]);
    stack.up().ok();
    assert!(stack.in_guest("grep 'open files' /proc/1/limits").contains("999"));
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn a_stopped_instance_is_started_by_a_plain_up_unless_drift_detection_is_off() {
    needs!("incus");
    let mut stack = stack(json!({"box": instance(json!({}))}));
    let stop_and_up = |stack: &Stack| {
        stack.incus(&["stop", "--force", &stack.machine_name()]).ok();
        stack.up().ok();
        stack.machine()["status"].take()
    };
    stack.up().ok();
    assert_eq!(stop_and_up(&stack), "Running");
    stack.configure("detectDrift", "false");
    stack.up().ok();
    assert_eq!(stop_and_up(&stack), "Stopped");
    stack.pulumi(&["up", "--yes", "--refresh"]).ok();
    assert_eq!(stack.machine()["status"], "Running");

    stack.pulumi(&["config", "rm", "ready:detectDrift"]).ok();
    stack.program["resources"]["own"] = json!({"type": "pulumi:providers:ready", "properties": {"detectDrift": false}});
    *stack.options("box") = json!({"provider": "${own}"});
    stack.up().ok().never_says("replace");
    assert_eq!(stop_and_up(&stack), "Stopped");
    stack.destroy().ok();
}

#[test]
fn running_false_stops_gracefully_and_a_deaf_guest_by_force() {
    needs!("incus");
    let on_shutdown =
        json!({"name": "hook", "file": {"path": "/etc/inittab", "content": "::shutdown:/bin/touch /said-goodbye\n"}});
    let mut stack = stack(json!({"box": instance(json!({"stopTimeout": "60s", "steps": [on_shutdown]}))}));
    stack.up().ok();
    stack.inputs("box")["running"] = json!(false);
    stack.up().ok().never_says("force");
    stack.assert_settled();
    stack.incus(&["file", "pull", &format!("{}/said-goodbye", stack.machine_name()), "-"]).ok();

    stack.inputs("box")["steps"][0]["file"]["content"] = json!("::shutdown:/bin/sleep 999\n");
    (stack.inputs("box")["running"], stack.inputs("box")["stopTimeout"]) = (json!(true), json!(1));
    stack.up().ok();
    stack.destroy().ok().says("did not shut down within 1s, so force is used");
}

#[test]
fn preview_says_that_a_rename_replaces_and_keeps_unaffected_outputs_known() {
    needs!("incus");
    let mut stack = stack(json!({
        "box": instance(json!({"name": "named-a", "config": {"user.note": "1"}, "readyConditions": [{"type": "IPv4"}]})),
        "user": {"type": "ready:incus:Profile", "properties": {"project": "default", "config": {"user.peer": "${box.ipv4Address} ${box.macAddress}"}}},
    }));
    stack.up().ok();
    stack.inputs("box")["config"]["user.note"] = json!("2");
    stack.preview().ok().says("1 to update").never_says("user.peer");
    stack.inputs("box")["name"] = json!("named-b");
    stack.preview().ok().says("1 to replace").says("\"named-a\" => \"named-b\"").says("user.peer");
    stack.up().ok();
    assert_eq!(stack.machine_name(), "named-b");

    let uuid = stack.machine()["config"]["volatile.uuid"].take();
    stack.inputs("box")["image"] = json!("local:busybox");
    stack.up().ok().says("replaced");
    assert_ne!(stack.machine()["config"]["volatile.uuid"], uuid);
    stack.destroy().ok();
}

#[test]
fn a_strangers_instance_is_left_alone_until_it_is_imported_which_replaces_nothing() {
    needs!("incus");
    let mut stack =
        stack(json!({"box": instance(json!({"name": "strangers", "steps": [run_step("hello", "touch /hello")]}))}));
    stack.incus(&["launch", "busybox", "strangers", "-c", "user.theirs=1"]).ok();
    let boots = stack.boots();
    stack.up().fails().says("already exists").says(&format!("{}/strangers", stack.name));
    assert!(stack.resources().is_empty());

    *stack.options("box") = json!({"import": "strangers"});
    stack.program["resources"]["got"] =
        json!({"type": "ready:incus:Instance", "get": {"id": format!("{}/strangers", stack.name)}});
    stack.preview().ok().says("steps to run: hello").never_says("replace");
    stack.up().ok();
    stack.in_guest("ls /hello");
    assert_eq!((&stack.machine()["config"]["user.theirs"], stack.boots()), (&json!("1"), boots));
    assert_eq!(stack.outputs("got")["config"], json!({"user.theirs": "1"}));
    stack.pulumi(&["preview", "--expect-no-changes"]).ok();
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

#[test]
fn an_ephemeral_instance_that_vanishes_when_it_stops_is_simply_gone() {
    needs!("incus");
    let imported = |name: &str| with(instance(json!({"name": name})), json!({"options": {"import": name}}));
    let stack = stack(json!({"a": imported("ephemeral-a"), "b": imported("ephemeral-b")}));
    for name in ["ephemeral-a", "ephemeral-b"] {
        stack.incus(&["launch", "--ephemeral", "busybox", name]).ok();
    }
    stack.up().ok();
    stack.incus(&["stop", "--force", "ephemeral-a"]).ok();
    eventually("it to vanish", || (stack.instances().len() == 1).then_some(()));
    stack.refresh().ok();
    assert_eq!(stack.resources().into_keys().collect::<Vec<_>>(), ["b"]);
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

#[test]
fn the_run_after_a_kill_takes_over_and_repeats_all_steps_but_the_once_ones() {
    needs!("incus");
    let steps = json!([
        with(run_step("once", "echo once >>/log"), json!({"once": true})),
        run_step("each", "echo each >>/log")
    ]);
    let mut stack = stack(
        json!({"box": instance(json!({"name": "left-over", "steps": steps, "readyConditions": [{"type": "Ready"}]}))}),
    );
    stack.start_up().until_it_says("waiting for").signal(Signal::KILL).finish();
    let boots = stack.boots();
    stack.unlock();
    stack.inputs("box")["readyConditions"] = json!([]);
    stack.up().ok();
    assert_eq!((stack.in_guest("cat /log").as_str(), stack.boots()), ("once\neach\neach\n", boots));
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

#[test]
fn an_instance_that_cannot_start_stays_in_the_stack() {
    needs!("incus");
    let mut stack = stack(json!({"box": instance(json!({"config": {"raw.lxc": "lxc.hook.pre-start=/bin/false"}}))}));
    stack.up().fails().says("cannot start the instance");
    stack.inputs("box")["config"] = json!({});
    stack.up().ok();
    assert_eq!(stack.machine()["status"], "Running");
    stack.destroy().ok();
}
