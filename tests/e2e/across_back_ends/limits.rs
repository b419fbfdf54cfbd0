//! What is large but allowed works, and what is past a limit is refused.

use std::process::Command;

use crate::harness::*;
use crate::{incus, kubernetes, libvirt};

fn nested(levels: usize, innermost: Json) -> Json {
    (0..levels).fold(innermost, |inner, _| json!({"a": inner}))
}

/// About 1 MiB as JSON, nearly all of it 30 levels deep.
fn large_and_deep() -> Json {
    let items: Vec<_> = (0..8200).map(|n| json!({"name": format!("item-{n}"), "text": "x".repeat(100)})).collect();
    nested(28, json!({"items": items, "last": "here"}))
}

/// Runs the release build with 512 MiB of address space and 20 s of processor time. Past either, a signal ends it.
fn eval(conditions: &str, object: &str) -> Run {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("conditions"), conditions).unwrap();
    std::fs::write(directory.path().join("object"), object).unwrap();
    let script = "ulimit -v 524288; ulimit -t 20; pulumi-resource-ready eval conditions object; echo exit $?";
    Process::start(Command::new("sh").args(["-c", script]).current_dir(&directory), "").finish()
}

fn wanting(condition: Json) -> String {
    json!({"readyConditions": [condition]}).to_string()
}

#[test]
fn input_past_a_limit_is_refused_under_a_cap_on_memory_and_time() {
    needs!("kubernetes");
    let path = |path: String| wanting(json!({"jsonPath": path}));
    let cel = |expression: String| wanting(json!({"cel": expression}));
    let bomb =
        (1..60).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1));
    let (fine, plain) = (wanting(json!({"status": "Up"})), "{\"a\": 1}".to_owned());
    for (conditions, object, cause) in [
        (path(format!("${}{}", "[?@".repeat(500), "]".repeat(500))), &plain, "more than 6 brackets"),
        (path(format!("$[?{}@{}]", "(".repeat(2000), ")".repeat(2000))), &plain, "more than 16 parentheses"),
        (path(format!("$.spec{}", "[*,*,*,*]".repeat(28))), &plain, "more than 1024 ways"),
        (path("..*".repeat(20)), &plain, "more than 3 times"),
        (path(".a".repeat(100_000)), &plain, "longer than 4096 bytes"),
        (path("$[?search(@, '(a{999}){999}')]".to_owned()), &plain, "too complex"),
        (wanting(json!({"jsonPath": ".a", "matches": "((a{999}){999}){999}"})), &plain, "too complex"),
        (cel(format!("{}true{}", "(".repeat(2000), ")".repeat(2000))), &plain, "not valid CEL"),
        (cel(format!("{}{} == []", "[".repeat(2000), "]".repeat(2000))), &plain, "not valid CEL"),
        (
            wanting((0..40).fold(json!({"status": "Up"}), |inner, _| json!({"anyOf": [inner]}))),
            &plain,
            "at most 16 levels",
        ),
        (wanting(json!({"anyOf": vec![json!({"status": "Up"}); 10_000]})), &plain, "at most 256 conditions"),
        (bomb.clone(), &plain, "not valid YAML"),
        (fine.clone(), &bomb, "not valid YAML"),
        (fine.clone(), &"[".repeat(1_000_000), "not valid YAML"),
        (fine.clone(), &"{\"a\":".repeat(1_000_000), "not valid JSON"),
        (fine.clone(), &"- ".repeat(1_000_000), "not valid YAML"),
        (fine, &" ".repeat(65 << 20), "larger than 64 MiB"),
    ] {
        eval(&conditions, object).says(cause).says("exit 2");
    }
}

#[test]
fn a_runaway_test_of_a_large_object_fails_under_the_cap_and_a_sound_one_passes() {
    needs!("kubernetes");
    // No window of it repeats soon, which defeats a cache of states.
    let noise: String = (0..50_000u64).map(|n| format!("{:b}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44)).collect();
    let object = json!({"spec": large_and_deep(), "data": {"noise": noise}}).to_string();
    let items = format!("spec{}.items", ".a".repeat(28));
    let slow = "[01]*1[01]{3000}x";
    for runaway in [
        json!({"jsonPath": "$..[?count($..*) > 0]"}),
        json!({"jsonPath": format!("$..*..*{}..*", "[*,*,*,*]".repeat(5))}),
        json!({"jsonPath": ".data.noise", "matches": slow}),
        json!({"jsonPath": format!("$.data[?match(@, '{slow}')]")}),
        json!({"jsonPath": format!("$.{items}[?search(@.text, @.name)]")}),
        json!({"cel": format!("data.noise.matches('{slow}')")}),
        json!({"cel": format!("{items}.all(a, {items}.all(b, true))")}),
        json!({"cel": format!("['x']{}.size() > 0", ".map(a, a + a + a + a)".repeat(30))}),
    ] {
        eval(&wanting(runaway), &object).says("the expression exceeded the evaluation limit").says("exit 3");
    }
    for sound in [
        json!({"jsonPath": "$..last", "equals": "here"}),
        json!({"jsonPath": r"$..[?match(@.name, '\\w{4}-8199')].text"}),
        json!({"jsonPath": ".data.noise", "matches": "[01]+"}),
        json!({"jsonPath": "$..last", "matches": r"\w{1,63}"}),
        json!({"cel": format!("{items}[8199].name.matches('^item')")}),
    ] {
        eval(&wanting(sound), &object).says("exit 0");
    }
}

#[test]
fn a_spec_or_xml_that_is_too_deep_is_refused_by_name_at_preview() {
    needs!("kubernetes");
    let mut stack = kubernetes::stack(json!({"w": kubernetes::widget(json!({"spec": nested(110, json!(1))}))}));
    stack.preview().fails().says("spec: is nested more than 100 levels deep");
    let xml = format!("<domain>{}{}</domain>", "<a>".repeat(200_000), "</a>".repeat(200_000));
    stack.program["resources"] = json!({"d": libvirt::resource("Domain", json!({"xml": xml}))});
    stack.preview().fails().says("xml: is nested more than 100 levels deep");
}

/// Times out, stays unfinished through a refresh, and is then finished as the same object.
fn survives_a_timeout(spec: Json, last: Json) {
    let conditions = json!([{"type": "Ready"}, last]);
    let stack = kubernetes::stack(
        json!({"w": kubernetes::widget(json!({"spec": spec, "readyConditions": conditions, "readyTimeout": 2}))}),
    );
    stack.up().fails().says("timed out after");
    stack.refresh().ok().says("left it unfinished");
    let uid = stack.live("widget/w")["metadata"]["uid"].take();
    stack.set_status("widget/w", kubernetes::ready(1));
    stack.up().ok();
    let outputs = stack.outputs("w");
    assert!(outputs["metadata"]["uid"] == uid && outputs["spec"] == spec && outputs["object"]["spec"] == spec);
    stack.assert_settled();
    stack.destroy().ok();
    stack.kubectl(&["get", "widget/w"]).fails();
}

#[test]
fn a_spec_of_200_kb_survives_a_timeout_under_the_small_header_limit() {
    needs!("kubernetes");
    survives_a_timeout(json!({"text": "x".repeat(200_000)}), json!({"jsonPath": ".spec.text"}));
}

#[test]
fn an_object_of_1_mib_and_30_levels_works() {
    needs!("kubernetes");
    assert!(large_and_deep().to_string().len() >= 1 << 20);
    survives_a_timeout(large_and_deep(), json!({"jsonPath": "$.spec..last", "equals": "here"}));
}

#[test]
fn fifty_steps_that_each_print_1_mib_survive_a_timeout_with_their_results() {
    needs!("incus");
    let step = |n| incus::run_step(&format!("step-{n}"), &format!("echo {n} >>/runs; yes {n} | head -c 1048576"));
    let inputs = json!({"steps": (10..60).map(step).collect::<Vec<_>>(), "readyConditions": [{"type": "Ready"}], "readyTimeout": 1});
    let mut stack = incus::stack(json!({"box": incus::instance(inputs)}));
    stack.environment.remove(SMALL_HEADERS);
    let assert_results = |stack: &Stack| {
        let results = stack.outputs("box")["stepResults"].take();
        for n in 10..60 {
            let result = &results[format!("step-{n}")];
            let stdout = result["stdout"].as_str().unwrap_or_else(|| panic!("step-{n} has no result"));
            assert!(stdout.len() == 65536 && stdout.contains(&format!("\n{n}\n")) && result["truncated"] == true);
        }
    };
    stack.up().fails().says("timed out after");
    assert_results(&stack);
    stack.inputs("box")["readyConditions"] = json!([]);
    stack.up().ok();
    assert_results(&stack);
    assert_eq!(stack.in_guest("cat /runs").lines().count(), 50);
    stack.destroy().ok();
}

#[test]
fn an_unfinished_state_that_is_too_large_for_a_failure_is_refreshed_and_finished() {
    needs!("incus");
    let mut steps = Vec::from_iter((0..40).map(|n| incus::run_step(&format!("a-step-with-a-long-name-{n}"), "true")));
    steps.push(incus::run_step("last", "test -e /go; touch /done"));
    let config = Json::from_iter((0..400).map(|n| (format!("user.a-key-with-a-long-name-{n}"), "value")));
    let mut stack = incus::stack(json!({"box": incus::instance(json!({"steps": steps, "config": config}))}));
    let small = stack.environment.remove_entry(SMALL_HEADERS);
    stack.up().fails().says("step \"last\"");
    stack.environment.extend(small);
    stack.pulumi(&["refresh", "--yes"]).ok();
    stack.in_guest("touch /go");
    stack.up().ok();
    stack.in_guest("[ -e /done ]");
    stack.destroy().ok();
}

/// The step in the middle fails until the file `/go` exists, and the wait at the end until the program drops it.
fn a_hundred_steps_survive_two_failures(mut stack: Stack, resource: &str) {
    let step = |n| match n {
        60 => incus::run_step("the-one-in-the-middle", "test -e /go"),
        _ if n % 2 == 0 => incus::run_step(&format!("a-step-with-a-long-name-{n}"), &format!("echo {n} >>/runs")),
        _ => {
            json!({"name": format!("a-file-with-a-long-name-{n}"), "file": {"path": format!("/file-{n}"), "content": "new"}})
        }
    };
    let steps = Vec::from_iter((0..100).map(step));
    stack.change_inputs(resource, json!({"steps": steps, "readyConditions": [{"type": "Ready"}]}));
    stack.up().fails().says("step \"the-one-in-the-middle\"").says("It stays in the stack");
    stack.in_guest("touch /go; echo edited >/file-1");
    stack.inputs(resource)["readyTimeout"] = json!(3);
    stack.up().fails().says("timed out after").says("It stays in the stack");
    stack.refresh().ok().says("left it unfinished");
    stack.preview().ok().never_says("steps to run");
    stack.inputs(resource)["readyConditions"] = json!([]);
    stack.up().ok();
    assert_eq!(stack.in_guest("wc -l </runs; cat /file-1 /file-99"), "49\nedited\nnew");
    stack.assert_settled();

    stack.inputs(resource)["steps"][98] = incus::run_step("a-step-with-a-long-name-98", "false");
    stack.up().fails().says("It stays in the stack");
    stack.inputs(resource)["steps"][98] = step(98);
    stack.up().ok();
    assert_eq!(stack.in_guest("wc -l </runs"), "50\n");
    stack.destroy().ok();
    assert!(stack.instances().is_empty());
}

#[test]
fn an_instance_with_a_hundred_steps_survives_failures_under_the_small_header_limit() {
    needs!("incus");
    a_hundred_steps_survive_two_failures(incus::stack(json!({"box": incus::instance(json!({}))})), "box");
}

#[test]
fn a_hundred_steps_of_their_own_survive_failures_under_the_small_header_limit() {
    needs!("incus");
    let steps = incus::resource("Steps", json!({"instance": "${box.name}"}));
    a_hundred_steps_survive_two_failures(
        incus::stack(json!({"box": incus::instance(json!({})), "steps": steps})),
        "steps",
    );
}

#[test]
fn an_instance_with_300_keys_survives_a_timeout_under_the_small_header_limit_and_still_drops_them() {
    needs!("incus");
    let config = Json::from_iter((0..300).map(|n| (format!("user.a-setting-with-a-long-name-{n}"), "on")));
    let inputs = json!({"config": config, "readyConditions": [{"type": "Ready"}], "readyTimeout": 1});
    let mut stack = incus::stack(json!({"box": incus::instance(inputs)}));
    stack.up().fails().says("timed out after").says("It stays in the stack");
    let boots = stack.boots();
    stack.change_inputs("box", json!({"config": {}, "readyConditions": []}));
    stack.up().ok();
    assert!(stack.boots() == boots && !stack.machine()["config"].to_string().contains("a-setting"));
    stack.destroy().ok();
}

#[test]
fn the_record_of_many_steps_outlasts_a_dropped_step_an_edited_file_and_a_restore_under_the_small_header_limit() {
    needs!("incus");
    let file = |n| json!({"name": format!("file-{n}"), "file": {"path": format!("/file-{n}"), "content": "new", "removeWithStep": true}});
    let once = with(incus::run_step("init", "echo ran >>/inits"), json!({"once": true}));
    let steps =
        json!({"instance": "${box.name}", "steps": Vec::from_iter([once].into_iter().chain((1..30).map(file)))});
    let mut stack = incus::stack(json!({"box": incus::instance(json!({})), "steps": incus::resource("Steps", steps)}));
    stack.up().ok();
    let (whole, name) = (stack.program.clone(), stack.machine_name());
    let fail_without_the_last_step = |stack: &mut Stack| {
        stack.inputs("steps")["steps"].as_array_mut().unwrap().pop();
        stack.change_inputs("steps", json!({"readyConditions": [{"type": "Ready"}], "readyTimeout": 1}));
        stack.up().fails().says("timed out after");
        stack.program = whole.clone();
    };
    stack.incus(&["snapshot", "create", &name, "before"]).ok();
    fail_without_the_last_step(&mut stack);
    stack.up().ok();
    assert_eq!(stack.in_guest("cat /file-29"), "new");

    fail_without_the_last_step(&mut stack);
    stack.in_guest("echo edited >/file-1");
    stack.inputs("steps")["steps"].as_array_mut().unwrap().pop();
    stack.up().ok();
    stack.up().ok();
    assert_eq!(stack.in_guest("cat /file-1"), "new");

    fail_without_the_last_step(&mut stack);
    stack.incus(&["snapshot", "restore", &name, "before"]).ok();
    // As in a snapshot of an earlier release, nothing else tells what has run.
    stack.shell(&format!(
        "incus config unset {name} $(incus config show {name} | grep -o 'user.pulumi-ready.ran[^:]*')"
    ));
    stack.up().ok().says("these `once` steps count as done: init");
    assert_eq!(stack.in_guest("cat /inits"), "ran\n");
    stack.destroy().ok();
}
