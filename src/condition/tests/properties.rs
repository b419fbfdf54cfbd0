//! Laws of the judge, on random conditions and objects that are drawn from the same few words so that they meet.

use proptest::prelude::*;

use super::*;

fn word() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&["Up", "True", "type", "status", "phase", "conditions", "observedGeneration"][..])
}

fn odd_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        (0..3).prop_map(Json::from),
        word().prop_map(Json::from)
    ];
    leaf.prop_recursive(3, 16, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Json::from),
            prop::collection::btree_map(word(), inner, 0..4).prop_map(|fields| json!(fields)),
        ]
    })
}

fn object() -> impl Strategy<Value = Json> {
    let regular = (word(), odd_json())
        .prop_map(|(phase, status)| json!({"phase": phase, "conditions": [{"type": "Up", "status": status}]}));
    prop_oneof![regular, odd_json()].prop_map(|status| json!({"status": status}))
}

fn condition() -> impl Strategy<Value = Json> {
    let path = || prop::sample::select(&[".status.phase", ".status.*", ".status.conditions[*].status", "..type"][..]);
    let operand = || odd_json().prop_filter("null is refused", |operand| !operand.is_null());
    let leaf = prop_oneof![
        Just(json!({"type": "Up"})),
        Just(json!({"status": "Up"})),
        (path(), operand()).prop_map(|(path, operand)| json!({"jsonPath": path, "equals": operand})),
        (path(), operand()).prop_map(|(path, operand)| json!({"jsonPath": path, "notEquals": operand})),
        (path(), any::<bool>()).prop_map(|(path, exists)| json!({"jsonPath": path, "exists": exists})),
        (path(), 0..3).prop_map(|(path, least)| json!({"jsonPath": path, "atLeast": least})),
    ];
    leaf.prop_recursive(3, 8, 3, |inner| {
        (prop_oneof![Just("anyOf"), Just("allOf")], prop::collection::vec(inner, 1..3))
            .prop_map(|(group, inner)| json!({group: inner}))
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn groups_are_or_and_and(a in condition(), b in condition(), object in object()) {
        let (holds_a, holds_b) = (holds(&a, &object), holds(&b, &object));
        prop_assert_eq!(holds(&json!({"anyOf": [a, b]}), &object), holds_a || holds_b);
        prop_assert_eq!(holds(&json!({"allOf": [a, b]}), &object), holds_a && holds_b);
        prop_assert_eq!(judge(json!([a, b]), json!([]), &object).verdict == Verdict::Ready, holds_a && holds_b);
    }

    #[test]
    fn what_makes_ready_also_makes_fail(condition in condition(), object in object()) {
        prop_assert_ne!(judge(json!([condition]), json!([condition]), &object).verdict, Verdict::Ready);
    }

    #[test]
    fn a_missing_or_stale_status_is_always_pending(condition in condition(), object in object()) {
        let mut status = object["status"].as_object().cloned().unwrap_or_default();
        status.insert("observedGeneration".to_owned(), json!(4));
        for object in [json!({"spec": {}}), json!({"metadata": {"generation": 5}, "status": status})] {
            prop_assert_eq!(judge(json!([condition]), json!([condition]), &object).verdict, Verdict::Pending);
        }
    }

    #[test]
    fn equality_is_reflexive_and_symmetric(a in odd_json(), b in odd_json()) {
        prop_assert!(compare::equal(&a, &a));
        prop_assert_eq!(compare::equal(&a, &b), compare::equal(&b, &a));
    }
}
