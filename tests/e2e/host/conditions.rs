//! What is tried and read once it has logged in. Scripts stand in for cloud-init and systemd here.

use rustix::process::Signal;

use super::stack_with_keys;
use crate::harness::*;

#[test]
fn paths_and_arguments_stay_text_and_files_are_read_only_once_the_conditions_hold() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (stack_with_keys(), free_port());
    let _sshd = stack.start_sshd(port, "MaxSessions 1");
    stack.write(".bashrc", "echo a greeting from the profile; trap 'echo a farewell' EXIT");
    stack.install_script("record", "printf '%s|' \"$@\" >recorded; echo not yet; test -e go");
    let odd = ["a b", "$(touch injected)", "'; touch injected; '", "*", "", "two\nlines", "back\\slash", "é"];
    let (name, contents) = ("it's $(touch injected) *", "line\r\n\n é \n\n");
    let (arguments, read) =
        ([&["record"][..], &odd].concat(), json!({"odd": stack.path(name), "late": stack.path("late")}));
    stack.set_host(
        "it",
        stack.connection(port),
        json!({"readyConditions": [{"command": ["true"]}, {"command": arguments}], "read": read}),
    );
    stack.program["outputs"] = json!({"files": "${it.files}"});
    stack.write(name, "half");
    let mut up = stack.start_up();
    up.until_it_says("exit code 1 (not yet)");
    stack.write(name, contents);
    stack.write("go", "");
    up.until_it_says("late does not exist");
    std::fs::rename(stack.write("next", "hush4711"), stack.path("late")).unwrap();
    up.finish().ok().never_says("hush4711");
    assert_eq!(stack.read("recorded"), odd.join("|") + "|");
    assert_eq!(stack.exported()["files"], json!({"odd": contents, "late": "hush4711"}));
    stack.stored().never_says("hush4711");
    assert!(!stack.directory().join("injected").exists());

    stack.write("late", "renewed");
    stack.pulumi(&["up", "--yes", "--skip-preview", "--refresh"]).ok();
    assert_eq!(stack.exported()["files"]["late"], "renewed");
    stack.shell("rm late");
    stack.pulumi(&["up", "--yes", "--skip-preview", "--refresh"]).ok().says("it is no longer ready");
    assert_eq!(stack.exported()["files"]["late"], "renewed");
}

#[test]
fn a_status_from_just_before_a_reboot_does_not_count() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (stack_with_keys(), free_port());
    let sshd = stack.start_sshd(port, "");
    stack.install_script("cloud-init", "echo 'status: done'");
    stack.install_script("systemctl", "echo stopping");
    stack.set_host("it", stack.connection(port), json!({"readyConditions": [{"type": "CloudInit"}]}));
    let mut up = stack.start_up();
    up.until_it_says("the machine is about to reboot or stop");
    sshd.stop_with_connections();
    up.until_it_says("the connection was refused");
    stack.install_script("cloud-init", "until [ -e finished ]; do sleep 0.1; done; echo 'a key is deprecated'; exit 2");
    stack.install_script("systemctl", "echo running");
    let _sshd = stack.start_sshd(port, "");
    up.until_it_says("cloud-init has not finished");
    stack.write("finished", "");
    up.finish().ok().says("cloud-init finished degraded: a key is deprecated");
}

#[test]
fn each_way_of_failing_says_why() {
    needs!("libvirt", "sshd");
    let (mut stack, port, forced) = (stack_with_keys(), free_port(), free_port());
    let _servers = [stack.start_sshd(port, ""), stack.start_sshd(forced, "ForceCommand echo Please log in as ubuntu.")];
    stack.install_script("cloud-init", "printf 'status: error\\ndetail:\\n(scripts-user, RuntimeError)\\n'; exit 1");
    stack.install_script(
        "systemctl",
        "[ $1 = list-units ] && echo 'shop.service loaded failed failed Shop' || echo degraded",
    );
    stack.install_script("journalctl", "printf 'no %s' database");
    stack.install_script("sudo", "echo 'sudo: a password is required' >&2; exit 1");
    stack.shell("printf '\\377' >binary; truncate -s 2M large; mkfifo pipe; mkdir -m 700 private; touch private/key");
    let (root, visitor) = (stack.connection(port), with(stack.connection(port), json!({"user": "visitor"})));
    let [binary, large, pipe, private] =
        ["binary", "large", "pipe", "private/key"].map(|name| json!({"read": {"file": stack.path(name)}}));
    let soon = |properties| with(json!({"readyTimeout": "6s", "interval": "3s"}), properties);
    stack.environment.insert("SSH_AUTH_SOCK".to_owned(), String::new());
    for (name, connection, properties) in [
        ("cloud", &root, json!({"readyConditions": [{"type": "CloudInit"}]})),
        ("booted", &root, json!({"readyConditions": [{"type": "Booted"}]})),
        (
            "advised",
            &root,
            json!({"readyConditions": [{"jsonPath": ".status.systemd", "oneOf": ["running", "degraded"]}]}),
        ),
        ("binary", &root, binary),
        ("large", &root, large),
        ("pipe", &root, pipe),
        ("private", &visitor, soon(private)),
        ("sudo", &visitor, soon(json!({"sudo": true}))),
        ("forced", &stack.connection(forced), soon(json!({"readyConditions": [{"command": ["true"]}]}))),
        ("keyless", &json!({"host": "127.0.0.1", "port": port}), json!({})),
    ] {
        stack.set_host(name, connection.clone(), properties);
    }
    (stack.up_all().fails())
        .says("CloudInit is False (Failed: detail: (scripts-user, RuntimeError))")
        .says("these units have failed: shop.service")
        .says("the end of the journal of shop.service:\n      no database")
        .says("wait for {jsonPath: .status.systemd, oneOf: [running, degraded]} instead")
        .says("binary is not text in UTF-8")
        .says("large is larger than 1 MiB")
        .says("pipe is not a regular file")
        .says("key cannot be read by this user; sudo: true would read it as root")
        .says("runs no shell: sudo: a password is required")
        .says("runs no shell: Please log in as ubuntu.")
        .says("connection.privateKey: is needed, or else password or agentSocketPath");
    assert!(stack.outputs("advised")["hostKey"].is_string());
    stack.stored().never_says("no database");
    stack.destroy().ok();
}

#[test]
fn a_login_that_only_names_another_user_is_not_ready_but_one_without_a_shell_is() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (stack_with_keys(), free_port());
    let _sshd = stack.start_sshd(port, "");
    let force = |stack: &Stack, command: &str| {
        stack.write("authorized", format!("command=\"{command}\" {}", stack.read("user.pub")));
    };
    force(&stack, "echo Please login as the user ubuntu.; exit 142");
    stack.set_host("it", stack.connection(port), json!({}));
    let mut up = stack.start_up();
    up.until_it_says("runs no shell: Please login as the user ubuntu.");
    force(&stack, "echo Only git is served here.; exit 1");
    up.finish().ok();
}

#[test]
fn an_interrupt_leaves_no_process_on_the_machine() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (stack_with_keys(), free_port());
    let _sshd = stack.start_sshd(port, "");
    stack.install_script("hang", "trap '' HUP INT TERM; sleep 1000 & echo $$ $! >ids; wait");
    // Like the real one, it stays as the leader of the session.
    stack.install_script("sudo", "shift; \"$@\"; exit");
    stack.set_host("it", stack.connection(port), json!({"sudo": true, "readyConditions": [{"command": ["hang"]}]}));
    let mut up = stack.start_up();
    let started = stack.processes_in("ids");
    up.signal_group(Signal::INT).finish().fails().says("cancelled after").says("the commands there have not ended");
    started.iter().for_each(Offspring::until_it_has_ended);
    stack.destroy().ok();
}

#[test]
fn a_machine_that_freezes_is_not_stable() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (stack_with_keys(), free_port());
    let sshd = stack.start_sshd(port, "");
    stack.set_host("it", stack.connection(port), json!({"stableFor": "5m"}));
    let mut up = stack.start_up();
    up.until_it_says("the conditions hold");
    let connections = sshd.children("sshd");
    connections.iter().for_each(|connection| connection.signal_with_descendants(Signal::STOP));
    up.until_it_says("it does not answer; waiting for root@127.0.0.1");
    connections.iter().for_each(|connection| connection.signal_with_descendants(Signal::CONT));
    eventually("the count to start again", || (up.count("the conditions hold") > 1).then_some(()));
    up.signal_group(Signal::INT).finish().fails();
}
