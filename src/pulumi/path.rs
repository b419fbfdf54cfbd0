//! Property paths, spelled as the engine spells them: `a.b[0]`, `config["user.note"]`.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Segment {
    Key(String),
    Index(usize),
}

/// The way from a property bag to a value inside it. The default is the bag itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Path(Vec<Segment>);

impl Path {
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| Segment::Key((*key).to_owned())).collect())
    }

    pub fn key(&self, key: &str) -> Self {
        self.join(&[Segment::Key(key.to_owned())])
    }

    pub fn index(&self, index: usize) -> Self {
        self.join(&[Segment::Index(index)])
    }

    pub fn join(&self, rest: &[Segment]) -> Self {
        Self([&self.0, rest].concat())
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The top-level property that the path leads into.
    pub fn root(&self) -> Option<&str> {
        match self.0.first() {
            Some(Segment::Key(key)) => Some(key),
            _ => None,
        }
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// Whether one of the two is at or under the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    /// The part of the path that stays valid when a server reorders lists.
    pub fn up_to_first_list(&self) -> Self {
        Self(self.0.iter().take_while(|segment| matches!(segment, Segment::Key(_))).cloned().collect())
    }

    /// Whether the path is at or under `pattern`, in which the key `*` stands for any key or index.
    pub fn is_covered_by(&self, pattern: &Self) -> bool {
        let matches =
            |(own, wanted): (&Segment, &Segment)| own == wanted || matches!(wanted, Segment::Key(k) if k == "*");
        pattern.0.len() <= self.0.len() && self.0.iter().zip(&pattern.0).all(matches)
    }

    pub fn is_covered_by_any(&self, patterns: &[Self]) -> bool {
        patterns.iter().any(|pattern| self.is_covered_by(pattern))
    }

    pub fn parse(mut text: &str) -> Option<Self> {
        let mut segments = Vec::new();
        while !text.is_empty() {
            let (segment, rest) = if let Some(quoted) = text.strip_prefix("[\"") {
                let end = quoted.match_indices("\"]").map(|(at, _)| at).find(|at| !quoted[..*at].ends_with('\\'))?;
                (Segment::Key(quoted[..end].replace("\\\"", "\"")), &quoted[end + 2..])
            } else if let Some(bracketed) = text.strip_prefix('[') {
                match bracketed.split_once(']')? {
                    ("*", rest) => (Segment::Key("*".to_owned()), rest),
                    (index, rest) => (Segment::Index(index.parse().ok()?), rest),
                }
            } else {
                let (key, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
                (Segment::Key(key.to_owned()), rest)
            };
            segments.push(segment);
            text = rest.strip_prefix('.').unwrap_or(rest);
        }
        Some(Self(segments))
    }

    /// The longest start of the path that the engine can parse: its syntax cannot escape a backslash.
    pub fn spellable(&self) -> Self {
        let can_spell = |segment: &&Segment| !matches!(segment, Segment::Key(key) if key.ends_with('\\'));
        Self(self.0.iter().take_while(can_spell).cloned().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(out, "[{index}]")?,
                Segment::Key(key) if !is_plain(key) => write!(out, "[\"{}\"]", key.replace('"', "\\\""))?,
                Segment::Key(key) if position == 0 => write!(out, "{key}")?,
                Segment::Key(key) => write!(out, ".{key}")?,
            }
        }
        Ok(())
    }
}

fn is_plain(key: &str) -> bool {
    key.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && key.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn keys_that_are_not_plain_are_quoted() {
        assert_eq!(Path::of(&["config", "user.note"]).to_string(), r#"config["user.note"]"#);
        assert_eq!(Path::of(&["a", "b"]).index(2).key("c").to_string(), "a.b[2].c");
    }

    #[test]
    fn a_star_covers_any_key_or_index() {
        let pattern = Path::parse("spec.ports[*].port").unwrap();
        assert!(Path::of(&["spec", "ports"]).index(3).key("port").is_covered_by(&pattern));
        assert!(!Path::of(&["spec", "ports"]).index(3).key("name").is_covered_by(&pattern));
        assert!(!Path::of(&["spec", "ports"]).is_covered_by(&pattern));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_spellable_path_parses_back(segments in prop::collection::vec(prop_oneof![
            r#"[a-c.\[\]"\\ é]{0,5}"#.prop_map(Segment::Key),
            (0..99usize).prop_map(Segment::Index),
        ], 0..5)) {
            let path = Path(segments).spellable();
            prop_assert_eq!(Path::parse(&path.to_string()), Some(path));
        }
    }
}
