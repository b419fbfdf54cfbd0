//! Names for resources whose program gives none.

use sha2::{Digest, Sha256};

const SUFFIX_DIGITS: usize = 7;

/// What a server accepts as a name, beyond letters, digits and hyphens.
pub struct NameRules {
    pub max_length: usize,
    pub lowercase: bool,
}

/// Where a name comes from, by the stack's `pulumi:autonaming` setting.
pub enum NameSource {
    /// Pulumi's default: the logical name and a random suffix.
    Random {
        logical_name: String,
        seed: Vec<u8>,
    },
    Proposed(String),
    Enforced(String),
    Disabled,
}

impl NameSource {
    /// Whether both are random names for one logical name.
    pub fn differ_only_by_chance(a: &str, b: &str) -> bool {
        let is_suffix = |text: &str| text.len() == SUFFIX_DIGITS && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        let parts = a.rsplit_once('-').zip(b.rsplit_once('-'));
        parts.is_some_and(|(a, b)| a.0 == b.0 && is_suffix(a.1) && is_suffix(b.1))
    }

    /// Gives nothing if auto-naming is off. An enforced name is not adjusted, so the resource may refuse it.
    pub fn generate(&self, rules: &NameRules) -> Option<String> {
        match self {
            Self::Random { logical_name, seed } => {
                let digest = Sha256::digest(seed);
                let suffix: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
                let stem = fit(logical_name, rules, rules.max_length - SUFFIX_DIGITS - 1);
                Some(format!("{stem}-{}", &suffix[..SUFFIX_DIGITS]))
            }
            // The end of a pattern tends to hold what makes it unique, so a long one is refused, not cut.
            Self::Proposed(name) => Some(fit(name, rules, usize::MAX)),
            Self::Enforced(name) => Some(name.clone()),
            Self::Disabled => None,
        }
    }
}

fn fit(name: &str, rules: &NameRules, max_length: usize) -> String {
    let words: Vec<_> = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let mut name = words.join("-");
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name.insert(0, 'r');
    }
    name.truncate(max_length);
    if rules.lowercase {
        name.make_ascii_lowercase();
    }
    name.trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_logical_name_gives_a_valid_name() {
        let rules = NameRules { max_length: 15, lowercase: true };
        for (logical_name, stem) in [("web", "web"), ("My_App.1", "my-app"), ("日本", "r"), ("1st", "r1st")] {
            let name = NameSource::Random { logical_name: logical_name.to_owned(), seed: vec![1] }.generate(&rules);
            assert_eq!(name.unwrap(), format!("{stem}-4bf5122"));
        }
    }
}
