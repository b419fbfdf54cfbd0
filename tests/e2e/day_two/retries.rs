//! An `onError` hook, with which the engine retries a failed operation in the same run.

use crate::harness::*;
use crate::kubernetes;

/// The hook has someone else take a field, so that the retry is refused.
const PROGRAM: &str = r#"
import subprocess

import pulumi


def retry_once(args):
    subprocess.run(["kubectl", "patch", "widget/w", "--type=merge", "-p", '{"spec": {"size": 9}}'], check=True)
    return len(args.errors) < 2


inputs = {"apiVersion": "ready.example/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 1}}
inputs |= {"readyConditions": [{"type": "Ready"}], "readyTimeout": "1s"}
hooks = pulumi.ResourceHookBinding(on_error=[pulumi.ErrorHook("retry", retry_once)])
pulumi.CustomResource("ready:kubernetes:CustomResource", "w", inputs, pulumi.ResourceOptions(hooks=hooks))
"#;

#[test]
fn a_retry_that_is_refused_leaves_the_resource_unfinished() {
    needs!("kubernetes");
    let stack = kubernetes::stack(json!({})).with_python(PROGRAM);
    stack.up().fails().says("conflict with");
    assert!(stack.resources()["w"]["initErrors"].is_array());
    stack.destroy().ok();
    assert!(!stack.has("widget/w"));
}
