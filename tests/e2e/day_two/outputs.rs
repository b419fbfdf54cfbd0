//! Outputs come only from a snapshot that passed, and editing a wait input only waits.

use crate::harness::*;
use crate::kubernetes::{self, config_map, ready, wait, widget};
use crate::{incus, libvirt};

#[test]
fn after_a_reboot_a_dependent_waits_for_the_address_or_keeps_the_old_one() {
    needs!("incus");
    let mut stack = incus::stack(json!({
        "db": incus::instance(json!({"readyConditions": [{"type": "IPv4"}]})),
        "user": incus::resource("Profile", json!({"name": "user", "config": {"user.env": "DB=${db.ipv4Address}"}})),
    }));
    stack.up().ok();
    let given = |stack: &Stack| stack.incus(&["profile", "get", "user", "user.env"]).ok().stdout.trim().to_owned();
    let first = given(&stack);
    assert!(first.starts_with("DB=192.0.2."), "{first}");
    stack.in_guest("killall -STOP udhcpc; ip -4 address flush dev eth0");

    stack.configure("readyTimeout", "2s");
    stack.up().fails().says("it is no longer ready").says("timed out").says("Set recheck to false");
    assert_eq!(given(&stack), first);
    stack.inputs("db")["recheck"] = json!(false);
    stack.up().ok();
    assert_eq!(given(&stack), first);

    (stack.inputs("db")["recheck"], stack.inputs("db")["readyTimeout"]) = (json!(true), json!("5m"));
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    stack.in_guest("ip address add 192.0.2.251/24 dev eth0");
    up.finish().ok();
    assert_eq!(given(&stack), "DB=192.0.2.251");
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn a_refresh_keeps_the_status_that_passed_and_recheck_waits_again() {
    needs!("kubernetes");
    let conditions = json!([{"status": "Up"}]);
    let mut stack = kubernetes::stack(json!({
        "w": widget(json!({"readyConditions": conditions})),
        "wait": with(wait(json!({"name": "w", "readyConditions": conditions})), json!({"options": {"dependsOn": ["${w}"]}})),
        "user": config_map("user", json!({"given": "${w.status.phase} ${wait.status.phase}"})),
    }));
    stack.up_with_status(ready(1)).ok();
    stack.set_status("widget/w", json!({"phase": "Down"}));
    stack.pulumi(&["up", "--yes", "--refresh"]).ok().says("it is no longer ready").says("is Down");
    assert_eq!(stack.live("configmap/user")["data"]["given"], "Up Up");

    stack.inputs("w")["recheck"] = json!(true);
    stack.up_with_status(with(ready(1), json!({"news": 1}))).ok();
    assert_eq!(stack.outputs("w")["status"]["news"], 1);
    stack.assert_settled();
}

#[test]
fn editing_a_wait_input_does_not_run_an_expired_job_again() {
    needs!("kubernetes");
    let mut stack = kubernetes::waiting_widget();
    stack.up_with_status(ready(1)).ok();
    stack.kubectl(&["delete", "widget/w"]).ok();
    stack.inputs("w")["readyTimeout"] = json!("3m");
    stack.up().ok().says("no longer exists, and its outputs stay as they were");
    stack.inputs("w")["readyConditions"] = json!([{"status": "Other"}]);
    stack.up().fails().says("its conditions cannot be tested").says("`pulumi up --refresh`");
    assert!(!stack.has("widget/w"));

    stack.inputs("w")["readyConditions"] = json!([]);
    stack.pulumi(&["up", "--yes", "--refresh"]).ok();
    assert!(stack.has("widget/w"));
}

#[test]
fn editing_a_wait_input_leaves_drift_alone() {
    needs!("kubernetes");
    let mut stack = kubernetes::stack(json!({"w": widget(json!({"forceConflicts": true}))}));
    stack.up().ok();
    stack.patch("widget/w", json!({"spec": {"size": 9}}));
    let before = stack.live("widget/w");
    stack.inputs("w")["readyConditions"] = json!([{"jsonPath": ".spec.size"}]);
    stack.up().ok();
    assert_eq!(stack.live("widget/w"), before);
}

#[test]
fn a_wait_goes_back_to_its_namespace() {
    needs!("kubernetes");
    let inputs = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "only-here", "readyTimeout": 2});
    let mut stack = kubernetes::stack(json!({"wait": wait(inputs.clone())}));
    stack.kubectl(&["create", "configmap", "only-here"]).ok();
    stack.up().ok();
    stack.inputs("wait")["namespace"] = json!("default");
    stack.up().fails().says("no such object in the namespace default");
    *stack.inputs("wait") = with(inputs, json!({"triggers": [1]}));
    stack.up().ok();
    assert_eq!(stack.outputs("wait")["object"]["metadata"]["namespace"], stack.name);
}

#[test]
fn going_back_after_a_failed_update_switches_autostart_off_again() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({"domain": libvirt::domain(json!({}))}));
    stack.up().ok();
    let (first, name) = (stack.program.clone(), stack.name_of("domain"));
    stack.program["resources"]["domain"] =
        libvirt::domain(json!({"autostart": true, "readyConditions": [{"status": "Paused"}], "readyTimeout": 1}));
    stack.up().fails().says("timed out");
    stack.virsh(&["list", "--autostart", "--name"]).ok().says(&name);
    stack.program = first;
    stack.up().ok();
    stack.virsh(&["list", "--autostart", "--name"]).ok().never_says(&name);
    stack.destroy().ok();
}

#[test]
fn a_changed_output_of_a_step_reaches_the_stacks_outputs() {
    needs!("incus");
    let mut stack =
        incus::stack(json!({"box": incus::instance(json!({"steps": [incus::run_step("say", "echo one")]}))}));
    stack.program["outputs"] = json!({"said": "${box.stepResults[\"say\"].stdout}"});
    stack.up().ok();
    stack.inputs("box")["steps"][0]["run"]["script"] = json!("echo two");
    stack.pulumi(&["up", "--yes", "--skip-preview", "--diff"]).ok().says("said: ");
    assert_eq!(stack.exported()["said"], "two\n");
    stack.configure("detectDrift", "false");
    stack.up().ok();
    stack.up().ok().says("Outputs:");
    stack.destroy().ok();
}
