//! A change of an instance is applied, restarts it, or is said to have had no effect.

use super::*;

/// The testbed's bridge hands out leases at random, so a fixed address needs a network of its own.
fn stack_on_own_network(subnet: u8) -> Stack {
    let config = json!({"ipv4.address": format!("10.77.{subnet}.1/24"), "ipv4.nat": "false", "ipv6.address": "none"});
    let network = resource("Network", json!({"project": "default", "config": config}));
    let nic = json!({"eth0": {"type": "nic", "network": "${net.name}", "name": "eth0", "ipv4.address": format!("10.77.{subnet}.10")}});
    stack(json!({"net": network, "box": instance(json!({"devices": nic, "readyConditions": [{"type": "IPv4"}]}))}))
}

#[test]
fn a_new_address_is_taken_by_a_restart_or_a_step_and_else_the_update_says_so() {
    needs!("incus");
    let mut stack = stack_on_own_network(1);
    let address = |stack: &Stack| stack.outputs("box")["ipv4Address"].take();
    stack.up().ok();
    stack.inputs("box")["devices"]["eth0"]["ipv4.address"] = json!("10.77.1.11");
    stack.preview().ok().says("devices.eth0: the guest takes its new address only when it boots or renews");
    stack.up().fails().says("eth0 to take the address 10.77.1.11").says("it has 10.77.1.10").says("Set allowRestart");
    stack.inputs("box")["allowRestart"] = json!(true);
    stack.up().ok();
    assert_eq!(address(&stack), "10.77.1.11");

    let boots = stack.boots();
    stack.inputs("box")["allowRestart"] = json!(false);
    stack.inputs("box")["devices"]["eth0"]["ipv4.address"] = json!("10.77.1.12");
    stack.inputs("box")["steps"] =
        json!([run_step("renew", "udhcpc -q -i eth0 -s /bin/true; ip address add 10.77.1.12/24 dev eth0")]);
    stack.up().ok();
    assert_eq!((address(&stack), stack.boots()), (json!("10.77.1.12"), boots));
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn declaring_the_address_that_a_guest_has_restarts_nothing() {
    needs!("incus");
    let mut stack = stack_on_own_network(2);
    stack.inputs("box")["devices"]["eth0"].as_object_mut().unwrap().remove("ipv4.address");
    stack.inputs("box")["allowRestart"] = json!(true);
    stack.up().ok();
    let boots = stack.boots();
    stack.inputs("box")["devices"]["eth0"]["ipv4.address"] = stack.outputs("box")["ipv4Address"].take();
    stack.pulumi(&["up", "--yes"]).ok().never_says("restarts");
    assert_eq!(stack.boots(), boots);
    stack.destroy().ok();
}

#[test]
fn a_key_that_comes_by_a_profile_needs_a_restart_too() {
    needs!("incus");
    let limits = resource("Profile", json!({"config": {"limits.kernel.nofile": "999"}}));
    let mut stack = stack(json!({"limits": limits, "box": instance(json!({}))}));
    let open_files = |stack: &Stack| stack.in_guest("awk '/open files/ { print $4 }' /proc/1/limits");
    stack.up().ok();
    stack.inputs("box")["profiles"] = json!(["default", "${limits.name}"]);
    stack.up().fails().says("config[\"limits.kernel.nofile\"] from profiles: this change needs a restart");
    stack.inputs("box")["allowRestart"] = json!(true);
    stack.up().ok();
    assert_eq!(open_files(&stack), "999\n");

    stack.inputs("limits")["config"]["limits.kernel.nofile"] = json!("998");
    stack.up().ok().says("takes effect only when these instances restart").says(&stack.machine_name());
    stack.incus(&["restart", "--force", &stack.machine_name()]).ok();
    assert_eq!(open_files(&stack), "998\n");
    stack.destroy().ok();
}

#[test]
fn all_steps_run_again_after_a_rebuild_and_another_image_is_named() {
    needs!("incus");
    let steps = json!([logging("plain", json!({})), logging("once", json!({"once": true}))]);
    let mut stack = stack(json!({"box": instance(json!({"name": "rebuilt", "steps": steps}))}));
    stack.options("box")["deleteBeforeReplace"] = json!(true);
    stack.up().ok();
    stack.incus(&["rebuild", "--force", "busybox", "rebuilt"]).ok();
    stack.preview().ok().says("was rebuilt, so all steps run again").says("steps to run: plain, once");
    stack.up().ok().never_says("another image");
    assert_eq!(stack.take_log(), "plain once");
    stack.assert_settled();

    let other = format!("other-{}", stack.name);
    stack.incus(&["image", "import", &super::images::image_file(&stack, "other"), "--alias", &other]).ok();
    stack.incus(&["rebuild", "--force", &other, "rebuilt"]).ok();
    let advice = format!("pulumi up --replace '{}'", stack.urn("box"));
    stack.up().ok().says("was rebuilt from another image").says(&advice);
    assert_eq!(stack.take_log(), "plain once");
    stack.pulumi(&["up", "--yes", "--replace", &stack.urn("box")]).ok();
    stack.in_guest("[ ! -e /origin ]");
    stack.destroy().ok();
}

#[test]
fn a_preview_names_the_snapshots_that_a_replacement_would_delete() {
    needs!("incus");
    let mut stack = stack(json!({"box": instance(json!({}))}));
    stack.up().ok();
    let replacing = |stack: &Stack| stack.pulumi(&["preview", "--replace", &stack.urn("box")]).ok();
    replacing(&stack).never_says("snapshots");
    let name = stack.machine_name();
    stack.incus(&["snapshot", "create", &name, "before-upgrade"]).ok();
    let warning = format!("replacing the instance {name} deletes its snapshots too: before-upgrade");
    replacing(&stack).says(&warning);
    stack.inputs("box")["description"] = json!("in place");
    stack.preview().ok().never_says("snapshots");
    stack.inputs("box")["name"] = json!("another");
    stack.preview().ok().says(&warning);
    stack.incus(&["export", &name, "saved.tar.gz"]).ok();
    stack.run("tar", &["-tf", "saved.tar.gz"]).ok().says("snapshots/before-upgrade");
    stack.destroy().ok();
}

#[test]
fn what_was_renamed_by_hand_is_neither_made_again_nor_deleted() {
    needs!("incus");
    let mut stack = stack(json!({
        "data": resource("StorageVolume", json!({"pool": "default", "name": "data"})),
        "box": instance(json!({"name": "box", "running": false})),
    }));
    stack.up().ok();
    stack.shell("incus rename box aside; incus storage volume rename default data moved");
    let warnings = stack.pulumi(&["up", "--yes", "--skip-preview", "--refresh"]).ok();
    warnings.says("renamed the instance box to aside").says("renamed the storage volume data to moved");
    stack.inputs("box")["description"] = json!("edited");
    stack.up().fails().says("Rename it back");
    stack.destroy().fails().says("Rename it back");
    assert_eq!(stack.machine_name(), "aside");

    stack.shell("incus rename aside box; incus storage volume rename default moved data");
    stack.up().ok();
    assert_eq!(stack.machine()["description"], "edited");
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

#[test]
fn an_instance_whose_profile_has_a_volume_is_deleted_before_its_replacement_is_made() {
    needs!("incus");
    let devices = json!({"data": {"type": "disk", "pool": "default", "source": "${data.name}", "path": "/data"}});
    let mut stack = stack(json!({
        "data": resource("StorageVolume", json!({"pool": "default"})),
        "storage": resource("Profile", json!({"devices": devices})),
        "box": instance(json!({"profiles": ["default", "${storage.name}"], "running": false})),
    }));
    stack.up().ok();
    stack.inputs("box")["image"] = json!("local:busybox");
    stack.up().ok().says_in_order("deleted original", "creating replacement");
    stack.destroy().ok();
}

#[test]
fn a_forced_replacement_does_not_start_beside_the_instance_that_has_its_volume() {
    needs!("incus");
    let devices = json!({"data": {"type": "disk", "pool": "default", "source": "${data.name}", "path": "/data"}});
    let data = resource("StorageVolume", json!({"pool": "default"}));
    let mut stack = stack(json!({"data": data, "box": instance(json!({"devices": devices}))}));
    stack.up().ok();
    let (name, urn) = (stack.machine_name(), stack.urn("box"));
    let replace = ["up", "--yes", "--skip-preview", "--replace", &urn];
    stack.pulumi(&replace).fails().says("which this one replaces, still has the volume");
    assert_eq!(stack.machine_name(), name);
    *stack.options("box") = json!({"deleteBeforeReplace": true});
    stack.pulumi(&replace).ok();
    assert_ne!(stack.machine_name(), name);
    stack.destroy().ok();
}

#[test]
fn an_instance_is_not_deleted_for_one_without_a_root_disk() {
    needs!("incus");
    let mut stack = stack(json!({"box": instance(json!({"name": "box", "running": false}))}));
    stack.up().ok();
    stack.inputs("box")["profiles"] = json!([]);
    *stack.options("box") = json!({"replaceOnChanges": ["profiles"], "deleteBeforeReplace": true});
    stack.up().fails().says("have a root disk");
    assert_eq!(stack.machine_name(), "box");
    stack.destroy().ok();
}
