use rustix::process::Signal;

use super::*;

#[test]
fn an_inactive_network_outside_the_stack_is_named() {
    needs!("libvirt");
    let stack = Stack::new(json!({"domain": domain(json!({"nics": [{"network": "asleep"}]}))}));
    stack
        .virsh(&["net-define", stack.write("network.xml", "<network><name>asleep</name></network>").to_str().unwrap()])
        .ok();
    stack.up().fails().says("its network asleep is not active. Start it with `virsh net-start asleep`");
    stack.virsh(&["net-start", "asleep"]).ok();
    stack.up().ok();
    stack.destroy().ok();
}

#[test]
fn a_domain_without_an_address_stays_and_is_waited_for_again() {
    needs!("libvirt");
    let inputs = json!({"boot": ["hd"], "readyTimeout": 2});
    let mut stack =
        Stack::new(json!({"network": network(5, json!({"dhcp": false})), "domain": leasing_domain(inputs)}));
    stack.up().fails().says("IPv4 is False (no global address on net0); readyConditions[0] waits for condition IPv4");
    let name = stack.name_of("domain");
    let id = stack.domain_id(&name);
    stack.refresh().ok();
    stack.up().fails().says("timed out after 2s");
    stack.inputs("domain")["readyTimeout"] = json!("1h");
    stack.start_up().until_it_says("waiting for").signal(Signal::INT).finish().fails().says("cancelled");
    assert_eq!(stack.domain_id(&name), id);
    stack.virsh(&["dumpxml", "--inactive", &name]).ok().says("token=").never_says("creating=");

    stack.inputs("domain")["failConditions"] = json!([{"status": "shutoff"}]);
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    stack.virsh(&["destroy", &name]).ok();
    up.finish().fails().says("the status is Shutoff; failConditions[0] fails on status Shutoff");
    stack.destroy().ok();
    stack.virsh(&["dominfo", &name]).fails();
}

#[test]
#[ignore = "make test-all runs it"]
fn on_a_host_without_a_pool_a_cloud_image_boots_reads_our_seed_and_serves_again_after_it_was_saved() {
    needs!("libvirt", "debian-disk");
    let mut stack = Stack::of_yaml_example("libvirt-cloud-image");
    let _daemon = stack.start_own_daemon("");
    assert_eq!(stack.virsh(&["pool-list", "--all", "--name"]).ok().stdout.trim(), "");
    stack.set_config("image", &std::env::var("READY_TESTBED_DISK_IMAGE").unwrap());

    let mut program: Json = serde_saphyr::from_str(&stack.read("Pulumi.yaml")).unwrap();
    program["resources"]["web"]["properties"]["type"] = json!("qemu");
    program["resources"]["web"]["properties"]["stopTimeout"] = json!("5m");
    program["resources"]["dependent"] =
        resource("Volume", json!({"name": "${web.ipv4Address}", "pool": "${pool.name}", "size": "1MiB"}));
    stack.write("Pulumi.yaml", program.to_string());

    let mut up = stack.start_up().with_patience(4 * PATIENCE);
    up.until_it_says("uploading: 50%")
        .until_it_says("no address yet")
        .until_it_says("no answer from 203.0.113.")
        .until_it_says("the connection was refused");
    stack.shell("ls var/lib/libvirt/images/*").says("seed").never_says("203.0.113.");
    up.finish().ok();
    stack
        .run("curl", &["--noproxy", "*", "--silent", stack.exported()["url"].as_str().unwrap()])
        .ok()
        .says("Apache-2.0");
    stack.assert_settled();

    let [pool, network, web] = ["pool", "network", "web"].map(|name| stack.name_of(name));
    stack.shell(&format!("virsh managedsave {web}; virsh net-destroy {network}; virsh pool-destroy {pool}"));
    stack.up().ok().says("3 updated");
    stack.virsh(&["domstate", "--reason", &web]).ok().says("running (restored)");

    stack.virsh(&["managedsave", &web]).ok();
    stack.destroy().ok().says("the guest to shut down").never_says("force").never_says("discarded");
    assert_eq!(stack.shell("ls var/lib/libvirt/images").stdout, "");
}

#[test]
fn a_change_restarts_only_with_consent_and_keeps_the_mac_and_what_others_added() {
    needs!("libvirt");
    let inputs = json!({"nics": [{"network": "${network.id}"}], "cloudInit": {"userData": "first"}});
    let mut stack = Stack::new(json!({"network": network(6, json!({})), "domain": domain(inputs)}));
    stack.up().ok();
    let (name, interfaces) = (stack.name_of("domain"), stack.outputs("domain")["interfaces"].take());
    let seed =
        |stack: &Stack| stack.virsh(&["domblklist", &name]).ok().stdout.split_whitespace().last().unwrap().to_owned();
    let (id, first_seed) = (stack.domain_id(&name), seed(&stack));
    stack.virsh(&["desc", "--config", &name, "theirs"]).ok();
    stack.inputs("domain")["autostart"] = json!(true);
    stack.up().ok();
    stack.assert_settled();

    (stack.inputs("domain")["memoryMib"], stack.inputs("domain")["cloudInit"]["userData"]) =
        (json!(96), json!("second"));
    stack.preview().fails().says("memoryMib, cloudInit: this change needs a restart");
    stack.up().fails().says("memoryMib, cloudInit: this change needs a restart");
    assert_eq!(stack.domain_id(&name), id);
    (stack.inputs("domain")["allowRestart"], stack.inputs("domain")["stopTimeout"]) = (json!(true), json!(1));
    stack.up().ok().says("did not shut down within 1s");
    stack
        .virsh(&["dumpxml", &name])
        .ok()
        .says(">98304</memory>")
        .says("theirs")
        .says("org.qemu.guest_agent.0")
        .says("<serial");
    assert_eq!(stack.outputs("domain")["interfaces"], interfaces);
    stack.run("grep", &["second", &seed(&stack)]).ok();
    assert!(!std::path::Path::new(&first_seed).exists());

    stack.virsh(&["setmaxmem", "--config", &name, "80M"]).ok();
    stack.preview().ok().says("memoryMib: 80 => 96");
    stack.virsh(&["setmaxmem", "--config", &name, "96M"]).ok();
    stack.virsh(&["suspend", &name]).ok();
    stack.up().ok();
    stack.virsh(&["domstate", &name]).ok().says("running");
    stack.inputs("domain")["running"] = json!(false);
    stack.up().ok();
    stack.virsh(&["domstate", &name]).ok().says("shut off");
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn names_with_markup_stay_text_and_given_xml_shows_no_drift() {
    needs!("libvirt");
    let name = "a<b> & \"c\" 'd'";
    let xml = "<domain type='qemu'><name>from-xml</name><memory unit='M'>64</memory><os><type>hvm</type></os></domain>";
    let mut stack = Stack::new(json!({
        "network": resource("Network", json!({"name": name, "mode": "isolated"})),
        "volume": resource("Volume", json!({"name": name, "size": "1MiB"})),
        "domain": domain(json!({"type": null, "name": name, "nics": [{"network": "${network.name}"}], "disks": [{"volume": "${volume.name}"}], "cloudInit": {}})),
        "raw": resource("Domain", json!({"xml": xml, "stopTimeout": 0, "allowRestart": true})),
    }));
    stack.pulumi(&["up", "--yes"]).ok();
    stack.virsh(&["domstate", name]).ok().says("running");
    stack.virsh(&["domblklist", name]).ok().says(name);
    stack.assert_settled();
    stack.inputs("raw")["xml"] = xml.replace("64", "80").into();
    stack.up().ok().says("1 updated");
    stack.virsh(&["dominfo", "from-xml"]).ok().says("81920 KiB");
    stack.destroy().ok();
}

#[test]
fn an_import_changes_nothing_and_a_delete_leaves_the_disks() {
    needs!("libvirt");
    let mut stack =
        Stack::new(json!({"domain": resource("Domain", json!({"name": "theirs", "memoryMib": 64, "stopTimeout": 0}))}));
    let disk = stack.write("disk.img", [0; 4096]);
    let devices =
        format!("<devices><disk type='file'><source file='{}'/><target dev='vda'/></disk></devices>", disk.display());
    let xml = format!(
        "<domain type='qemu'><name>theirs</name><memory unit='M'>64</memory><os><type>hvm</type></os>{devices}</domain>"
    );
    stack.virsh(&["define", stack.write("domain.xml", xml).to_str().unwrap()]).ok();
    stack.virsh(&["start", "theirs"]).ok();
    let before = stack.virsh(&["dumpxml", "theirs"]).stdout;
    stack.up().fails().says("already exists");

    *stack.options("domain") = json!({"import": "theirs"});
    stack.program["resources"]["got"] = json!({"type": "ready:libvirt:Domain", "get": {"id": "theirs"}});
    stack.up().ok();
    assert_eq!(
        (stack.virsh(&["dumpxml", "theirs"]).stdout, &stack.outputs("got")["status"]),
        (before, &json!("Running"))
    );
    stack.destroy().ok();
    stack.virsh(&["dominfo", "theirs"]).fails();
    assert!(disk.exists());
}

#[test]
fn the_run_after_a_kill_takes_over_its_leftover_without_a_restart() {
    needs!("libvirt");
    let mut stack = Stack::new(
        json!({"domain": domain(json!({"name": "left-over", "cloudInit": {}, "readyConditions": [{"type": "Agent"}]}))}),
    );
    stack.start_up().until_it_says("waiting for").signal(Signal::KILL).finish();
    let (id, disks) = (stack.domain_id("left-over"), stack.virsh(&["domblklist", "left-over"]).stdout);
    stack.unlock();
    stack.inputs("domain")["readyConditions"] = json!([]);
    stack.up().ok();
    assert_eq!(stack.domain_id("left-over"), id);
    stack.destroy().ok();
    assert!(!std::path::Path::new(disks.split_whitespace().last().unwrap()).exists(), "{disks}");
}

#[test]
fn a_stopped_domain_whose_seed_is_gone_gets_it_back() {
    needs!("libvirt");
    let stack = Stack::new(json!({"domain": domain(json!({"cloudInit": {}}))}));
    stack.up().ok();
    let name = stack.name_of("domain");
    let disks = stack.virsh(&["domblklist", &name]).ok().stdout;
    stack.virsh(&["destroy", &name]).ok();
    stack.virsh(&["vol-delete", disks.split_whitespace().find(|word| word.contains("seed")).unwrap()]).ok();
    stack.up().ok();
    stack.virsh(&["domstate", &name]).ok().says("running");
    stack.destroy().ok();
}
