//! The tests play the controller: they write the status of a Widget with kubectl.

mod access;
mod causes;
mod deadlines;
mod diagnosis;
mod health;
mod kubeconfigs;
pub mod kubelet;
mod lifecycle;
mod manifests;
mod mistakes;
mod operators;
mod policies;
mod previews;
mod readiness;
mod releases;
mod secrets;
mod sharing;
pub mod tap;
mod traffic;
mod wait;
mod wait_for;
mod wait_for_cluster;
mod wait_for_options;
mod wait_for_upkeep;

use std::sync::Once;

use crate::harness::*;

pub const WIDGETS: &str = "ready.example/v1";

pub fn definition(group: &str, kind: &str, versions: &[&str]) -> Json {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = versions.iter().enumerate().map(|(index, name)| {
        json!({"name": name, "served": true, "storage": index == 0, "subresources": {"status": {}}, "schema": schema})
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions.collect::<Vec<_>>()},
    })
}

pub fn stack(resources: Json) -> Stack {
    with_namespace(Stack::new(resources))
}

/// Gives the stack a namespace of its own.
pub fn with_namespace(mut stack: Stack) -> Stack {
    static DEFINED: Once = Once::new();

    let kubeconfig = std::fs::read_to_string(std::env::var("KUBECONFIG").unwrap()).unwrap();
    let own =
        stack.write("kubeconfig", kubeconfig.replace("namespace: default", &format!("namespace: {}", stack.name)));
    stack.environment.insert("KUBECONFIG".to_owned(), own.display().to_string());
    stack.kubectl(&["create", "namespace", &stack.name]).ok();
    DEFINED.call_once(|| stack.define(definition("ready.example", "Widget", &["v1", "v2"])));
    stack
}

pub fn resource(properties: Json) -> Json {
    json!({"type": "ready:kubernetes:CustomResource", "properties": properties})
}

/// The Widget named `w`.
pub fn widget(more: Json) -> Json {
    resource(with(
        json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 1}}),
        more,
    ))
}

pub fn waiting_widget() -> Stack {
    stack(json!({"w": widget(json!({"readyConditions": [{"type": "Ready"}]}))}))
}

pub fn config_map(name: &str, data: Json) -> Json {
    resource(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "otherFields": {"data": data}}),
    )
}

pub fn deployment(cpu: &str) -> Json {
    let container = json!({"name": "app", "image": "app:1", "ports": [{"containerPort": 80}], "env": [], "resources": {"limits": {"cpu": cpu}}});
    let template =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"hostNetwork": false, "containers": [container]}});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    resource(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}))
}

/// The first container among the inputs of the resource `web`.
pub fn web_container(stack: &mut Stack) -> &mut Json {
    &mut stack.inputs("web")["spec"]["template"]["spec"]["containers"][0]
}

/// The Job named `j`.
pub fn job(image: &str) -> Json {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    resource(
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": {"template": {"spec": pod}}}),
    )
}

/// A Widget that no stack has made.
fn their_widget(name: &str, labels: Json) -> Json {
    json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": {"name": name, "labels": labels}, "spec": {"size": 1}})
}

pub fn wait(more: Json) -> Json {
    json!({"type": "ready:kubernetes:Wait", "properties": with(json!({"apiVersion": WIDGETS, "kind": "Widget"}), more)})
}

pub fn ready(generation: u32) -> Json {
    json!({"observedGeneration": generation, "phase": "Up", "conditions": [{"type": "Ready", "status": "True"}]})
}

impl Stack {
    pub fn kubectl(&self, arguments: &[&str]) -> Run {
        self.run("kubectl", arguments)
    }

    #[track_caller]
    pub fn apply(&self, object: Json) {
        Process::start(&mut self.command("kubectl", &["apply", "--server-side", "-f", "-"]), &object.to_string())
            .finish()
            .ok();
    }

    /// Applies a CRD, and waits until its kind is served.
    pub fn define(&self, definition: Json) {
        let name = definition["metadata"]["name"].as_str().unwrap().to_owned();
        self.apply(definition);
        eventually(&name, || self.kubectl(&["get", &name]).succeeded.then_some(()));
    }

    #[track_caller]
    pub fn live(&self, object: &str) -> Json {
        self.kubectl(&["get", object, "-o", "json"]).json()
    }

    #[track_caller]
    pub fn has(&self, object: &str) -> bool {
        !self.kubectl(&["get", object, "--ignore-not-found"]).ok().stdout.is_empty()
    }

    #[track_caller]
    pub fn set_status(&self, object: &str, status: Json) {
        let patch = json!([{"op": "add", "path": "/status", "value": status}]).to_string();
        self.kubectl(&["patch", object, "--subresource=status", "--type=json", "-p", &patch]).ok();
    }

    #[track_caller]
    pub fn patch(&self, object: &str, patch: Json) {
        self.kubectl(&["patch", object, "--type=merge", "-p", &patch.to_string()]).ok();
    }

    pub fn kubeconfig(&self) -> Json {
        self.kubectl(&["config", "view", "--raw", "-o", "json"]).json()
    }

    /// For the provider alone: the test's own kubectl stays the administrator.
    pub fn use_kubeconfig(&self, change: impl FnOnce(&mut Json)) {
        let mut kubeconfig = self.kubeconfig();
        change(&mut kubeconfig);
        self.configure("kubeconfig", self.write("providers-kubeconfig", kubeconfig.to_string()).to_str().unwrap());
    }

    /// Has the provider log in as this user of a kubeconfig.
    fn use_user(&self, user: Json) {
        self.use_kubeconfig(|config| config["users"][0]["user"] = user);
    }

    /// Makes the account `limited`, which has only the rights that these flags of `kubectl create role` give.
    fn make_account(&self, rights: &str) {
        self.shell(&format!(
            "kubectl create serviceaccount limited; kubectl create role limited {rights}
            kubectl create rolebinding limited --role=limited --serviceaccount={}:limited",
            self.name
        ));
    }

    /// A new one for that account.
    fn token(&self) -> String {
        self.kubectl(&["create", "token", "limited"]).ok().stdout.trim().to_owned()
    }

    /// Starts a second server on the testbed's etcd.
    fn start_apiserver(&self, port: u16, flags: &str) -> Process {
        self.start_shell(&format!("exec \"$READY_TESTBED_APISERVER\" {port} {flags}"))
    }

    /// Runs `up` with a worker for each of several hundred resources, and without rewriting the state for each.
    fn start_large_up(&mut self, workers: usize) -> Process {
        self.environment.insert("PULUMI_SKIP_CHECKPOINTS".to_owned(), "true".to_owned());
        self.start(&["up", "--yes", "--skip-preview", "--parallel", &workers.to_string()])
    }

    pub fn apiserver(&self) -> Address {
        Address::Tcp(self.kubeconfig()["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("https://", ""))
    }

    /// Has the provider reach the cluster through a relay.
    pub fn use_relay(&self) -> Relay {
        let relay = Relay::on_loopback(self.apiserver(), |link| link.pass_on());
        let server = format!("https://{}", relay.address());
        self.use_kubeconfig(|config| config["clusters"][0]["cluster"]["server"] = json!(server));
        relay
    }

    /// Runs `up`, and gives the Widget this status once the wait has begun.
    #[track_caller]
    pub fn up_with_status(&self, status: Json) -> Run {
        let mut up = self.start_up();
        up.until_it_says("waiting for");
        self.set_status("widget/w", status);
        up.finish()
    }
}
