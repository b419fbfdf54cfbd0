use super::*;

fn provider(region: &str) -> Json {
    json!({"type": "pulumi:providers:cloud", "properties": {"region": region}})
}

#[test]
fn via_outranks_the_option_providers_which_outranks_the_default_provider() {
    needs!("kubernetes");
    let in_west = |resource| with(resource, json!({"options": {"providers": ["${west}"]}}));
    let mut stack = stack(json!({
        "east": provider("east"),
        "west": provider("west"),
        "eastern": with(thing(json!(1)), json!({"options": {"provider": "${east}"}})),
        "plain": thing(json!("by-default")),
        "by-provider": in_west(until("by-provider", json!({"via": "${east}"}))),
        "by-resource": until("by-resource", json!({"via": "${eastern}"})),
        "by-option": in_west(until("by-option", json!({}))),
        "by-default": until("${plain.value}", json!({})),
    }));
    stack.set_config("cloud:region", "north");
    ["by-provider", "by-resource", "by-option", "by-default"].iter().for_each(|name| stack.set_thing(name, json!({})));
    let calls_of_up = |stack: &Stack, flags: &[&str]| {
        stack.pulumi(&[&["up", "--yes"], flags].concat()).ok();
        let mut calls = stack.take_calls();
        calls.sort();
        calls
    };
    let expected = ["by-default in north", "by-option in west", "by-provider in east", "by-resource in east"];
    assert_eq!(calls_of_up(&stack, &["--parallel", "1"]), expected);
    assert_eq!(stack.state().iter().filter(|one| one["type"] == "pulumi:providers:cloud").count(), 3);
    stack.pulumi(&["preview", "--expect-no-changes"]).ok();

    stack.options("by-option")["providers"] = json!(["${east}"]);
    stack.inputs("by-provider")["via"] = json!("${west}");
    let expected = ["by-option in east", "by-provider in west", "by-resource in east"];
    assert_eq!(calls_of_up(&stack, &["--skip-preview", "--replace", "**::eastern"]), expected);
}

#[test]
fn without_default_providers_it_asks_for_via() {
    needs!("kubernetes");
    let mut stack = stack(json!({"it": until("a", json!({}))}));
    stack.set_config("pulumi:disable-default-providers", r#"["cloud"]"#);
    stack.preview().fails().says("function: the package cloud has no default provider, so give a provider in via");
    stack.program["resources"]["east"] = provider("east");
    stack.change_inputs("it", json!({"via": "${east}"}));
    stack.set_thing("a", json!({}));
    stack.up().ok();
}

#[test]
fn a_python_program_passes_on_the_providers_of_a_parent() {
    needs!("kubernetes");
    let source = format!(
        r#"
import pulumi
west = pulumi.ProviderResource("cloud", "west", {{"region": "west"}})
group = pulumi.ComponentResource("shop:index:Group", "group", None, pulumi.ResourceOptions(providers=[west]))
inputs = {{"function": "{GET_THING}", "args": {{"name": "a"}}, "reveal": ["region"], "revealed": None}}
it = pulumi.ComponentResource("ready:index:Until", "a::b", inputs, pulumi.ResourceOptions(parent=group), remote=True)
pulumi.export("region", it.revealed["region"])"#
    );
    let stack = Stack::new(json!({})).with_python(&source).with_cloud();
    stack.set_thing("a", json!({"password": "hunter2"}));
    stack.up().ok().says("region: \"west\"");
}
