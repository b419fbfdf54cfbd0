//! When steps run, and what their commands do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::Signal;

use super::*;

pub fn stack_with(steps: Json) -> Stack {
    stack(json!({"box": instance(json!({"steps": steps}))}))
}

#[test]
fn steps_run_in_the_order_written_and_leading_files_before_the_first_boot() {
    needs!("incus");
    let command = json!({"command": ["sh", "-c", "cat f -; echo $A $(id -u) >&2"], "cwd": "/a", "stdin": "in", "environment": {"A": "a b"}, "uid": 7});
    let mut stack = stack_with(json!([
        file_step("early", json!({"path": "/etc/app.conf", "content": "early"})),
        {"name": "boot", "waitFor": [{"command": ["ls", "/seen-at-boot"]}]},
        run_step("z", "mkdir -m 755 /a"),
        file_step("m", json!({"path": "/a/f", "content": "from m;"})),
        {"name": "a", "run": command},
    ]));
    stack.inputs("box")["config"] = json!({"user.boot": "cp /etc/app.conf /seen-at-boot"});
    stack.preview().ok().says("steps to run: early, boot, z, m, a");
    stack.up().ok();
    assert_eq!(
        stack.outputs("box")["stepResults"]["a"],
        json!({"exitCode": 0, "stdout": "from m;in", "stderr": "a b 7\n", "truncated": false})
    );
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn a_step_runs_again_only_for_a_reason() {
    needs!("incus");
    let mut stack = stack_with(json!([
        file_step("config", json!({"path": "/etc/x", "content": "1"})),
        logging("restart", json!({"rerunAfter": ["config"]})),
        logging("triggered", json!({"triggers": [1]})),
        logging("once", json!({"once": true})),
    ]));
    stack.up().ok();
    assert_eq!(stack.take_log(), "restart triggered once");

    let steps = &mut stack.inputs("box")["steps"];
    (steps[1]["run"]["retries"], steps[3]["run"]["script"]) = (json!(2), json!("echo changed >>/log"));
    steps.as_array_mut().unwrap().swap(1, 2);
    stack.up().ok();
    assert_eq!(stack.take_log(), "");

    stack.inputs("box")["steps"][1]["triggers"] = json!([2]);
    stack.preview().ok().says("steps to run: triggered\n");
    stack.up().ok();
    assert_eq!(stack.take_log(), "triggered");

    stack.in_guest("printf 2 >/etc/x");
    stack.refresh().ok().says("1 updated");
    stack.preview().ok().says("steps to run: config, restart\n");
    stack.up().ok();
    assert_eq!((stack.take_log().as_str(), stack.in_guest("cat /etc/x").as_str()), ("restart", "1"));
    stack.destroy().ok();
}

#[test]
fn a_failed_step_is_explained_and_the_next_up_goes_on_there_with_earlier_results() {
    needs!("incus");
    let mut stack = stack_with(json!([
        run_step("large", "echo large >>/log; seq 100000"),
        file_step("config", json!({"path": "/etc/x", "content": "1"})),
        run_step("fragile", "echo fragile >>/log; echo checking; cat /needed"),
        logging("restart", json!({"rerunAfter": ["config"]})),
    ]));
    stack
        .up()
        .fails()
        .says("step \"fragile\": `")
        .says("` failed with exit code 1")
        .says("the last output of step \"fragile\":")
        .says("can't open '/needed'");
    assert_eq!(stack.take_log(), "large fragile");
    stack.in_guest("touch /needed");
    stack.up().ok();
    assert_eq!(stack.take_log(), "fragile restart");
    let large = stack.outputs("box")["stepResults"]["large"].take();
    let stdout = large["stdout"].as_str().unwrap();
    assert!(stdout.ends_with("99999\n100000\n") && stdout.len() == 65536 && large["truncated"] == true);

    stack.in_guest("rm /needed");
    let steps = &mut stack.inputs("box")["steps"];
    (steps[1]["file"]["content"], steps[2]["triggers"]) = (json!("2"), json!([1]));
    stack.up().fails();
    stack.in_guest("touch /needed");
    stack.up().ok();
    assert_eq!(stack.take_log(), "fragile fragile restart");
    stack.destroy().ok();
}

#[test]
fn retries_and_continue_do_what_they_say() {
    needs!("incus");
    let stack = stack_with(json!([
        {"name": "third", "run": {"script": "echo try >>/log; [ $(wc -l </log) = 3 ]", "retries": 5}},
        {"name": "absent", "run": {"command": ["no-such-program"], "onFailure": "continue"}},
    ]));
    stack.up().ok().says("step \"absent\" `").says("` failed with exit code 127");
    assert_eq!(stack.take_log(), "try try try");
    assert_eq!(stack.outputs("box")["stepResults"]["absent"]["exitCode"], 127);
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn a_timeout_or_ctrl_c_kills_the_command_with_its_children() {
    needs!("incus");
    let script = "(setsid sleep 901 &); env -i sleep 902 & echo still busy; sleep 903";
    let mut stack = stack_with(json!([{"name": "slow", "run": {"script": script, "timeout": "15s"}}]));
    stack.up().fails().says("step \"slow\": `").says("` timed out after 15s, and was killed").says("still busy");
    assert!(!stack.in_guest("ps").contains("sleep 90"));

    stack.inputs("box")["steps"][0]["run"]["timeout"] = json!("1h");
    stack.start_up().until_it_says("step slow: still busy").signal(Signal::INT).finish().fails().says("cancelled");
    assert!(!stack.in_guest("ps").contains("sleep 90"));
    stack.destroy().ok();
}

#[test]
fn secret_contents_and_output_show_nowhere() {
    needs!("incus");
    let mut stack = stack_with(json!([
        file_step("key", json!({"path": "/key", "content": secret("marker-one")})),
        {"name": "made", "run": {"script": "echo marker-$((1+1)); seq 100; sleep 1", "secretOutput": true}},
        {"name": "implied", "run": {"script": "rev; cat /needed", "stdin": secret("eerht-rekram")}},
    ]));
    stack.program["outputs"] = json!({"made": "${box.stepResults[\"made\"].stdout}"});
    stack
        .pulumi(&["up", "--yes", "--diff"])
        .fails()
        .says("its output is secret")
        .never_says("marker-one")
        .never_says("marker-2")
        .never_says("marker-three");
    assert_eq!(stack.in_guest("touch /needed; stat -c %a /key; ! grep -r marker /var/lib/pulumi-ready"), "600\n");
    stack.up().ok();
    stack.stored().never_says("marker-one").never_says("marker-2").never_says("marker-three").never_says("rekram");
    assert!(stack.exported()["made"].as_str().unwrap().starts_with("marker-2\n"));
    stack.destroy().ok();
}

#[test]
fn a_step_that_is_killed_in_the_middle_of_a_secret_leaves_no_part_of_it() {
    needs!("incus");
    let run = json!({"script": "echo begun; head -c 10 /key; sleep 99", "timeout": "3s", "onFailure": "continue"});
    let stack = stack_with(json!([
        file_step("key", json!({"path": "/key", "content": secret("marker-one-two")})),
        {"name": "slow", "run": run},
    ]));
    stack.up().ok().says("timed out after").never_says("marker-one");
    stack.stored().never_says("marker-one");
    stack.destroy().ok();
}

#[test]
fn mistakes_in_steps_fail_at_preview() {
    needs!("incus");
    let stack = stack_with(json!([
        {"name": "a", "run": {"script": "true", "command": ["true"], "timeout": "long"}, "rerunAfter": ["b"]},
        {"name": "a", "file": {"path": "/x/../y", "mode": 0o644}},
        {"name": "b", "waitFor": [{"type": "Up"}], "once": true, "triggers": [1]},
        {"name": "c"},
        {"name": "d", "file": {"path": "/d", "archive": {"fn::assetArchive": {}}, "removeWithStep": true}, "once": true, "rerunAfterStart": true},
    ]));
    (stack.preview().fails())
        .says("steps[0].run: takes only one of command and script")
        .says("steps[0].run.timeout: \"long\" is not a duration")
        .says("steps[0].rerunAfter[0]: no earlier step is named \"b\"")
        .says("steps[1].name: an earlier step is named \"a\" too")
        .says("steps[1].file: needs one of content, source, archive")
        .says("steps[1].file.path: must not contain \"..\"")
        .says("steps[1].file.mode: must be an octal string")
        .says("steps[2].waitFor[0].type: \"Up\" is not known here")
        .says("steps[2].triggers: does not go with once")
        .says("steps[3]: needs one of file, run, waitFor")
        .says("steps[4].file.removeWithStep: does not go with archive")
        .says("steps[4].rerunAfterStart: does not go with once");
}

#[test]
fn a_step_that_follows_starts_runs_once_in_each_boot() {
    needs!("incus");
    let mut stack = stack_with(json!([logging("plain", json!({})), logging("each", json!({"rerunAfterStart": true}))]));
    stack.up().ok();
    assert_eq!(stack.take_log(), "plain each");
    stack.assert_settled();

    let name = stack.machine_name();
    stack.incus(&["restart", "--force", &name]).ok();
    stack.preview().ok().says("steps to run: each\n");
    stack.up().ok();
    assert_eq!(stack.take_log(), "each");
    stack.incus(&["stop", "--force", &name]).ok();
    stack.up().ok();
    assert_eq!(stack.take_log(), "each");

    // A virtual machine's quick reboot shows only in the guest's own id for the boot.
    stack.in_guest("echo another >/id; mount --bind /id /proc/sys/kernel/random/boot_id");
    stack.up().ok();
    assert_eq!(stack.take_log(), "each");

    stack.inputs("box")["running"] = json!(false);
    stack.up().ok();
    stack.assert_settled();
    stack.inputs("box")["running"] = json!(true);
    stack.up().ok();
    assert_eq!(stack.take_log(), "each");
    stack.destroy().ok();
}

#[test]
fn output_is_read_to_its_end_after_the_server_has_hung_up() {
    needs!("incus");
    let stack = stack_with(json!([run_step("quick", "echo done")]));
    // This is what a busy client finds: a ping that it can no longer answer, and the output behind it.
    let _relay = stack.use_incus_relay(|mut link| {
        if link.read_request()?.contains("/websocket") { link.pass_on_frames_once_closed() } else { link.pass_on() }
    });
    stack.configure("incusProject", &stack.name);
    stack.up().ok();
    assert_eq!(stack.outputs("box")["stepResults"]["quick"]["stdout"], "done\n");
    stack.destroy().ok();
}

#[test]
fn ctrl_c_on_a_slow_link_still_kills_the_command_with_its_children() {
    needs!("incus");
    static IS_SLOW: AtomicBool = AtomicBool::new(false);
    let stack =
        stack_with(json!([run_step("slow", "(setsid sleep 901 &); env -i sleep 902 & echo still busy; sleep 903")]));
    let _relay = stack.use_incus_relay(|link| {
        std::thread::sleep(Duration::from_secs(if IS_SLOW.load(Ordering::Relaxed) { 2 } else { 0 }));
        link.pass_on()
    });
    stack.configure("incusProject", &stack.name);
    let mut up = stack.start_up();
    up.until_it_says("step slow: still busy");
    IS_SLOW.store(true, Ordering::Relaxed);
    up.signal(Signal::INT).finish().fails().says("cancelled");
    assert!(!stack.in_guest("ps").contains("sleep 90"));
    IS_SLOW.store(false, Ordering::Relaxed);
    stack.destroy().ok();
}
