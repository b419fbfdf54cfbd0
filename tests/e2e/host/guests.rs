//! A real cloud image under libvirt, with its own sshd, sudo, systemd and cloud-init.

use std::time::Duration;

use super::{host, stack_with_keys};
use crate::harness::*;
use crate::libvirt::resource;

/// These machines are emulated.
const BOOT_PATIENCE: Duration = Duration::from_secs(900);

fn image() -> String {
    std::env::var("READY_TESTBED_DISK_IMAGE").unwrap()
}

#[test]
#[ignore = "make test-all runs it"]
fn a_reboot_that_cloud_init_orders_is_outlasted_and_a_failure_names_its_module_and_units() {
    needs!("libvirt", "sshd", "debian-disk");
    let mut stack = stack_with_keys();
    let connection = |machine: &str| json!({"host": format!("${{{machine}.ipv4Address}}"), "user": "debian", "privateKey": stack.read("user")});
    let waits = |r#type: &str| json!({"sudo": true, "readyConditions": [{"type": r#type}], "readyTimeout": "12m"});
    let mut resources = json!({
        "network": resource("Network", json!({"addresses": ["203.0.113.240/29"]})),
        "base": resource("Volume", json!({"source": image()})),
        "rebooted": host(connection("rebooting"), with(waits("CloudInit"), json!({"read": {"boots": "/root/boots"}}))),
        "failed": host(connection("failing"), waits("CloudInit")),
        "degraded": host(connection("failing"), with(waits("Booted"), json!({"interval": "10s"}))),
    });
    for (name, config) in [
        ("rebooting", "bootcmd: [echo boot >>/root/boots, chmod 600 /root/boots]\npower_state: {mode: reboot}"),
        ("failing", "runcmd: [\"printf 'no such %s\\\\n' package; exit 3\"]"),
    ] {
        let user_data = format!("#cloud-config\nssh_authorized_keys: [{}]\n{config}", stack.public_key("user"));
        resources[format!("{name}-root")] =
            resource("Volume", json!({"backingVolume": "${base.path}", "size": "2GiB"}));
        let machine = json!({
            "type": "qemu", "memoryMib": 512, "stopTimeout": "0s", "readyConditions": [{"type": "IPv4"}],
            "disks": [{"volume": format!("${{{name}-root.path}}")}], "nics": [{"network": "${network.name}"}],
            "cloudInit": {"userData": user_data},
        });
        resources[name] = resource("Domain", machine);
    }
    stack.program["resources"] = resources;
    let up =
        stack.start(&["up", "--yes", "--skip-preview", "--continue-on-error"]).with_patience(BOOT_PATIENCE).finish();
    (up.fails())
        .says("the connection was refused")
        .says("scripts-user")
        .says("the end of /var/log/cloud-init-output.log")
        .says("no such package")
        .says("these units have failed: cloud-final.service")
        .says("the end of the journal of cloud-final.service");
    stack.pulumi(&["stack", "export", "--show-secrets"]).ok().says(r#"boot\\nboot\\n"#);
    stack.destroy().ok();
}

#[test]
#[ignore = "make test-all runs it"]
fn one_update_makes_a_machine_waits_for_its_cluster_and_creates_an_object_there() {
    needs!("libvirt", "kubernetes", "sshd", "debian-disk");
    let stack = Stack::of_yaml_example("cluster-in-domain");
    stack.make_ssh_keys();
    let network = Stack::new(json!({"it": resource("Network", json!({"addresses": ["203.0.113.248/29"]}))}));
    network.up().ok();
    stack.write("site/install", include_str!("install-control-plane.sh"));
    stack.shell("ln -s $(command -v etcd) $(command -v kube-apiserver) site");
    let mut site = stack.start_shell("cd site; exec python3 -u -m http.server --bind 203.0.113.249 8000");
    site.until_it_says("Serving");
    let (installer, name) = ("http://203.0.113.249:8000/install".to_owned(), network.name_of("it"));
    for (key, value) in
        [("image", image()), ("installer", installer), ("network", name), ("publicKey", stack.public_key("user"))]
    {
        stack.set_config(key, &value);
    }
    stack.shell("pulumi config set --secret privateKey <user");
    let mut program: Json = serde_saphyr::from_str(&stack.read("Pulumi.yaml")).unwrap();
    let machine = &mut program["resources"]["machine"]["properties"];
    *machine = with(machine.take(), json!({"type": "qemu", "stopTimeout": "0s"}));
    stack.write("Pulumi.yaml", program.to_string());

    stack.start(&["up", "--yes"]).with_patience(BOOT_PATIENCE).finish().ok().says("cloud-init has not finished");
    stack.write("kubeconfig", stack.exported()["kubeconfig"].as_str().unwrap());
    stack.shell(
        "NO_PROXY='*' kubectl --kubeconfig kubeconfig get namespace apps; kubectl get namespace apps && exit 1 || :",
    );
    stack.pulumi(&["preview", "--expect-no-changes"]).ok();
    stack.destroy().ok();
    network.destroy().ok();
}
