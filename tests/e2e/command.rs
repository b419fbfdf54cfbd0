//! `Command`, with real programs.

use rustix::process::Signal;

use crate::harness::*;

fn command(properties: Json) -> Json {
    json!({"type": "ready:index:Command", "properties": with(json!({"interval": "50ms"}), properties)})
}

fn stack(properties: Json) -> Stack {
    Stack::new(json!({"it": command(properties)}))
}

impl Stack {
    /// Waits for a script to write these ids into the file, and gives their processes.
    pub fn processes_in(&self, file: &str) -> Vec<Offspring> {
        let read = || std::fs::read_to_string(self.path(file)).ok().filter(|ids| ids.ends_with('\n'));
        eventually("the script to start", read).split_whitespace().map(Offspring::of).collect()
    }
}

#[test]
fn it_runs_until_the_conditions_hold_and_again_only_when_it_is_asked_to() {
    let script = "echo run >>runs; cat state";
    let conditions = json!([{"jsonPath": ".status.json.Status", "equals": "connected"}]);
    let mut stack = stack(json!({"script": script, "readyConditions": conditions, "triggers": [1]}));
    stack.program["resources"]["dependent"] = command(json!({"command": ["touch", "${it.status.json.Status}"]}));
    let (runs, has) = (
        |stack: &Stack| stack.read("runs").lines().count(),
        |stack: &Stack, file| stack.directory().join(file).exists(),
    );
    stack.preview().ok();
    assert!(!has(&stack, "runs"));

    let mut up = stack.start_up();
    up.until_it_says("No such file or directory; it exits with 1; waiting for the script to exit with 0");
    stack.write("state", r#"{"Status": "pending"}"#);
    up.until_it_says(r#".status.json.Status is "pending""#);
    assert!(!has(&stack, "pending") && !has(&stack, "connected"));
    stack.write("state", r#"{"Status": "connected"}"#);
    up.finish().ok();
    assert!(has(&stack, "connected"));

    let before = runs(&stack);
    stack.write("state", r#"{"Status": "lost"}"#);
    stack.assert_settled();
    assert_eq!(runs(&stack), before);

    stack.change_inputs("it", json!({"triggers": [2], "readyTimeout": "1s"}));
    stack.up().fails().says("timed out after 1s").says(r#".status.json.Status is "lost""#);
    assert_eq!(stack.outputs("it")["status"]["json"]["Status"], "connected");
    stack.change_inputs("it", json!({"triggers": [1], "readyTimeout": null, "recheck": true}));
    stack.up().ok();
    stack.refresh().ok().says("it is no longer ready");
    stack.write("state", r#"{"Status": "connected"}"#);
    let before = runs(&stack);
    stack.up().ok().says("1 updated");
    stack.destroy().ok();
    assert_eq!(runs(&stack), before + 1);
}

#[test]
fn arguments_stay_text_and_the_other_inputs_reach_the_program() {
    let odd = ["a b", "$(touch injected)", "'; touch injected; '", "*", "", "two\nlines", "-n"];
    let arguments = [&["printf", "%s|"][..], &odd].concat();
    let stack = Stack::new(json!({
        "arguments": command(json!({"command": arguments})),
        "others": command(json!({
            "command": ["./probe"], "dir": "sub", "environment": {"WORD": "a b"}, "stdin": "fed", "expectExitCodes": [3],
        })),
        "unread": command(json!({"command": ["true"], "stdin": "x".repeat(200_000)})),
        "lingering": command(json!({"script": "sleep 1000 & echo $! >lingering; echo left"})),
        "large": command(json!({
            "script": r#"printf '{"a": "%0100000d", "b": 1}' 0"#, "readyConditions": [{"cel": "status.json.b == 1"}],
        })),
    }));
    stack.write("sub/probe", "#!/bin/sh\necho \"$WORD $(cat) ${PWD##*/}\"; echo careful >&2; exit 3");
    stack.shell("chmod +x sub/probe");
    stack.up().ok().says("the output status has no json");
    assert_eq!(stack.outputs("arguments")["status"]["stdout"], odd.join("|") + "|");
    assert!(!stack.directory().join("injected").exists());
    assert_eq!(stack.outputs("others")["status"], json!({"exitCode": 3, "stdout": "a b fed sub", "stderr": "careful"}));
    assert_eq!(stack.outputs("lingering")["status"]["stdout"], "left");
    stack.processes_in("lingering")[0].until_it_has_ended();
    assert_eq!(stack.outputs("large")["status"]["stdout"].as_str().unwrap().len(), 64 << 10);
}

#[test]
fn each_way_of_failing_says_why() {
    let soon = |properties| command(with(json!({"readyTimeout": "6s", "interval": "1s"}), properties));
    let stack = Stack::new(json!({
        "missing": command(json!({"command": ["no-such-program"]})),
        "line": command(json!({"command": ["ls -l"]})),
        "nowhere": command(json!({"command": ["true"], "dir": "no-such-directory"})),
        "failed": command(json!({"script": "echo broken; exit 2", "failConditions": [{"jsonPath": ".status.exitCode", "equals": 2}]})),
        "complaining": soon(json!({"script": "printf 'access %s' denied >&2; exit 4"})),
        "hanging": soon(json!({"script": "printf 'please %s' 'sign in' >&2; sleep 1000"})),
        "slow": soon(json!({"command": ["sleep", "1000"], "attemptTimeout": "200ms"})),
        "killed": soon(json!({"script": "kill -KILL $$$$"})),
        "traced": soon(json!({"script": secret("set -x; false --bearer hush4711")})),
        "nested": soon(json!({"command": ["sh", "-c", secret("cat hush4711")]})),
        "hushed": soon(json!({
            "script": "printf 'hush%s' 4711; printf 'hush%s' 4711 >&2", "secretOutput": true,
            "readyConditions": [{"jsonPath": ".status.stdout", "equals": "other"}],
        })),
    }));
    (stack.pulumi(&["up", "--yes", "--skip-preview", "--continue-on-error", "--parallel=16"]).fails())
        .says("command: there is no program \"no-such-program\" on the PATH")
        .says("there is no program \"ls -l\". Give each argument as an item of its own, or use script")
        .says("dir: there is no directory \"no-such-directory\"")
        .says(".status.exitCode is 2; failConditions[0] fails on")
        .says("it exits with 4; the wait is for the script to exit with 0")
        .says("the end of its stderr:\n      access denied")
        .says("its first run has not ended")
        .says("please sign in")
        .says("it was ended after 200ms, its attemptTimeout")
        .says("it was ended by signal: 9")
        .says(".status.stdout is [secret]")
        .says("because the script is secret")
        .never_says("hush4711");
    stack.stored().never_says("access denied").never_says("please sign in").never_says("hush4711");
    assert_eq!(stack.resources().len(), 11);
    stack.destroy().ok();
}

#[test]
fn nothing_that_it_has_started_outlives_a_timeout_an_interrupt_or_a_kill() {
    let script = "trap '' INT TERM; sleep 1000 & echo $$$$ $! >ids; wait";
    let mut stack = stack(json!({"script": script, "readyTimeout": "2s"}));
    let ends_all = |stack: &Stack, end: &dyn Fn(&mut Process) -> Run| {
        let mut up = stack.start_up();
        let started = stack.processes_in("ids");
        let run = end(&mut up).fails();
        started.iter().for_each(Offspring::until_it_has_ended);
        std::fs::remove_file(stack.path("ids")).unwrap();
        run
    };
    ends_all(&stack, &Process::finish).says("timed out after 2s");
    stack.inputs("it")["readyTimeout"] = json!("10m");
    ends_all(&stack, &|up| up.signal_group(Signal::INT).finish()).says("cancelled after");
    ends_all(&stack, &Process::kill_with_plugins);
}

#[test]
fn an_overdue_run_ends_with_a_child_that_has_its_own_process_group() {
    let script = "[ -e ids ] && exit; timeout 1000 sh -c 'echo $$PPID $$$$ >ids; exec sleep 1000'; true";
    let stack = stack(json!({"script": script, "attemptTimeout": "2s"}));
    stack.up().ok();
    stack.processes_in("ids").iter().for_each(Offspring::until_it_has_ended);
}

#[test]
fn no_condition_passes_on_output_that_was_too_long_to_keep() {
    let lacks = json!([{"jsonPath": ".status.json.error", "exists": false}]);
    let stack =
        stack(json!({"command": ["head", "-c", "5000000", "/dev/zero"], "readyConditions": lacks, "interval": "1m"}));
    let mut up = stack.start_up();
    up.until_it_says("it prints more than 4 MiB, which no condition can test");
    up.signal_group(Signal::INT).finish().fails();
}

#[test]
fn output_without_end_costs_bounded_memory() {
    let stack = stack(json!({"script": "head -c 300000000 /dev/zero; echo $$$$ >ids; exec yes"}));
    let mut up = stack.start_up();
    stack.processes_in("ids");
    let peak = up.children("pulumi-resource").iter().map(Offspring::peak_data_mib).max().unwrap();
    up.signal_group(Signal::INT).finish().fails();
    assert!(peak < 60, "{peak} MiB");
}

#[test]
fn at_delete_it_holds_back_what_it_depends_on() {
    let mut stack = Stack::new(json!({
        "base": command(json!({"command": ["touch", "base-deleted"], "atDelete": true})),
        "it": command(json!({"command": ["test", "-e", "drained"], "atDelete": true, "readyTimeout": "1s"})),
    }));
    stack.options("it")["dependsOn"] = json!(["${base}"]);
    stack.up().ok();
    stack.assert_settled();
    let urn = stack.urn("it");
    stack.destroy().fails().says("it exits with 1").says(&format!("pulumi state delete '{urn}'"));
    assert!(!stack.directory().join("base-deleted").exists());
    stack.write("drained", "");
    stack.destroy().ok();
    assert!(stack.directory().join("base-deleted").exists());
}

#[test]
fn mistakes_are_named_at_preview() {
    let with_true = |properties| with(json!({"command": ["true"]}), properties);
    let cases = [
        (json!({}), "needs one of command, script"),
        (with_true(json!({"script": "true"})), "takes only one of command and script"),
        (json!({"command": [""]}), "must name a program"),
        (json!({"script": "#!/bin/bash\ntrue"}), "is always run by /bin/sh"),
        (json!({"script": "true\r\ntrue"}), "has Windows' line ends"),
        (json!({"script": " "}), "must not be empty"),
        (json!({"command": ["echo", "a\0b"]}), "must not hold a NUL character"),
        (with_true(json!({"environment": {"A=B": "c"}})), "a variable's name must not be empty, or hold"),
        (with_true(json!({"expectExitCodes": []})), "is empty, so no run could pass"),
        (with_true(json!({"expectExitCodes": [256]})), "must be from 0 to 255"),
        (with_true(json!({"attemptTimeout": "0s"})), "must be longer than zero"),
        (with_true(json!({"atDelete": true, "always": true})), "does not go with atDelete"),
        (with_true(json!({"readyConditions": [{"type": "Ready"}]})), "use jsonPath or cel"),
        (with_true(json!({"failConditions": [{"jsonPath": ".status.output"}]})), "status has no key \"output\""),
    ];
    for (properties, words) in cases {
        stack(properties).preview().fails().says(words);
    }
}

#[test]
fn a_log_hides_the_secret_of_another_resource_too() {
    let mut stack = Stack::new(json!({
        "writer": command(json!({"script": "cat >file", "stdin": secret("hush4711word")})),
        "it": command(json!({"script": "echo \"denied: $(cat file)\" >&2; false", "readyTimeout": "1s"})),
    }));
    stack.options("it")["dependsOn"] = json!(["${writer}"]);
    stack.up().fails().says("denied: [secret]").never_says("hush4711word");
}
