//! HTTPS, image servers, and a daemon that restarts or is another one.

use rustix::process::Signal;

use super::*;

/// Gives the stack's CLI a configuration of its own, with the testbed's daemon as the remote `lab`.
fn add_remote(stack: &mut Stack) {
    let address = https_address();
    let token = stack.incus(&["config", "trust", "add", "--quiet", &stack.name]).ok().stdout;
    stack.environment.insert("INCUS_CONF".to_owned(), stack.directory().join("cli").display().to_string());
    stack.incus(&["remote", "add", "lab", address, "--accept-certificate", "--token", token.trim()]).ok();
}

#[test]
fn the_clis_default_remote_is_used_over_https() {
    needs!("incus");
    let steps = json!([{"name": "file", "file": {"path": "/f", "content": "over TLS"}}, run_step("read", "cat /f"), run_step("signal", SIGNAL_READY)]);
    let mut stack = stack(json!({"box": instance(json!({"steps": steps, "readyConditions": [{"type": "Ready"}]}))}));
    add_remote(&mut stack);
    stack.incus(&["remote", "switch", "lab"]).ok();
    stack.environment.insert("INCUS_DIR".to_owned(), stack.directory().display().to_string());
    stack.up().ok();
    assert_eq!(stack.outputs("box")["stepResults"]["read"]["stdout"], "over TLS");
    stack.destroy().ok();
}

#[test]
fn a_wrong_server_certificate_and_an_untrusted_client_are_refused() {
    needs!("incus");
    let mut stack = stack(json!({"box": instance(json!({"running": false}))}));
    add_remote(&mut stack);
    make_client_certificate(&stack, "other");
    stack.configure("incusAddress", https_address());
    stack.up().fails().says("invalid peer certificate");
    stack.configure("incusServerCertificate", "other.crt");
    stack.up().fails().says("not the one that is pinned");

    stack.configure(
        "incusServerCertificate",
        &std::fs::read_to_string(stack.directory().join("cli/servercerts/lab.crt")).unwrap(),
    );
    stack.configure("incusClientCertificate", "other.crt");
    stack.configure("incusClientKey", "other.key");
    stack.up().fails().says("does not trust our client certificate");
    assert_eq!(stack.instances().len(), 0);
    stack.incus(&["config", "trust", "add-certificate", "other.crt"]).ok();
    stack.up().ok();
    stack.destroy().ok();
}

/// A second daemon, which a test may stop. It has no network.
struct Daemon(Process);

impl Daemon {
    fn start(stack: &Stack) -> Self {
        let daemon = Self(Process::start(&mut stack.command(&std::env::var("READY_TESTBED_INCUSD").unwrap(), &[]), ""));
        stack.incus(&["admin", "waitready", "--timeout=120"]).ok();
        daemon
    }

    fn kill(mut self) {
        self.0.signal(Signal::KILL).finish();
    }

    /// As for an upgrade: its instances go on running.
    fn stop(mut self) {
        self.0.signal(Signal::TERM).finish();
    }
}

#[test]
fn a_daemon_that_restarts_is_down_or_is_another_loses_nothing() {
    needs!("incus");
    let slow = run_step("slow", "echo in the middle; until [ -e /go ]; do sleep 0.1; done");
    let steps = json!([run_step("first", "echo ran >>/first"), slow]);
    let inputs = json!({"image": "lab:busybox", "steps": steps, "readyConditions": [{"type": "Ready"}]});
    let mut stack = Stack::new(json!({"box": instance(inputs)}));
    add_remote(&mut stack);
    let testbed = std::env::var("INCUS_DIR").unwrap();
    let own = format!("{testbed}-{}", stack.name);
    stack.environment.insert("INCUS_DIR".to_owned(), own.clone());
    let daemon = Daemon::start(&stack);
    stack.incus(&["config", "set", "images.auto_update_interval=0"]).ok();
    stack.incus(&["storage", "create", "default", "dir"]).ok();
    stack.incus(&["profile", "device", "add", "default", "root", "disk", "path=/", "pool=default"]).ok();

    let mut up = stack.start_up();
    up.until_it_says("in the middle");
    daemon.kill();
    up.finish().fails().says("step \"slow\"");
    let daemon = Daemon::start(&stack);
    stack.in_guest("touch /go");

    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    assert_eq!(stack.in_guest("cat /first"), "ran\n");
    daemon.stop();
    up.until_it_says("retrying");
    let daemon = Daemon::start(&stack);
    stack.in_guest(SIGNAL_READY);
    up.finish().ok();

    daemon.stop();
    stack.up().ok().says("not refreshed: cannot reach Incus");
    stack.destroy().fails().says("cannot reach Incus");
    let daemon = Daemon::start(&stack);
    assert_eq!(stack.machine()["status"], "Running", "the daemon forgets Ready");
    stack.assert_settled();
    stack.inputs("box")["description"] = json!("changed");
    stack.up().ok();
    assert_eq!(stack.outputs("box")["status"], "Ready");

    stack.environment.insert("INCUS_DIR".to_owned(), testbed.clone());
    stack.up().fails().says(&format!("made on unix://{own}/")).says(&format!("now reaches unix://{testbed}/"));
    stack.destroy().fails();
    stack.environment.insert("INCUS_DIR".to_owned(), own);
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
    stack.incus(&["admin", "shutdown"]).ok();
    drop(daemon);
}

#[test]
fn an_image_comes_from_a_simplestreams_remote_with_progress_and_outlasts_ctrl_c() {
    needs!("incus");
    let mut stack = stack(json!({"box": instance(json!({"image": "mirror:slow/1", "readyTimeout": 5}))}));
    // With a file of its own in it, so that the daemon does not have it yet.
    stack.incus(&["image", "export", "busybox", "image"]).ok();
    stack.write("rootfs/origin", &stack.name);
    stack.run("tar", &["--append", "--file", "image.tar", "rootfs/origin"]).ok();
    let (port, certificate) = (free_port(), stack.make_server_certificate());
    let _server = stack.start_server("images", port);
    let remote = json!({"addr": format!("https://127.0.0.1:{port}"), "protocol": "simplestreams", "public": true});
    stack.write("cli/config.yml", json!({"remotes": {"mirror": remote}}).to_string());
    stack.write("cli/servercerts/mirror.crt", std::fs::read(certificate).unwrap());
    stack.environment.insert("INCUS_CONF".to_owned(), stack.directory().join("cli").display().to_string());

    stack.start_up().until_it_says("%").signal(Signal::INT).finish().fails().says("creating: ");
    assert!(stack.resources().contains_key("box"));
    stack.write("go", "");
    stack.up().ok();
    assert_eq!(stack.in_guest("cat /origin"), stack.name);
    stack.destroy().ok();
}
