//! Pools and networks on all members, and volumes and forwards on one.

use super::gate::Gate;
use super::members::Cluster;
use crate::incus::*;

const POOL: &str = "/1.0/storage-pools/fast";

fn query(stack: &Stack, url: &str) -> Json {
    stack.incus(&["query", url]).json()
}

fn on_both(stack: &Stack, url: &str, key: &str) -> [Json; 2] {
    ["one", "two"].map(|member| query(stack, &format!("{url}?target={member}"))["config"][key].take())
}

/// An empty directory for a pool, which the members share with the test and not with each other.
fn disk(cluster: &Cluster, name: &str) -> String {
    let path = format!("{}-{name}", cluster.directory_of("disk"));
    std::fs::create_dir_all(&path).unwrap();
    path
}

fn pool_on(one: &str, two: &str) -> Json {
    let members = json!({"one": {"source": one}, "two": {"source": two}});
    resource("StoragePool", json!({"name": "fast", "driver": "dir", "description": "kept", "memberConfig": members}))
}

#[test]
fn pools_and_networks_are_made_on_all_members_and_keep_each_members_keys() {
    needs!("incus");
    let cluster = Cluster::form();
    let (ssd, nvme) = (disk(&cluster, "ssd"), disk(&cluster, "hunter22"));
    let (bridge, hop) = ("/1.0/networks/br", "bgp.ipv4.nexthop");
    let config = json!({"ipv4.address": "198.51.100.1/25", "ipv6.address": "none", hop: "192.0.2.10"});
    let mut stack = cluster.stack(json!({
        "pool": pool_on(&ssd, &nvme),
        "plain": resource("StoragePool", json!({"driver": "dir"})),
        "bridge": resource("Network", json!({"name": "br", "config": config, "memberConfig": {"two": {hop: "192.0.2.20"}}})),
        "uplink": resource("Network", json!({"name": "up", "type": "macvlan", "config": {"parent": "lan0"}})),
        "targeted": resource("Network", json!({"name": "tg", "target": "two", "config": {"ipv4.address": "none", "ipv6.address": "none", hop: "192.0.2.30"}})),
    }));
    stack.inputs("pool")["memberConfig"]["two"]["source"] = secret(&nvme);
    stack.pulumi(&["up", "--yes", "--diff", "--logtostderr", "--logflow", "--verbose=8"]).ok().never_says("hunter22");
    stack.stored().never_says("hunter22");
    assert_eq!(on_both(&stack, POOL, "source"), [json!(ssd), json!(nvme)]);
    assert_eq!([&query(&stack, POOL)["status"], &query(&stack, POOL)["description"]], ["Created", "kept"]);
    assert_eq!(on_both(&stack, bridge, hop), ["192.0.2.10", "192.0.2.20"]);
    assert_eq!(on_both(&stack, "/1.0/networks/up", "parent"), ["lan0", "lan0"]);
    assert_eq!(on_both(&stack, "/1.0/networks/tg", hop), [Json::Null, json!("192.0.2.30")]);
    stack.assert_settled();

    stack.incus(&["network", "set", "br", "--target=one", &format!("{hop}=192.0.2.99")]).ok();
    stack.incus(&["network", "set", "br", "--target=two", "bgp.ipv6.nexthop=2001:db8::9", &format!("{hop}=")]).ok();
    stack.pulumi(&["up", "--yes", "--refresh"]).ok();
    assert_eq!(on_both(&stack, bridge, hop), ["192.0.2.10", "192.0.2.20"]);
    stack.inputs("bridge")["memberConfig"] = json!({"one": {hop: "192.0.2.11"}});
    stack.inputs("bridge")["config"].as_object_mut().unwrap().remove(hop);
    stack.up().ok();
    assert_eq!(on_both(&stack, bridge, hop), [json!("192.0.2.11"), Json::Null]);
    assert_eq!(on_both(&stack, bridge, "bgp.ipv6.nexthop")[1], "2001:db8::9");

    let mut reader = cluster.stack(json!({"bridge": {"type": "ready:incus:Network", "get": {"id": "br"}}}));
    reader.up().ok();
    let found = json!({"one": {hop: "192.0.2.11"}, "two": {"bgp.ipv6.nexthop": "2001:db8::9"}});
    assert_eq!(reader.outputs("bridge")["memberConfig"], found);
    reader.program["resources"] = json!({"pool": pool_on(&ssd, &nvme)});
    *reader.options("pool") = json!({"import": "fast"});
    reader.preview().ok().says("1 to import");

    stack.inputs("bridge")["memberConfig"] = json!({"three": {}, "one": {"user.note": "a"}});
    stack.preview().fails().says("memberConfig.one[\"user.note\"]: is the same on all members");
    stack.inputs("bridge")["memberConfig"] = json!({"three": {}});
    stack.pulumi(&["up", "--yes"]).fails().says("memberConfig: the cluster has no member three, only one, two");
    stack.inputs("bridge")["memberConfig"] = json!({});
    stack.inputs("uplink")["name"] = json!("up2");
    stack.inputs("pool")["memberConfig"]["one"]["source"] = json!(disk(&cluster, "other"));
    let up = stack.pulumi(&["up", "--yes", "--skip-preview", "--continue-on-error"]);
    up.fails().says("on the member one: Incus says: Pool source cannot be changed");
    assert_eq!(on_both(&stack, "/1.0/networks/up2", "parent"), ["lan0", "lan0"]);

    stack.destroy().ok();
    assert_eq!(query(&stack, "/1.0/storage-pools"), json!(["/1.0/storage-pools/default"]));
    let networks = stack.incus(&["network", "list", "--format=csv", "--columns=nm"]).ok().stdout;
    assert_eq!(Vec::from_iter(networks.lines().filter(|line| line.ends_with("YES"))), ["incusbr0,YES"]);
}

#[test]
fn a_create_that_fails_or_is_killed_between_its_phases_is_taken_back_or_completed() {
    needs!("incus");
    const SECOND_MEMBER: &str = "POST /1.0/storage-pools?target=two ";
    const SECOND_PHASE: &str = "POST /1.0/storage-pools ";
    let cluster = Cluster::form();
    let (ssd, nvme) = (disk(&cluster, "ssd"), disk(&cluster, "nvme"));
    let mut stack = cluster.stack(json!({"pool": pool_on(&ssd, "/no/such/disk")}));
    let gate = Gate::before(&stack);
    let status = |stack: &Stack| {
        let pools = query(stack, "/1.0/storage-pools?recursion=1");
        let ours = pools.as_array().unwrap().iter().filter(|pool| pool["name"] != "default");
        ours.map(|pool| pool["status"].as_str().unwrap()).collect::<String>()
    };
    let kill_at = |stack: &Stack, request| {
        gate.stall(request);
        let mut up = stack.start_up();
        gate.until_it_has_stalled_one();
        up.kill_with_plugins();
        gate.open();
        stack.unlock();
        stack.pulumi(&["refresh", "--yes", "--skip-preview", "--clear-pending-creates"]).ok();
    };

    // One member has made it when the other fails.
    stack.up().fails().says("/no/such/disk");
    assert_eq!((status(&stack).as_str(), stack.resources().len()), ("", 0));

    // The same, and it cannot be deleted at once.
    gate.hang_up_on("DELETE /1.0/storage-pools/fast");
    stack.up().fails().says("It stays in the stack");
    assert_eq!(status(&stack), "Errored");
    gate.open();
    stack.program["resources"]["pool"] = pool_on(&ssd, &nvme);
    stack.up().ok();
    assert_eq!(on_both(&stack, POOL, "source"), [json!(ssd), json!(nvme)]);
    stack.destroy().ok();

    // The stack knows of what is pending, although that has no token.
    gate.hang_up_on(SECOND_PHASE);
    stack.up().fails().says("It stays in the stack");
    gate.open();
    assert_eq!(status(&stack), "Pending");
    stack.refresh();
    stack.destroy().ok();
    assert_eq!(status(&stack), "");

    kill_at(&stack, SECOND_MEMBER);
    assert_eq!(query(&stack, POOL)["locations"], json!(["one"]));
    stack.up().ok();
    assert_eq!(on_both(&stack, POOL, "source"), [json!(ssd), json!(nvme)]);
    stack.destroy().ok();

    kill_at(&stack, SECOND_PHASE);
    stack.program["resources"]["pool"] = pool_on(&nvme, &ssd);
    stack.up().fails().says("pending in the cluster with other settings").says("`incus storage delete fast`");
    assert_eq!(on_both(&stack, POOL, "source"), [json!(ssd), json!(nvme)]);
    stack.incus(&["storage", "delete", "fast"]).ok();
    stack.up().ok();
    stack.destroy().ok();

    *stack.inputs("pool") = json!({"driver": "dir"});
    kill_at(&stack, SECOND_PHASE);
    stack.up().ok().says("is named like this resource, so a killed run may have left it behind");
}

#[test]
fn volumes_and_forwards_are_found_on_whichever_member_has_them() {
    needs!("incus");
    let cluster = Cluster::form();
    let volume = |member| resource("StorageVolume", json!({"name": "data", "target": member, "description": member}));
    let forward = |address| resource("NetworkForward", json!({"network": "incusbr0", "listenAddress": address}));
    let mut stack = cluster.stack(json!({
        "first": volume("one"),
        "second": volume("two"),
        "moved": resource("StorageVolume", json!({"name": "moved", "target": "one"})),
        "anywhere": resource("StorageVolume", json!({"name": "anywhere"})),
        "targeted": forward("198.51.100.1"),
        "untargeted": forward("198.51.100.2"),
    }));
    stack.inputs("targeted")["target"] = json!("two");
    let listed = |stack: &Stack| {
        let lists = ["storage-pools/default/volumes/custom", "networks/incusbr0/forwards"];
        let objects = lists.map(|list| query(stack, &format!("/1.0/{list}?recursion=1")));
        let line = |live: &Json| {
            let texts = ["name", "listen_address", "location", "description"].map(|key| live[key].as_str());
            Vec::from_iter(texts.into_iter().flatten()).join(" ").trim().to_owned()
        };
        let mut lines: Vec<_> = objects.iter().filter_map(Json::as_array).flatten().map(line).collect();
        lines.sort();
        lines
    };
    stack.pulumi(&["up", "--yes"]).ok();
    let made = ["198.51.100.1 two", "198.51.100.2 one", "anywhere one", "data one one", "data two two", "moved one"];
    assert_eq!(listed(&stack), made);

    let get = |id: &Json| json!({"data": {"type": "ready:incus:StorageVolume", "get": {"id": id}}});
    let mut reader = cluster.stack(get(&json!("default/data")));
    reader.up().fails().says("is on the members one, two; end its id with ?target=");
    reader.program["resources"] = get(&stack.resources()["second"]["id"]);
    reader.up().ok();
    assert_eq!([&reader.outputs("data")["description"], &reader.outputs("data")["target"]], ["two", "two"]);

    // From here on the other member answers, and it has a stranger's volume of a name that is ours.
    let to_two =
        ["storage", "volume", "move", "default/moved", "default/moved", "--target=one", "--destination-target=two"];
    stack.incus(&to_two).ok();
    stack.incus(&["storage", "volume", "create", "default", "anywhere", "--target=two"]).ok();
    stack.environment.insert("INCUS_DIR".to_owned(), cluster.directory_of("two"));
    for name in ["moved", "anywhere", "untargeted"] {
        stack.inputs(name)["description"] = json!("ours");
    }
    stack.inputs("targeted")["target"] = json!("one");
    stack.pulumi(&["up", "--yes", "--refresh"]).ok().says("target is one, but the storage volume moved is on two");
    let changed = ["198.51.100.1 one", "198.51.100.2 one ours", "anywhere one ours", "anywhere two"];
    assert_eq!(listed(&stack), [&changed[..], &["data one one", "data two two", "moved two ours"]].concat());
    stack.inputs("moved")["target"] = json!("two");
    stack.up().ok();

    // An import by the bare address, from the member that does not have it.
    stack.incus(&["network", "forward", "create", "incusbr0", "198.51.100.3", "--target=one"]).ok();
    stack.program["resources"]["imported"] = forward("198.51.100.3");
    *stack.options("imported") = json!({"import": "incusbr0/198.51.100.3"});
    stack.up().ok();
    stack.destroy().ok();
    assert_eq!(listed(&stack), ["anywhere two"]);
}

#[test]
fn the_example_puts_an_instance_beside_its_volume_and_leaves_nothing() {
    needs!("incus");
    let cluster = Cluster::form();
    let mut stack = cluster.stack(json!({}));
    stack.program = serde_saphyr::from_str(include_str!("../../../../examples/incus-cluster/Pulumi.yaml")).unwrap();
    stack.program["name"] = json!(stack.name);
    stack.program["config"]["image"]["default"] = json!("busybox");
    stack.program["config"]["disks"]["default"] = json!(disk(&cluster, "all"));
    ["all/ssd", "all/nvme"].into_iter().for_each(|name| drop(disk(&cluster, name)));
    stack.pulumi(&["up", "--yes"]).ok().never_says("warning");
    stack.environment.insert("INCUS_PROJECT".to_owned(), stack.name_of("project"));
    assert_eq!(stack.machine()["location"], "two");
    stack.in_guest("echo kept >/data/file");
    assert!(stack.outputs("db")["ipv4Address"].as_str().unwrap().starts_with("198.51.100."));
    stack.environment.remove("INCUS_PROJECT");
    stack.assert_settled();
    stack.destroy().ok();
    assert_eq!(query(&stack, "/1.0/projects"), json!(["/1.0/projects/default"]));
    assert_eq!(query(&stack, "/1.0/storage-pools"), json!(["/1.0/storage-pools/default"]));
}
