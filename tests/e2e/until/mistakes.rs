use super::*;

#[test]
fn each_mistake_is_named_at_preview() {
    needs!("kubernetes");
    let ours = json!({"type": "ready:index:Endpoint", "properties": {"url": "tcp://127.0.0.1:1"}});
    let mut stack = stack(json!({"ours": ours, "it": until("a", json!({}))}));
    for (inputs, words) in [
        (json!({"function": "getThing"}), &["function: must be a token of the form PACKAGE:MODULE:NAME"][..]),
        (json!({"function": "pulumi:pulumi:getResource"}), &["function: the package pulumi has no functions"]),
        (json!({"via": "east"}), &["via: must be a provider or a resource itself"]),
        (json!({"via": "${ours}"}), &["via: ours belongs to the package ready, but the function belongs to cloud"]),
        (
            json!({"interval": "0", "readyConditions": [{"healthy": true}, {"status": ""}]}),
            &["interval: must be longer than zero", "[0].healthy: works only on", "[1].status: must not be empty"],
        ),
    ] {
        stack.program["resources"]["it"] = until("a", inputs);
        words.iter().fold(stack.preview().fails(), |run, words| run.says(words));
    }
}

#[test]
fn a_mistake_that_only_the_provider_sees_fails_at_once() {
    needs!("kubernetes");
    let mut stack = stack(json!({"it": until("a", json!({"function": "cloud:index:getThing"}))}));
    stack.set_thing("a", json!({}));
    let advice = format!("function: its provider does not have it. Many providers spell it {GET_THING}.");
    stack.up().fails().says(&advice).says("never heard of cloud:index:getThing");
    stack.change_inputs("it", json!({"function": GET_THING, "args": {"nam": "a"}}));
    stack.up().fails().says("args.name: is missing");
    stack.change_inputs("it", json!({"args": {"name": "a"}, "reveal": ["adress"]}));
    stack.up().ok().says("reveal: the result has no key \"adress\"");
}
