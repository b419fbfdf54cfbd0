//! The examples in each language, through the SDKs as `scripts/prepare-examples` has installed them.

use crate::harness::*;

pub fn example(name: &str) -> Stack {
    crate::kubernetes::with_namespace(Stack::of_example(name))
}

pub fn hands_on_a_working_token(stack: &Stack) {
    stack.pulumi(&["up", "--yes"]).ok();
    let token = stack.exported()["token"].as_str().unwrap().to_owned();
    stack
        .kubectl(&["--token", &token, "auth", "whoami"])
        .ok()
        .says(&format!("serviceaccount:{}:deployer-", stack.name));
    stack.stored().never_says(&token);
    stack.destroy().ok();
    assert_eq!(stack.live("secrets")["items"], json!([]));
}

fn operands_arrive_intact(language: &str) {
    let stack = example(&format!("operands/{language}"));
    stack.pulumi(&["up", "--yes", "--diff"]).ok().never_says("correct horse");
    let mut state = stack.pulumi(&["stack", "export", "--show-secrets"]).json();
    let mut arrived =
        state["deployment"]["resources"].as_array_mut().unwrap().last_mut().unwrap()["inputs"]["readyConditions"]
            .take();
    arrived[2]["equals"] = arrived[2]["equals"]["plaintext"].take();
    let expected = json!([
        {"jsonPath": ".data.paused", "equals": false},
        {"anyOf": [{"type": "Ready"}, {"anyOf": [{"jsonPath": ".data.errors", "equals": 0}]}]},
        {"jsonPath": ".data.password", "equals": "\"correct horse\""},
        {"jsonPath": ".data.source", "equals": stack.outputs("source")["metadata"]["uid"]},
    ]);
    assert_eq!(arrived, expected);
    stack.destroy().ok();
}

fn each_kind_of_wait_passes(language: &str) {
    let (mut stack, port) = (example(&format!("waits/{language}")), free_port());
    stack.program = serde_saphyr::from_str(&stack.read("Pulumi.yaml")).unwrap();
    let stack = stack.with_cloud();
    stack.make_ssh_keys();
    let _sshd = stack.start_sshd(port, "");
    for (key, value) in
        [("host", "127.0.0.1".to_owned()), ("port", port.to_string()), ("kubeconfigPath", stack.path("kubeconfig"))]
    {
        stack.set_config(key, &value);
    }
    stack.shell("pulumi config set --secret privateKey <user");
    stack.set_thing("database", json!({"status": "available", "address": "db.example"}));
    stack.write("agent.json", r#"{"Status": "connected"}"#);
    stack.pulumi(&["up", "--yes"]).ok();
    let exported = stack.exported();
    assert!(exported["cluster"]["version"].as_str().unwrap().starts_with("v1."));
    assert_eq!(exported["database"], json!({"address": "db.example"}));
    assert_eq!(exported["agent"]["json"], json!({"Status": "connected"}));
    stack.destroy().ok();
}

macro_rules! in_each_language {
    ($($(#[$tier:meta])* $language:ident needs $need:literal),*) => {$(
        #[test]
        $(#[$tier])*
        fn $language() {
            needs!("kubernetes", $need);
            hands_on_a_working_token(&example(stringify!($language)));
            operands_arrive_intact(stringify!($language));
        }
    )*
        mod waits {$(
            #[test]
            $(#[$tier])*
            fn $language() {
                needs!("kubernetes", "libvirt", "sshd", $need);
                super::each_kind_of_wait_passes(stringify!($language));
            }
        )*}
    };
}

in_each_language!(
    typescript needs "installed",
    python needs "installed",
    yaml needs "installed",
    #[ignore = "make test-all runs it"] go needs "go"
);

fn automation(language: &str, program: &str, arguments: &[&str]) {
    let stack = example(&format!("automation/{language}"));
    (stack.run(program, arguments).ok())
        .says("progress: .data.approved has no value; waiting for .data.approved = true")
        .says("not ready: timed out after 3s: ConfigMap ")
        .says("\n  .data.approved has no value; readyConditions[0] waits for .data.approved = true")
        .says("resumed: succeeded")
        .says("destroyed: succeeded");
    stack.kubectl(&["get", "configmap", "release"]).fails();
}

#[test]
fn automation_in_typescript() {
    needs!("kubernetes", "installed");
    let compile = "npx tsc --strict --skipLibCheck --target es2022 --module commonjs index.ts";
    automation("typescript", "sh", &["-c", &format!("{compile} && node index.js")]);
}

#[test]
fn automation_in_python() {
    needs!("kubernetes", "installed");
    automation("python", installed("python/bin/python").to_str().unwrap(), &["main.py"]);
}

#[test]
#[ignore = "make test-all runs it"]
fn automation_in_go() {
    needs!("kubernetes", "go");
    automation("go", "go", &["run", "."]);
}
