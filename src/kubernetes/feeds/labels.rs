//! Label selectors, for picking a wait's objects out of a shared watch. The server has already accepted each.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let test = r"(?<operator>==|=|!=)\s*(?<value>[\w.-]*)|\s(?<set>in|notin)\s*\((?<values>[\w.,\s-]*)\)";
    let pattern = format!(r"(?-u)^\s*(?<not>!)?\s*(?<key>[\w./-]+)\s*(?:{test})?\s*(?:,|$)");
    Regex::new(&pattern).expect("our own pattern is valid")
});

pub type Labels = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone)]
struct Requirement {
    key: String,
    /// None if any value will do.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    /// Gives nothing for what only the server understands, such as `replicas>1`.
    pub fn parse(mut text: &str) -> Option<Self> {
        let mut requirements = Vec::new();
        while !text.is_empty() {
            let found = REQUIREMENT.captures(text)?;
            let part = |name| found.name(name).map(|part| part.as_str());
            let values = part("value").or(part("values"));
            requirements.push(Requirement {
                key: found["key"].to_owned(),
                values: values.map(|values| values.split(',').map(|value| value.trim().to_owned()).collect()),
                is_negated: part("not").is_some() || part("operator") == Some("!=") || part("set") == Some("notin"),
            });
            text = &text[found[0].len()..];
        }
        Some(Self(requirements))
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|Requirement { key, values, is_negated }| {
            let has_it = labels.get(key).is_some_and(|own| values.as_ref().is_none_or(|values| values.contains(own)));
            has_it != *is_negated
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_selects_as_on_the_server() {
        let labels = [("app", "web"), ("example.com/tier", ""), ("in", "1.0")];
        let labels = Labels::from(labels.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let matches = |text| Selector::parse(text).map(|selector| selector.matches(&labels));
        for text in [
            "app",
            "app == web",
            "app!=db,!gone",
            "gone!=x",
            "app in (db, web), in",
            "gone notin (x)",
            "example.com/tier=",
        ] {
            assert_eq!(matches(text), Some(true), "{text}");
        }
        for text in ["gone", "!app", "app=db", "app=", "app=web,in notin(1.0)", "gone in (x)", "app!=web"] {
            assert_eq!(matches(text), Some(false), "{text}");
        }
        assert_eq!(matches("app=web,in>0"), None);
    }
}
