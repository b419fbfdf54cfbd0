use super::*;

fn finding(expression: &str, object: &Json) -> Finding {
    judge(json!([{"cel": expression}]), json!([]), object).conditions.remove(0)
}

#[test]
fn expressions_as_written_for_flux_work() {
    let conditions = json!([{"type": "Ready", "status": "True", "observedGeneration": 2}]);
    let object = json!({"metadata": {"generation": 2}, "spec": {"size": 3, "zones": ["a"]}, "status": {"ready": 3, "conditions": conditions}});
    for (expression, expected) in [
        ("status.ready >= spec.size", true),
        ("self.status.ready - 1 >= spec.size", false),
        ("status.ready == 3.0 && status.ready > 2.5", true),
        (
            "status.conditions.filter(e, e.type == 'Ready').all(e, e.observedGeneration == metadata.generation && e.status == 'True')",
            true,
        ),
        ("status.conditions.exists(e, e.type == 'Stalled')", false),
        ("has(status.ready) && !has(status.error)", true),
        ("status.?phase.orValue('Up').lowerAscii().matches('^u')", true),
        ("sets.contains(['a', 'b'], spec.zones) && !sets.intersects(['c'], spec.zones)", true),
        ("string(base64.decode('YQ==')) in spec.zones", true),
        ("timestamp('2026-01-01T00:00:00Z') + duration('1h') > timestamp('2026-01-01T00:00:00Z')", true),
    ] {
        let found = finding(expression, &object);
        assert_eq!((found.verdict == Verdict::Ready, found.seen.contains("an error")), (expected, false), "{found:?}");
    }
    assert_eq!(finding("status.ready > spec.size", &object).seen, "status.ready = 3, spec.size = 3");
}

#[test]
fn what_is_missing_or_stale_means_not_yet() {
    let stale = json!({"metadata": {"generation": 2}, "status": {"conditions": [{"type": "Ready", "observedGeneration": 1}, {"observedGeneration": 2}]}});
    for (expression, object, seen) in [
        ("status.ready > 0", json!({"status": {"other": 1}}), "no key ready"),
        ("data.key == 'a'", json!({}), "no key data"),
        ("!has(status.error)", json!({"status": {}}), "no status yet"),
        ("!self.?status.?error.hasValue()", json!({}), "no status yet"),
        ("status.ready", json!({"status": {"ready": 1}}), "neither true nor false"),
        ("status.conditions.exists(c, c.type == 'Ready')", stale, "the status is stale"),
    ] {
        let found = finding(expression, &object);
        assert!(found.verdict == Verdict::Pending && found.seen.contains(seen), "{found:?}");
    }
}

#[test]
fn mistakes_are_found_when_it_is_compiled() {
    for (expression, cause) in [
        ("status.ready >=", "not valid CEL, at line 1"),
        ("status.phase = 'Up'", "not valid CEL"),
        ("status.phase.startWith('U')", "no function \"startWith\""),
        ("status.phase.matches('(')", "not a valid regular expression"),
        ("'Ready'", "must give true or false"),
        ("spec.a.replace('', spec.a) == ''", "must be a literal"),
        (&format!("{}true{}", "(".repeat(1000), ")".repeat(1000)), "not valid CEL"),
    ] {
        let compile =
            || compile_with(Vocabulary::OPEN, &Marks::default(), json!([{"cel": expression}]), json!([])).1.concat();
        // As much stack as the provider gives its threads.
        let found = std::thread::scope(|scope| {
            std::thread::Builder::new().stack_size(crate::STACK_BYTES).spawn_scoped(scope, compile).unwrap().join()
        });
        assert!(
            found.as_ref().unwrap().starts_with("ready[0].cel: ") && found.as_ref().unwrap().contains(cause),
            "{found:?}"
        );
    }
}

#[test]
fn a_runaway_loop_fails_the_wait_and_a_long_list_does_not() {
    let object = json!({"spec": {"list": (0..2000).collect::<Vec<_>>()}});
    assert_eq!(finding("spec.list.all(a, a >= 0)", &object).verdict, Verdict::Ready);
    let cubic = "spec.list.all(a, spec.list.all(b, spec.list.all(c, true))) || true";
    let doubling = format!("['x']{}.size() > 0", ".map(a, a + a + a + a)".repeat(20));
    for expression in [cubic, &doubling] {
        assert_eq!(finding(expression, &object).verdict, Verdict::Failed, "{expression}");
    }
}
