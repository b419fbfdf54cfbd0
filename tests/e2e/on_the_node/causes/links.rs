//! Causes that lie in another object.

use std::process::Command;

use super::*;
use crate::kubernetes::{definition, resource, wait};

#[test]
fn an_ingress_leads_through_its_services_to_their_pods() {
    needs!("node");
    let ingress = |name: &str, service: &str| {
        let spec = json!({"defaultBackend": {"service": {"name": service, "port": {"number": 80}}}});
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name}, "spec": spec})
    };
    let stack = stack_of([ingress("deep", "shop"), ingress("typo", "shpo"), ingress("idle", "nobody")]);
    stack.apply(app("shop", json!({"image": image("shop:9")}), json!({})));
    stack.shell("kubectl expose deployment shop --port 80; kubectl create service clusterip nobody --tcp 80");
    let (typo, idle) = (
        "Service shpo: it does not exist; did you mean shop?",
        "Service nobody: no pod has the labels that it selects, app=nobody",
    );
    stack.up_until(&[&format!("Service shop: image \"{}\" not found", image("shop:9")), typo, idle]);
    stack.assert_error("deep", &["no ingress controller has given it an address", "\n  Service shop → pod shop-"]);
    stack.assert_error("typo", &[typo]);
    stack.assert_error("idle", &[idle]);
    stack.end();
}

#[test]
fn a_cluster_scoped_object_leads_to_its_pods_in_any_namespace() {
    needs!("node");
    let inputs = json!({"apiVersion": "wide.example/v1", "kind": "Platform", "metadata": {"name": "main"}});
    let mut stack = stack_of([inputs]);
    stack.inputs("main")["failConditions"] = json!([{"podsStuckFor": "0s"}]);
    let mut definition = definition("wide.example", "Platform", &["v1"]);
    definition["spec"]["scope"] = json!("Cluster");
    stack.define(definition);
    let mut up = stack.start_up();
    up.until_it_says("there is no status yet");
    let uid = &stack.live("platform/main")["metadata"]["uid"];
    let mut part = app("part", json!({"image": image("part:9")}), json!({}));
    part["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "wide.example/v1", "kind": "Platform", "name": "main", "uid": uid}]);
    stack.apply(part);
    up.finish().fails();
    stack.assert_error("main", &["\n  Deployment part → pod part-", "cannot pull image"]);
    stack.destroy().ok();
}

#[test]
#[ignore = "make test-all runs it"]
fn a_certificates_misspelt_issuer_is_named_and_the_mended_program_passes() {
    needs!("node", "cert-manager");
    let object = |kind: &str, name: &str, spec: Json| json!({"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let spec = json!({"secretName": "web-tls", "dnsNames": ["web.example.com"], "issuerRef": {"name": "letsencrpyt"}});
    let mut stack = stack_of([object("Certificate", "web", spec)]);
    stack.program["resources"]["issuer"] = resource(object("Issuer", "letsencrypt", json!({"selfSigned": {}})));
    stack.kubectl(&["apply", "--server-side", "-f", &std::env::var("CERT_MANAGER_CRDS").unwrap()]).ok();
    stack.kubectl(&["wait", "--for=condition=Established", "-f", &std::env::var("CERT_MANAGER_CRDS").unwrap()]).ok();
    let _controller = Process::start(&mut Command::new("cert-manager-controller"), "");
    eventually("cert-manager to act", || {
        stack.apply(object("Issuer", "probe", json!({"selfSigned": {}})));
        stack.live("issuer/probe").get("status").map(drop)
    });
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "name": "web-tls"});
    stack.program["resources"]["secret"] = wait(secret);
    let shop = app("shop", json!({"envFrom": [{"secretRef": {"name": "web-tls"}}]}), json!({}));
    stack.program["resources"]["shop"] = until_healthy(shop);
    let mistaken = app("mistaken", json!({"envFrom": [{"secretRef": {"name": "web"}}]}), json!({}));
    stack.program["resources"]["mistaken"] = until_healthy(mistaken);
    let allow = |stack: &mut Stack, time: &str| {
        ["web", "secret", "shop", "mistaken"].iter().for_each(|it| stack.inputs(it)["readyTimeout"] = json!(time));
    };
    allow(&mut stack, "30s");
    stack.start_all().finish().fails().says("\n      Certificate web → Issuer letsencrpyt: it does not exist");
    stack.assert_error("mistaken", &["the Certificate of that name makes the Secret web-tls"]);
    stack.assert_error("shop", &["Secret web-tls → Certificate web → Issuer letsencrpyt: it does not exist"]);
    stack.assert_error(
        "web",
        &[
            "Issuer letsencrpyt: it does not exist; did you mean letsencrypt?",
            "CertificateRequest web-1: ",
            "\"letsencrpyt\" not found",
        ],
    );

    stack.inputs("web")["spec"]["issuerRef"]["name"] = json!("letsencrypt");
    stack.inputs("mistaken")["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"secretRef": {"name": "web-tls"}}]);
    allow(&mut stack, "2m");
    stack.up().ok();
    stack.destroy().ok();
}

#[test]
fn a_write_that_a_webhook_holds_up_leads_to_the_webhooks_pod() {
    needs!("node");
    let stack = stack(json!({"settings": crate::kubernetes::config_map("settings", json!({}))}));
    stack.apply(app("guard", json!({"image": image("guard:9")}), json!({})));
    stack.shell("kubectl expose deployment guard --port 443");
    let webhook = json!({
        "name": "guard.ready.example",
        "clientConfig": {"service": {"name": "guard", "namespace": stack.name}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": stack.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
        "sideEffects": "None",
        "timeoutSeconds": 1,
        "admissionReviewVersions": ["v1"],
    });
    stack.apply(json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": stack.name}, "webhooks": [webhook]}));
    eventually("the webhook to apply", || {
        (!stack.kubectl(&["create", "configmap", "probe", "--dry-run=server"]).succeeded).then_some(())
    });
    let mut up = stack.start_up();
    up.until_it_says("the webhook guard.ready.example has no back end");
    up.until_it_says(&format!("Service guard: image \"{}\" not found", image("guard:9")));
    stack.kubectl(&["delete", "validatingwebhookconfiguration", &stack.name]).ok();
    up.finish().ok();
    stack.end();
}
