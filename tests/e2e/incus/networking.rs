//! Network forwards, ACLs, zones and records.

use super::simple::{each_can_be_imported, each_can_be_read_by_its_id};
use super::*;

#[test]
fn an_acl_is_made_changed_repaired_and_removed_after_the_network_that_uses_it() {
    needs!("incus");
    let web = json!({"action": "allow", "protocol": "tcp", "source": "192.0.2.0/24, 198.51.100.1", "destinationPort": "80, 443"});
    let config = json!({"ipv4.address": "none", "ipv6.address": "none", "security.acls": "${acl.name}"});
    let mut stack = Stack::new(json!({
        "acl": resource("NetworkAcl", json!({"ingress": [web], "egress": [{"action": "drop", "state": "logged"}]})),
        "net": resource("Network", json!({"config": config})),
    }));
    stack.pulumi(&["up", "--yes"]).ok();
    let name = stack.name_of("acl");
    let live = |stack: &Stack| stack.incus(&["query", &format!("/1.0/network-acls/{name}")]).json();
    let rule = json!({"action": "allow", "state": "enabled", "protocol": "tcp", "source": "192.0.2.0/24,198.51.100.1", "destination_port": "80,443"});
    assert_eq!(live(&stack)["ingress"], json!([rule]));
    stack.assert_settled();
    each_can_be_read_by_its_id(&stack);
    each_can_be_imported(&stack);

    stack.incus(&["network", "acl", "rule", "add", &name, "ingress", "action=allow"]).ok();
    stack.inputs("acl")["egress"] = Json::Null;
    stack.pulumi(&["up", "--yes", "--refresh"]).ok();
    assert_eq!((&live(&stack)["ingress"], &live(&stack)["egress"]), (&json!([rule]), &json!([])));

    stack.inputs("acl")["ingress"][0]["action"] = json!("accept");
    stack.preview().fails().says("ingress[0].action: must be \"allow\" or");
    stack.inputs("acl")["ingress"][0] = json!({"action": "allow", "destinationPort": "80"});
    stack.up().fails().says("cannot be used without specifying protocol");
    assert_eq!(live(&stack)["ingress"], json!([rule]));

    *stack.inputs("acl") = json!({"name": stack.name, "ingress": [web]});
    stack.up().ok();
    stack.incus(&["network", "acl", "show", &name]).fails();
    stack.incus(&["network", "acl", "show", &stack.name]).ok().says("80,443").says("/1.0/networks/net");
    stack.destroy().ok();
    stack.incus(&["network", "acl", "show", &stack.name]).fails();
}

#[test]
fn a_record_follows_its_zone_through_a_change_and_a_replacement() {
    needs!("incus");
    let entries = json!([{"type": "A", "value": "192.0.2.9"}, {"type": "TXT", "value": "hello", "ttl": 60}]);
    let mut stack = Stack::new(json!({
        "zone": resource("NetworkZone", json!({"name": "first.example", "config": {"peers.dns.key": "aHVudGVyMjI="}})),
        "www": resource("NetworkZoneRecord", json!({"zone": "${zone.name}", "name": "www", "entries": entries})),
    }));
    let live = |stack: &Stack, zone: &str| stack.incus(&["query", &format!("/1.0/network-zones/{zone}/records/www")]);
    stack.pulumi(&["up", "--yes", "--diff"]).ok().never_says("aHVudGVyMjI");
    stack.stored().never_says("aHVudGVyMjI");
    assert_eq!(live(&stack, "first.example").json()["entries"], entries);
    stack.assert_settled();
    each_can_be_read_by_its_id(&stack);
    each_can_be_imported(&stack);

    stack.incus(&["network", "zone", "record", "entry", "remove", "first.example", "www", "TXT", "hello"]).ok();
    stack.pulumi(&["up", "--yes", "--refresh"]).ok();
    assert_eq!(live(&stack, "first.example").json()["entries"], entries);

    // The record goes with the old zone, so it must be made again in the new one.
    *stack.options("zone") = json!({"deleteBeforeReplace": true});
    stack.pulumi(&["up", "--yes", "--replace", &stack.urn("zone")]).ok();
    assert_eq!(live(&stack, "first.example").json()["entries"], entries);
    *stack.options("zone") = json!({});
    stack.inputs("zone")["name"] = json!("second.example");
    stack.up().ok();
    live(&stack, "first.example").fails();
    assert_eq!(live(&stack, "second.example").json()["entries"], entries);

    stack.inputs("www")["zone"] = json!("absent.example");
    stack.preview().ok().says("network zone").says("absent.example");
    stack.up().fails().says("absent.example");
    live(&stack, "second.example").ok();
    stack.destroy().ok();
    stack.incus(&["network", "zone", "show", "second.example"]).fails();
}

/// Incus answers "not found" for one ACL if another is deleted while it looks for the first one's users.
#[test]
fn no_acl_is_taken_for_gone_while_others_are_deleted() {
    needs!("incus");
    let mut stack = Stack::new(json!({}));
    let acl = |n| (format!("acl{n}"), resource("NetworkAcl", json!({"name": format!("{}-{n}", stack.name)})));
    stack.program["resources"] = Json::Object((0..24).map(acl).collect());
    stack.pulumi(&["up", "--yes", "--skip-preview", "--parallel=24"]).ok();
    stack.pulumi(&["destroy", "--yes", "--skip-preview", "--parallel=24"]).ok();
    stack.incus(&["query", "/1.0/network-acls"]).ok().never_says(&stack.name);
}

#[test]
fn a_forwards_addresses_count_however_they_are_spelled() {
    needs!("incus");
    let config = json!({"ipv4.address": "none", "ipv6.address": "2001:db8:9::1/64", "ipv6.nat": "false"});
    let forward = json!({
        "network": "${net.name}",
        "listenAddress": "2001:DB8:0::5",
        "description": " padded ",
        "config": {"target_address": "2001:DB8:9:0::7"},
        "ports": [{"listenPort": "80", "targetAddress": "2001:0db8:9::8", "description": " padded "}],
    });
    let mut stack = Stack::new(
        json!({"net": resource("Network", json!({"config": config})), "forward": resource("NetworkForward", forward)}),
    );
    stack.up().ok();
    stack.assert_settled();
    let network = stack.name_of("net");
    let get = json!({"type": "ready:incus:NetworkForward", "get": {"id": format!("{network}/2001:db8:0:0::5")}});
    Stack::new(json!({"forward": get})).up().ok();

    stack.inputs("forward")["listenAddress"] = json!("2001:db8::5");
    stack.up().ok().says("1 updated").never_says("replaced");
    for wrong in ["::", "nas.example", "2001:db8::/64"] {
        stack.inputs("forward")["listenAddress"] = json!(wrong);
        stack.preview().fails().says("listenAddress: must be one IP address");
    }
    stack.program["resources"].as_object_mut().unwrap().remove("forward");
    stack.inputs("net")["description"] = json!("kept");
    stack.up().ok();
    stack.incus(&["network", "forward", "list", &network]).ok().never_says("2001:db8::5");

    stack.inputs("net")["memberConfig"] = json!({"one": {"parent": "eth0"}});
    stack.pulumi(&["up", "--yes"]).fails().says("memberConfig: the server is not part of a cluster");
    stack.destroy().ok();
}

#[test]
fn an_imported_acls_rules_go_if_the_program_leaves_them_out() {
    needs!("incus");
    let mut stack = Stack::new(json!({}));
    let name = stack.name.clone();
    stack.incus(&["network", "acl", "create", &name]).ok();
    stack.incus(&["network", "acl", "rule", "add", &name, "ingress", "action=allow"]).ok();
    stack.program["resources"]["acl"] = resource("NetworkAcl", json!({"name": name}));
    stack.options("acl")["import"] = json!(name);
    stack.up().ok();
    assert_eq!(stack.incus(&["query", &format!("/1.0/network-acls/{name}")]).json()["ingress"], json!([]));
    stack.destroy().ok();
}

#[test]
fn a_network_is_not_made_beside_the_one_that_it_replaces() {
    needs!("incus");
    let config = json!({"ipv4.address": "none", "ipv6.address": "2001:db8:a::1/64", "ipv6.nat": "false"});
    let mut stack = Stack::new(json!({"net": resource("Network", json!({"config": config}))}));
    stack.up().ok();
    stack.is_replaced_only_after_its_delete("net", "Address already in use");
    stack.destroy().ok();
}
