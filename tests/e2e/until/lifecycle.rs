use rustix::process::Signal;

use super::*;

fn with_dependent(more: Json) -> Stack {
    let conditions = json!({"readyConditions": [{"status": "active"}], "reveal": ["address"], "interval": "100ms"});
    stack(json!({"it": until("a", with(conditions, more)), "dependent": thing(json!("${it.revealed.address}"))}))
}

fn active(address: &str) -> Json {
    json!({"status": "ACTIVE", "address": address, "id": address})
}

#[test]
fn it_holds_back_a_dependent_through_its_whole_life() {
    needs!("kubernetes");
    let mut stack = with_dependent(json!({"failConditions": [{"cel": "status == 'BROKEN'"}]}));
    stack.set_config("cloud:region", "north");
    // The wait is the first to need the default provider, and holds the only worker.
    let mut up = stack.start(&["up", "--yes", "--skip-preview", "--parallel", "1"]);
    up.until_it_says(&format!("1 error occurred: * couldn't find a in north; waiting for {GET_THING} to succeed"));
    stack.set_thing("a", json!({"status": "INACTIVE", "address": "early"}));
    up.until_it_says("the status is INACTIVE");
    assert_eq!(stack.value_of("dependent"), Json::Null);
    stack.set_thing("a", active("first-address"));
    up.finish().ok().never_says("early");
    assert_eq!(stack.value_of("dependent"), "first-address");

    stack.take_calls();
    stack.pulumi(&["up", "--yes", "--skip-preview", "--refresh", "--expect-no-changes"]).ok();
    stack.inputs("it")["args"]["name"] = json!("b");
    stack.preview().ok().says("~ name: \"a\" => \"b\"");
    assert_eq!(stack.take_calls(), [""; 0]);
    stack.set_thing("b", json!({"status": "BROKEN"}));
    stack.up().fails().says("failConditions[0] fails on");

    // The failed update has changed nothing, so going back to the old program needs no wait.
    stack.take_calls();
    stack.inputs("it")["args"]["name"] = json!("a");
    stack.pulumi(&["up", "--yes", "--skip-preview", "--expect-no-changes"]).ok();
    assert_eq!(stack.take_calls(), [""; 0]);

    // The address is the same as the secret `id` of the last result, and must stay in clear.
    stack.change_inputs("it", json!({"triggers": [1]}));
    stack.up().ok();
    assert_eq!((stack.take_calls().len(), stack.value_of("dependent")), (1, json!("first-address")));
    stack.destroy().ok();
    assert_eq!((stack.take_calls().len(), stack.state().len()), (0, 0));
}

#[test]
fn ctrl_c_ends_a_call_that_never_answers_and_the_next_up_waits_again() {
    needs!("kubernetes");
    let mut stack = stack(json!({"it": until("a", json!({"interval": "100ms"}))}));
    let mut up = stack.start_up();
    up.until_it_says("couldn't find a");
    stack.write("stuck", "");
    up.until_it_says("couldn't find a in nowhere; the provider has not answered the latest call yet");
    let plugins = up.children("pulumi-resource").into_iter().chain(up.children("python"));
    let plugins = Vec::from_iter(plugins);
    up.signal_group(Signal::INT).finish().fails().says("cancelled after");
    plugins.iter().for_each(Offspring::until_it_has_ended);

    // The first attempt ends after four seconds, and the second takes up the same call.
    stack.take_calls();
    stack.change_inputs("it", json!({"readyTimeout": "5s"}));
    stack.up().fails().says("timed out after 5s").says("the provider has not answered yet; the wait is for");
    assert_eq!(stack.take_calls().len(), 1);
}

#[test]
fn a_dependent_waits_although_target_leaves_the_wait_out() {
    needs!("kubernetes");
    let mut stack = with_dependent(json!({}));
    stack.set_thing("a", active("first"));
    stack.up().ok();
    stack.inputs("it")["args"]["name"] = json!("b");
    let mut up = stack.start(&["up", "--yes", "--skip-preview", "--target", "**::dependent"]);
    up.until_it_says("couldn't find b");
    stack.set_thing("b", active("second"));
    up.finish().ok();
    assert_eq!(stack.value_of("dependent"), "second");

    // A wait for what this run does not create would only time out.
    stack.program["resources"]["later"] = thing(json!(1));
    stack.change_inputs("it", json!({"args": {"name": "c"}, "via": "${later}"}));
    stack.pulumi(&["up", "--yes", "--skip-preview", "--target", "**::dependent"]).ok().never_says("couldn't find");
}

#[test]
fn always_calls_on_every_up_and_recheck_after_a_refresh_that_runs_the_program() {
    needs!("kubernetes");
    let conditions = json!({"recheck": true, "readyConditions": [{"status": "ACTIVE"}], "interval": "100ms"});
    let stack = stack(json!({"it": until("a", conditions), "each": until("b", json!({"always": true}))}));
    stack.set_thing("a", active("first"));
    stack.set_thing("b", json!({}));
    stack.up().ok();
    stack.take_calls();
    stack.set_thing("a", json!({"status": "DOWN"}));
    stack.refresh().ok().says("only with --run-program");
    stack.pulumi(&["refresh", "--yes", "--skip-preview", "--run-program"]).ok().says("it is no longer ready");
    assert_eq!(stack.take_calls(), ["a in nowhere"]);

    let mut up = stack.start_up();
    up.until_it_says("the status is DOWN");
    stack.set_thing("a", active("first"));
    up.finish().ok();
    assert!(stack.take_calls().contains(&"b in nowhere".to_owned()));
}
