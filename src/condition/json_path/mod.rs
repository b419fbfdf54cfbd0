//! RFC 9535 paths, and the spellings that people paste from kubectl.

mod members;
mod shape;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value as Json;

use self::members::member_queries;
use self::shape::{QUOTED, Shape, pattern, visit};
use super::cost;
use super::freshness::entries;

/// Quoted text and numbers come first, so that what is inside them is not taken for a name.
static KUBECTL_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?<quoted>{QUOTED})|[0-9]+\.[0-9]+[eE]-[0-9]+|(?<dots>\.\.?)(?<name>\w(?:[\w/-]|\\\.)*)|(?<first>\[\])"
    ))
});
static ROOT_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\$(?:\.(\w+)|\['([^'\\]*)'\]|\["([^"\\]*)"\])"#));
/// One key, or one selector of members that has no brackets inside.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r#"^(?:\.(\w+)|\['([^'\\]*)'\]|\["([^"\\]*)"\]|\.\*|\[[*?\d:-](?:{QUOTED}|[^\[\]'"])*\])"#))
});

#[derive(Clone, Debug)]
pub struct JsonPath {
    written: String,
    query: serde_json_path::JsonPath,
    /// The starts of the path that select the members of a list or an object, and that the path goes on from.
    members: Vec<serde_json_path::JsonPath>,
    root_key: Option<String>,
    shape: Shape,
}

/// One value that a path leads to.
pub(super) struct Match<'a> {
    pub value: &'a Json,
    /// The entry of `status.conditions` that the value is, or is part of.
    pub entry: Option<&'a Json>,
}

impl JsonPath {
    pub fn parse(written: &str) -> Result<Self, String> {
        let standard = to_standard(written);
        let shape = Shape::of(&standard)?;
        let query = serde_json_path::JsonPath::parse(&standard).map_err(|error| explain(&standard, &error))?;
        let root_key = ROOT_KEY.captures(&standard).map(|found| found.extract::<1>().1[0].to_owned());
        Ok(Self { written: written.trim().to_owned(), query, members: member_queries(&standard)?, root_key, shape })
    }

    /// Gives nothing if that would be too much work.
    pub fn values<'a>(&self, object: &'a Json) -> Option<Vec<&'a Json>> {
        cost::metered(|| self.matches(object).iter().map(|found| found.value).collect())
    }

    pub(super) fn matches<'a>(&self, object: &'a Json) -> Vec<Match<'a>> {
        if !cost::pay(self.shape.cost(object)) {
            return Vec::new();
        }
        // By address: the library's own locations would take memory for each level of each match.
        let mut holders = HashMap::new();
        for entry in entries(object) {
            visit(entry, 0, &mut |part, _| holders.extend([(std::ptr::from_ref(part), entry)]));
        }
        let found = self.query.query(object).all().into_iter();
        found.map(|value| Match { value, entry: holders.get(&std::ptr::from_ref(value)).copied() }).collect()
    }

    /// How many of the members that a wildcard, a filter or a slice selects lack what the rest of the path asks for.
    pub(super) fn members_without_a_match(&self, object: &Json, found: &[Match]) -> usize {
        let found: HashSet<_> = found.iter().map(|found| std::ptr::from_ref(found.value)).collect();
        let lacks_match = |member: &&Json| {
            let mut has_match = false;
            visit(member, 0, &mut |part, _| has_match |= found.contains(&std::ptr::from_ref(part)));
            !has_match
        };
        let affordable = self.members.iter().filter(|_| cost::pay(self.shape.cost(object)));
        affordable.map(|members| members.query(object).all().into_iter().filter(lacks_match).count()).max().unwrap_or(0)
    }

    /// Its keys, with None for each selector of members, for as long as it consists of only those.
    pub(super) fn leading_keys(&self) -> Vec<Option<String>> {
        let (standard, mut keys) = (to_standard(&self.written), Vec::new());
        let mut rest = &standard[1..];
        while let Some(step) = STEP.captures(rest) {
            keys.push(step.iter().skip(1).flatten().next().map(|key| key.as_str().to_owned()));
            rest = &rest[step[0].len()..];
        }
        keys
    }

    pub(super) fn root_key(&self) -> Option<&str> {
        self.root_key.as_deref()
    }

    /// True also for a path that starts with a wildcard or `..`.
    pub(super) fn may_read(&self, key: &str) -> bool {
        self.root_key.as_deref().is_none_or(|root| root == key)
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.written)
    }
}

/// Leaves the meaning of a standard path as it is.
fn to_standard(written: &str) -> String {
    let bare = written.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).map_or(written, str::trim);
    let rooted = match bare.chars().next() {
        Some('$') => bare.to_owned(),
        Some('.' | '[') => format!("${}", bare.trim_end()),
        _ => format!("$.{}", bare.trim_end()),
    };
    let rewrite = |token: &Captures| match (token.name("quoted"), token.name("name").map(|name| name.as_str())) {
        (Some(quoted), _) => unescape_dots(quoted.as_str()),
        (_, Some(name)) if name.contains(['-', '/', '\\']) => {
            format!("{}['{}']", if &token["dots"] == ".." { ".." } else { "" }, unescape_dots(name))
        }
        _ if token.name("first").is_some() => "[0]".to_owned(),
        _ => token[0].to_owned(),
    };
    KUBECTL_TOKEN.replace_all(&rooted, rewrite).into_owned()
}

fn unescape_dots(text: &str) -> String {
    text.split(r"\\").map(|part| part.replace(r"\.", ".")).collect::<Vec<_>>().join(r"\\")
}

fn explain(path: &str, error: &serde_json_path::ParseError) -> String {
    let rest = path.get(error.position()..).unwrap_or_default();
    let after_brackets = path.rsplit(']').next().unwrap_or_default();
    if after_brackets.contains(['=', '<', '>']) && path.matches('[').count() == path.matches(']').count() {
        return "not a valid JSONPath: give only the path here, and the value in equals or another operator".to_owned();
    }
    let cause = match error.message() {
        _ if path.matches('[').count() > path.matches(']').count() => "a \"[\" is not closed",
        "parser error" => "unexpected text",
        message => message,
    };
    if rest.is_empty() {
        format!("not a valid JSONPath: {cause} at its end")
    } else {
        format!("not a valid JSONPath: {cause} at `{rest}`")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn kubectl_spellings_find_the_value() {
        let object = json!({"a": {"b": 1, "my-key": 1, "app.io/name": 1, "list": [{"n": 1, "x-y": 0.0015}, {"n": 2}]}});
        for path in [
            "$.a.b",
            ".a.b",
            "a.b",
            "{.a.b}",
            "{a.b}",
            "{$.a.b}",
            "{ .a.b }",
            "['a'].b",
            ".a.my-key",
            "..my-key",
            r".a.app\.io/name",
            r".a['app\.io/name']",
            ".a['app.io/name']",
            r#".a["app.io/name"]"#,
            ".a.list[].n",
            "{.a.list[?(@.x-y==1.5e-3)].n}",
            ".a.list[?@.n != 2 && @.n <= 1].n",
        ] {
            assert_eq!(JsonPath::parse(path).unwrap().values(&object).unwrap(), [&json!(1)], "{path}");
        }
    }

    #[test]
    fn mistakes_are_explained() {
        for (path, cause) in [
            (".status.conditions[", "is not closed"),
            ("{.status.phase}=Running", "give only the path"),
            (".status.ready >= 3", "give only the path"),
            (".status phase", "at ` phase`"),
            (&format!("${}{}", "[?@".repeat(30), "]".repeat(30)), "more than 6 brackets"),
            (&format!("$[?{}@{}]", "(".repeat(2000), ")".repeat(2000)), "more than 16 parentheses"),
            ("$..*..*..*..*", "more than 3 times"),
            (&"[*,*]".repeat(30), "more than 1024 ways"),
            ("$[?match(@.a, '(a{999}){999}')]", "too complex"),
        ] {
            let error = JsonPath::parse(path).unwrap_err();
            assert!(error.contains(cause), "{path}: {error}");
        }
    }
}
