//! The condition `status`, which on a function's result tests `status` itself and not `status.phase`.

use crate::pulumi::{Path, Value};

const LISTS: [&str; 4] = ["readyConditions", "failConditions", "anyOf", "allOf"];

/// Spells each such condition in these inputs as a path. A mistaken one stays, so that its error is about what was written.
pub fn spell_as_paths(holder: &mut Value) {
    for list in LISTS {
        for index in 0..holder.field(list).map_or(0, |list| list.items().len()) {
            let Some(condition) = holder.get_mut(&Path::of(&[list]).index(index)) else { continue };
            spell_as_paths(condition);
            if let Some(pattern) = pattern_of(condition) {
                condition.remove(&Path::of(&["status"]));
                condition.set(&Path::of(&["jsonPath"]), ".status".into());
                condition.set(&Path::of(&["matches"]), pattern);
            }
        }
    }
}

fn pattern_of(condition: &Value) -> Option<Value> {
    // In C#, merely reading a list property makes it an empty list.
    let is_alone = condition.entries().all(|(key, field)| key == "status" || *field == Value::List(Vec::new()));
    let status = condition.field("status").filter(|_| is_alone)?;
    let word = status.as_str().filter(|word| !word.trim().is_empty())?;
    let mut pattern = Value::String(format!("(?i){}", regex::escape(word)));
    pattern.conceal_like(status);
    Some(pattern)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_status_that_stands_alone_becomes_a_path() {
        let others = [json!({"type": "Ready", "status": "False"}), json!({"status": ""})];
        let with = |first| json!({"failConditions": [{"anyOf": [first, others[0], others[1]]}]});
        let mut inputs = Value::from(with(json!({"status": "a.b"})));
        spell_as_paths(&mut inputs);
        assert_eq!(inputs.to_json(), with(json!({"jsonPath": ".status", "matches": r"(?i)a\.b"})));
    }
}
