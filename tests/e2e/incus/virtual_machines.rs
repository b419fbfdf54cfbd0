//! Virtual machines cannot run in the testbed, so these tests use a mock.

use super::mock::stack_with_mock;
use super::*;

#[test]
fn a_file_for_a_new_virtual_machine_waits_for_the_agent_unasked() {
    needs!("kubernetes");
    let (stack, mock) =
        stack_with_mock(json!({"steps": [{"name": "file", "file": {"path": "/f", "content": "hello"}}]}));
    let mut up = stack.start_up();
    up.until_it_says("waiting for the agent to connect");
    assert_eq!(mock.lock().unwrap().actions, ["create", "start"]);
    mock.lock().unwrap().has_agent = true;
    up.finish().ok();
    assert_eq!(mock.lock().unwrap().file.as_deref(), Some("hello"));
}

#[test]
fn a_cold_device_is_added_before_the_start_and_restarts_only_with_consent() {
    needs!("kubernetes");
    let (mut stack, mock) = stack_with_mock(json!({"running": false}));
    let actions = || std::mem::take(&mut mock.lock().unwrap().actions);
    stack.up().ok();
    (stack.inputs("vm")["running"], stack.inputs("vm")["devices"]) = (json!(true), json!({"tpm": {"type": "tpm"}}));
    stack.up().ok();
    assert_eq!(actions(), ["create", "change devices", "start"]);

    stack.inputs("vm")["devices"] = json!({});
    stack.up().fails().says("devices.tpm: this change needs a restart");
    stack.inputs("vm")["allowRestart"] = json!(true);
    stack.up().ok();
    assert_eq!(actions(), ["stop", "change devices", "start"]);
}
