//! Remotes: HTTPS, image servers and registries.

use rustix::process::Signal;

use super::*;

/// Gives the stack's CLI a configuration of its own, with the testbed's daemon as the remote `lab`.
pub fn add_remote(stack: &mut Stack) {
    stack.join_remote("lab", https_address());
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

    stack.configure("incusServerCertificate", &stack.read("cli/servercerts/lab.crt"));
    stack.configure("incusClientCertificate", "other.crt");
    stack.configure("incusClientKey", "other.key");
    stack.up().fails().says("does not trust our client certificate");
    assert_eq!(stack.instances().len(), 0);
    stack.incus(&["config", "trust", "add-certificate", "other.crt"]).ok();
    stack.up().ok();
    stack.destroy().ok();
}

#[test]
fn the_remote_is_found_where_a_newer_cli_keeps_it_and_by_whichever_address_answers() {
    needs!("incus");
    let mut stack = stack(json!({"profile": resource("Profile", json!({"name": "far"}))}));
    add_remote(&mut stack);
    std::fs::create_dir(stack.directory().join("xdg")).unwrap();
    std::fs::rename(stack.directory().join("cli"), stack.directory().join("xdg/incus")).unwrap();
    let home = stack.directory().display().to_string();
    let variables =
        [("INCUS_CONF", ""), ("HOME", &home), ("XDG_CONFIG_HOME", &format!("{home}/xdg")), ("INCUS_DIR", &home)];
    stack.environment.extend(variables.map(|(key, value)| (key.to_owned(), value.to_owned())));
    let use_remote = |remote: Json| {
        stack.write("xdg/incus/config.yml", json!({"default-remote": "lab", "remotes": {"lab": remote}}).to_string())
    };
    let [dead, also_dead] = [(); 2].map(|()| format!("https://127.0.0.1:{}", free_port()));

    use_remote(json!({"addr": format!("{dead},{also_dead}")}));
    stack.up().fails().says(&format!("none of its addresses answers ({dead}: ")).says(&also_dead);
    use_remote(json!({"addr": format!("{dead}, {}", https_address())}));
    stack.up().ok();
    Process::run("incus", &["profile", "show", "far", "--project", &stack.name]).ok();
    use_remote(json!({"addr": format!("{dead},{},{also_dead}", https_address()), "last_working_address": also_dead}));
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn a_registry_gets_the_login_of_its_credentials_helper_at_the_address_that_answers() {
    needs!("kubernetes");
    let (mut stack, mock) = super::mock::stack_with_mock(json!({"image": "registry:app", "running": false}));
    let registry = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (host, helper) = (registry.local_addr().unwrap(), stack.directory().join("helper"));
    let addresses = format!("https://127.0.0.1:{},https://{host}", free_port());
    let remote = json!({"addr": addresses, "protocol": "oci", "public": true, "credentials_helper": helper});
    stack.write("cli/config.yml", json!({"remotes": {"registry": remote}}).to_string());
    stack.use_own_cli_config();
    let install = |script: &str| {
        stack.write("script", format!("#!/bin/sh\n{script}"));
        stack.run("install", &["script", "helper"]).ok();
    };

    install("echo the keyring is locked >&2; exit 1");
    stack.up().fails().says(&format!("it has no login for {host}")).says("the keyring is locked");
    install("echo hunter2");
    stack.up().fails().says("did not print a Username and a Secret").never_says("hunter2");
    install(r#"echo "{\"Username\": \"$1 $(cut -d: -f1)\", \"Secret\": \"hunter2@/\"}""#);
    stack.pulumi(&["up", "--yes", "--logtostderr", "--logflow", "--verbose=8"]).ok().never_says("hunter2");
    stack.stored().never_says("hunter2");
    let server = mock.lock().unwrap().instance["source"]["server"].clone();
    assert_eq!(server, format!("https://get%20127.0.0.1:hunter2%40%2F@{host}"));
}

#[test]
fn an_image_comes_from_a_simplestreams_remote_with_progress_and_outlasts_ctrl_c() {
    needs!("incus");
    let mut stack = stack(json!({"box": instance(json!({"image": "mirror:slow/1", "readyTimeout": 5}))}));
    let _server = stack.start_mirror();

    stack.start_up().until_it_says("%").signal(Signal::INT).finish().fails().says("creating: ");
    assert!(stack.resources().contains_key("box"));
    stack.write("go", "");
    stack.up().ok();
    assert_eq!(stack.in_guest("cat /origin"), format!("image {}", stack.name));
    stack.destroy().ok();
}
