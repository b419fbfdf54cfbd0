//! Kubeconfigs, rights, and a cluster that breaks off or is another one.

use std::io::copy;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::*;

/// Passes connections on to the real server, until it is told to cut and refuse them.
struct Relay {
    port: u16,
    /// None while it is down.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), open: Arc::new(Mutex::new(Some(Vec::new()))) };
        let (open, server) = (Arc::clone(&relay.open), server.trim_start_matches("https://").to_owned());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut open = open.lock().unwrap();
                let Some(open) = open.as_mut() else { continue };
                let server = TcpStream::connect(&server).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || (copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
                open.push(client);
            }
        });
        relay
    }

    fn set_up(&self, is_up: bool) {
        let cut = std::mem::replace(&mut *self.open.lock().unwrap(), is_up.then(Vec::new));
        cut.into_iter().flatten().for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }
}

impl Stack {
    fn kubeconfig(&self) -> Json {
        self.kubectl(&["config", "view", "--raw", "-o", "json"]).json()
    }

    /// For the provider alone: the test's own kubectl stays the administrator.
    fn use_kubeconfig(&self, change: impl FnOnce(&mut Json)) {
        let mut kubeconfig = self.kubeconfig();
        change(&mut kubeconfig);
        self.configure("kubeconfig", self.write("providers-kubeconfig", kubeconfig.to_string()).to_str().unwrap());
    }

    /// Makes an account with these rights to Widgets and no others.
    fn make_account(&self, verbs: &str) {
        self.kubectl(&["create", "serviceaccount", "limited"]).ok();
        self.kubectl(&["create", "role", "limited", "--resource=widgets", &format!("--verb={verbs}")]).ok();
        self.kubectl(&[
            "create",
            "rolebinding",
            "limited",
            "--role=limited",
            &format!("--serviceaccount={}:limited", self.name),
        ])
        .ok();
    }

    fn token(&self) -> String {
        self.kubectl(&["create", "token", "limited"]).ok().stdout.trim().to_owned()
    }
}

fn waiting_widget() -> Stack {
    stack(json!({"w": widget(json!({"readyConditions": [{"type": "Ready"}]}))}))
}

#[test]
fn a_wait_outlasts_an_outage_and_an_unreachable_cluster_forgets_nothing() {
    needs!("kubernetes");
    let stack = waiting_widget();
    let relay = Relay::to(stack.kubeconfig()["clusters"][0]["cluster"]["server"].as_str().unwrap());
    stack.use_kubeconfig(|config| {
        config["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{}", relay.port).into()
    });
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    relay.set_up(false);
    up.until_it_says("trying again: cannot reach the cluster");
    stack.set_status("widget/w", ready(1));
    relay.set_up(true);
    up.finish().ok();

    relay.set_up(false);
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
    stack.make_account("get,create,patch,delete");
    stack.use_kubeconfig(|config| config["users"][0]["user"] = json!({"token": stack.token()}));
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
        stack.make_account("get,create,patch,delete");
        let issue = || {
            let status = json!({"token": stack.token(), "expirationTimestamp": expiry});
            let credential =
                json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
            std::fs::rename(stack.write("next", credential.to_string()), stack.folder().join("credential")).unwrap();
        };
        issue();
        let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [stack.folder().join("credential")], "interactiveMode": "IfAvailable"});
        stack.use_kubeconfig(|config| config["users"][0]["user"] = json!({"exec": plugin}));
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
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]});
    stack.use_kubeconfig(|config| config["users"][0]["user"] = json!({"exec": plugin}));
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
    let list = format!("{}:{}:{}", stack.folder().join("absent").display(), rest.display(), users.display());
    stack.environment.insert("KUBECONFIG".to_owned(), list);

    stack.program["resources"]["other"] = json!({"type": "pulumi:providers:ready", "properties": {"kubeconfig": whole.to_string(), "kubeNamespace": "default"}});
    stack.program["resources"]["there"] =
        with(widget(json!({"metadata": {}})), json!({"options": {"provider": "${other}"}}));
    stack.up().ok();
    assert_eq!(stack.outputs("w")["metadata"]["namespace"], *stack.name);
    assert_eq!(stack.outputs("there")["metadata"]["namespace"], "default");
    stack.export().never_says(whole["users"][0]["user"]["token"].as_str().unwrap());

    stack.inputs("other")["kubeNamespace"] = json!("kube-public");
    stack.up().ok().never_says("replace");
    assert_eq!(stack.outputs("there")["metadata"]["namespace"], "default");
    stack.destroy().ok();
}
