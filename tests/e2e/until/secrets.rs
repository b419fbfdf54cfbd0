use super::*;

/// A secret as a provider sends it.
fn marked(text: &str) -> Json {
    json!({"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": text})
}

#[test]
fn only_what_is_revealed_or_tested_is_seen() {
    needs!("kubernetes");
    let conditions = json!([{"jsonPath": ".token", "matches": ".*2"}, {"status": "UP"}]);
    let mut stack = stack(json!({
        "whole": until("a", json!({})),
        "part": until("a", json!({"reveal": ["address", "token"], "readyConditions": conditions, "interval": "100ms"})),
        "asked": until("", json!({"args": {"name": secret("tracer-name")}, "reveal": ["address"], "interval": "100ms"})),
    }));
    stack.program["outputs"] =
        json!({"whole": "${whole.result}", "part": "${part.result.password}", "asked": "${asked.result.address}"});
    let result =
        |token| json!({"status": "UP", "address": "plain", "password": "tracer-password", "token": marked(token)});
    stack.set_thing("a", result("tracer-token-1"));
    let mut up = stack.start(&["up", "--yes", "--diff"]);
    up.until_it_says("couldn't find [secret] in").until_it_says(".token is \"[secret]\"");
    stack.set_thing("a", result("tracer-token-2"));
    stack.set_thing("tracer-name", json!({"address": "tracer-address"}));
    up.finish().ok().never_says("tracer").says("reveal: token stays secret").says("reveal: address stays secret");
    stack.stored().never_says("tracer");
    assert_eq!(stack.outputs("part")["result"]["address"], "plain");
    assert_eq!(stack.outputs("part")["revealed"], json!({"address": "plain"}));
    let exported = stack.exported();
    assert_eq!([&exported["whole"]["password"], &exported["part"]], ["tracer-password"; 2]);
    assert_eq!(exported["asked"], "tracer-address");

    stack.inputs("part")["reveal"] = json!(["region"]);
    stack.up().ok().never_says("tracer");
    stack.stored().never_says("plain\"").never_says("tracer");
}
