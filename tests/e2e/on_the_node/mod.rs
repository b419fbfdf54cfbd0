//! Real pods. These tests have a testbed of their own, `scripts/testbed --only node`, and write no status.

mod causes;
mod cluster;
mod pods;
mod testbed;
mod truth;

use crate::harness::*;

/// The name that an image has in the testbed's registry.
fn image(name: &str) -> String {
    format!("{}/{name}", std::env::var("READY_TESTBED_REGISTRY").unwrap())
}

/// A Deployment `web` with one pod, which is ready once it serves its image's tag on port 80.
fn web(image_name: &str, more: Json) -> Json {
    let container = json!({
        "name": "web",
        "image": image(image_name),
        "command": ["sh", "-c", "echo tag $TAG >/www/index.html; exec httpd -f -h /www"],
        "readinessProbe": {"httpGet": {"port": 80}, "periodSeconds": 1},
    });
    // As the first process, httpd ignores SIGTERM.
    let pod = json!({"terminationGracePeriodSeconds": 1, "containers": [with(container, more)]});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
}
