//! What takes a real path from the API server to a pod: webhooks, and the `http` condition.

use super::*;
use crate::kubernetes::{resource, stack, wait, with_namespace};

/// The Service `web`, on another port than its pods'.
fn service() -> Json {
    let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 8080, "targetPort": 80}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec})
}

fn request(http: Json) -> Json {
    json!({"readyConditions": [{"http": http}]})
}

impl Stack {
    fn in_web(&self, script: &str) {
        self.kubectl(&["exec", "deployment/web", "--", "sh", "-ec", script]).ok();
    }

    fn roll_out_web(&self, image_name: &str) {
        self.apply(web(image_name, json!({})));
        self.kubectl(&["rollout", "status", "deployment/web"]).ok();
    }

    /// Makes a Service on port 443, whose pod is Ready at once and passes connections on to `port` of the node's loopback.
    fn expose_loopback(&self, name: &str, port: u16) {
        let own_port = free_port();
        let command = ["nc", "-ll", "-p", &own_port.to_string(), "-e", "nc", "127.0.0.1", &port.to_string()];
        let container = json!({"name": name, "image": image("busybox:1"), "command": command});
        let spec = json!({"hostNetwork": true, "terminationGracePeriodSeconds": 1, "containers": [container]});
        let metadata = json!({"name": name, "labels": {"app": name}});
        eventually("the service account", || self.has("serviceaccount/default").then_some(()));
        self.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
        self.shell(&format!(
            "kubectl expose pod {name} --port 443 --target-port {own_port}
            kubectl wait --for condition=Ready pod/{name} --timeout 100s"
        ));
    }

    /// Gives this namespace's Widgets a webhook behind the Service `hook`. The image has no TLS server, so the test is to
    /// start one on `port`.
    fn install_webhook(&self, port: u16) {
        let name = &self.name;
        self.expose_loopback("hook", port);
        let authority = self.shell(&format!(
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hook -addext subjectAltName=DNS:hook.{name}.svc \
                -keyout server.key -out server.crt
            base64 -w0 server.crt"
        ));
        let webhook = json!({
            "name": "widgets.ready.example",
            "clientConfig": {"service": {"namespace": name, "name": "hook"}, "caBundle": authority.stdout},
            "rules": [{"apiGroups": ["ready.example"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["widgets"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        });
        let kind = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"});
        self.apply(with(kind, json!({"metadata": {"name": name}, "webhooks": [webhook]})));
    }
}

#[test]
fn the_example_outlasts_a_webhook_that_comes_up_after_its_pod() {
    needs!("node");
    let (stack, port) = (with_namespace(Stack::of_yaml_example("new-cluster")), free_port());
    stack.pulumi(&["config", "set", "--secret", "kubeconfig", &stack.kubeconfig().to_string()]).ok();
    stack.apply(web("busybox:2", json!({})));
    stack.shell("kubectl expose deployment web --port 80");
    stack.install_webhook(port);
    stack.preview().ok();

    let mut up = stack.start_up();
    up.until_it_says("failed calling webhook");
    assert_eq!(up.count("widget creating"), 0);
    let _webhook = stack.start_server("webhook", port);
    up.finish().ok();
    assert_eq!(stack.live("widgets")["items"].as_array().unwrap().len(), 1);
    stack.assert_settled();
    stack.destroy().ok();

    let mut denied = Stack::new(json!({}));
    let widget = json!({"apiVersion": "ready.example/v1", "kind": "Widget", "metadata": {"namespace": stack.name}, "spec": {"size": 13}});
    let inputs = json!({"accepts": [widget], "readyTimeout": "5s"});
    // The webhook's server answers only POST, which shows that TLS has reached it.
    let hook = json!({"apiVersion": "v1", "kind": "Service", "namespace": stack.name, "name": "hook"});
    denied.program["resources"] = json!({
        "tls": wait(with(hook, request(json!({"port": 443, "https": true, "expectStatus": [501]})))),
        "cluster": {"type": "ready:kubernetes:WaitForCluster", "properties": inputs, "options": {"dependsOn": ["${tls}"]}},
    });
    denied.up().fails().says("timed out after 5s").says("denied the request: unlucky; accepts[0] waits for a dry run");
    stack.kubectl(&["delete", "namespace", &stack.name, "--wait=false"]).ok();
}

#[test]
fn every_kind_of_wait_asks_services_and_pods_through_the_proxy() {
    needs!("node");
    let http = |port| request(json!({"port": port, "path": "/state?full=1", "contains": "all up"}));
    let mut stack = stack(json!({
        "plain": resource(with(service(), json!({"metadata": {"name": "plain"}}))),
        "service": resource(with(service(), http(8080))),
        "pods": wait(with(json!({"apiVersion": "v1", "kind": "Pod", "all": true}), http(80))),
        "up": {"type": "ready:kubernetes:WaitFor", "properties": with(json!({"targets": ["${plain}"]}), http(8080))},
    }));
    let mut up = stack.start_up();
    let until_each_says = |up: &mut Process, words: &str, count| {
        eventually(words, || (up.count(words) >= count).then_some(()));
    };
    until_each_says(&mut up, "no endpoints available for service", 2);
    stack.roll_out_web("busybox:1");
    until_each_says(&mut up, "it answers 404 Not Found", 3);
    stack.in_web("echo starting >/www/state");
    until_each_says(&mut up, "it answers 200 OK, but its body lacks the text", 3);
    stack.in_web("echo all up >/www/state");
    up.finish().ok();
    stack.assert_settled();

    stack.in_web("rm /www/state");
    assert_eq!(stack.refresh().ok().text.matches("it answers 404 Not Found; readyConditions[0]").count(), 3);
    // A Service has a status but no generation, and a request does not read that status.
    stack.inputs("service")["spec"]["sessionAffinity"] = json!("ClientIP");
    let mut up = stack.start_up();
    up.until_it_says("it answers 404 Not Found");
    stack.in_web("echo all up >/www/state");
    up.finish().ok().never_says("from before our change").never_says("counts as ready");
    stack.destroy().ok();
    stack.kubectl(&["delete", "namespace", &stack.name, "--wait=false"]).ok();
}

#[test]
fn a_fail_condition_and_a_pod_that_never_answers_end_the_wait_in_their_own_words() {
    needs!("node");
    let pods = |more| wait(with(json!({"apiVersion": "v1", "kind": "Pod", "labelSelector": "app=web"}), more));
    let failing = json!({"failConditions": [{"http": {"port": 80, "contains": "tag 1"}}]});
    let hanging = with(request(json!({"port": 80, "path": "/cgi-bin/hang"})), json!({"readyTimeout": "8s"}));
    let stack = stack(json!({"failing": pods(failing), "hanging": pods(hanging)}));
    stack.roll_out_web("busybox:1");
    stack.in_web(r"mkdir /www/cgi-bin; cd /www/cgi-bin; printf '#!/bin/sh\nsleep 100\n' >hang; chmod +x hang");
    (stack.pulumi(&["up", "--yes", "--skip-preview", "--continue-on-error"]).fails())
        .says("failConditions[0] fails on GET / on port 80 to answer 2xx with \"tag 1\" in its body")
        .says("timed out after 8s")
        .says("it has not answered in");
    stack.kubectl(&["delete", "namespace", &stack.name, "--wait=false"]).ok();
}

#[test]
fn a_cluster_whose_name_comes_late_is_waited_for() {
    needs!("node");
    let mut stack = stack(json!({}));
    let (mut kubeconfig, server) = (stack.kubeconfig(), format!("https://api.{}.svc.cluster.local", stack.name));
    let port = kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap().rsplit(':').next().unwrap().parse();
    let cluster = &mut kubeconfig["clusters"][0]["cluster"];
    *cluster = with(cluster.take(), json!({"server": server, "tls-server-name": "127.0.0.1"}));
    let inputs = json!({"kubeconfig": kubeconfig.to_string()});
    stack.program["resources"]["cluster"] = json!({"type": "ready:kubernetes:WaitForCluster", "properties": inputs});
    let mut up = stack.start_up();
    up.until_it_says("failed to lookup address");
    stack.expose_loopback("api", port.unwrap());
    up.finish().ok();
    stack.kubectl(&["delete", "namespace", &stack.name, "--wait=false"]).ok();
}
