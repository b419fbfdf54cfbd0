//! The built-in rules behind `healthy: true`. They are data, in `rules/`: one file for each API group.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use serde::Deserialize;
use serde_json::Value as Json;

use super::compile::{Compiler, InputMarks};
use super::form::Condition;
use super::spec::Specs;
use super::vocabulary::Vocabulary;

/// Pairs of a group and its file's text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rules.rs"));
const ANY_KIND: &str = "*";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    /// Whether the rules also hold for the groups that end in this one's name.
    #[serde(default)]
    covers_subgroups: bool,
    same_as: Option<String>,
    #[serde(default)]
    rules: Vec<RuleSpec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleSpec {
    kinds: Vec<String>,
    means: String,
    ready: Specs,
    #[serde(default)]
    unless: Specs,
    #[serde(default)]
    failed: Specs,
}

pub struct Rule {
    /// All must hold.
    pub(super) ready: Vec<Condition>,
    /// Any one means "not yet", such as being suspended.
    pub(super) unless: Vec<Condition>,
    /// Any one means that an object which is not ready has been given up on.
    pub(super) failed: Vec<Condition>,
}

fn read(group: &str) -> Option<File> {
    let (_, text) = FILES.iter().find(|(name, _)| *name == group)?;
    let mut file: File = serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("rules/{group}.yaml: {error}"));
    if let Some(other) = &file.same_as {
        file.rules = read(other)?.rules;
    }
    Some(file)
}

/// A rule is compiled when it is first needed.
pub fn rule_for(api_version: &str, kind: &str) -> Option<Arc<Rule>> {
    type Known = HashMap<(String, String), Option<Arc<Rule>>>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let group = api_version.split_once('/').map_or("core", |(group, _)| group);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known
        .entry((group.to_owned(), kind.to_owned()))
        .or_insert_with(|| find(group, kind).map(|spec| compile(&spec).into()))
        .clone()
}

pub fn rule_of(object: &Json) -> Option<Arc<Rule>> {
    rule_for(object["apiVersion"].as_str()?, object["kind"].as_str()?)
}

fn find(group: &str, kind: &str) -> Option<RuleSpec> {
    let groups = std::iter::successors(Some(group), |group| Some(group.split_once('.')?.1));
    let files = groups.filter_map(|name| read(name).filter(|file| name == group || file.covers_subgroups));
    files.flat_map(|file| file.rules).find(|rule| rule.kinds.iter().any(|own| own == kind || own == ANY_KIND))
}

fn compile(spec: &RuleSpec) -> Rule {
    struct Plain;
    impl InputMarks for Plain {}

    let mut compiler = Compiler::new(Vocabulary::OPEN, &Plain);
    let rule = Rule {
        ready: compiler.ready_conditions(&spec.ready, "ready"),
        unless: compiler.fail_conditions(&spec.unless, "unless"),
        failed: compiler.fail_conditions(&spec.failed, "failed"),
    };
    assert_eq!(compiler.into_mistakes(), [], "in the rule for {:?}", spec.kinds);
    rule
}

/// For the manual: each rule's group, its kinds, and what it means by healthy. It compiles every rule.
pub fn catalogue() -> Vec<(String, Vec<String>, String)> {
    let files = FILES.iter().filter_map(|(group, _)| Some((group, read(group)?)));
    let rules = files.flat_map(|(group, file)| {
        let group = if file.covers_subgroups { format!("*.{group}") } else { (*group).to_owned() };
        file.rules
            .into_iter()
            .inspect(|rule| drop(compile(rule)))
            .map(move |rule| (group.clone(), rule.kinds, rule.means))
    });
    rules.collect()
}

pub fn no_rule(api_version: &str, kind: &str) -> String {
    let advice = if kind.starts_with(char::is_lowercase) {
        "a kind starts with a capital"
    } else {
        "state its conditions, such as type \"Ready\""
    };
    format!("there is no built-in rule for {kind} in {api_version}; {advice}")
}
