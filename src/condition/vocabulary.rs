//! What a back end tells the compiler about its snapshots.

/// The words that a back end's snapshots can hold. An empty list allows any.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vocabulary {
    pub types: &'static [&'static str],
    pub phases: &'static [&'static str],
    /// Pairs of a phase and one that it implies.
    pub implied_phases: &'static [(&'static str, &'static str)],
    /// The forms that only some back ends have, by their keys.
    pub own_forms: &'static [&'static str],
    /// The snapshot's top-level keys.
    pub roots: &'static [&'static str],
    /// The snapshots have neither a phase nor conditions, so only paths and expressions can test them.
    pub is_plain_data: bool,
    /// The snapshots are any other provider's, so a key such as `states` need not be a typo.
    pub has_any_keys: bool,
}

impl Vocabulary {
    pub const OPEN: Self = Self {
        types: &[],
        phases: &[],
        implied_phases: &[],
        own_forms: &[],
        roots: &[],
        is_plain_data: false,
        has_any_keys: false,
    };

    /// A fail condition on a misspelt key would never hold, and nobody would notice.
    pub(super) fn check_root(&self, root: Option<&str>) -> Result<(), String> {
        let Some(root) = root.filter(|_| !self.has_any_keys) else { return Ok(()) };
        let is_typo_of = |usual: &&str| *usual != root && strsim::damerau_levenshtein(&root.to_lowercase(), usual) <= 1;
        match ["status", "metadata"].into_iter().find(is_typo_of) {
            Some(usual) => Err(format!("there is no key \"{root}\"; did you mean \"{usual}\"?")),
            None if self.roots.is_empty() || self.roots.contains(&root) => Ok(()),
            None => Err(format!("there is no key \"{root}\" here, only {}", self.roots.join(", "))),
        }
    }
}
