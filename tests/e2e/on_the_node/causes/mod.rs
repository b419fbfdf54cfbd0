//! Failures as a new user would meet them, each with the words that tell the fix. One `up` holds several.

mod links;
mod logs;
mod workloads;

use rustix::process::Signal;

use super::*;
use crate::kubernetes::kubelet::until_healthy;
use crate::kubernetes::stack;

fn script(text: &str) -> Json {
    json!({"command": ["sh", "-c", text]})
}

/// A Deployment with this name, and these changes to its container and its pod.
fn app(name: &str, container: Json, pod: Json) -> Json {
    let mut app = web("busybox:1", container);
    let spec = &mut app["spec"];
    spec["template"]["spec"] = with(spec["template"]["spec"].take(), pod);
    spec["selector"]["matchLabels"]["app"] = json!(name);
    spec["template"]["metadata"]["labels"]["app"] = json!(name);
    with(app, json!({"metadata": {"name": name}}))
}

fn container(name: &str, text: &str) -> Json {
    with(json!({"name": name, "image": image("busybox:1")}), script(text))
}

fn job(name: &str, restart_policy: &str, containers: Json, more: Json) -> Json {
    let pod = json!({"restartPolicy": restart_policy, "terminationGracePeriodSeconds": 1, "containers": containers});
    let spec = with(json!({"template": {"spec": pod}}), more);
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

/// A resource for each object, with the object's name.
fn stack_of(objects: impl IntoIterator<Item = Json>) -> Stack {
    let named = |object: Json| (object["metadata"]["name"].as_str().unwrap().to_owned(), until_healthy(object));
    stack(objects.into_iter().map(named).collect())
}

impl Stack {
    fn start_all(&self) -> Process {
        self.start(&["up", "--yes", "--skip-preview", "--continue-on-error", "--parallel=32"])
    }

    /// Runs `up` until it has shown all these status lines, and then presses Ctrl-C.
    fn up_until(&self, lines: &[&str]) -> Run {
        let mut up = self.start_all();
        lines.iter().for_each(|line| _ = up.until_it_says(line));
        up.signal(Signal::INT).finish().fails()
    }

    #[track_caller]
    fn assert_error(&self, resource: &str, parts: &[&str]) {
        let error = self.resources()[resource]["initErrors"][0].as_str().unwrap().to_owned();
        parts.iter().for_each(|part| assert!(error.contains(part), "no {part:?} in: {error}"));
    }

    /// Crash loops and probes would go on, and slow the other tests.
    fn end(self) {
        self.kubectl(&["delete", "namespace", &self.name, "--wait=false"]).ok();
    }
}
