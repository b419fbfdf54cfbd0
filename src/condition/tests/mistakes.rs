use super::*;

fn mistakes(conditions: Json) -> Vec<String> {
    compile_with(Vocabulary::default(), &Marks::default(), conditions, json!([])).1
}

#[test]
fn each_mistake_names_its_path_and_cause() {
    for (condition, expected) in [
        (json!({}), "ready[0]: is empty"),
        (json!({"type": "Ready", "jsonPath": ".a"}), "ready[0]: a condition takes exactly one form"),
        (json!({"status": "Up", "anyOf": [{"type": "A"}]}), "ready[0]: a condition takes exactly one form"),
        (json!({"status": "true"}), "ready[0]: type is missing"),
        (json!({"type": ""}), "ready[0].type: must not be empty"),
        (json!({"type": "Ready", "equals": 1}), "ready[0].equals: goes only with jsonPath"),
        (json!({"status": "Up", "reason": "x"}), "ready[0].reason: goes only with type"),
        (json!({"jsonPath": ""}), "ready[0].jsonPath: not a valid JSONPath"),
        (json!({"jsonPath": ".a", "equals": 1, "atLeast": 1}), "ready[0]: a condition takes one operator"),
        (json!({"jsonPath": ".a", "equals": null}), "ready[0].equals: must not be null"),
        (json!({"jsonPath": ".a", "oneOf": []}), "ready[0].oneOf: is empty"),
        (json!({"jsonPath": ".a", "atLeast": 2, "atMost": 1}), "ready[0].atLeast: is greater than atMost"),
        (json!({"jsonPath": ".a", "matches": "a)|(b"}), "ready[0].matches: not a valid regular expression"),
        (json!({"jsonPath": ".a", "matches": "(a{999}){999}"}), "ready[0].matches: the regular expression is too"),
        (json!({"jsonPath": ".a".repeat(2049)}), "ready[0].jsonPath: is longer than 4096 bytes"),
        (json!({"type": "Ready=True"}), "ready[0].type: give only the type here"),
        (
            json!({"jsonPath": ".Status.phase"}),
            "ready[0].jsonPath: there is no key \"Status\"; did you mean \"status\"?",
        ),
        (json!({"cel": "staus.phase == 'Up'"}), "ready[0].cel: there is no key \"staus\""),
        (json!({"allOf": []}), "ready[0].allOf: must hold at least one"),
        (json!({"anyOf": [{"type": "A"}, {"jsonPath": "["}]}), "ready[0].anyOf[1].jsonPath: not a valid"),
    ] {
        let found = mistakes(json!([condition]));
        assert!(matches!(&found[..], [only] if only.starts_with(expected)), "{condition}: {found:?}");
    }
}

#[test]
fn an_empty_text_to_look_for_is_a_mistake() {
    let vocabulary = Vocabulary { own_forms: &["http"], ..Vocabulary::OPEN };
    let conditions = json!([{"http": {"port": 80, "contains": ""}}]);
    let (_, found) = compile_with(vocabulary, &Marks::default(), conditions, json!([]));
    assert_eq!(found, ["ready[0].http.contains: is empty, so any body would pass"]);
}

#[test]
fn the_limits_are_exact() {
    let nested = |levels| (1..levels).fold(json!({"type": "A"}), |inner, _| json!({"anyOf": [inner]}));
    assert_eq!(mistakes(json!([nested(16)])).len(), 0);
    assert!(mistakes(json!([nested(17)]))[0].ends_with("at most 16 levels deep"));
    assert_eq!(mistakes(json!(vec![json!({"type": "A"}); 256])).len(), 0);
    let too_many = mistakes(json!(vec![json!({"type": "A"}); 300]));
    assert_eq!(too_many, ["ready[256]: a resource may have at most 256 conditions"]);
}

#[test]
fn a_closed_vocabulary_names_the_valid_words() {
    let vocabulary =
        Vocabulary { types: &["Ready", "IPv4"], phases: &["Running"], roots: &["status"], ..Vocabulary::default() };
    let conditions = json!([{"type": "ipv4"}, {"type": "IPv5"}, {"status": "Up"}, {"jsonPath": ".state.up"}, {"cel": "status.all.exists(one, one.up)"}]);
    let expected = [
        "ready[1].type: \"IPv5\" is not known here; the valid ones are Ready, IPv4",
        "ready[2].status: \"Up\" is not known here; the valid ones are Running",
        "ready[3].jsonPath: there is no key \"state\" here, only status",
    ];
    assert_eq!(compile_with(vocabulary, &Marks::default(), conditions, json!([])).1, expected);
}

#[test]
fn what_is_not_known_yet_is_no_mistake_and_hides_none() {
    let marks = Marks { unknown: &["ready[0]", "ready[1].type", "ready[2].equals"], ..Marks::default() };
    let conditions = json!([null, {"type": null, "status": "True"}, {"jsonPath": "[", "equals": null}]);
    let (_, found) = compile_with(Vocabulary::default(), &marks, conditions, json!([]));
    assert!(matches!(&found[..], [only] if only.starts_with("ready[2].jsonPath")), "{found:?}");
}

#[test]
fn an_empty_list_beside_another_form_or_operator_is_ignored() {
    let object = json!({"a": 1, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    for (mut condition, expected) in [
        (json!({"type": "Ready"}), true),
        (json!({"type": "Synced"}), false),
        (json!({"jsonPath": ".a", "equals": 1}), true),
        (json!({"jsonPath": ".a", "equals": 2}), false),
        (json!({"allOf": [{"type": "Synced"}]}), false),
    ] {
        for key in ["anyOf", "allOf", "command", "oneOf"] {
            condition.as_object_mut().unwrap().entry(key).or_insert(json!([]));
        }
        assert_eq!(holds(&condition, &object), expected, "{condition}");
    }
    assert!(mistakes(json!([{"jsonPath": ".a", "oneOf": [], "anyOf": []}]))[0].starts_with("ready[0].oneOf: is empty"));
    assert_eq!(mistakes(json!([{"anyOf": [], "allOf": []}])).len(), 1);
}

#[test]
fn only_a_single_list_in_one_of_is_warned_of() {
    let warnings =
        |operands| criteria(json!([{"anyOf": [{"jsonPath": ".a", "oneOf": operands}]}]), json!([])).ready[0].warnings();
    assert!(warnings(json!([["a", "b"]]))[0].starts_with("ready[0].anyOf[0].oneOf: its only item is a list"));
    assert_eq!(warnings(json!(["a", "b"])), [""; 0]);
    assert_eq!(warnings(json!([["a"], ["b"]])), [""; 0]);
}
