//! Kubernetes resources, and the waits that can ask its API server.

use serde_json::json;

use super::{CHILD, COMPONENT, Case, RELEASE, Version};
use crate::proxy::Server;

pub const ALL: &[Case] = &[
    Case {
        token: "ready:kubernetes:CustomResource",
        server: Server::Kubernetes,
        replaces: true,
        inputs: |tag, _, version| {
            let metadata = version.named(tag, json!({"labels": {"marker": version.marker()}}));
            // The cluster's own controller makes it ready.
            let spec = json!({"maxUnavailable": if version == Version::Changed { 2 } else { 1 }, "selector": {"matchLabels": {"a": "b"}}});
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec, "readyConditions": [{"jsonPath": ".status.observedGeneration"}]})
        },
        list: "kubectl get pdb --show-labels --ignore-not-found | grep ^$TAG-",
    },
    Case {
        token: "ready:kubernetes:Wait",
        server: Server::Kubernetes,
        replaces: false,
        inputs: |_, _, version| json!({"apiVersion": "v1", "kind": "Namespace", "name": "default", "triggers": [version.marker()], "readyConditions": [{"status": "Active"}], "stableFor": "0.2"}),
        list: "",
    },
    Case {
        token: "ready:kubernetes:WaitForRelease",
        server: Server::Kubernetes,
        replaces: false,
        inputs: |_, _, version| json!({"name": RELEASE, "triggers": [version.marker()], "stableFor": "0.2"}),
        list: "",
    },
    Case {
        token: COMPONENT,
        server: Server::Kubernetes,
        replaces: false,
        inputs: |_, _, version| json!({"targets": ["${target}"], "triggers": [version.marker()], "stableFor": "0.2"}),
        list: "",
    },
    Case {
        token: CHILD,
        server: Server::Kubernetes,
        replaces: false,
        inputs: |_, _, version| {
            let namespace = json!({"connection": 0, "apiVersion": "v1", "kind": "Namespace", "name": "default", "specDigest": version.marker()});
            let release = json!({"connection": 0, "name": RELEASE, "namespace": "default", "revision": 1});
            json!({"connections": [{"kubeconfig": "$KUBECONFIG"}], "targets": [namespace, release], "readyConditions": [{"healthy": true}]})
        },
        list: "",
    },
    Case {
        token: "ready:kubernetes:WaitForCluster",
        server: Server::Kubernetes,
        replaces: false,
        inputs: |_, _, version| json!({"can": [{"verb": "get", "resource": "pods"}], "accepts": [{"apiVersion": "v1", "kind": "ConfigMap"}], "triggers": [version.marker()]}),
        list: "",
    },
    Case {
        token: "ready:index:Command",
        server: Server::Kubernetes,
        replaces: false,
        inputs: |_, _, version| json!({"command": ["curl", "--fail", "--noproxy", "*", "$PROXY/version"], "triggers": [version.marker()], "interval": "0.1"}),
        list: "",
    },
    Case {
        token: "ready:index:Endpoint",
        server: Server::Kubernetes,
        replaces: false,
        inputs: |_, _, version| json!({"url": "$PROXY/version", "triggers": [version.marker()], "readyConditions": [{"jsonPath": ".status.json.major"}], "stableFor": "0.2"}),
        list: "",
    },
];
