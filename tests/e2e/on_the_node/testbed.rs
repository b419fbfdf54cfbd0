//! The node itself: what it can do, and that the machine is the same afterwards.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use super::*;
use crate::kubernetes::stack;

#[test]
fn services_names_logs_exec_and_memory_limits_work() {
    needs!("node");
    let stack = stack(json!({}));
    stack.apply(web("busybox:1", json!({})));
    stack.shell("kubectl expose deployment web --port 80; kubectl rollout status deployment web");
    let name = format!("web.{}.svc.cluster.local", stack.name);
    eventually("the Service", || (stack.run("curl", &["--max-time", "2", &name]).stdout == "tag 1\n").then_some(()));
    stack.kubectl(&["exec", "deployment/web", "--", "curl", "--max-time", "30", "web"]).ok().says("tag 1");

    let hungry = json!({
        "name": "hungry",
        "image": image("busybox:2"),
        "command": ["sh", "-c", "echo tag $TAG; sleep 1; exec tail /dev/zero"],
        "resources": {"limits": {"memory": "32Mi"}},
    });
    let spec = json!({"restartPolicy": "Never", "containers": [hungry]});
    stack.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "hungry"}, "spec": spec}));
    let ended = eventually("the pod to end", || {
        stack.live("pod/hungry")["status"].pointer("/containerStatuses/0/state/terminated").cloned()
    });
    assert_eq!(ended["exitCode"], 137, "{ended}");
    stack.kubectl(&["logs", "hungry"]).ok().says("tag 2");
    stack.kubectl(&["delete", "namespace", &stack.name, "--wait=false"]).ok();
}

pub fn cgroups_named(pattern: &str) -> Vec<String> {
    // Other tests' cgroups come and go meanwhile, of which `find` may complain.
    let found = Process::run("find", &["/sys/fs/cgroup", "-type", "d", "-name", pattern, "-prune"]).stdout;
    found.lines().map(str::to_owned).collect()
}

/// It starts a second testbed inside the first, because it must outlive the one that it looks at.
#[test]
fn the_node_keeps_to_its_own_cgroups_and_sysctls_and_leaves_nothing_after_ctrl_c() {
    needs!("node");
    let note = tempfile::NamedTempFile::new().unwrap();
    let run_a_pod = r#"kubectl run held --image $READY_TESTBED_REGISTRY/busybox:1 -- sleep 1d
        kubectl wait --for condition=Ready pod/held --timeout 90s
        printf %s "${KUBECONFIG%/*}" >"$0"; echo the pod runs; exec sleep infinity"#;
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "TERM", concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/testbed")]);
    command.args(["--bare", "--only", "node", "--", "sh", "-ec", run_a_pod]).arg(note.path());
    let mut testbed = Process::start(command.env("READY_PROVIDER", provider_binary()), "").ended_gently();
    testbed.until_it_says("the pod runs");

    let scratch = std::fs::read_to_string(note).unwrap();
    let subtree = format!("ready-node-{}", scratch.rsplit('.').next().unwrap());
    let pods = cgroups_named("kubepods");
    assert!(pods.iter().any(|cgroup| cgroup.contains(&subtree)), "{pods:?}");
    assert!(pods.iter().all(|cgroup| cgroup.contains("/ready-node-")), "{pods:?}");
    let kubelet = format!(
        "cat $(find {} -name cgroup.procs) | sed 's|.*|/proc/&/comm|' | xargs grep -slx kubelet",
        cgroups_named(&subtree)[0]
    );
    let its_sysctls = Process::run("sh", &["-c", &kubelet]).stdout.trim().replace("/comm", "/root/proc/sys");
    let is_writable = |name: &str| File::options().write(true).open(format!("{its_sysctls}/{name}")).is_ok();
    assert!(is_writable("net/ipv4/ip_forward") && !is_writable("vm/swappiness"), "{its_sysctls}");
    Process::run("stat", &["--file-system", "--format=%T", &format!("{its_sysctls}/kernel/panic")])
        .ok()
        .never_says("proc");

    let servers = testbed.children("");
    testbed.signal_group(Signal::INT).finish().fails().never_says("could not remove");
    servers.iter().for_each(Offspring::until_it_has_ended);
    // A cgroup that still has a process cannot be removed.
    assert_eq!(cgroups_named(&subtree), [""; 0]);
    assert!(!Path::new(&scratch).exists());
}
