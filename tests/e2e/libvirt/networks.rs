use super::*;

#[test]
fn after_a_reboot_a_plain_up_starts_the_network_then_the_domain_and_waits_for_a_new_lease() {
    needs!("libvirt");
    let stack = Stack::of_yaml_example("libvirt-network");
    stack.pulumi(&["up", "--yes"]).ok();
    let (network, domain) = (stack.name_of("network"), stack.name_of("domain"));
    let leases =
        || stack.virsh(&["net-dhcp-leases", &network]).ok().says(stack.exported()["address"].as_str().unwrap()).stdout;
    let old_leases = leases();
    stack.assert_settled();

    stack.virsh(&["destroy", &domain]).ok();
    stack.virsh(&["net-destroy", &network]).ok();
    stack.preview().ok().says("~ active: false => true").says("~ running: false => true").says("2 to update");
    stack
        .up()
        .ok()
        .says("IPv4 is False (no global address on net0)")
        .says_in_order("network updated", "domain updating");
    assert_ne!(leases(), old_leases, "the old lease of the same MAC must not end the wait");
    stack.pulumi(&["preview", "--expect-no-changes"]).ok();

    stack.destroy().ok();
    stack.virsh(&["net-info", &network]).fails();
    stack.virsh(&["dominfo", &domain]).fails();
}

#[test]
fn without_drift_detection_it_takes_a_refresh_to_notice_an_inactive_network() {
    needs!("libvirt");
    let stack = Stack::new(json!({"network": network(2, json!({}))}));
    stack.configure("detectDrift", "false");
    stack.up().ok();
    let name = stack.name_of("network");
    stack.virsh(&["net-destroy", &name]).ok();
    stack.pulumi(&["up", "--yes", "--expect-no-changes"]).ok();
    stack.pulumi(&["up", "--yes", "--refresh"]).ok();
    stack.virsh(&["net-info", &name]).ok().says("Active:         yes");
    stack.destroy().ok();
}

#[test]
fn hosts_and_autostart_change_live_and_the_rest_needs_consent() {
    needs!("libvirt");
    let host = |mac: &str, ip: &str| json!({"name": "fixed", "mac": mac, "ip": ip});
    let addresses = json!(["2001:DB8:7::/64", "203.0.113.49/28"]);
    let mut stack = Stack::new(
        json!({"network": network(3, json!({"addresses": addresses, "mode": "isolated", "hosts": [host("52:54:00:00:00:01", "203.0.113.60")]}))}),
    );
    stack.up().ok();
    let (name, bridge) = (stack.name_of("network"), stack.outputs("network")["bridge"].as_str().unwrap().to_owned());
    let bridge_index = || std::fs::read_to_string(format!("/sys/class/net/{bridge}/ifindex")).unwrap();
    let first = bridge_index();

    (stack.inputs("network")["hosts"], stack.inputs("network")["autostart"]) =
        (json!([host("52:54:00:AB:00:02", "203.0.113.61")]), json!(true));
    stack.program["resources"]["domain"] =
        leasing_domain(json!({"nics": [{"network": "${network.name}", "mac": "52:54:00:AB:00:02"}]}));
    stack.up().ok();
    assert_eq!((&stack.outputs("domain")["ipv4Address"], bridge_index()), (&json!("203.0.113.61"), first.clone()));
    stack.virsh(&["net-dumpxml", &name]).ok().never_says("203.0.113.60");
    stack.virsh(&["net-info", &name]).ok().says("Autostart:      yes");
    stack.assert_settled();

    stack.inputs("network")["dnsDomain"] = json!("lab");
    stack.up().fails().says("dnsDomain: this change needs a restart");
    ["network", "domain"].into_iter().for_each(|name| stack.inputs(name)["allowRestart"] = json!(true));
    stack.up().ok();
    stack.virsh(&["net-dumpxml", &name]).ok().says("<domain name='lab'");
    assert_ne!(bridge_index(), first);
    stack.destroy().ok();
}

#[test]
fn a_strangers_network_is_left_alone_until_it_is_imported() {
    needs!("libvirt");
    let xml = "<network><name>strangers</name><ip address='203.0.113.65' netmask='255.255.255.240'/></network>";
    let mut stack = Stack::new(json!({"network": resource("Network", json!({"xml": xml}))}));
    stack.virsh(&["net-define", stack.write("network.xml", xml).to_str().unwrap()]).ok();
    let before = stack.virsh(&["net-dumpxml", "strangers"]).stdout;
    stack.up().fails().says("the network strangers already exists");
    *stack.options("network") = json!({"import": stack.virsh(&["net-uuid", "strangers"]).stdout.trim()});
    stack.up().ok();
    let our_token = regex::Regex::new(r"(?s) *<metadata>\s*<ready:owner [^>]*/>\s*</metadata>\n").unwrap();
    assert_eq!(our_token.replace(&stack.virsh(&["net-dumpxml", "strangers"]).stdout, ""), before);
    stack.assert_settled();
    stack.destroy().ok();
    stack.virsh(&["net-info", "strangers"]).fails();
}

#[test]
fn mistakes_fail_at_preview() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({}));
    for (kind, inputs, expected) in [
        ("Network", json!({"addresses": ["10.0.0.1"]}), "addresses[0]: must be a subnet"),
        (
            "Network",
            json!({"addresses": ["10.0.0.0/24"], "hosts": [{"name": "a", "ip": "10.0.1.1"}]}),
            "hosts[0].ip: must be an address in a subnet",
        ),
        ("Network", json!({"xml": "<network/>", "mode": "nat"}), "mode: does not go with xml"),
        ("Network", json!({"readyConditions": [{"jsonPath": ".stauts.phase"}]}), "readyConditions[0].jsonPath: "),
        ("Domain", json!({"xml": "<domain>"}), "xml: not valid XML"),
        ("Domain", json!({"nics": [{"network": "a", "mac": "1:2"}]}), "nics[0].mac: must be a MAC address"),
        ("Domain", json!({"name": "a\nb"}), "name: must not contain control characters"),
        (
            "Domain",
            json!({"readyConditions": [{"command": ["true"]}]}),
            "readyConditions[0].command: works only on Incus instances",
        ),
        (
            "Domain",
            json!({"architecture": "aarch64", "firmware": "bios"}),
            "firmware: must be efi, because aarch64 has no BIOS",
        ),
        (
            "Domain",
            json!({"machine": "q35", "disks": [{"path": "/a", "bus": "ide"}]}),
            "disks[0].bus: only the machine pc has IDE",
        ),
        (
            "Domain",
            json!({"sharedFolders": [{"source": "/a", "tag": "a"}, {"source": "/b", "tag": "a"}]}),
            "sharedFolders[1].tag: is that of an earlier folder",
        ),
        ("Pool", json!({"type": "netfs"}), "for another type, give the whole pool as xml"),
        ("Pool", json!({"path": "images"}), "path: must be absolute"),
        ("Volume", json!({"size": "big"}), "size: must be a size"),
    ] {
        stack.program["resources"]["it"] = resource(kind, inputs);
        stack.preview().fails().says(expected);
    }
}

#[test]
fn networks_that_are_made_at_once_each_get_a_bridge_of_their_own() {
    needs!("libvirt");
    let networks = (0..20).map(|n| (format!("n{n}"), resource("Network", json!({"mode": "isolated"}))));
    let stack = Stack::new(Json::Object(networks.collect()));
    stack.pulumi(&["up", "--yes", "--skip-preview", "--parallel", "20"]).ok();
    for outputs in stack.resources().values().map(|network| &network["outputs"]) {
        assert_eq!(outputs["bridge"], format!("virbr-{:.8}", outputs["uuid"].as_str().unwrap()));
    }
    stack.destroy().ok();
}

#[test]
fn inputs_that_leave_no_trace_in_the_xml_are_no_drift() {
    needs!("libvirt");
    let network = resource("Network", json!({"mode": "isolated", "dhcp": false}));
    let mut stack = Stack::new(json!({"network": network, "domain": domain(json!({"boot": []}))}));
    stack.up().ok();
    stack.assert_settled();
    for name in ["network", "domain"] {
        stack.inputs(name)["autostart"] = json!(true);
    }
    stack.up().ok();
    stack.destroy().ok();
}

#[test]
fn a_network_and_a_pool_are_not_made_beside_those_that_they_replace() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({"network": network(11, json!({}))}));
    stack.program["resources"]["pool"] = resource("Pool", json!({"path": stack.path("pool")}));
    stack.up().ok();
    stack.is_replaced_only_after_its_delete("network", "still has the subnet 203.0.113.");
    *stack.options("network") = json!({});
    stack.inputs("network")["addresses"] = json!(["203.0.113.176/29"]);
    stack.is_replaced_only_after_its_delete("network", "still has the address 203.0.113.177");
    stack.is_replaced_only_after_its_delete("pool", "Storage source conflict");
    stack.destroy().ok();
}
