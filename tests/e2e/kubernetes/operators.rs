//! Real cert-manager, real Helm, the built-in controllers, and an admission webhook.

use std::process::Command;

use rustix::process::Signal;

use super::*;

#[test]
#[ignore = "make test-all runs it"]
fn a_certificate_from_cert_manager_reaches_its_dependent_and_a_missing_issuer_is_explained() {
    needs!("kubernetes", "cert-manager", "pulumi-kubernetes", "installed");
    let mut stack = with_namespace(Stack::of_example("cert-manager"));
    stack.kubectl(&["apply", "--server-side", "-f", &std::env::var("CERT_MANAGER_CRDS").unwrap()]).ok();
    let _controller = Process::start(&mut Command::new("cert-manager-controller"), "");
    stack.pulumi(&["up", "--yes"]).ok();
    let certificate = stack.write("web.crt", stack.live("configmap/trusted")["data"]["web.crt"].as_str().unwrap());
    stack.run("openssl", &["x509", "-text", "-in", certificate.to_str().unwrap()]).ok().says("DNS:web.example.com");
    stack.stored().never_says("BEGIN").never_says("LS0tLS1CRUdJTi");
    stack.assert_settled();
    stack.destroy().ok();

    // Here too, because there can be only one cert-manager at a time.
    let theirs = with_namespace(Stack::of_example("certificate"));
    theirs.pulumi(&["up", "--yes"]).ok();
    let expires = theirs.live("certificates")["items"][0]["status"]["notAfter"].take();
    assert!(expires.is_string() && theirs.exported()["expires"] == expires && theirs.has("secret/web-tls"));
    theirs.assert_settled();
    theirs.destroy().ok();

    let spec = json!({"secretName": "orphan", "dnsNames": ["a.example.com"], "issuerRef": {"name": "absent"}});
    let inputs = json!({"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "spec": spec, "readyConditions": [{"healthy": true}]});
    stack.program = json!({"name": "certificate", "runtime": "yaml", "resources": {"orphan": resource(inputs)}});
    let cause = "Issuer absent: it does not exist";
    stack.start_up().until_it_says(cause).signal(Signal::INT).finish().fails();
    stack.stored().says(cause);
}

#[test]
fn healthy_follows_a_deployment_from_helm_and_fails_at_its_progress_deadline() {
    needs!("kubernetes", "helm");
    let inputs = json!({"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": "app=web", "readyConditions": [{"healthy": true}], "readyTimeout": "1h"});
    let mut stack = stack(json!({"web": {"type": "ready:kubernetes:Wait", "properties": inputs}}));
    let labelled = json!({"labels": {"app": "web"}});
    let install = |stack: &Stack, image: &str, deadline: u32| {
        let template = json!({"metadata": labelled, "spec": {"containers": [{"name": "app", "image": image}]}});
        let spec = json!({"progressDeadlineSeconds": deadline, "selector": {"matchLabels": {"app": "web"}}, "template": template});
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": with(labelled.clone(), json!({"name": "web"})), "spec": spec});
        stack.write("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
        stack.write("chart/templates/web.yaml", format!("{deployment:#}"));
        stack.run("helm", &["upgrade", "--install", "web", "./chart"]).ok();
    };
    let mut up = stack.start_up();
    up.until_it_says("the selector finds 0");
    install(&stack, "web:1", 600);
    up.until_it_says("MinimumReplicasUnavailable");
    // There is no kubelet.
    let pod = eventually("a pod", || stack.live("pods")["items"][0]["metadata"]["name"].as_str().map(str::to_owned));
    let running =
        json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}).to_string();
    stack.kubectl(&["patch", "pod", &pod, "--subresource=status", "--type=merge", "-p", &running]).ok();
    up.finish().ok();
    assert_eq!(stack.outputs("web")["status"]["availableReplicas"], 1);

    // A deadline that has passed before the wait begins does not fail it.
    install(&stack, "web:2", 600);
    stack.inputs("web")["triggers"] = json!([2]);
    let mut up = stack.start_up();
    up.until_it_says("web: its rollout has not finished");
    install(&stack, "web:2", 2);
    up.finish().fails().says("failed after").says("ProgressDeadlineExceeded");
}

#[test]
fn cel_compares_one_path_with_another() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({"readyConditions": [{"cel": "status.ready >="}]}))}));
    stack.preview().fails().says("readyConditions[0].cel: not valid CEL");
    stack.inputs("w")["readyConditions"] = json!([{"cel": "status.ready >= spec.size"}]);
    let mut up = stack.start_up();
    up.until_it_says("there is no status yet");
    stack.set_status("widget/w", json!({"ready": 0}));
    up.until_it_says("status.ready = 0, spec.size = 1; waiting for status.ready >= spec.size");
    stack.set_status("widget/w", json!({"ready": 1}));
    up.finish().ok();
}

#[test]
fn a_webhook_that_is_not_up_yet_is_waited_for_and_its_denial_is_final() {
    needs!("kubernetes");
    let mut stack = stack(json!({"w": widget(json!({"readyTimeout": "1h"}))}));
    let (port, authority) = (free_port(), stack.make_server_certificate());
    let webhook = json!({
        "name": "check.ready.example",
        "clientConfig": {"url": format!("https://127.0.0.1:{port}"), "caBundle": stack.run("base64", &["-w0", &authority]).stdout},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": stack.name}},
        "rules": [{"apiGroups": ["ready.example"], "apiVersions": ["*"], "resources": ["widgets"], "operations": ["CREATE", "UPDATE"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    stack.apply(json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": stack.name}, "webhooks": [webhook]}));
    let probe = stack.write(
        "probe.json",
        json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": {"name": "probe"}}).to_string(),
    );
    eventually("the webhook to apply", || {
        (!stack.kubectl(&["create", "--dry-run=server", "-f", probe.to_str().unwrap()]).succeeded).then_some(())
    });

    let mut up = stack.start_up();
    up.until_it_says("failed calling webhook");
    let _webhook = stack.start_server("webhook", port);
    up.finish().ok();
    stack.inputs("w")["spec"]["size"] = json!(13);
    stack.up().fails().says("denied the request: unlucky").never_says("retrying");
}
