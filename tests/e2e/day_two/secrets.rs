//! A secret stays one wherever it comes back, and what only equals one stays readable.

use crate::harness::*;
use crate::incus;
use crate::kubernetes::{self, resource, widget};

#[test]
fn a_rotated_secret_that_the_status_still_repeats_stays_hidden() {
    needs!("kubernetes");
    let spec = json!({"password": secret("first-password"), "pin": secret("471108")});
    let mut stack = kubernetes::stack(json!({"w": widget(json!({"spec": spec}))}));
    stack.up().ok();
    stack.inputs("w")["spec"]["password"] = secret("second-password");
    stack.up().ok();
    stack.set_status("widget/w", json!({"used": "first-password", "pin": 471108, "byKey": {"second-password": 1}}));
    for run in
        [stack.pulumi(&["refresh", "--yes", "--diff"]).ok(), stack.stored(), stack.refresh().ok(), stack.stored()]
    {
        run.never_says("first-password").never_says("second-password").never_says("471108");
    }
    stack.pulumi(&["stack", "export", "--show-secrets"]).ok().says("byKey");
}

#[test]
fn a_secret_project_is_not_in_the_id() {
    needs!("incus");
    let mut stack = incus::stack(json!({}));
    let project = format!("hush{}", &stack.name[1..]);
    stack.incus(&["project", "create", &project]).ok();
    stack.program["resources"]["p"] = incus::resource("Profile", json!({"name": "p", "project": secret(&project)}));
    for run in [stack.up().ok(), stack.stored(), stack.refresh().ok(), stack.stored(), stack.destroy().ok()] {
        run.never_says(&project);
    }
    stack.incus(&["project", "delete", &project]).ok();
}

#[test]
fn names_and_our_own_words_are_not_hidden_for_equalling_a_secret() {
    needs!("kubernetes");
    let data = json!({"stringData": {"username": "postgres", "count": "1", "word": "timed"}});
    let conditions = json!([{"jsonPath": ".data"}, {"jsonPath": ".metadata.labels.never"}]);
    let inputs =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "postgres-creds"}, "otherFields": data});
    let mut stack = kubernetes::stack(
        json!({"s": resource(with(inputs, json!({"readyConditions": conditions, "readyTimeout": 2})))}),
    );
    stack.up().fails().says("timed out after").says("readyConditions[1]");
    stack.inputs("s")["readyConditions"] = json!([]);
    stack.up().ok();
    let stored = stack.resources().remove("s").unwrap();
    assert_eq!(stored["id"], format!("v1:Secret:{}/postgres-creds", stack.name));
    assert_eq!(stored["outputs"]["metadata"]["name"], "postgres-creds");
    assert_eq!(stored["outputs"]["object"]["metadata"]["name"], "postgres-creds");
}

#[test]
fn an_address_is_not_hidden_for_holding_a_short_secret() {
    needs!("incus");
    let config = json!({"user.a": secret("2"), "user.b": secret("192")});
    let stack =
        incus::stack(json!({"box": incus::instance(json!({"config": config, "readyConditions": [{"type": "IPv4"}]}))}));
    stack.up().ok();
    assert!(stack.outputs("box")["ipv4Address"].is_string());
    stack.destroy().ok();
}
