//! Ways for an operation to end that only a mock shows at will.

use super::mock::{Ending, stack_with_mock};
use super::*;

fn too_large() -> Json {
    json!({"config": {"limits.memory": "1EiB"}})
}

#[test]
fn a_failure_is_told_in_the_servers_words_in_either_shape() {
    needs!("kubernetes");
    let (stack, mock) = stack_with_mock(too_large());
    for ending in [Ending::Told, Ending::WaitSaysNotFound] {
        mock.lock().unwrap().ending = ending;
        stack.up().fails().says("Incus says: not enough memory");
        assert!(stack.resources().is_empty());
    }
}

#[test]
fn a_forgotten_operation_is_judged_by_what_became_of_the_instance() {
    needs!("kubernetes");
    let (mut stack, mock) = stack_with_mock(too_large());
    mock.lock().unwrap().ending = Ending::Forgotten;
    stack.up().fails().says("the server does not have it, so the create has failed");
    assert!(stack.resources().is_empty());

    (stack.inputs("vm")["config"], stack.inputs("vm")["running"]) = (json!({}), json!(false));
    stack.up().ok();
    (stack.inputs("vm")["running"], stack.inputs("vm")["devices"]) = (json!(true), json!({"tpm": {"type": "tpm"}}));
    stack.up().ok();
    stack.destroy().ok();
    assert_eq!(mock.lock().unwrap().actions, ["fail", "create", "change devices", "start", "stop", "delete"]);
}

#[test]
fn a_create_that_is_forgotten_in_an_outage_is_not_called_done() {
    needs!("kubernetes");
    let (stack, mock) = stack_with_mock(json!({}));
    mock.lock().unwrap().ending = Ending::LostInOutage;
    stack.up().fails().says("perhaps in a restart").says("It stays in the stack");
    assert_eq!(mock.lock().unwrap().actions, ["create"]);
}
