//! `deleteSteps` on an instance.

use super::*;

/// The steps write to a directory of the host, which outlasts the instance.
fn stack_with(delete_steps: Json) -> Stack {
    let mut stack = stack(json!({"box": instance(json!({"deleteSteps": delete_steps}))}));
    let shared = stack.write("shared/log", "").with_file_name("");
    stack.run("chmod", &["-R", "a+rwX", "."]).ok();
    stack.inputs("box")["devices"] = json!({"shared": {"type": "disk", "source": shared, "path": "/shared"}});
    stack
}

fn take_log(stack: &Stack) -> String {
    stack.run("sh", &["-c", "cat shared/log; : >shared/log"]).stdout
}

#[test]
fn delete_steps_run_in_order_before_a_replacement_and_a_destroy_and_at_no_other_time() {
    needs!("incus");
    let mut stack = stack_with(json!([
        {"name": "up", "waitFor": [{"type": "IPv4"}]},
        file_step("note", json!({"path": "/note", "content": "bye "})),
        {"name": "shaky", "run": {"script": "exit 3", "onFailure": "continue"}},
        run_step("say", "cat /note >>/shared/log"),
    ]));
    stack.up().ok();
    stack.inputs("box")["deleteSteps"][3] = run_step("say", "cat /note /note >>/shared/log");
    stack.up().ok();
    stack.assert_settled();
    assert_eq!(take_log(&stack), "");
    stack.inputs("box")["name"] = json!("leaving");
    stack.up().ok().says("failed with exit code 3");
    assert_eq!(take_log(&stack), "bye bye ");
    stack.destroy().ok();
    assert_eq!((take_log(&stack).as_str(), stack.instances().len()), ("bye bye ", 0));
}

#[test]
fn a_failed_delete_step_keeps_the_instance_and_each_way_on_works() {
    needs!("incus");
    let failing = json!([run_step("leave", "echo cannot leave; false")]);
    let mut stack = stack_with(failing.clone());
    stack.up().ok();
    stack
        .destroy()
        .fails()
        .says("delete step \"leave\"")
        .says("cannot leave")
        .says("take deleteSteps out of the program");
    assert_eq!((stack.machine()["status"].as_str(), stack.resources().len()), (Some("Running"), 1));
    stack.inputs("box")["deleteSteps"] = json!([]);
    stack.up().ok();
    stack.destroy().ok();

    stack.inputs("box")["deleteSteps"] = failing;
    stack.up().ok();
    stack.incus(&["delete", "--force", &stack.machine_name()]).ok();
    stack.destroy().ok().says("deleteSteps are skipped, because the instance").says("is gone");
}

#[test]
fn an_instance_that_does_not_run_is_started_for_its_delete_steps_and_kept_if_that_fails() {
    needs!("incus");
    let mut stack = stack_with(json!([run_step("backup", "echo saved >>/shared/log")]));
    stack.up().ok();
    for (command, name) in [("stop --force", "second"), ("pause", "third")] {
        stack.shell(&format!("incus {command} {}", stack.machine_name()));
        stack.inputs("box")["name"] = json!(name);
        stack.up().ok();
        assert_eq!((take_log(&stack).as_str(), stack.machine_name().as_str()), ("saved\n", name));
    }

    // The new instance comes first, so the old one is left with inputs that no edit reaches.
    stack.shell("incus stop --force third; incus config set third raw.lxc lxc.hook.pre-start=/bin/false");
    stack.inputs("box")["name"] = json!("fourth");
    let advice = format!("incus delete --force third --project {}", stack.name);
    stack.up().fails().says("cannot start the instance third").says(&advice);
    assert_eq!((take_log(&stack).as_str(), stack.instances().len()), ("", 2));
    stack.shell(&advice);
    stack.up().ok().says("deleteSteps are skipped");
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}

#[test]
fn a_protected_instance_runs_no_delete_step_and_is_not_stopped() {
    needs!("incus");
    let stack = stack_with(json!([run_step("leave", "echo left >>/shared/log")]));
    stack.up().ok();
    let (name, boots) = (stack.machine_name(), stack.boots());
    for spelling in ["TRUE", "1", "yes", "On"] {
        stack.incus(&["config", "set", &name, "security.protection.delete", spelling]).ok();
        stack.destroy().fails().says("it has security.protection.delete set");
        assert_eq!((take_log(&stack).as_str(), &stack.boots()), ("", &boots));
    }
    stack.incus(&["config", "set", &name, "security.protection.delete", "no"]).ok();
    stack.destroy().ok();
    assert_eq!(take_log(&stack), "left\n");
}

#[test]
fn what_a_delete_step_cannot_do_is_refused_at_preview() {
    needs!("incus");
    let stack = stack_with(json!([
        {"name": "a", "file": {"path": "/a", "source": {"fn::stringAsset": "a"}, "removeWithStep": true}},
        {"name": "b", "run": {}, "rerunAfterStart": true},
    ]));
    (stack.preview().fails())
        .says("deleteSteps[0].file.source: cannot be used in deleteSteps")
        .says("deleteSteps[0].file.removeWithStep: has no meaning in deleteSteps")
        .says("deleteSteps[1].run: needs one of command, script")
        .says("deleteSteps[1].rerunAfterStart: has no meaning in deleteSteps");
}
