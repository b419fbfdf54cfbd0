//! Snapshots, renames and addresses in the life of an instance.

use super::steps::stack_with;
use super::*;

#[test]
fn after_a_restore_exactly_the_steps_that_the_snapshot_lacks_run_again() {
    needs!("incus");
    let key = |text: &str| file_step("key", json!({"path": "/key", "content": secret(text)}));
    let (reload, once) =
        (logging("reload", json!({"rerunAfter": ["key"]})), |name| logging(name, json!({"once": true})));
    let mut stack = stack_with(json!([key("first-key"), reload, logging("plain", json!({})), once("early")]));
    stack.up().ok();
    let name = stack.machine_name();
    stack.take_log();
    stack.incus(&["snapshot", "create", &name, "before"]).ok();
    stack.inputs("box")["steps"][0] = key("second-key");
    stack.inputs("box")["steps"].as_array_mut().unwrap().push(once("late"));
    stack.up().ok();
    assert_eq!(stack.take_log(), "reload late");

    stack.incus(&["snapshot", "restore", &name, "before"]).ok();
    stack.preview().ok().says("was restored from a snapshot").says("steps to run: key, reload, late\n");
    stack.up().ok();
    assert_eq!((stack.take_log(), stack.in_guest("cat /key")), ("reload late".into(), "second-key".into()));
    stack.shell(&format!("incus snapshot create {name} after; incus snapshot restore {name} after"));
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn steps_that_are_renamed_without_an_alias_keep_what_they_have_done() {
    needs!("incus");
    let steps = json!([
        file_step("file", json!({"path": "/peers", "content": "", "removeWithStep": true})),
        run_step("join", "touch /member"),
    ]);
    let inputs = json!({"instance": "${box.name}", "steps": steps, "deleteSteps": [run_step("leave", "rm /member")]});
    let mut stack = stack(json!({"box": instance(json!({})), "old": resource("Steps", inputs)}));
    stack.up().ok();
    stack.rename("old", "new");
    stack.inputs("new")["steps"].as_array_mut().unwrap().push(run_step("more", "true"));
    stack.up().ok().says("with the same delete steps").says("/peers stays");
    stack.in_guest("ls /peers /member");

    stack.program["resources"]["other"] =
        resource("Steps", json!({"instance": "${box.name}", "steps": [run_step("tidy", "rm /peers")]}));
    stack.up().ok();
    stack.up().ok();
    stack.in_guest("ls /peers");
    stack.program["resources"].as_object_mut().unwrap().retain(|name, _| name == "box");
    stack.up().ok().never_says("skipped");
    stack.in_guest("[ ! -e /peers ] && [ ! -e /member ]");
    assert!(!stack.machine()["config"].to_string().contains("pulumi-ready.ran"));
    stack.destroy().ok();
}

#[test]
fn a_step_runs_again_in_the_very_run_that_restarts_its_instance() {
    needs!("incus");
    let steps = json!({"instance": "${box.name}", "steps": [logging("each", json!({"rerunAfterStart": true}))]});
    let mut stack = stack(json!({"box": instance(json!({"allowRestart": true})), "steps": resource("Steps", steps)}));
    stack.up().ok();
    stack.take_log();
    stack.inputs("box")["config"] = json!({"limits.kernel.nofile": "1000"});
    stack.up().ok();
    assert_eq!(stack.take_log(), "each");
    stack.assert_settled();
    stack.inputs("steps")["steps"][0]["rerunAfterStart"] = json!(false);
    stack.up().ok();
    stack.incus(&["restart", "--force", &stack.machine_name()]).ok();
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn an_instance_without_conditions_gets_time_for_its_lease() {
    needs!("incus");
    let late = "::sysinit:/bin/ip link set eth0 up\n::once:/bin/sh -c 'until [ -e /go ]; do sleep 0.1; done; udhcpc -i eth0 -s /etc/udhcpc.script'\n";
    let mut stack = stack_with(json!([file_step("init", json!({"path": "/etc/inittab", "content": late}))]));
    let mut up = stack.start_up();
    up.until_it_says("an address from the network incusbr0");
    stack.in_guest("touch /go");
    up.finish().ok();
    assert!(stack.outputs("box")["ipv4Address"].as_str().unwrap().starts_with("192.0.2."));

    stack.inputs("box")["steps"][0]["file"]["content"] = json!("");
    stack.pulumi(&["up", "--yes", "--replace", &stack.urn("box")]).ok().says("ipv4Address is empty");
    stack.inputs("box")["description"] = json!("new");
    stack.up().ok().never_says("an address from");
    stack.destroy().ok();
}

#[test]
fn an_instance_with_a_fixed_address_is_deleted_before_its_replacement_is_made() {
    needs!("incus");
    let nic = json!({"type": "nic", "network": "incusbr0", "name": "eth0", "ipv4.address": "192.0.2.253"});
    let mut stack = stack(json!({"box": instance(json!({"devices": {"eth0": nic}, "running": false}))}));
    stack.up().ok();
    stack.inputs("box")["image"] = json!("local:busybox");
    stack.pulumi(&["up", "--yes"]).ok().says_in_order("deleted original", "created replacement");
    stack.pulumi(&["up", "--yes", "--skip-preview", "--replace", &stack.urn("box")]).ok();
    stack.inputs("box")["running"] = json!(true);
    stack.is_replaced_only_after_its_delete("box", "still has the address 192.0.2.253");
    stack.destroy().ok();
}

#[test]
fn a_replacement_does_not_take_the_address_that_a_profile_gives() {
    needs!("incus");
    let nic = json!({"type": "nic", "network": "incusbr0", "name": "eth0", "ipv4.address": "192.0.2.247"});
    let mut stack = stack(json!({
        "fixed": resource("Profile", json!({"devices": {"eth0": nic}})),
        "box": instance(json!({"profiles": ["default", "${fixed.name}"]})),
    }));
    stack.up().ok();
    stack.is_replaced_only_after_its_delete("box", "still has the address 192.0.2.247 on incusbr0");
    stack.destroy().ok();
}

#[test]
fn a_disposable_volume_is_replaced_under_its_instance() {
    needs!("incus");
    let disk = json!({"type": "disk", "pool": "default", "source": "${cache.name}", "path": "/cache"});
    let mut stack = stack(json!({
        "cache": resource("StorageVolume", json!({"name": "one"})),
        "box": instance(json!({"devices": {"cache": disk}})),
    }));
    stack.up().ok();
    stack.in_guest("touch /cache/old");
    stack.inputs("cache")["name"] = json!("two");
    stack.preview().fails().says("can be declared disposable");
    stack.inputs("cache")["disposable"] = json!(true);
    stack.pulumi(&["up", "--yes"]).ok();
    assert_eq!(stack.in_guest("ls /cache"), "");
    stack.incus(&["storage", "volume", "show", "default", "one"]).fails();
    stack.destroy().ok();
}

#[test]
fn a_snapshot_from_before_an_import_does_not_run_the_once_steps_that_counted_as_done() {
    needs!("incus");
    let mut stack = stack_with(json!([logging("init", json!({"once": true})), logging("plain", json!({}))]));
    stack.shell("incus launch busybox imported-db; incus snapshot create imported-db old");
    stack.inputs("box")["name"] = json!("imported-db");
    stack.options("box")["import"] = json!(format!("{}/imported-db", stack.name));
    stack.up().ok();
    stack.incus(&["snapshot", "restore", "imported-db", "old"]).ok();
    stack.up().ok().says("was restored from a snapshot that is older than its steps");
    assert_eq!(stack.take_log(), "plain");
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn a_snapshot_from_before_a_replacement_of_steps_does_not_run_their_once_steps_again() {
    needs!("incus");
    let steps = json!([logging("init", json!({"once": true})), logging("plain", json!({}))]);
    let steps = resource("Steps", json!({"instance": "${box.name}", "steps": steps}));
    let stack = stack(json!({"box": instance(json!({"name": "replaced-db"})), "steps": steps}));
    stack.up().ok();
    stack.take_log();
    stack.incus(&["snapshot", "create", "replaced-db", "old"]).ok();
    stack.pulumi(&["up", "--yes", "--replace", &stack.urn("steps")]).ok();
    stack.incus(&["snapshot", "restore", "replaced-db", "old"]).ok();
    stack.up().ok();
    stack.assert_settled();
    assert_eq!(stack.take_log(), "plain");
    stack.destroy().ok();
}

#[test]
fn a_once_step_follows_a_restore_of_the_wrong_snapshot_and_then_of_the_right_one() {
    needs!("incus");
    let steps = resource("Steps", json!({"instance": "${box.name}", "steps": [run_step("plain", "true")]}));
    let mut stack = stack(json!({"box": instance(json!({"steps": [run_step("plain", "true")]})), "steps": steps}));
    stack.up().ok();
    let name = stack.machine_name();
    stack.incus(&["snapshot", "create", &name, "without"]).ok();
    for holder in ["box", "steps"] {
        stack.inputs(holder)["steps"].as_array_mut().unwrap().push(logging(holder, json!({"once": true})));
    }
    stack.up().ok();
    stack.take_log();
    stack.shell(&format!("incus snapshot create {name} with; incus snapshot restore {name} without"));
    stack.refresh().ok();
    for (snapshot, expected) in [("with", ""), ("without", "box steps")] {
        stack.incus(&["snapshot", "restore", &name, snapshot]).ok();
        stack.up().ok();
        assert_eq!(stack.take_log(), expected);
    }
    stack.destroy().ok();
}
