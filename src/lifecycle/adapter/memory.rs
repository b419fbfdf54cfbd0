//! What the order of the engine's calls tells one provider process about a run. It does no I/O.
//!
//! - Check comes only for a resource that the program declares, and before its Diff.
//! - A Check without old inputs announces a Create. It is a replacement's if the resource has been checked before.
//! - Before a replacement's Delete, and straight after that Check, the engine probes each dependent with a Diff that
//!   has unknowns and no Check before it.
//!
//! Other providers' calls never come here, and a Delete goes to the provider that the resource had before the run. So
//! what is missing from this memory proves nothing.

use std::collections::{HashMap, HashSet};

use crate::lifecycle::description::{Container, Nesting};
use crate::lifecycle::objections::Prerequisite;
use crate::lifecycle::resource::{DeleteCause, Placement};
use crate::pulumi::{Stored, Urn, Value};

/// `V` validates an announced create.
pub struct Memory<V> {
    /// By URN.
    resources: HashMap<String, Known<V>>,
    /// The create that the last Check announced, and the containers that go if it is a replacement.
    last_announced: Option<(String, Vec<Container>)>,
    /// The containers that are created anew in this run, and so without what was in them.
    renewed: HashSet<Container>,
    /// What `up` would create or change, as far as this preview has come. None until it is known to be a preview.
    previewed: Option<HashSet<Prerequisite>>,
}

struct Known<V> {
    is_declared: bool,
    was_imported: bool,
    /// It has imported its object, and not written to it yet.
    is_importing: bool,
    /// A container may have taken its object along.
    may_be_gone: bool,
    /// The key of the object that a refresh has found, and what that is to others. With `--replace` there is no Diff.
    refreshed: Option<(String, Option<Container>)>,
    diffed: Option<Diffed>,
    /// Until its Create begins.
    validator: Option<V>,
    is_replaced: bool,
    /// The resource for whose replacement the engine deletes this one first.
    deleted_for: Option<String>,
    /// An `onError` hook has the engine retry with the state from before the failure.
    unfinished: Option<Stored>,
}

/// What a declared resource had when it was diffed.
pub struct Diffed {
    pub token: &'static str,
    pub id: String,
    pub placement: Placement,
    pub nesting: Nesting,
    /// The output `__ready`, which is kept only if an input has changed.
    pub private: Option<Value>,
}

/// A create that has been announced, and has not begun.
pub struct PendingCreate<V> {
    pub urn: String,
    pub validator: V,
    /// The outputs of the resource that it replaces, if they are at hand.
    pub replaced: Option<Value>,
}

/// Whether the engine is to delete a dependent before the resource that it replaces.
#[derive(Debug, PartialEq)]
pub enum ProbeAnswer {
    Keep,
    Delete,
    WouldLoseDataWith(Container),
}

impl<V> Default for Memory<V> {
    fn default() -> Self {
        Self { resources: HashMap::new(), last_announced: None, renewed: HashSet::new(), previewed: None }
    }
}

impl<V> Default for Known<V> {
    fn default() -> Self {
        Self {
            is_declared: false,
            was_imported: false,
            is_importing: false,
            may_be_gone: false,
            refreshed: None,
            diffed: None,
            validator: None,
            is_replaced: false,
            deleted_for: None,
            unfinished: None,
        }
    }
}

/// The calls, as they come.
impl<V> Memory<V> {
    fn entry(&mut self, urn: &str) -> &mut Known<V> {
        self.resources.entry(urn.to_owned()).or_default()
    }

    pub fn note_refresh(&mut self, urn: &str, key: String, container: Option<Container>) {
        self.entry(urn).refreshed = Some((key, container));
    }

    pub fn note_import(&mut self, urn: &str) {
        self.entry(urn).was_imported = true;
    }

    pub fn note_check(&mut self, urn: &str) {
        self.entry(urn).is_declared = true;
        self.last_announced = None;
    }

    /// For a Check without old inputs. `container` is what the new object will be to others.
    pub fn announce_create(&mut self, urn: &str, validator: V, container: Option<Container>) {
        let known = self.entry(urn);
        (known.is_replaced, known.is_declared, known.validator) = (known.is_declared, true, Some(validator));
        let refreshed = || known.refreshed.as_ref()?.1.clone();
        let old = known.diffed.as_ref().map_or_else(refreshed, |diffed| diffed.nesting.is.clone());
        // `--replace` tells nothing of the old object, which has the new one's name unless that is automatic.
        let going = Vec::from_iter(old.or(container.clone()));
        self.renewed.extend(going.iter().cloned().chain(container));
        self.last_announced = Some((urn.to_owned(), going));
    }

    pub fn note_diff(&mut self, urn: &str, diffed: Diffed, is_unfinished: bool) {
        // A container whose create has failed may have been renewed in that run, and its contents not yet.
        self.renewed.extend(diffed.nesting.is.clone().filter(|_| is_unfinished));
        let known = self.entry(urn);
        (known.is_importing, known.diffed) = (diffed.placement.import.is_some(), Some(diffed));
    }

    pub fn note_loss(&mut self, urn: &str) {
        self.entry(urn).may_be_gone = true;
    }

    /// A dependent must go first only if it is inside exactly what is being replaced.
    pub fn answer_probe(&mut self, urn: &str, nesting: Nesting) -> ProbeAnswer {
        self.note_loss(urn);
        let Some((cause, going)) = &mut self.last_announced else { return ProbeAnswer::Keep };
        let Some(container) = nesting.inside.into_iter().find(|own| going.contains(own)) else {
            return ProbeAnswer::Keep;
        };
        if nesting.holds_data {
            return ProbeAnswer::WouldLoseDataWith(container);
        }
        going.extend(nesting.is.clone());
        self.renewed.extend(nesting.is);
        let cause = cause.clone();
        self.entry(urn).deleted_for = Some(cause);
        ProbeAnswer::Delete
    }

    pub fn note_preview(&mut self, provides: impl IntoIterator<Item = Prerequisite>) {
        self.previewed.get_or_insert_default().extend(provides);
    }

    /// For a Create or an Update. Gives what an earlier attempt in this run has left.
    pub fn begin_write(&mut self, urn: &str) -> Option<Stored> {
        let known = self.entry(urn);
        known.validator = None;
        known.unfinished.take()
    }

    pub fn note_write(&mut self, urn: &str) {
        self.entry(urn).is_importing = false;
    }

    pub fn note_unfinished(&mut self, urn: &str, stored: Stored) {
        self.entry(urn).unfinished = Some(stored);
    }
}

/// What follows from them.
impl<V: Clone> Memory<V> {
    fn is(&self, urn: &str, test: impl Fn(&Known<V>) -> bool) -> bool {
        self.resources.get(urn).is_some_and(test)
    }

    fn find(&self, test: impl Fn(&Known<V>, &Diffed) -> bool) -> impl Iterator<Item = &String> {
        let found =
            self.resources.iter().filter(move |(_, known)| known.diffed.as_ref().is_some_and(|it| test(known, it)));
        found.map(|(urn, _)| urn)
    }

    pub fn is_declared(&self, urn: &str) -> bool {
        self.is(urn, |known| known.is_declared)
    }

    pub fn was_imported(&self, urn: &str) -> bool {
        self.is(urn, |known| known.was_imported)
    }

    pub fn may_be_gone(&self, urn: &str, nesting: &Nesting) -> bool {
        self.is(urn, |known| known.may_be_gone) || nesting.inside.iter().any(|own| self.renewed.contains(own))
    }

    pub fn is_preview(&self) -> bool {
        self.previewed.is_some()
    }

    pub fn has_previewed(&self, needed: &Prerequisite) -> bool {
        self.previewed.as_ref().is_some_and(|previewed| previewed.contains(needed))
    }

    /// Where its object was when it was diffed.
    pub fn placement_of(&self, urn: &str) -> Option<Placement> {
        Some(self.resources.get(urn)?.diffed.as_ref()?.placement.clone())
    }

    /// The key of the object that a resource had when the run began.
    pub fn key_of(&self, urn: &str) -> Option<String> {
        let refreshed = || Some(self.resources.get(urn)?.refreshed.as_ref()?.0.clone());
        self.placement_of(urn).map(|placement| placement.key).or_else(refreshed)
    }

    pub fn pending_create(&self, urn: &str) -> Option<PendingCreate<V>> {
        let known = self.resources.get(urn)?;
        let replaced = known.diffed.as_ref().and_then(|diffed| diffed.private.clone());
        Some(PendingCreate { urn: urn.to_owned(), validator: known.validator.clone()?, replaced })
    }

    pub fn pending_replacement(&self, urn: &str) -> Option<PendingCreate<V>> {
        self.pending_create(urn).filter(|_| self.is(urn, |known| known.is_replaced))
    }

    /// The create that follows this delete. The delete's URN is the old one if there is an alias.
    pub fn replacement_of(&self, urn: &str, token: &str, id: &str) -> Option<PendingCreate<V>> {
        let mut diffed = self.find(|_, diffed| diffed.token == token && diffed.id == id);
        let undiffed = || self.pending_create(urn).filter(|_| self.is(urn, |known| known.diffed.is_none()));
        diffed.find_map(|urn| self.pending_create(urn)).or_else(undiffed)
    }

    /// The replacements that may be why a resource is deleted that has none of its own. Nothing tells which of them
    /// a resource with `replaceWith` or `deletedWith` follows.
    pub fn replacements_behind_delete(&self, urn: &str) -> Vec<PendingCreate<V>> {
        match self.resources.get(urn).and_then(|known| known.deleted_for.as_ref()) {
            Some(cause) => Vec::from_iter(self.pending_create(cause)),
            None => self.resources.keys().filter_map(|urn| self.pending_replacement(urn)).collect(),
        }
    }

    /// Another resource that has imported this object, and has not made it its own yet.
    pub fn importer_of(&self, urn: &str, token: &str, key: &str) -> Option<String> {
        let mut importers = self.find(|known, it| known.is_importing && it.token == token && it.placement.key == key);
        importers.find(|importer| *importer != urn).cloned()
    }

    /// For a delete that no create follows. That of a declared resource is the last step of its replacement.
    pub fn cause_of_delete(&self, urn: &str, nesting: &Nesting) -> DeleteCause {
        if self.is_declared(urn) {
            return DeleteCause::Replacement;
        }
        let kept = nesting.is.as_ref().filter(|_| nesting.deletes_contents).and_then(|own| self.kept_data_in(own));
        DeleteCause::Removal { kept_inside: kept.map(|urn| Urn(&urn).name().to_owned()) }
    }

    /// A resource that the program keeps, and whose data is in this container.
    fn kept_data_in(&self, container: &Container) -> Option<String> {
        let holds_it = |nesting: &Nesting| nesting.holds_data && nesting.inside.contains(container);
        self.find(|known, diffed| !known.is_replaced && holds_it(&diffed.nesting)).min().cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn namespace(name: &str) -> Container {
        Container { noun: "namespace", name: name.to_owned() }
    }

    fn inside(name: &str, holds_data: bool) -> Nesting {
        Nesting { inside: vec![namespace(name)], holds_data, ..Nesting::default() }
    }

    impl Memory<()> {
        fn keep(&mut self, urn: &str, nesting: Nesting) {
            self.note_check(urn);
            let placement = Placement::default();
            self.note_diff(urn, Diffed { token: "type", id: urn.to_owned(), placement, nesting, private: None }, false);
        }

        fn replace(&mut self, urn: &str, old: Option<Container>, new: Option<Container>) {
            self.keep(urn, Nesting { is: old, ..Nesting::default() });
            self.announce_create(urn, (), new);
        }

        fn causes(&self, urn: &str) -> Vec<String> {
            self.replacements_behind_delete(urn).into_iter().map(|create| create.urn).collect()
        }
    }

    #[test]
    fn a_probe_deletes_only_what_is_inside_the_very_container_that_is_being_replaced() {
        let mut memory = Memory::default();
        memory.replace("space", Some(namespace("pr-1a2b3c4")), Some(namespace("pr-9f8e7d6")));
        assert_eq!(memory.answer_probe("a", inside("pr-9f8e7d6", false)), ProbeAnswer::Keep);
        assert_eq!(memory.answer_probe("b", inside("pr-1a2b3c4", false)), ProbeAnswer::Delete);
        let refusal = ProbeAnswer::WouldLoseDataWith(namespace("pr-1a2b3c4"));
        assert_eq!(memory.answer_probe("c", inside("pr-1a2b3c4", true)), refusal);

        memory.replace("job", None, None);
        assert_eq!(memory.answer_probe("d", inside("pr-1a2b3c4", false)), ProbeAnswer::Keep);
        assert_eq!(memory.causes("b"), ["space"]);
    }

    #[test]
    fn a_probe_for_another_providers_replacement_deletes_nothing_and_makes_an_update_due() {
        let mut memory = Memory::default();
        memory.announce_create("space", (), Some(namespace("a")));
        memory.note_check("other");
        assert_eq!(memory.answer_probe("map", inside("a", false)), ProbeAnswer::Keep);
        assert!(memory.may_be_gone("map", &Nesting::default()) && !memory.may_be_gone("other", &Nesting::default()));
    }

    #[test]
    fn a_forced_replacement_of_an_automatic_name_is_known_only_from_a_refresh() {
        for (is_refreshed, answer) in [(false, ProbeAnswer::Keep), (true, ProbeAnswer::Delete)] {
            let mut memory = Memory::default();
            if is_refreshed {
                memory.note_refresh("space", String::new(), Some(namespace("a-1111111")));
            }
            memory.announce_create("space", (), Some(namespace("a-2222222")));
            assert_eq!(memory.answer_probe("map", inside("a-1111111", false)), answer);
        }
    }

    #[test]
    fn an_unexplained_delete_waits_on_the_replacements_that_have_not_begun() {
        let mut memory = Memory::default();
        memory.announce_create("new", (), None);
        memory.replace("job", None, None);
        assert_eq!(memory.causes("follower"), ["job"]);
        assert!(memory.replacement_of("alias", "type", "job").is_some_and(|create| create.urn == "job"));
        memory.begin_write("job");
        assert!(memory.causes("follower").is_empty() && memory.replacement_of("job", "type", "job").is_none());
    }

    #[test]
    fn data_is_kept_until_its_own_resource_is_replaced() {
        let mut memory = Memory::default();
        memory.keep("map", inside("a", false));
        memory.keep("claim", inside("a", true));
        assert_eq!(memory.kept_data_in(&namespace("a")).as_deref(), Some("claim"));
        assert_eq!(memory.kept_data_in(&namespace("b")), None);
        memory.announce_create("claim", (), None);
        assert_eq!(memory.kept_data_in(&namespace("a")), None);
    }
}
