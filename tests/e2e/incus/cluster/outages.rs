//! A member that restarts, is down, loses power, or is removed.

use super::members::Cluster;
use crate::incus::*;

fn waiting_on_two(name: &str) -> Json {
    instance(json!({"name": name, "target": "two", "readyConditions": [{"type": "Ready"}], "readyTimeout": "1h"}))
}

/// Not through the member `one`, which would first wait until it gets the other's events again.
fn on_two(cluster: &Cluster, stack: &Stack, name: &str, script: &str) {
    let mut command = stack.command("incus", &["exec", name, "--", "sh", "-ec", script]);
    Process::start(command.env("INCUS_DIR", cluster.directory_of("two")), "").finish().ok();
}

#[test]
fn a_wait_outlasts_a_members_restart_and_an_up_goes_on_while_it_is_down() {
    needs!("incus");
    let cluster = Cluster::form();
    let config = json!({"ipv4.address": "none", "ipv6.address": "none", "bgp.ipv4.nexthop": "192.0.2.10"});
    let mut stack = cluster.stack(json!({
        "far": waiting_on_two("far"),
        "volume": resource("StorageVolume", json!({"target": "two"})),
        "bridge": resource("Network", json!({"name": "br", "config": config})),
    }));
    let mut up = stack.start_up();
    up.until_it_says("has not signalled");
    eventually("the rest to be made", || (up.count(" created (") >= 2).then_some(()));
    cluster.tell("kill", "two");
    cluster.tell("start", "two");
    on_two(&cluster, &stack, "far", SIGNAL_READY);
    up.finish().ok();

    cluster.tell("stop", "two");
    stack.program["resources"]["near"] = instance(json!({"name": "near", "target": "one"}));
    stack.up().ok().says("not refreshed: cannot reach the cluster member two: it is offline").says("1 created");
    stack.refresh().ok().says("its keys on the member two were not read");
    assert_eq!(stack.resources().len(), 4);

    stack.program["resources"]["pool"] = resource("StoragePool", json!({"name": "fast", "driver": "dir"}));
    stack.inputs("far")["description"] = json!("changed");
    let up = stack.pulumi(&["up", "--yes", "--skip-preview", "--continue-on-error"]).fails();
    up.says("the cluster member two is offline, and Incus needs every member")
        .says("cannot reach the cluster member two");
    stack.incus(&["storage", "show", "fast"]).fails();
    stack.pulumi(&["destroy", "--yes", "--skip-preview", "--continue-on-error"]).fails().says("Bring its server back");
    assert_eq!(Vec::from_iter(stack.resources().into_keys()), ["bridge", "far", "volume"]);
    stack.run("ip", &["link", "show", "br"]).ok();

    cluster.tell("start", "two");
    eventually("the member to be online", || {
        stack.incus(&["cluster", "show", "two"]).ok().stdout.contains("status: Online").then_some(())
    });
    stack.up().ok();
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

#[test]
fn an_instance_is_not_deleted_for_a_replacement_that_no_member_can_take() {
    needs!("incus");
    let cluster = Cluster::form();
    let mut stack = cluster.stack(json!({"box": instance(json!({"name": "precious", "target": "one"}))}));
    stack.up().ok();
    let boots = stack.boots();
    stack.shell("incus cluster group create empty; incus cluster evacuate two --force");
    for (target, why) in [
        ("tow", "names none of the cluster's members, which are one, two"),
        ("@empty", "names none"),
        ("two", "is offline or evacuated"),
    ] {
        stack.inputs("box")["target"] = json!(target);
        stack.up().fails().says(&format!("target: {target} {why}")).says("The old object is kept");
        assert_eq!(stack.boots(), boots);
    }
    stack.inputs("box")["target"] = json!("@default");
    stack.up().ok().says("1 replaced");
    stack.destroy().ok();
}

#[test]
fn a_remote_that_loses_power_fails_a_step_and_interrupts_a_wait() {
    needs!("incus");
    let cluster = Cluster::form();
    let slow = run_step("slow", "echo in the middle; until [ -e /go ]; do sleep 0.1; done");
    let mut stack = cluster.stack(json!({
        "busy": instance(json!({"name": "busy", "target": "two", "steps": [slow]})),
        "waiting": waiting_on_two("waiting"),
    }));
    stack.join_remote("two", "203.0.113.2");
    stack.configure("incusRemote", "two");

    let mut up = stack.start(&["up", "--yes", "--skip-preview", "--continue-on-error"]);
    up.until_it_says("in the middle").until_it_says("has not signalled");
    cluster.tell("unplug", "two");
    up.until_it_says("retrying").until_it_says("**creating failed**");
    cluster.tell("plug", "two");
    on_two(&cluster, &stack, "waiting", SIGNAL_READY);
    up.finish().fails().says("step \"slow\"").says("cannot reach Incus at https://203.0.113.2:8443");

    on_two(&cluster, &stack, "busy", "touch /go");
    stack.up().ok();
    stack.destroy().ok();
}

#[test]
fn a_member_that_was_removed_is_not_taken_for_its_cluster() {
    needs!("incus");
    let cluster = Cluster::form();
    let mut stack = cluster.stack(json!({"profile": resource("Profile", json!({"name": "kept"}))}));
    // A member is usually named after its host, and so has the same name once it is on its own.
    let host = stack.run("uname", &["-n"]).ok().stdout.trim().to_owned();
    stack.incus(&["cluster", "rename", "two", &host]).ok();
    cluster.tell("stop", "two");
    cluster.tell("start", "two");
    stack.environment.insert("INCUS_DIR".to_owned(), cluster.directory_of("two"));
    stack.up().ok();

    let mut remove = stack.command("incus", &["cluster", "remove", &host]);
    Process::start(remove.env("INCUS_DIR", cluster.directory_of("one")), "").finish().ok();
    eventually("the member to be on its own", || {
        let listed = stack.incus(&["query", "/1.0/profiles"]).stdout;
        (listed.contains("default") && !listed.contains("kept")).then_some(())
    });
    stack.refresh().ok().says("not refreshed: it was made on");
    stack.destroy().fails().says("point the provider back");

    stack.environment.insert("INCUS_DIR".to_owned(), cluster.directory_of("one"));
    stack.destroy().ok();
    stack.incus(&["profile", "show", "kept"]).fails();
}
