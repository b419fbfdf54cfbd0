//! `WaitForCluster`. Its webhooks are tested on the node.

use rustix::process::Signal;

use super::tap::{Tap, Treatment};
use super::*;

fn cluster(inputs: Json) -> Json {
    json!({"type": "ready:kubernetes:WaitForCluster", "properties": inputs})
}

impl Stack {
    /// Its own kubeconfig with a second context, `new`, which has the same user and leads to this port.
    fn kubeconfig_with_new_cluster(&self, port: u16) -> Json {
        let mut config = self.kubeconfig();
        let server = json!({"server": format!("https://127.0.0.1:{port}")});
        let cluster = json!({"name": "new", "cluster": with(config["clusters"][0]["cluster"].clone(), server)});
        config["clusters"].as_array_mut().unwrap().push(cluster);
        let context = json!({"name": "new", "context": {"cluster": "new", "user": "admin"}});
        config["contexts"].as_array_mut().unwrap().push(context);
        config
    }

    fn handed_on(&self) -> Json {
        serde_json::from_str(self.exported()["kubeconfig"].as_str().unwrap()).unwrap()
    }
}

#[test]
fn providers_take_its_kubeconfig_once_a_late_server_has_its_nodes_and_its_crd() {
    needs!("kubernetes", "pulumi-kubernetes");
    let (mut stack, port) = (stack(json!({})), free_port());
    let kubeconfig = stack.kubeconfig_with_new_cluster(port);
    let provider = |package: &str| json!({"type": format!("pulumi:providers:{package}"), "properties": {"kubeconfig": "${cluster.kubeconfig}"}});
    let accepts = json!([{"apiVersion": WIDGETS, "kind": "Widget"}]);
    stack.program["resources"] = json!({
        "cluster": cluster(json!({"kubeconfig": kubeconfig.to_string(), "context": "new", "nodes": 1, "accepts": accepts})),
        "ours": provider("ready"),
        "theirs": provider("kubernetes"),
        "w": with(widget(json!({})), json!({"options": {"provider": "${ours}"}})),
        "c": {"type": "kubernetes:core/v1:ConfigMap", "properties": {"metadata": {"name": "c"}}, "options": {"provider": "${theirs}"}},
    });
    // pulumi-kubernetes deletes in the foreground, which never ends without a controller manager.
    stack.options("c")["retainOnDelete"] = json!(true);
    stack.program["outputs"] = json!({"kubeconfig": "${cluster.kubeconfig}"});
    let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
    stack.preview().ok().says("kubeconfig: [unknown]").never_says(token);

    let mut up = stack.start_up();
    up.until_it_says("Connection refused");
    let _server = stack.start_apiserver(port, &format!("--etcd-prefix=/{}", stack.name));
    up.until_it_says("no node has joined").until_it_says("the cluster has no kind Widget");
    let mut new = Stack::without_state(json!({}));
    let file = stack.write("new", with(kubeconfig.clone(), json!({"current-context": "new"})).to_string());
    new.environment.insert("KUBECONFIG".to_owned(), file.display().to_string());
    let status = |ready| json!({"conditions": [{"type": "Ready", "status": ready, "message": "no network"}]});
    new.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}}));
    new.set_status("node/n", status("False"));
    new.define(definition("ready.example", "Widget", &["v1"]));
    up.until_it_says("0 of 1 nodes are Ready; n: no network; waiting for at least 1 to be Ready");
    new.set_status("node/n", status("True"));
    up.finish().ok().never_says(token);

    assert_eq!(new.live("widgets")["items"].as_array().unwrap().len(), 1);
    assert!(new.has("configmap/c") && !stack.has("configmap/c") && !stack.has("widget/w"));
    assert_eq!(stack.handed_on()["clusters"], json!([kubeconfig["clusters"][1]]));
    stack.stored().never_says(token);
    stack.assert_settled();
    stack.inputs("cluster")["triggers"] = json!([1]);
    stack.preview().ok().says("kubeconfig: [secret] => [unknown]").says("to replace");
    stack.up().ok().never_says("replace");
    stack.inputs("theirs")["clusterIdentifier"] = json!("new");
    stack.up().ok();
    stack.inputs("cluster")["triggers"] = json!([2]);
    stack.preview().ok().never_says("replace");
    stack.destroy().ok();
    assert!(!new.has("widget/w"));
}

#[test]
fn credentials_and_a_role_that_come_late_are_waited_for() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    let can = json!([{"verb": "get", "resource": "pods/log", "namespace": stack.name}]);
    let accepts = json!([{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "limited"}}]);
    let version = json!([{"jsonPath": ".status.version", "matches": r"v1\..*"}]);
    stack.program["resources"]["cluster"] =
        cluster(json!({"can": can, "accepts": accepts, "readyConditions": version, "recheck": true}));
    stack.make_account("--verb=get --resource=pods");
    stack.use_user(json!({"tokenFile": stack.write("token", "not yet")}));

    let mut up = stack.start_up();
    up.until_it_says("does not accept the kubeconfig's credentials");
    stack.write("token", stack.token());
    up.until_it_says(&format!("waiting for the right to get pods/log in the namespace {}", stack.name));
    up.until_it_says("cannot create resource \"serviceaccounts\"");
    let rules = json!([{"apiGroups": [""], "verbs": ["get", "create"], "resources": ["pods/log", "serviceaccounts"]}]);
    stack.patch("role/limited", json!({"rules": rules}));
    up.finish().ok();

    stack.kubectl(&["delete", "rolebinding", "limited"]).ok();
    stack.refresh().ok().says("no longer ready").says("can[0] waits for");
    stack.inputs("cluster")["can"] = json!([{"verb": "create", "resource": "deployments"}]);
    stack.up().fails().says("the core group has no resource deployments, so correct it or set group");
    stack.inputs("cluster")["can"][0]["group"] = json!("apps");
    let mut up = stack.start_up();
    up.until_it_says("the right to create deployments.apps in the whole cluster");
    let name = &stack.name;
    stack.shell(&format!(
        "kubectl create clusterrolebinding {name} --clusterrole=cluster-admin --serviceaccount={name}:limited"
    ));
    up.finish().ok();
}

#[test]
fn it_follows_a_renewed_file_but_not_a_switched_context() {
    needs!("kubernetes");
    let mut stack = stack(json!({"cluster": cluster(json!({}))}));
    stack.program["outputs"] = json!({"kubeconfig": "${cluster.kubeconfig}"});
    stack.up().ok();
    stack.make_account("--verb=get --resource=pods");
    let token = stack.token();
    stack.kubectl(&["config", "set-credentials", "admin", "--token", &token]).ok();
    stack.up().ok().says("1 updated");
    assert_eq!(stack.handed_on()["users"][0]["user"]["token"], token);

    stack.shell("kubectl config set-context other --cluster testbed --user admin; kubectl config use-context other");
    stack.up().fails().says("the kubeconfig now leads to the context \"other\"").says("set context");
    stack.inputs("cluster")["context"] = json!("other");
    stack.up().ok();
    assert_eq!(stack.handed_on()["current-context"], "other");
}

#[test]
fn a_preview_finds_mistakes_and_does_not_connect() {
    needs!("kubernetes");
    let mut stack = stack(json!({"cluster": cluster(json!({"nodes": 1}))}));
    let tap = Tap::start(&stack, |_| Treatment::Pass);
    stack.preview().ok();
    assert_eq!(tap.count(""), 0);

    *stack.inputs("cluster") = json!({
        "kubeconfig": stack.kubeconfig().to_string(),
        "context": "absent",
        "can": [{"verb": "GET", "resource": "deployments.apps", "group": "apps/v1"}],
        "accepts": [{"kind": "Widget", "metadata": "w"}, "widget.yaml"],
        "interval": "0s",
    });
    (stack.preview().fails())
        .says("context: the kubeconfig has none named \"absent\", only [testbed]")
        .says("can[0].verb: must be one verb in lower case")
        .says("can[0].resource: must be one plural")
        .says("can[0].group: must be an API group without a version")
        .says("accepts[0].apiVersion: must be a version")
        .says("accepts[0].metadata: must be an object")
        .says("accepts[1]: must be an object")
        .says("interval: must be longer than zero");
    *stack.inputs("cluster") = json!({"kubeconfig": ""});
    stack.preview().fails().says("kubeconfig: must not be empty");
    *stack.inputs("cluster") = json!({"failConditions": [{"jsonPath": ".status.nodes"}]});
    stack.preview().fails().says("failConditions[0]: status has no key \"nodes\"");
}

#[test]
fn what_can_never_heal_fails_at_once() {
    needs!("kubernetes");
    let mut stack = stack(json!({}));
    let mut with_plugin = stack.kubeconfig();
    with_plugin["users"][0]["user"] = json!({"exec": {"command": "./no-plugin"}});
    stack.program["resources"] = json!({
        "file": cluster(json!({"kubeconfig": "absent.yaml"})),
        "plugin": cluster(json!({"kubeconfig": with_plugin.to_string()})),
        "kind": cluster(json!({"accepts": [{"apiVersion": "v1", "kind": "Deployment"}]})),
        "object": cluster(json!({"accepts": [{"apiVersion": "v1", "kind": "Pod"}]})),
    });
    (stack.pulumi(&["up", "--yes", "--skip-preview", "--continue-on-error"]).fails())
        .says("kubeconfig: cannot read absent.yaml")
        .says("cannot start the kubeconfig's exec plugin ./no-plugin")
        .says("no kind Deployment in v1; it is in apps/v1")
        .says("spec.containers: Required value");
}

#[test]
fn an_exec_plugin_that_fails_is_tried_again_and_ctrl_c_leaves_none_of_its_processes() {
    needs!("kubernetes");
    let stack = stack(json!({"cluster": cluster(json!({}))}));
    let script = "echo >>attempts; test -e granted || { echo no role yet >&2; exit 1; }; sleep 1000 & echo $$ $! >pids; echo sign in >&2; wait";
    stack.use_user(json!({"exec": {"command": "sh", "args": ["-c", script]}}));
    let mut up = stack.start_up();
    up.until_it_says("exec plugin failed (exit status: 1): no role yet");
    eventually("a few more attempts", || (stack.read("attempts").lines().count() > 3).then_some(()));
    stack.write("granted", "");
    up.until_it_says("sign in").until_it_says("waiting for the kubeconfig's exec plugin");
    assert_eq!(up.count("warning: no role yet"), 1);
    up.signal(Signal::INT).finish().fails().says("cancelled after");
    for pid in stack.read("pids").split_whitespace() {
        let state = || std::fs::read_to_string(format!("/proc/{pid}/stat")).ok();
        eventually("the plugin to end", || state().is_none_or(|state| state.contains(") Z ")).then_some(()));
    }
}
