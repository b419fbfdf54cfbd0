//! Real systemd and cloud-init, and the examples that build on them.

use super::cluster::Cluster;
use super::*;

fn example(name: &str) -> Stack {
    let stack = with_project(Stack::of_example(name));
    stack.set_config("image", "debian-cloud");
    stack
}

#[test]
fn real_cloud_init_is_waited_for_and_its_error_fails_the_wait() {
    needs!("incus", "debian-image");
    let running = |command: &str| {
        let config = json!({"cloud-init.user-data": format!("#cloud-config\nruncmd: [{command:?}]")});
        instance(
            json!({"image": "debian-cloud", "config": config, "readyConditions": [{"type": "CloudInit"}], "readyTimeout": "1h"}),
        )
    };
    let mut stack = stack(json!({"box": running("until [ -e /go ]; do sleep 0.1; done; touch /finished")}));
    let mut up = stack.start_up();
    up.until_it_says("cloud-init has not finished");
    stack.in_guest("touch /go");
    up.finish().ok();
    stack.in_guest("ls /finished");
    stack.destroy().ok();
    stack.program["resources"]["box"] = running("exit 7");
    stack.up().fails().says("CloudInit is False (Failed: ").says("runcmd");
    stack.destroy().ok();
}

/// What the home lab's servers say of one name.
fn answers(stack: &Stack) -> String {
    let addresses: Vec<String> = serde_json::from_value(stack.exported()["addresses"].take()).unwrap();
    let ask = |address: &String| stack.run("busybox", &["nslookup", "-type=a", "nas.lab", address]).ok().stdout;
    addresses.iter().map(ask).collect()
}

#[test]
#[ignore = "make test-all runs it"]
fn the_home_lab_runs_on_both_members_of_a_cluster_and_again_after_every_instance_was_stopped() {
    needs!("incus", "debian-image", "installed");
    let cluster = Cluster::form();
    let stack = cluster.serve(Stack::of_example("home-lab"));
    stack.incus(&["image", "import", &std::env::var("READY_TESTBED_DEBIAN").unwrap(), "--alias=debian-cloud"]).ok();
    let leases = format!("--dhcp-leasefile={}/leases", stack.directory().display());
    let dhcp =
        ["--no-daemon", "--conf-file", "--port=0", "--interface=lan0", "--bind-interfaces", "--no-ping", &leases];
    let mut router = stack.command("dnsmasq", &dhcp);
    let _router = Process::start(router.arg("--dhcp-range=203.0.113.100,203.0.113.199"), "");
    let settings = ["image=debian-cloud", "bridge=lan0", "targets.dns1=one", "targets.dns2=two"];
    let settings = settings.into_iter().flat_map(|setting| ["--plaintext", setting]);
    stack.pulumi(&Vec::from_iter(["config", "set-all", "--path"].into_iter().chain(settings))).ok();

    stack.pulumi(&["up", "--yes"]).ok();
    let places = || stack.incus(&["list", "--format=csv", "--columns=sL"]).ok().stdout;
    assert_eq!(
        (places().as_str(), answers(&stack).matches("198.51.100.200").count()),
        ("RUNNING,one\nRUNNING,two\n", 2)
    );

    stack.incus(&["stop", "--all"]).ok();
    stack.pulumi(&["up", "--yes"]).ok().says("2 updated").never_says("steps to run");
    assert_eq!(
        (places().as_str(), answers(&stack).matches("198.51.100.200").count()),
        ("RUNNING,one\nRUNNING,two\n", 2)
    );
    stack.destroy().ok();
    assert_eq!(places(), "");
}

#[test]
fn the_home_lab_restarts_dnsmasq_only_when_its_configuration_changes() {
    needs!("incus", "debian-image", "installed");
    let stack = example("home-lab");
    let daemons = || -> Vec<_> {
        stack
            .instances()
            .iter()
            .map(|live| {
                stack
                    .incus(&["exec", live["name"].as_str().unwrap(), "--", "cat", "/run/dnsmasq/dnsmasq.pid"])
                    .ok()
                    .stdout
            })
            .collect()
    };
    stack.pulumi(&["up", "--yes"]).ok().says("step \"free-port-53\" `").says("` failed with exit code");
    assert_eq!(answers(&stack).matches("198.51.100.200").count(), 2);
    let before = daemons();
    stack.pulumi(&["up", "--yes", "--expect-no-changes"]).ok();
    assert_eq!(daemons(), before);

    stack.write("dnsmasq.d/hosts.conf", "host-record=nas.lab,198.51.100.201\n");
    stack.pulumi(&["up", "--yes"]).ok().says("steps to run: config, restart\n");
    assert_eq!(answers(&stack).matches("198.51.100.201").count(), 2);
    stack.destroy().ok();
}

#[test]
fn a_cluster_in_an_instance_is_used_in_the_same_update_and_follows_its_replacement() {
    needs!("incus", "kubernetes", "debian-image", "installed");
    let stack = example("cluster-in-instance");
    let uid_in_the_cluster = || {
        let kubeconfig = stack.write("inner", stack.exported()["kubeconfig"].as_str().unwrap());
        stack.kubectl(&["--kubeconfig", kubeconfig.to_str().unwrap(), "get", "namespace", "apps", "-o", "json"]).json()
            ["metadata"]["uid"]
            .take()
    };
    stack.preview().ok();
    assert_eq!(stack.instances().len(), 0);
    let up = stack.pulumi(&["up", "--yes", "--diff"]).ok();
    let (first, token) = (uid_in_the_cluster(), stack.in_guest("cut -c1-32 /etc/kubernetes/tokens.csv"));
    assert_eq!(stack.outputs("apps")["metadata"]["uid"], first);
    for shown in [up, stack.stored(), stack.incus(&["config", "show", &stack.machine_name()])] {
        shown.never_says(token.trim());
    }
    stack.pulumi(&["preview", "--expect-no-changes"]).ok();
    a_forgotten_context_is_caught(&stack.directory().join("inner"));

    // With deletedWith the engine replaces the object. Without it, the provider has to notice the new cluster.
    let mut earlier = first;
    let program = stack.read("__main__.py");
    for (option, expected) in [("deleted_with=node", "apps replaced"), ("protect=False", "is created anew")] {
        stack.write("__main__.py", program.replace("deleted_with=node", option));
        stack
            .pulumi(&["up", "--yes", "--replace", stack.resources()["node"]["urn"].as_str().unwrap()])
            .ok()
            .says(expected);
        let now = uid_in_the_cluster();
        assert!(now != earlier && stack.outputs("apps")["metadata"]["uid"] == now);
        earlier = now;
    }
    stack.write("__main__.py", program);
    stack.up().ok();
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

/// It stands here because only here is there a second cluster.
fn a_forgotten_context_is_caught(other_kubeconfig: &std::path::Path) {
    let inputs = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let mut stack = Stack::new(json!({"map": {"type": "ready:kubernetes:CustomResource", "properties": inputs}}));
    stack.up().ok();
    stack.environment.insert("KUBECONFIG".to_owned(), other_kubeconfig.display().to_string());
    for run in [stack.up(), stack.refresh(), stack.destroy()] {
        run.fails().says("made on https://127.0.0.1:").says("now reaches https://192.0.2.");
    }
    stack.environment.remove("KUBECONFIG");
    stack.assert_settled();
    stack.destroy().ok();
}
