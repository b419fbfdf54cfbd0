//! The rules behind `healthy: true`. Ours are data in `rules/`, one file for each API group, and a user's own have the
//! same form.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::links::LinkRule;
use crate::condition::compile::{Compiler, InputMarks, Mistake};
use crate::condition::form::Condition;
use crate::condition::spec::{Spec, Specs};
use crate::condition::vocabulary::Vocabulary;

/// Pairs of a group and its file's text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rules.rs"));
const ANY_KIND: &str = "*";

/// The rules of one API group.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RuleFile {
    /// Whether the rules also hold for the groups that end in this one's name.
    #[serde(default)]
    covers_subgroups: bool,
    /// A group whose rules hold here too.
    same_as: Option<String>,
    #[serde(default)]
    rules: Vec<RuleSpec>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RuleSpec {
    kinds: Vec<String>,
    #[serde(default)]
    means: String,
    /// What to say, in place of the values, while a path or an expression in `ready` does not hold.
    otherwise: Option<String>,
    /// It was inferred from example objects, and not from the operator's own API.
    #[serde(default)]
    sample_only: bool,
    #[schemars(with = "Vec<Spec>")]
    ready: Specs,
    #[serde(default)]
    #[schemars(with = "Vec<Spec>")]
    unless: Specs,
    #[serde(default)]
    #[schemars(with = "Vec<Spec>")]
    failed: Specs,
    #[serde(default)]
    #[schemars(with = "Vec<Spec>")]
    current: Specs,
    #[serde(default)]
    explain_by: Vec<Json>,
}

pub struct Rule {
    /// All must hold. Without any, it is enough to exist.
    pub(in crate::condition) ready: Vec<Condition>,
    /// Any one means "not yet", such as being suspended.
    pub(in crate::condition) unless: Vec<Condition>,
    /// Any one means that an object which is not ready has been given up on.
    pub(in crate::condition) failed: Vec<Condition>,
    /// For a controller that reports no generation: all hold if the status answers the present spec.
    pub(in crate::condition) current: Vec<Condition>,
    pub(in crate::condition) otherwise: Option<String>,
    pub(super) explain_by: Vec<LinkRule>,
}

impl Rule {
    pub(super) fn our_own(spec: Json) -> Self {
        RuleSpec::deserialize(spec).expect("our own rule is valid").compile_our_own()
    }
}

impl RuleSpec {
    fn compile(&self, at: &str) -> Result<Rule, Vec<Mistake>> {
        struct Plain;
        impl InputMarks for Plain {}

        let mut compiler = Compiler::new(Vocabulary::OPEN, &Plain);
        let mut rule = Rule {
            ready: compiler.ready_conditions(&self.ready, &format!("{at}.ready")),
            unless: compiler.fail_conditions(&self.unless, &format!("{at}.unless")),
            failed: compiler.fail_conditions(&self.failed, &format!("{at}.failed")),
            current: compiler.ready_conditions(&self.current, &format!("{at}.current")),
            otherwise: self.otherwise.clone(),
            explain_by: Vec::new(),
        };
        let mut mistakes = compiler.into_mistakes();
        for (index, entry) in self.explain_by.iter().enumerate() {
            match LinkRule::compile(entry) {
                Ok(link) => rule.explain_by.push(link),
                Err(message) => mistakes.push(Mistake { at: format!("{at}.explainBy[{index}]"), message }),
            }
        }
        if self.kinds.is_empty()
            || self.kinds.iter().any(|kind| kind != ANY_KIND && !kind.starts_with(char::is_alphabetic))
        {
            let message = "must name kinds, such as Certificate, or \"*\" for all".to_owned();
            mistakes.push(Mistake { at: format!("{at}.kinds"), message });
        }
        if self.ready.is_empty() && self.unless.is_empty() && !self.failed.is_empty() {
            let message = "would never be tested, because without ready or unless every object is healthy".to_owned();
            mistakes.push(Mistake { at: format!("{at}.failed"), message });
        }
        if mistakes.is_empty() { Ok(rule) } else { Err(mistakes) }
    }

    fn compile_our_own(&self) -> Rule {
        self.compile("").unwrap_or_else(|mistakes| panic!("in the rule for {:?}: {mistakes:?}", self.kinds))
    }
}

/// The rules of one group, each with its kinds.
struct Group<R> {
    covers_subgroups: bool,
    rules: Vec<(Vec<String>, R)>,
}

/// The nearest group that has a rule for the kind decides, and in it the first such rule.
fn nearest<R: Clone, G: std::borrow::Borrow<Group<R>>>(
    api_version: &str,
    kind: &str,
    look_up: impl Fn(&str) -> Option<G>,
) -> Option<R> {
    let own = group_of(api_version);
    std::iter::successors(Some(own), |name| Some(name.split_once('.')?.1)).find_map(|name| {
        let group = look_up(name).filter(|group| name == own || group.borrow().covers_subgroups)?;
        let mut rules = group.borrow().rules.iter();
        rules
            .find(|(kinds, _)| kinds.iter().any(|own| own.eq_ignore_ascii_case(kind) || own == ANY_KIND))
            .map(|(_, rule)| rule.clone())
    })
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("core", |(group, _)| group)
}

fn read(group: &str) -> Option<Group<RuleSpec>> {
    let (_, text) = FILES.iter().find(|(name, _)| *name == group)?;
    let file: RuleFile = serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("rules/{group}.yaml: {error}"));
    let mut rules: Vec<_> = file.rules.into_iter().map(|rule| (rule.kinds.clone(), rule)).collect();
    rules.extend(file.same_as.as_deref().and_then(read).into_iter().flat_map(|other| other.rules));
    Some(Group { covers_subgroups: file.covers_subgroups, rules })
}

/// A rule is compiled when it is first needed.
pub(super) fn built_in(api_version: &str, kind: &str) -> Option<Arc<Rule>> {
    type Known = HashMap<(String, String), Option<Arc<Rule>>>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let compile = || nearest(api_version, kind, read).map(|spec: RuleSpec| spec.compile_our_own().into());
    known.entry((group_of(api_version).to_owned(), kind.to_owned())).or_insert_with(compile).clone()
}

/// A user's own rules, by API group.
pub struct Rules(BTreeMap<String, Group<Arc<Rule>>>);

impl Rules {
    pub fn compile(files: &BTreeMap<String, RuleFile>) -> Result<Self, Vec<Mistake>> {
        let (mut groups, mut mistakes) = (BTreeMap::new(), Vec::new());
        for (name, file) in files {
            let mut refuse = |at: String, message: &str| mistakes.push(Mistake { at, message: message.to_owned() });
            let is_group_letter = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '.' | '-');
            if name.is_empty() || name == "v1" || !name.chars().all(is_group_letter) {
                refuse(
                    format!("\"{name}\""),
                    "must be an API group without a version, such as cert-manager.io, or core",
                );
            }
            let mut specs = file.rules.clone();
            if let Some(other) = &file.same_as {
                let ours = || Some(read(other)?.rules.into_iter().map(|(_, spec)| spec).collect());
                let own = files.get(other).filter(|other| !other.rules.is_empty());
                match own.map(|other| other.rules.clone()).or_else(ours) {
                    Some(shared) => specs.extend(shared),
                    None => refuse(format!("{name}: sameAs"), "must name a group that has rules of its own"),
                }
            } else if specs.is_empty() {
                refuse(name.clone(), "has no rules");
            }
            let mut rules = Vec::new();
            for (index, spec) in specs.into_iter().enumerate() {
                match spec.compile(&format!("{name}: rules[{index}]")) {
                    Ok(rule) => rules.push((spec.kinds, rule.into())),
                    Err(found) if index < file.rules.len() => mistakes.extend(found),
                    // They are reported with the group that has them.
                    Err(_) => {}
                }
            }
            groups.insert(name.clone(), Group { covers_subgroups: file.covers_subgroups, rules });
        }
        if mistakes.is_empty() { Ok(Self(groups)) } else { Err(mistakes) }
    }

    pub(super) fn find(&self, api_version: &str, kind: &str) -> Option<Arc<Rule>> {
        nearest(api_version, kind, |group| self.0.get(group))
    }
}

/// A built-in rule as the manual lists it.
pub struct Entry {
    pub group: String,
    pub kinds: Vec<String>,
    pub means: String,
    pub is_sample_only: bool,
}

/// It compiles every rule.
pub fn catalogue() -> Vec<Entry> {
    let groups = FILES.iter().filter_map(|(name, _)| Some((name, read(name)?)));
    let entries = groups.flat_map(|(name, group)| {
        let name = if group.covers_subgroups { format!("*.{name}") } else { (*name).to_owned() };
        group.rules.into_iter().map(move |(kinds, spec)| {
            spec.compile_our_own();
            Entry { group: name.clone(), kinds, means: spec.means, is_sample_only: spec.sample_only }
        })
    });
    entries.collect()
}
