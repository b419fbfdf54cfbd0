use rustix::process::Signal;

use super::*;

#[test]
fn an_instance_waits_until_its_guest_signals_ready_and_then_shows_no_change() {
    needs!("incus");
    let stack = stack(json!({"box": instance(json!({"readyConditions": [{"type": "Ready"}]}))}));
    let mut up = stack.start_up();
    up.until_it_says(
        "Ready is False (the guest has not signalled that it is ready); waiting for condition Ready = True",
    );
    stack.in_guest(SIGNAL_READY);
    up.finish().ok();
    assert_eq!(stack.outputs("box")["status"], "Ready");
    assert_eq!(stack.machine()["status"], "Ready");
    assert_eq!(stack.machine()["config"]["user.pulumi-ready.creating"], Json::Null);
    stack.assert_settled();
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

#[test]
fn a_guest_that_is_ready_at_once_counts_as_running_and_hands_its_address_on() {
    needs!("incus");
    let conditions = json!([{"status": "Running"}, {"type": "Running"}, {"status": "Ready"}, {"type": "IPv4"}]);
    let stack = stack(json!({
        "box": instance(json!({"config": {"user.boot": SIGNAL_READY}, "readyConditions": conditions})),
        "user": instance(json!({"running": false, "config": {"user.peer": "${box.ipv4Address}"}})),
    }));
    stack.pulumi(&["up", "--yes"]).ok();
    let [first, second] = &stack.instances()[..] else { panic!() };
    assert_eq!(second["config"]["user.peer"], first["state"]["network"]["eth0"]["addresses"][0]["address"]);
    assert_eq!(second["status"], "Stopped");
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn ten_instances_without_an_address_all_time_out_stay_resume_and_go() {
    needs!("incus");
    let stuck = instance(
        json!({"devices": {"eth0": {"type": "none"}}, "readyConditions": [{"type": "IPv4"}], "readyTimeout": "3s"}),
    );
    let stack = stack(Json::Object((0..10).map(|index| (format!("box{index}"), stuck.clone())).collect()));
    let up = || stack.pulumi(&["up", "--yes", "--skip-preview", "--parallel", "16"]).fails();
    let assert_all_timed_out = || {
        let resources = stack.resources();
        assert_eq!(resources.len(), 10);
        for resource in resources.values() {
            assert!(resource["initErrors"][0].as_str().unwrap().starts_with("timed out after"), "{resource}");
        }
    };
    up();
    assert_all_timed_out();
    let boots = stack.boots();
    assert!(boots.len() == 10 && boots.iter().all(|boot| boot[1].as_i64() > Some(0)), "{boots:?}");

    up().says("IPv4 is False (it has no NIC); readyConditions[0] waits for condition IPv4 = True");
    assert_all_timed_out();
    assert_eq!(stack.boots(), boots);
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

#[test]
fn a_wait_for_a_nic_that_is_not_there_keeps_the_instance_and_can_be_mended() {
    needs!("incus");
    let conditions = json!([{"jsonPath": ".status.interfaces.eth9.ipv4"}]);
    let mut stack = stack(
        json!({"box": instance(json!({"name": "lacks-eth9", "readyConditions": conditions, "readyTimeout": 3}))}),
    );
    stack.up().fails().says(".status.interfaces.eth9.ipv4 has no value");
    let boots = stack.boots();
    stack.refresh().ok();
    stack.up().fails().says("timed out").never_says("already exists");

    stack.inputs("box")["readyConditions"][0]["jsonPath"] = json!(".status.interfaces.eth0.ipv4");
    stack.inputs("box")["readyTimeout"] = json!("2m");
    stack.up().ok();
    assert_eq!(stack.boots(), boots);
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

#[test]
fn ipv6_counts_when_it_is_global_and_never_when_it_is_link_local() {
    needs!("incus");
    let network = json!({"config": {"ipv4.address": "none", "ipv6.address": "2001:db8:1::1/64", "ipv6.nat": "false"}});
    let nic = json!({"eth0": {"type": "nic", "network": "${v6.name}"}});
    let mut stack = stack(json!({
        "v6": {"type": "ready:incus:Network", "properties": network},
        "box": instance(json!({"devices": nic, "readyConditions": [{"type": "IPv6"}]})),
    }));
    stack.up().ok();
    let outputs = stack.outputs("box");
    assert!(outputs["ipv6Address"].as_str().unwrap().starts_with("2001:db8:1:"), "{outputs}");
    assert_eq!(outputs.get("ipv4Address"), None);
    stack.destroy().ok();

    stack.program["resources"] =
        json!({"box": instance(json!({"readyConditions": [{"type": "IPv6"}], "readyTimeout": 3}))});
    stack.up().fails();
    stack.in_guest("ip -6 address add fe80::99/64 dev eth0; ip link add other type veth; ip -6 address add 2001:db8:2::1/64 dev other");
    stack.up().fails().says("IPv6 is False (no global address on eth0)");
    stack.destroy().ok();
}

#[test]
fn ctrl_c_keeps_the_instance_and_a_fail_condition_or_a_delete_ends_the_wait() {
    needs!("incus");
    let inputs = json!({"readyConditions": [{"type": "Ready"}], "failConditions": [{"status": "Stopped"}], "readyTimeout": "1h"});
    let mut stack = stack(json!({"box": instance(inputs)}));
    stack.start_up().until_it_says("waiting for").signal(Signal::INT).finish().fails().says("cancelled after");
    assert_eq!(stack.outputs("box")["name"], stack.machine()["name"]);

    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    stack.incus(&["stop", "--force", &stack.machine_name()]).ok();
    up.finish().fails().says("the status is Stopped; failConditions[0] fails on status Stopped");

    stack.inputs("box")["failConditions"] = json!([]);
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    stack.incus(&["delete", "--force", &stack.machine_name()]).ok();
    up.finish().fails().says("deleted by someone else");
}

#[test]
fn a_command_and_a_port_are_probed() {
    needs!("incus");
    let conditions = json!([{"command": ["ls", "/flag"]}, {"tcpPort": 8080}, {"type": "Agent"}]);
    let stack = stack(json!({"box": instance(json!({"readyConditions": conditions, "stableFor": "1s"}))}));
    let mut up = stack.start_up();
    up.until_it_says("exit code 1 (ls: /flag: No such file or directory)")
        .until_it_says("waiting for `ls /flag` to succeed");
    stack.in_guest("touch /flag");
    up.until_it_says("no answer from 192.0.2.")
        .until_it_says(": the connection was refused")
        .until_it_says("waiting for port 8080 to accept a connection");
    stack.in_guest("httpd -p 8080");
    up.finish().ok();
    stack.destroy().ok();
}

#[test]
fn a_probe_does_not_repeat_another_resources_secret() {
    needs!("incus");
    let key = file_step("key", json!({"path": "/key", "content": secret("marker-one")}));
    let conditions = json!([{"command": ["sh", "-c", "cat /key; false"]}]);
    let stack = stack(json!({
        "box": instance(json!({"steps": [key]})),
        "check": resource("Steps", json!({"instance": "${box.name}", "readyConditions": conditions, "readyTimeout": "1m"})),
    }));
    stack.start_up().until_it_says("exit code 1 ([secret])").signal(Signal::INT).finish().never_says("marker-one");
    stack.stored().never_says("marker-one");
    stack.destroy().ok();
}

#[test]
fn a_request_is_probed_past_any_proxy() {
    needs!("incus");
    let conditions = json!([
        {"http": {"port": 8080, "path": "/up?full=1", "contains": "all up"}},
        {"http": {"port": 8080, "path": "/absent", "expectStatus": [404]}},
    ]);
    let mut stack = stack(json!({"box": instance(json!({"readyConditions": conditions}))}));
    stack.environment.insert("HTTP_PROXY".to_owned(), "http://127.0.0.1:1".to_owned());
    stack.environment.insert("NO_PROXY".to_owned(), "127.0.0.1".to_owned());
    let mut up = stack.start_up();
    up.until_it_says("the connection was refused").until_it_says("GET /up?full=1 on port 8080 to answer 2xx");
    stack.in_guest("mkdir /site && httpd -p 8080 -h /site");
    up.until_it_says("answers 404 Not Found");
    stack.in_guest("echo starting >/site/up");
    up.until_it_says("answers 200 OK, but its body lacks the text");
    stack.in_guest("echo we are all up >/site/up");
    up.finish().ok();
    stack.in_guest("rm /site/up");
    stack.refresh().ok().says("no longer ready");
    stack.inputs("box")["readyConditions"] =
        json!([{"http": {"port": 80, "path": "up"}}, {"http": {"port": 80, "insecure": true}}]);
    (stack.preview().fails())
        .says("readyConditions[0].http.path: must start with")
        .says("readyConditions[1].http.insecure: goes only with https");
    stack.destroy().ok();
}

#[test]
fn cloud_init_passes_when_done_or_degraded_and_fails_on_an_error() {
    needs!("incus");
    let mut stack =
        stack(json!({"box": instance(json!({"readyConditions": [{"type": "CloudInit"}], "readyTimeout": "1h"}))}));
    stack.up().fails().says("the image has no cloud-init");
    let mut up_with_exit_code = |code: u32| {
        let stub = json!({"path": "/bin/cloud-init", "mode": "755", "content": format!("#!/bin/sh\necho module x: {code}\nexit {code}")});
        stack.inputs("box")["steps"] = json!([{"name": "stub", "file": stub}]);
        stack.up()
    };
    up_with_exit_code(1).fails().says("CloudInit is False (Failed: module x: 1)");
    up_with_exit_code(2).ok().says("cloud-init finished degraded: module x: 2");
    up_with_exit_code(0).ok().never_says("degraded");
    stack.destroy().ok();
}

#[test]
fn mistakes_fail_at_preview() {
    needs!("incus");
    let inputs = json!({"name": "a_b", "type": "vm", "config": {"volatile.x": "1"}, "devices": {"d": {}}, "readyConditions": [{"type": "IPv5"}]});
    let mut stack = stack(json!({"box": instance(inputs)}));
    (stack.preview().fails())
        .says("name: must be 1 to 63 letters")
        .says("type: must be \"container\" or \"virtual-machine\"")
        .says("config[\"volatile.x\"]: is the server's own")
        .says("devices.d.type: is required")
        .says("readyConditions[0].type: \"IPv5\" is not known here; the valid ones are Running, Ready, IPv4");
    for (more, expected) in [
        (json!({"image": "absent"}), "image: the server has no image \"absent\""),
        (json!({"image": "nowhere:debian"}), "image: the incus CLI has no remote \"nowhere\""),
        (json!({"config": {"limits.cpus": "1"}}), "limits.cpus"),
        (json!({"target": "member"}), "clustered"),
    ] {
        stack.program["resources"]["box"] = instance(more);
        stack.up().fails().says(expected);
        assert_eq!((stack.resources().len(), stack.instances().len()), (0, 0));
    }
}
