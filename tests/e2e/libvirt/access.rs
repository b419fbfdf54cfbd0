//! Ways to the daemon, and a daemon that restarts or is another one.

use std::path::Path;

use super::stand_in::StandIn;
use super::*;

#[test]
fn an_agent_that_errs_or_has_no_usable_address_and_an_outage_all_mean_not_yet() {
    needs!("libvirt");
    let mac = "52:54:00:00:00:77";
    let inputs = json!({"boot": ["hd"], "nics": [{"network": "${network.name}", "mac": mac}], "readyConditions": [{"type": "Agent"}, {"type": "IPv4"}]});
    let stack = Stack::new(json!({"network": network(7, json!({"dhcp": false})), "domain": domain(inputs)}));
    let stand_in = StandIn::listen(&stack.directory().join("relay"));
    stack.configure("libvirtUri", &stand_in.uri());
    let mut up = stack.start_up();
    up.until_it_says("Agent is False (not responding)");
    stand_in.report_address(mac, "169.254.0.7");
    up.until_it_says("IPv4 is False (no global address on net0)");
    stand_in.relay.cut();
    up.until_it_says("retrying");
    stand_in.report_address(mac, "203.0.113.119");
    stand_in.relay.restore();
    up.finish().ok();
    assert_eq!(
        stack.outputs("domain")["interfaces"],
        json!({"net0": {"mac": mac, "ipv4": ["203.0.113.119"], "ipv6": []}})
    );

    stand_in.relay.cut();
    stack.refresh().ok().says("not refreshed: cannot reach libvirt");
    stack.destroy().fails().says("cannot reach libvirt");
    assert!(stack.resources().contains_key("network") && stack.resources().contains_key("domain"));
    stand_in.relay.restore();
    stack.destroy().ok();
}

#[test]
fn a_session_finds_the_modular_socket_and_never_falls_back_to_the_system() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({"domain": domain(json!({"running": false}))}));
    stack.environment.insert("XDG_RUNTIME_DIR".to_owned(), stack.directory().display().to_string());
    stack.environment.insert("LIBVIRT_DEFAULT_URI".to_owned(), "qemu:///session".to_owned());
    stack.up().fails().says("cannot reach libvirt at qemu:///session").says("virtqemud-sock").says("libvirt-sock");
    let stand_in = StandIn::listen(&stack.directory().join("libvirt/virtqemud-sock"));
    stack.up().ok();
    assert_eq!(stand_in.opened(), ["qemu:///session"]);
    stack.destroy().ok();
}

#[test]
fn ssh_reaches_the_daemon_through_a_real_sshd() {
    needs!("libvirt", "sshd");
    let stack =
        Stack::new(json!({"volume": resource("Volume", json!({"source": "source.img"})), "domain": domain(json!({}))}));
    stack.write("source.img", vec![7; 2 << 20]);
    let (directory, port) = (stack.directory().display(), free_port());
    for key in ["host", "user", "unknown"] {
        stack.run("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", key]).ok();
    }
    stack.write("known", format!("[127.0.0.1]:{port} {}", stack.read("host.pub")));
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {directory}/host\nAuthorizedKeysFile {directory}/user.pub\nStrictModes no\nPidFile none\nPermitRootLogin yes\n"
    );
    stack.write("sshd_config", config);
    let mut sshd = stack.start_shell("exec $(command -v sshd) -D -e -f $PWD/sshd_config");
    sshd.until_it_says("listening");

    let uri = |key: &str| {
        format!("qemu+ssh://root@127.0.0.1:{port}/system?keyfile={directory}/{key}&known_hosts={directory}/known")
    };
    stack.configure("libvirtUri", &uri("unknown"));
    stack.up().fails().says("Permission denied");
    let to_a_new_host = |check: &str| format!("{}-not&known_hosts_verify={check}", uri("user"));
    stack.configure("libvirtUri", &to_a_new_host("normal"));
    stack.up().fails().says("Host key verification failed");
    stack.configure("libvirtUri", &format!("{}&netcat=no such cat", to_a_new_host("auto")));
    stack.up().fails().says("no such cat: not found");
    assert!(stack.directory().join("known-not").exists(), "the new host's key was not recorded");

    stack.write("own-ssh", format!("#!/bin/sh\ntouch {directory}/ssh-ran\nexec ssh \"$@\""));
    stack.write(
        "own-netcat",
        format!("#!/bin/sh\necho \"$@\" >{directory}/netcat-ran\nexec virt-ssh-helper qemu:///system"),
    );
    stack.shell("chmod +x own-*");
    let programs = format!("PROXY=netcat&mode=legacy&netcat={directory}/own-netcat&command={directory}/own-ssh");
    stack.configure("libvirtUri", &format!("{}&{programs}&sshauth=privkey&no_tty=1", to_a_new_host("normal")));
    stack.up().ok();
    stack.shell("cat ssh-ran netcat-ran").says("-U /var/run/libvirt/libvirt-sock");
    stack.configure("libvirtUri", &uri("user"));
    stack.up().ok();
    stack.refresh().ok().never_says("not refreshed");
    stack.virsh(&["domstate", &stack.name_of("domain")]).ok().says("running");
    stack.run("cmp", &["source.img", stack.outputs("volume")["path"].as_str().unwrap()]).ok();
    stack.destroy().ok();
}

#[test]
fn a_wait_outlasts_a_restart_of_the_daemon() {
    needs!("libvirt");
    let mut stack =
        Stack::new(json!({"domain": domain(json!({"name": "d", "readyConditions": [{"status": "Paused"}]}))}));
    let (mut daemon, mut up) = (stack.start_own_daemon(""), stack.start_up());
    up.until_it_says("waiting for");
    let boot = stack.domain_id("d");
    daemon.signal(rustix::process::Signal::KILL).finish();
    up.until_it_says("retrying");
    let _daemon = stack.start_own_daemon("");
    stack.virsh(&["suspend", "d"]).ok();
    up.finish().ok();
    assert_eq!(stack.domain_id("d"), boot);
    stack.destroy().ok();
}

#[test]
fn a_refresh_against_another_daemon_strands_nothing() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({"volume": resource("Volume", json!({"size": "1MiB"}))}));
    stack.up().ok();
    let path = stack.outputs("volume")["path"].take();
    let elsewhere = StandIn::listen(&stack.directory().join("other"));
    let home = stack.environment.clone();
    let mut away = home.clone();
    away.insert("LIBVIRT_DEFAULT_URI".to_owned(), elsewhere.uri());
    // It is the same daemon, which the volume's pool shows.
    stack.environment = away.clone();
    stack.refresh().ok().never_says("not refreshed");
    stack.environment = home.clone();
    stack.assert_settled();

    // Without the volume, nothing shows that.
    stack.virsh(&["vol-delete", path.as_str().unwrap()]).ok();
    stack.environment = away;
    stack.refresh().ok().says("not refreshed");
    assert!(stack.resources().contains_key("volume"));
    stack.environment = home;
    stack.pulumi(&["up", "--yes", "--refresh"]).ok();
    let path = stack.outputs("volume")["path"].take();
    stack.destroy().ok();
    assert!(!Path::new(path.as_str().unwrap()).exists());
}

#[test]
fn another_host_with_the_same_uri_is_told_from_one_that_has_restarted() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({"domain": domain(json!({"name": "d", "running": false}))}));
    let start = |stack: &mut Stack, number: u8| {
        let uuid = format!("1a2b3c4d-0000-4000-8000-00000000000{number}");
        stack.start_own_daemon(&format!(
            r#"sed -i '/host_uuid/d' /etc/libvirt/libvirtd.conf
            echo 'host_uuid = "{uuid}"' >>/etc/libvirt/libvirtd.conf"#
        ))
    };
    let stop = |mut daemon: Process| drop(daemon.signal(rustix::process::Signal::TERM).finish());
    let daemon = start(&mut stack, 1);
    stack.program["resources"]["pool"] = resource("Pool", json!({"path": stack.path("pool")}));
    *stack.options("domain") = json!({"dependsOn": ["${pool}"]});
    stack.up().ok();
    stop(daemon);

    stack.shell("mv etc first-host; rm -r run");
    let daemon = start(&mut stack, 2);
    stack.destroy().fails().says("but the provider now reaches");
    stack.up().fails().says("is not on this server");
    stop(daemon);

    // Without a UUID from its firmware, a host has a new one after each start.
    stack.shell("rm -r etc first-host/libvirt/qemu/d.xml; mv first-host etc");
    let _daemon = start(&mut stack, 3);
    stack.up().ok();
    stack.virsh(&["dominfo", "d"]).ok();
    stack.destroy().ok();
}
