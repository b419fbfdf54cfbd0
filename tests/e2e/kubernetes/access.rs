//! Credentials, rights, and a cluster that breaks off.

use super::*;

fn exec_plugin(script: &str) -> Json {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}})
}

#[test]
fn a_wait_outlasts_an_outage_and_an_unreachable_cluster_forgets_nothing() {
    needs!("kubernetes");
    let stack = waiting_widget();
    let relay = stack.use_relay();
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    relay.cut();
    up.until_it_says("cannot reach the cluster").until_it_says("; retrying");
    stack.set_status("widget/w", ready(1));
    relay.restore();
    up.finish().ok();

    relay.cut();
    stack.refresh().fails().says("cannot reach the cluster");
    stack.destroy().fails().says("deleteUnreachable").says("deletedWith");
    assert!(stack.resources().contains_key("w"));
    stack.configure("deleteUnreachable", "true");
    stack.up().ok();
    stack.destroy().ok().says("is forgotten, not deleted");
    assert!(stack.has("widget/w"));
}

#[test]
fn without_the_right_to_watch_it_warns_and_polls() {
    needs!("kubernetes");
    let stack = waiting_widget();
    stack.make_account("--resource=widgets --verb=get,create,patch,delete");
    stack.use_user(json!({"token": stack.token()}));
    let mut up = stack.start_up();
    up.until_it_says("cannot watch, so reading every second instead");
    stack.set_status("widget/w", ready(1));
    up.finish().ok();
    stack.assert_settled();
    stack.destroy().ok();
    assert!(!stack.has("widget/w"));
}

#[test]
fn an_exec_plugins_token_is_renewed_when_it_is_rejected_or_has_expired() {
    needs!("kubernetes");
    for expiry in [None, Some("2001-01-01T00:00:00Z")] {
        let stack = waiting_widget();
        stack.make_account("--resource=widgets --verb=get,create,patch,delete");
        let issue = || {
            let status = json!({"token": stack.token(), "expirationTimestamp": expiry});
            let credential =
                json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
            std::fs::rename(stack.write("next", credential.to_string()), stack.directory().join("credential")).unwrap();
        };
        issue();
        let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [stack.directory().join("credential")], "interactiveMode": "IfAvailable"});
        stack.use_user(json!({"exec": plugin}));
        let mut up = stack.start_up();
        up.until_it_says("cannot watch");
        // A token dies with its account.
        stack.kubectl(&["delete", "serviceaccount", "limited"]).ok();
        up.until_it_says("does not accept the kubeconfig's credentials");
        stack.kubectl(&["create", "serviceaccount", "limited"]).ok();
        issue();
        stack.set_status("widget/w", ready(1));
        up.finish().ok();
    }
}

#[test]
fn a_failing_exec_plugin_is_explained_without_its_output() {
    needs!("kubernetes");
    let stack = waiting_widget();
    let script = "echo half-a-token; echo session expired >&2; exit 3";
    stack.use_user(exec_plugin(script));
    stack.up().fails().says("exec plugin failed (exit status: 3): session expired").never_says("half-a-token");
}

#[test]
fn several_files_with_relative_paths_and_text_on_an_explicit_provider_all_work() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({}))}));
    let whole = stack.kubeconfig();
    stack.write("users/token", whole["users"][0]["user"]["token"].as_str().unwrap());
    let users =
        stack.write("users/config", json!({"users": [{"name": "admin", "user": {"tokenFile": "token"}}]}).to_string());
    let rest = stack.write("rest", with(whole.clone(), json!({"users": []})).to_string());
    let list = format!("{}:{}:{}", stack.directory().join("absent").display(), rest.display(), users.display());
    stack.environment.insert("KUBECONFIG".to_owned(), list);

    stack.program["resources"]["other"] = json!({"type": "pulumi:providers:ready", "properties": {"kubeconfig": whole.to_string(), "kubeNamespace": "default"}});
    stack.program["resources"]["there"] =
        with(widget(json!({"metadata": {}})), json!({"options": {"provider": "${other}"}}));
    stack.up().ok();
    assert_eq!(stack.outputs("w")["metadata"]["namespace"], *stack.name);
    assert_eq!(stack.outputs("there")["metadata"]["namespace"], "default");
    stack.stored().never_says(whole["users"][0]["user"]["token"].as_str().unwrap());

    stack.inputs("other")["kubeNamespace"] = json!("kube-public");
    stack.up().ok().never_says("replace");
    assert_eq!(stack.outputs("there")["metadata"]["namespace"], "default");
    stack.destroy().ok();
}

#[test]
fn a_client_certificate_works_from_a_file_and_from_a_plugin_that_renews_it() {
    needs!("kubernetes");
    let stack = waiting_widget();
    stack.make_account("--resource=widgets --verb=get,create,patch,delete");
    let (authority, subject) =
        (std::env::var("READY_TESTBED_CLIENT_CA").unwrap(), format!("system:serviceaccount:{}:limited", stack.name));
    let sign = format!(
        "openssl req -x509 -CA {authority}.crt -CAkey {authority}.key -newkey rsa:2048 -nodes -subj /CN={subject} -keyout user.key -out user.crt"
    );
    stack.shell(&sign);
    let status = json!({"clientCertificateData": stack.read("user.crt"), "clientKeyData": stack.read("user.key"), "expirationTimestamp": "SOON"});
    stack.write(
        "credential",
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status})
            .to_string(),
    );
    let script = "echo >>runs; sed s/SOON/$(date -u -d '2 seconds' +%FT%TZ)/ credential";
    stack.use_user(exec_plugin(script));

    let mut up = stack.start_up();
    up.until_it_says(&format!("User \"{subject}\" cannot watch"));
    let runs = stack.read("runs").len();
    eventually("the certificate to be renewed", || (stack.read("runs").len() > runs).then_some(()));
    stack.set_status("widget/w", ready(1));
    up.finish().ok();

    stack.use_user(json!({"client-certificate": "user.crt", "client-key": "user.key"}));
    stack.destroy().ok();
    assert!(!stack.has("widget/w"));
}

#[test]
fn an_exec_plugin_runs_once_and_its_prompt_is_shown_while_it_waits() {
    needs!("kubernetes");
    let stack = stack(json!({"w": widget(json!({})), "map": config_map("map", json!({}))}));
    let status = json!({"token": stack.kubeconfig()["users"][0]["user"]["token"]});
    stack.write("credential", json!({"kind": "ExecCredential", "status": status}).to_string());
    let script =
        "echo >>runs; printf 'Enter the code ABCD: ' >&2; until [ -e signed-in ]; do sleep 0.1; done; cat credential";
    stack.use_user(exec_plugin(script));
    let mut up = stack.start_up();
    up.until_it_says("Enter the code ABCD");
    stack.write("signed-in", "");
    up.finish().ok();
    assert_eq!(stack.read("runs"), "\n");
}

#[test]
fn a_wait_can_end_while_its_diagnosis_renews_the_credentials() {
    needs!("kubernetes");
    let mut stack = waiting_widget();
    stack.inputs("w")["stableFor"] = json!("1s");
    stack.inputs("w")["readyTimeout"] = json!("2m");
    let token = &stack.kubeconfig()["users"][0]["user"]["token"];
    let status = json!({"token": token, "expirationTimestamp": "2001-01-01T00:00:00Z"});
    stack.write("credential", json!({"kind": "ExecCredential", "status": status}).to_string());
    stack.use_user(exec_plugin("if rm slow 2>/dev/null; then exec sleep infinity; fi; cat credential"));
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    // While the watch is open, only the diagnosis makes requests.
    let slow = stack.write("slow", "");
    eventually("the plugin to run again", || (!slow.exists()).then_some(()));
    stack.set_status("widget/w", ready(1));
    up.finish().ok();
}

/// From Python, whose provider takes what another resource's output holds.
#[test]
fn a_kubeconfig_may_be_an_object_and_makes_no_state_secret() {
    needs!("kubernetes");
    let program = r#"import json, pulumi
provider = pulumi.ProviderResource("ready", "own", {"kubeconfig": pulumi.Output.secret(json.load(open("object.json")))})
inputs = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "otherFields": {"stringData": {"a": "hunter-two"}}}
pulumi.CustomResource("ready:kubernetes:CustomResource", "s", inputs, pulumi.ResourceOptions(provider=provider))"#;
    let mut stack = stack(json!({})).with_python(program);
    let kubeconfig = stack.kubeconfig();
    stack.write("object.json", kubeconfig.to_string());
    let own = stack.environment.insert("KUBECONFIG".to_owned(), "absent".to_owned()).unwrap();
    stack.up().ok();
    stack.assert_settled();
    assert!(stack.outputs("s")["__ready"]["state"].is_string());
    stack.stored().never_says(kubeconfig["users"][0]["user"]["token"].as_str().unwrap()).never_says("hunter-two");
    stack.kubectl(&["get", "secret/s", "--kubeconfig", &own]).ok();
    stack.destroy().ok();
}

#[test]
fn inside_a_pod_its_service_account_is_used() {
    // For root, to give the provider a /var/run of its own.
    needs!("incus", "kubernetes");
    let stack = stack(json!({"w": widget(json!({}))}));
    stack.make_account("--resource=widgets --verb=get,create,patch");
    let cluster = stack.kubeconfig()["clusters"][0]["cluster"].take();
    let script = format!(
        "mount -t tmpfs tmpfs /var/run; directory=/var/run/secrets/kubernetes.io/serviceaccount; mkdir -p $directory
         printf {} >$directory/token; printf {} >$directory/namespace; echo {} | base64 -d >$directory/ca.crt
         KUBECONFIG=absent KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT={} pulumi up --yes --skip-preview",
        stack.token(),
        stack.name,
        cluster["certificate-authority-data"],
        cluster["server"].as_str().unwrap().rsplit(':').next().unwrap(),
    );
    stack.run("unshare", &["--mount", "sh", "-ec", &script]).ok();
    assert!(stack.has("widget/w"));
}
