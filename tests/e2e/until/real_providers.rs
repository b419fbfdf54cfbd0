use super::*;

#[test]
fn a_function_of_pulumi_kubernetes_is_called_until_its_result_passes() {
    needs!("kubernetes", "pulumi-kubernetes");
    let inputs = json!({
        "function": "kubernetes:kustomize:directory",
        "args": {"directory": "shop"},
        "readyConditions": [{"jsonPath": ".result[0].data.stage", "equals": "live"}],
        "reveal": ["result"],
        "interval": "200ms",
    });
    let mut stack = Stack::new(json!({"it": {"type": "ready:index:Until", "properties": inputs}}));
    // The function would take a directory that is missing for the address of a repository.
    stack.write("shop/next", "");
    let set_stage = |stage: &str| {
        let kustomization = json!({"configMapGenerator": [{"name": "shop", "literals": [format!("stage={stage}")]}]});
        std::fs::rename(stack.write("shop/next", kustomization.to_string()), stack.path("shop/kustomization.yaml"))
            .unwrap();
    };
    let mut up = stack.start(&["up", "--yes", "--skip-preview", "--parallel", "1"]);
    up.until_it_says("kustomize failed for directory");
    set_stage("draft");
    up.until_it_says(".result[0].data.stage is \"draft\"");
    set_stage("live");
    up.finish().ok();
    assert_eq!(stack.outputs("it")["revealed"]["result"][0]["data"], json!({"stage": "live"}));

    stack.change_inputs("it", json!({"function": "kubernetes:kustomize:folder"}));
    stack.up().fails().says("function: its provider does not have it");
}

/// The bridge leaves processes behind, and a cloud's SDK must find no way out, so all of it runs in namespaces of its own.
#[test]
#[ignore = "it needs the Terraform bridge and 1.3 GB of AWS provider"]
fn the_example_waits_for_a_certificate_through_the_terraform_bridge() {
    needs!("aws");
    let mut stack = Stack::of_yaml_example("acm-certificate");
    stack.use_own_plugins();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/until/with-moto.sh");
    let as_root: &[&str] = if rustix::process::geteuid().is_root() { &[] } else { &["--map-root-user"] };
    let namespaces = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", script];
    let mut run =
        Process::start(&mut stack.command("unshare", &[as_root, &namespaces].concat()), "").with_patience(PATIENCE * 5);
    run.finish().ok();

    let log = |name: &str| Run { succeeded: true, stdout: String::new(), text: stack.read(name) };
    log("up.log").says_in_order("the status is PENDING_VALIDATION", "parameter creating").says("arn: \"arn:aws:acm:");
    log("missing.log").says("couldn't find");
    log("misspelt.log").says("function: its provider does not have it");
    log("mistyped.log").says("failed after").says("args");
}
