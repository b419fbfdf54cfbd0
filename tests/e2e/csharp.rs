//! The C# SDK, and the inputs that only a C# program is likely to send.

use crate::harness::*;
use crate::languages::{example, hands_on_a_working_token};

#[test]
#[ignore = "make test-all runs it"]
fn the_example_runs() {
    needs!("kubernetes", "dotnet");
    if !installed("dotnet/restored").exists() {
        return skip("READY_NUGET was not set for scripts/prepare-examples, so C# is only parsed");
    }
    hands_on_a_working_token(&example("csharp"));
}

/// Without Pulumi's assembly the compiler still checks all syntax and every declaration.
#[test]
#[ignore = "make test-all runs it"]
fn the_sdk_has_no_fault_but_the_missing_pulumi_package() {
    needs!("kubernetes", "dotnet");
    let script = r#"
        root=$(dotnet --list-sdks | sed -n '$s/.*\[\(.*\)\/sdk\]/\1/p')
        find ../../sdk/dotnet . -name '*.cs' -not -path '*/obj/*' >arguments
        for library in "$(ls -d "$root"/packs/Microsoft.NETCore.App.Ref/*/ref/* | tail -1)"/*.dll; do echo "-r:$library"; done >>arguments
        dotnet "$(ls "$root"/sdk/*/Roslyn/bincore/csc.dll | tail -1)" -nologo -nullable:enable @arguments"#;
    let printed = Stack::of_example("csharp").run("sh", &["-c", script]).text;
    let is_missing_type = |line: &&str| ["CS0246", "CS0234", "CS0400", "CS0616"].iter().any(|code| line.contains(code));
    let (missing, other): (Vec<_>, Vec<_>) = printed.lines().partition(is_missing_type);
    assert!(missing.iter().any(|line| line.starts_with("Program.cs")) && missing.len() > 100, "{printed}");
    assert_eq!(other, [""; 0]);
}

/// These are the values that Pulumi's .NET library sends, written in YAML so that the test needs no NuGet.
#[test]
fn what_csharp_sends_for_a_list_in_one_of_is_warned_of_and_lists_that_were_only_read_are_ignored() {
    needs!("kubernetes");
    let condition = json!({"jsonPath": ".data.state", "oneOf": [["a", "b"]], "anyOf": [], "allOf": [], "command": []});
    let inputs = json!({"apiVersion": "v1", "kind": "ConfigMap", "otherFields": {"data": {"state": "b"}}});
    let inputs = with(inputs, json!({"readyConditions": [condition], "readyTimeout": "20s"}));
    let mut stack =
        crate::kubernetes::stack(json!({"it": {"type": "ready:kubernetes:CustomResource", "properties": inputs}}));
    stack.preview().ok().says("warning: readyConditions[0].oneOf: its only item is a list");
    stack.inputs("it")["readyConditions"][0]["oneOf"] = json!(["a", "b"]);
    stack.up().ok().never_says("warning");
    stack.destroy().ok();
}

#[test]
fn lists_that_csharp_has_only_read_are_ignored_in_steps() {
    needs!("incus");
    let nested = json!({"name": "wait", "waitFor": [{"jsonPath": ".status", "oneOf": [["Running"]]}]});
    let step = json!({"name": "mark", "waitFor": [], "run": {"command": [], "script": "touch /marked"}});
    let inputs = json!({"image": "busybox", "steps": [step, nested]});
    let mut stack = crate::incus::stack(json!({"it": {"type": "ready:incus:Instance", "properties": inputs}}));
    stack.preview().ok().says("warning: steps[1].waitFor[0].oneOf: its only item is a list");
    stack.inputs("it")["steps"] = json!([{"name": "empty", "run": {"command": []}}]);
    stack.preview().fails().says("steps[0].run: needs one of command, script");
    stack.inputs("it")["steps"] = json!([step]);
    stack.up().ok();
    stack.incus(&["exec", stack.outputs("it")["name"].as_str().unwrap(), "--", "test", "-e", "/marked"]).ok();
    stack.assert_settled();
    stack.destroy().ok();
}
