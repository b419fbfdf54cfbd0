use super::*;

fn steps_on(instance: &str, more: Json) -> Json {
    resource("Steps", with(json!({"instance": instance}), more))
}

/// With the steps `main` on an instance that the stack has not made. That has the stack's name, because names must be
/// unique on the testbed's bridge.
fn stack_with_stranger(more: Json) -> Stack {
    let mut stack = stack(json!({}));
    stack.program["resources"]["main"] = steps_on(&stack.name, more);
    stack.incus(&["launch", "busybox", &stack.name]).ok();
    stack
}

#[test]
fn steps_on_a_strangers_instance_go_through_their_life_and_leave_it_as_it_was() {
    needs!("incus");
    let steps = json!([
        file_step("config", json!({"path": "/etc/x", "content": "1", "removeWithStep": true})),
        logging("restart", json!({"rerunAfter": ["config"]})),
        logging("once", json!({"once": true})),
        run_step("fragile", "cat /needed"),
    ]);
    let more = json!({"steps": steps, "deleteSteps": [logging("leave", json!({}))], "triggers": [1], "readyConditions": [{"type": "IPv4"}]});
    let mut stack = stack_with_stranger(more);
    let (config, boots) = (stack.machine()["config"].take(), stack.boots());
    stack.preview().ok().says("steps to run: config, restart, once, fragile");
    stack.up().fails().says("step \"fragile\"");
    stack.in_guest("echo found >/needed");
    stack.up().ok();
    assert_eq!(stack.take_log(), "restart once");
    let outputs = stack.outputs("main");
    assert_eq!(
        (&outputs["stepResults"]["fragile"]["stdout"], &outputs["status"]),
        (&json!("found\n"), &json!("Running"))
    );
    assert!(stack.in_guest("ip address").contains(outputs["ipv4Address"].as_str().unwrap()));
    stack.assert_settled();

    stack.in_guest("printf 2 >/etc/x");
    stack.up().ok();
    assert_eq!((stack.take_log().as_str(), stack.in_guest("cat /etc/x").as_str()), ("restart", "1"));
    stack.inputs("main")["triggers"] = json!([2]);
    stack.preview().ok().says("steps to run: config, restart, fragile\n");
    stack.up().ok();
    assert_eq!(stack.take_log(), "restart");

    stack.destroy().ok();
    assert_eq!(stack.take_log(), "leave");
    stack.in_guest("[ ! -e /etc/x ]; [ -z \"$(ls /var/lib/pulumi-ready)\" ]");
    assert_eq!((stack.machine()["config"].take(), stack.boots()), (config, boots));
}

#[test]
fn all_steps_run_again_in_an_instance_that_was_replaced_or_rebuilt() {
    needs!("incus");
    let steps = json!([logging("plain", json!({})), logging("once", json!({"once": true}))]);
    let leave =
        json!([{"name": "leave", "run": {"script": "echo leaving $(hostname); false", "onFailure": "continue"}}]);
    let mut stack = stack(json!({
        "box": instance(json!({"name": "stepped"})),
        "main": steps_on("${box.name}", json!({"steps": steps, "deleteSteps": leave})),
    }));
    let runs_all = |stack: &Stack| {
        let up = stack.pulumi(&["up", "--yes"]).ok();
        assert_eq!(stack.take_log(), "plain once", "{}", up.text);
        up
    };
    runs_all(&stack);
    stack.incus(&["rebuild", "--force", "busybox", "stepped"]).ok();
    runs_all(&stack).never_says("leaving");
    stack.incus(&["delete", "--force", "stepped"]).ok();
    runs_all(&stack).says("deleteSteps are skipped");

    // Under the same name the old instance is deleted first, and its delete steps before that.
    stack.inputs("box")["image"] = json!("local:busybox");
    runs_all(&stack).says("leaving stepped");
    stack.inputs("box")["name"] = json!("restepped");
    runs_all(&stack).says("leaving stepped");
    stack.assert_settled();
    stack.destroy().ok().says("leaving restepped");
}

#[test]
fn a_file_helper_that_incus_has_lost_holds_up_several_resources_only_for_a_while() {
    needs!("incus");
    let writing =
        |name: &str| json!({"steps": [file_step(name, json!({"path": format!("/{name}"), "content": name}))]});
    let mut stack = stack_with_stranger(writing("a"));
    for name in ["b", "c"] {
        stack.program["resources"][name] = steps_on(&stack.name, writing(name));
    }
    let lose_it = "incus file pull NAME/bin/busybox pulled; rm $INCUS_DIR/run/NAME_NAME/forkfile.sock";
    stack.shell(&lose_it.replace("NAME", &stack.name));
    stack.up().ok();
    assert_eq!(stack.in_guest("cat /a /b /c"), "abc");
    stack.destroy().ok();
}

#[test]
fn a_forced_replacement_never_undoes_the_new_steps() {
    needs!("incus");
    let file = file_step("file", json!({"path": "/member", "content": "", "removeWithStep": true}));
    let more =
        json!({"steps": [file, logging("join", json!({"once": true}))], "deleteSteps": [logging("leave", json!({}))]});
    let mut stack = stack_with_stranger(more);
    stack.up().ok();
    let replace =
        |stack: &Stack| stack.pulumi(&["up", "--yes", "--skip-preview", "--replace", &stack.urn("main")]).ok();
    replace(&stack).says("deleteSteps are skipped").says("deleteBeforeReplace");
    assert_eq!(stack.take_log(), "join join");
    stack.options("main")["deleteBeforeReplace"] = json!(true);
    replace(&stack);
    assert_eq!((stack.take_log().as_str(), stack.in_guest("ls /member").as_str()), ("leave join", "/member\n"));
    stack.destroy().ok();
}

#[test]
fn several_on_one_instance_do_not_disturb_each_other() {
    needs!("incus");
    let own = |name: &str| {
        let steps = json!([
            {"name": "same", "run": {"script": format!("echo {name} >>/log; yes {name} | head -n 20000")}, "once": true},
            run_step("edit", &format!("echo {name} >>/etc/shared")),
            run_step("fragile", "cat /needed"),
        ]);
        steps_on(
            "${box.name}",
            json!({"steps": steps, "deleteSteps": [run_step("undo", &format!("sed -i /{name}/d /etc/shared"))]}),
        )
    };
    let base = json!([file_step("same", json!({"path": "/etc/shared", "content": "base\n"}))]);
    let mut stack = stack(json!({"box": instance(json!({"steps": base})), "one": own("one"), "two": own("two")}));
    stack.pulumi(&["up", "--yes", "--skip-preview", "--continue-on-error"]).fails();
    stack.in_guest("touch /needed");
    stack.up().ok();
    assert_eq!(stack.in_guest("sort /log /etc/shared | xargs"), "base one one two two\n");
    for name in ["one", "two"] {
        assert!(stack.outputs(name)["stepResults"]["same"]["stdout"].as_str().unwrap().ends_with(&format!("{name}\n")));
    }
    stack.assert_settled();

    stack.program["resources"].as_object_mut().unwrap().remove("one");
    stack.up().ok();
    stack.assert_settled();
    assert_eq!(stack.in_guest("cat /etc/shared"), "base\ntwo\n");
    stack.destroy().ok();
}

#[test]
fn a_stopped_instance_is_never_started_and_holds_up_only_new_steps() {
    needs!("incus");
    let steps = json!([logging("each", json!({"rerunAfterStart": true}))]);
    let mut stack = stack_with_stranger(json!({"steps": steps}));
    stack.incus(&["stop", "--force", &stack.name]).ok();
    let mut up = stack.start_up();
    up.until_it_says("waiting for the instance to run");
    stack.incus(&["start", &stack.name]).ok();
    up.finish().ok();
    assert_eq!(stack.take_log(), "each");

    stack.incus(&["stop", "--force", &stack.name]).ok();
    stack.up().ok().says("does not run, so its steps are left for a later `up`");
    stack.incus(&["start", &stack.name]).ok();
    stack.up().ok();
    assert_eq!(stack.take_log(), "each");
    stack.inputs("main")["deleteSteps"] = json!([run_step("fail", "false")]);
    stack.up().ok();
    stack.destroy().fails().says("delete step \"fail\"");
    stack.incus(&["stop", "--force", &stack.name]).ok();
    let start = format!("incus start {0} --project {0}", stack.name);
    stack.destroy().fails().says("deleteSteps cannot run").says("is stopped").says(&start);
    stack.shell(&start);
    stack.destroy().fails().says("delete step \"fail\"").says("`pulumi state delete`");
    stack.pulumi(&["state", "delete", "--yes", &stack.urn("main")]).ok();
    stack.up().ok();

    stack.incus(&["stop", "--force", &stack.name]).ok();
    stack.inputs("main")["deleteSteps"] = json!([]);
    stack.up().ok();
    stack.inputs("main")["deleteSteps"] = json!([{"name": "try", "run": {"script": "false", "onFailure": "continue"}}]);
    stack.up().ok();
    stack.destroy().ok().says("deleteSteps are skipped").says("is stopped");
    assert_eq!(stack.machine()["status"], "Stopped");
}

#[test]
fn a_once_step_does_not_run_again_after_a_kill() {
    needs!("incus");
    let steps =
        json!([logging("once", json!({"once": true})), {"name": "wait", "waitFor": [{"command": ["ls", "/go"]}]}]);
    let stack = stack_with_stranger(json!({"steps": steps}));
    stack.start_up().until_it_says("waiting for").kill_with_plugins();
    stack.unlock();
    stack.in_guest("touch /go");
    stack.up().ok();
    assert_eq!(stack.take_log(), "once");
    stack.destroy().ok();
}

#[test]
fn without_steps_it_only_waits_and_can_be_imported_and_read() {
    needs!("incus");
    let mut stack = stack_with_stranger(json!({"readyConditions": [{"type": "Ready"}]}));
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    stack.in_guest(SIGNAL_READY);
    up.finish().ok();
    stack.in_guest("[ ! -e /.pulumi-ready ]");

    stack.program["resources"]["read"] = json!({"type": "ready:incus:Steps", "get": {"id": stack.name}});
    stack.program["resources"]["imported"] = steps_on(&stack.name, json!({"steps": [logging("new", json!({}))]}));
    stack.options("imported")["import"] = json!(format!("{0}/{0}", stack.name));
    stack.up().ok();
    stack.refresh().ok();
    assert_eq!((stack.outputs("read")["status"].as_str(), stack.take_log().as_str()), (Some("Ready"), "new"));
    stack.destroy().ok();
    assert_eq!(stack.machine()["status"], "Ready");
}

#[test]
fn after_an_import_once_steps_count_as_done_until_they_are_renamed() {
    needs!("incus");
    for (kind, by_command) in [("Instance", false), ("Instance", true), ("Steps", false)] {
        let mut stack = stack_with_stranger(json!({}));
        let steps = json!([logging("format", json!({"once": true})), logging("plain", json!({}))]);
        stack.program["resources"]["main"] = match kind {
            "Steps" => steps_on(&stack.name, json!({"steps": steps})),
            _ => instance(json!({"name": stack.name, "steps": steps})),
        };
        if by_command {
            let import = ["import", "ready:incus:Instance", "main", &stack.name];
            stack.pulumi(&[&import[..], &["--yes", "--protect=false", "--generate-code=false"]].concat()).ok();
        } else {
            stack.options("main")["import"] = json!(stack.name);
        }
        let warning = "these `once` steps count as done: format. ";
        stack.preview().ok().says(warning).says("steps to run: plain\n");
        stack.up().ok().says(warning);
        assert_eq!(stack.take_log(), "plain", "{kind}");
        stack.assert_settled();

        stack.inputs("main")["steps"][0]["name"] = json!("format-again");
        stack.up().ok().never_says("count as done");
        assert_eq!(stack.take_log(), "format", "{kind}");
        stack.destroy().ok();
    }
}

#[test]
fn a_wrong_instance_is_named_at_preview() {
    needs!("incus");
    let mut stack = stack(json!({"main": steps_on("default/web", json!({}))}));
    stack.preview().fails().says("instance: must be the instance's name alone");
    stack.inputs("main")["instance"] = json!("absent");
    stack.preview().ok().says("instance: the server has no instance absent");
    stack.up().fails().says(&format!("instance: the server has no instance absent in the project {}", stack.name));
    assert!(stack.resources().is_empty());
}

#[test]
fn the_examples_nodes_know_each_other_and_a_fourth_joins_and_leaves() {
    needs!("incus", "installed");
    let stack = with_project(Stack::of_example("peers"));
    stack.set_config("image", "busybox");
    let on = |node: usize, script: &str| {
        stack.incus(&["exec", &format!("node{node}"), "--", "sh", "-ec", script]).ok().stdout
    };
    let mut first_three = None;
    for (count, members) in [(3, "node2 node3"), (4, "node2 node3 node4"), (3, "node2 node3")] {
        stack.set_config("nodes", &count.to_string());
        stack.pulumi(&["up", "--yes"]).ok();
        let address = |node| on(node, "ip -4 -o address show eth0 | tr / ' ' | awk '{ printf $4 }'");
        let peers: String = (1..=count).map(|node| format!("{} node{node}\n", address(node))).collect();
        (1..=count).for_each(|node| assert_eq!(on(node, "cat /etc/peers"), peers));
        assert_eq!((on(1, "ls /srv/members | xargs").trim(), stack.instances().len()), (members, count));
        let boots = stack.boots()[..3].to_vec();
        assert_eq!(*first_three.get_or_insert(boots.clone()), boots);
    }
    stack.assert_settled();
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
}
