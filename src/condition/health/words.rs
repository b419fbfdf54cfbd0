//! Says in words what a built-in rule has seen, because the user has never read the rule's paths.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A path at the start of a clause, with what stands before and after it.
static PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^|, and |, )(no )?\.?(status|spec)((?:\.\w+|\[[^\]]*\])+)( is | has | = |\b)"));
static SELECTOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[[^\]]*\]"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Z]{2,}s?|[A-Za-z][a-z0-9]*"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("our own pattern is valid")
}

pub fn in_words(fact: &str) -> String {
    let spelled = PATH.replace_all(fact, |found: &Captures| {
        let keys = SELECTOR.replace_all(&found[4], "");
        let words = WORD.find_iter(&keys).map(|word| word.as_str().to_lowercase()).collect::<Vec<_>>().join(" ");
        let (before, after) = (&found[1], found[5].replace('=', "is"));
        match (found.get(2), &found[3]) {
            (Some(_), _) => format!("{before}no {words}{after}"),
            (None, "spec") => format!("{before}the spec's {words}{after}"),
            (None, _) => format!("{before}the {words}{after}"),
        }
    });
    let mut clauses = Vec::from_iter(spelled.split(", and "));
    clauses.dedup();
    clauses.join(", and ")
}
