//! Tells whether a status was written before the change that we wait for.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::compare::number;

/// What [`staleness`] says, as a clause of a fact.
static STALENESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(, but |: )?(the status is stale: its observedGeneration [^)]*\))").expect("our own pattern is valid")
});

/// A string that is no number, such as a hash, counts as not reported.
fn observed_generation(holder: &Json) -> Option<i64> {
    number(&holder["observedGeneration"])?.as_f64().map(|generation| generation as i64)
}

pub(super) fn entries(object: &Json) -> impl Iterator<Item = &Json> {
    object["status"]["conditions"].as_array().into_iter().flatten()
}

/// The generation that the status speaks for, or that `entry` among its conditions does: the older, if both say.
fn reported(object: &Json, entry: Option<&Json>) -> Option<i64> {
    let own = [observed_generation(&object["status"]), entry.and_then(observed_generation)];
    own.into_iter().flatten().min().or_else(|| entries(object).filter_map(observed_generation).max())
}

pub fn reports_generation(object: &Json) -> bool {
    reported(object, None).is_some()
}

/// Says why, if the status is older than generation `required`.
pub(super) fn staleness(object: &Json, entry: Option<&Json>, required: Option<i64>) -> Option<String> {
    let (required, reported) = (required?, reported(object, entry)?);
    (reported < required).then(|| {
        format!(
            "the status is stale: its observedGeneration is {reported} and the object's generation is {required} \
             (ignoreObservedGeneration turns this check off)"
        )
    })
}

pub(super) fn staleness_in(fact: &str) -> Option<&str> {
    Some(STALENESS.captures(fact)?.get(2)?.as_str())
}

/// The rest of a fact, if it says that the status is stale.
pub(super) fn without_staleness(fact: &str) -> Option<String> {
    let rest = STALENESS.is_match(fact).then(|| STALENESS.replace_all(fact, ""))?;
    Some(Vec::from_iter(rest.split("; ").filter(|clause| !clause.is_empty())).join("; "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_empty_clause_is_left_where_the_staleness_stood() {
        let stale = staleness(&json!({"status": {"observedGeneration": 1}}), None, Some(2)).unwrap();
        assert_eq!(without_staleness(&format!("{stale}; Available is False")).unwrap(), "Available is False");
    }
}
