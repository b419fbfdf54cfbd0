//! Reads what one form of condition asks about, and says what it saw.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::cel::Expression;
use super::compare::{exists, is_word, text, timestamp};
use super::freshness::entries;
use super::json_path::{JsonPath, Match};
use super::operator::Operator;
use super::probe::{Probe, ProbeResult};
use super::snapshot::Snapshot;
use super::spec::Quantifier;

pub const NO_STATUS: &str = "no status yet";
const MAX_VALUES_SHOWN: usize = 5;
/// Parts of the types of conditions that are False when all is well.
const BAD_IF_TRUE: [&str; 10] =
    ["Fail", "Error", "Degraded", "Stalled", "Invalid", "Conflicted", "Pressure", "Warning", "Suspended", "Paused"];

/// The result of one test, before freshness is taken into account.
#[derive(Default)]
pub struct Reading {
    pub passes: bool,
    pub never_will: bool,
    pub seen: String,
    pub stale: Option<String>,
    pub kind: SeenKind,
}

/// What a reading's `seen` holds, which decides how a sentence is made of it.
#[derive(Clone, Copy, Default)]
pub enum SeenKind {
    #[default]
    Value,
    /// It says that a path leads to nothing, and does not name the path.
    NoValue,
    /// It names something that is not there, such as a condition.
    Absence,
    /// It is an expression's bare result, `true` or `false`.
    Boolean,
}

fn no_status() -> Reading {
    Reading { seen: NO_STATUS.to_owned(), kind: SeenKind::Absence, ..Reading::default() }
}

pub fn read_entry(snapshot: &Snapshot, r#type: &str, quantifier: Quantifier, test: impl Fn(&Json) -> bool) -> Reading {
    let mut found: Vec<_> = entries(snapshot.object).filter(|entry| is_word(&entry["type"], r#type)).collect();
    // Some controllers append rather than replace. Where no time tells the entries apart, the quantifier does.
    let changed_at = |entry: &Json| timestamp(entry["lastTransitionTime"].as_str()?);
    let times: Option<Vec<_>> = found.iter().map(|entry| changed_at(entry)).collect();
    if let Some(latest) = times.and_then(|times| times.into_iter().max()) {
        found.retain(|entry| changed_at(entry) == Some(latest));
    }
    let described = found
        .iter()
        .map(|entry| format!("{}{}", text(&entry["status"]).unwrap_or("no status".into()), explanation(entry)));
    Reading {
        passes: quantifier.holds(found.iter().map(|entry| test(entry))),
        never_will: snapshot.final_reason.is_some_and(|reason| found.iter().any(|entry| entry["reason"] == reason)),
        seen: if found.is_empty() { absent_entry(snapshot, r#type) } else { listed(described) },
        stale: found.iter().find_map(|entry| snapshot.staleness(Some(entry))),
        kind: if found.is_empty() { SeenKind::Absence } else { SeenKind::Value },
    }
}

fn absent_entry(snapshot: &Snapshot, r#type: &str) -> String {
    match listed(entries(snapshot.object).filter_map(described_entry)) {
        _ if !snapshot.has_status() => NO_STATUS.to_owned(),
        others if others.is_empty() => format!("no condition {type}{}", explanation(&snapshot.object["status"])),
        others => format!("no condition {type}, only {others}"),
    }
}

pub fn read_phase(snapshot: &Snapshot, words: &[String]) -> Reading {
    let status = &snapshot.object["status"];
    // A cloud's status is often the word itself.
    let word_given = if status.is_string() { status } else { &status["phase"] };
    let phase = text(word_given).filter(|phase| !phase.is_empty());
    let seen = match &phase {
        Some(phase) => format!("{phase}{}", explanation(status)),
        None if snapshot.has_status() => format!("no status.phase{}", explanation(status)),
        None => NO_STATUS.to_owned(),
    };
    Reading {
        passes: words.iter().any(|word| is_word(word_given, word)),
        seen,
        stale: snapshot.staleness(None),
        kind: if phase.is_none() { SeenKind::Absence } else { SeenKind::Value },
        ..Reading::default()
    }
}

pub fn read_path(
    snapshot: &Snapshot,
    path: &JsonPath,
    operator: &Operator,
    quantifier: Quantifier,
    secret: bool,
) -> Reading {
    let found = path.matches(snapshot.object);
    let reads_status = path.may_read("status");
    if reads_status && !snapshot.has_status() && !found.iter().any(|found| exists(found.value)) {
        return no_status();
    }
    let about_status = if reads_status { explanation(&snapshot.object["status"]) } else { String::new() };
    if found.is_empty() {
        let seen = format!("no value{about_status}");
        return Reading {
            passes: operator.passes_without_a_value(),
            seen,
            stale: snapshot.staleness(None),
            kind: SeenKind::NoValue,
            ..Reading::default()
        };
    }
    let described = found.iter().take(MAX_VALUES_SHOWN).map(|found| {
        let value = if secret || snapshot.confidential { "[secret]".to_owned() } else { found.value.to_string() };
        value + &found.entry.map(explanation).unwrap_or_default()
    });
    let needs_every_member = quantifier == Quantifier::All && !operator.passes_without_a_value();
    let lacking = if needs_every_member { path.members_without_a_match(snapshot.object, &found) } else { 0 };
    let about_lacking = match lacking {
        0 => String::new(),
        1 => ", and 1 member without the field".to_owned(),
        _ => format!(", and {lacking} members without the field"),
    };
    Reading {
        passes: lacking == 0 && quantifier.holds(found.iter().map(|found| operator.passes(found.value))),
        seen: and_more(listed(described), found.len().saturating_sub(MAX_VALUES_SHOWN))
            + &about_lacking
            + &about_status,
        stale: distinct_entries(&found).find_map(|entry| snapshot.staleness(entry)),
        ..Reading::default()
    }
}

fn distinct_entries<'a>(found: &[Match<'a>]) -> impl Iterator<Item = Option<&'a Json>> {
    let mut seen = HashSet::new();
    found.iter().map(|found| found.entry).filter(move |entry| seen.insert(entry.map(std::ptr::from_ref)))
}

pub fn read_cel(snapshot: &Snapshot, expression: &Expression, secret: bool) -> Reading {
    let survey = &expression.survey;
    if survey.reads_status() && !snapshot.has_status() {
        return no_status();
    }
    let values =
        survey.fields.iter().filter(|field| field.first().is_some_and(|root| snapshot.object.get(root).is_some())).map(
            |field| match field.iter().try_fold(snapshot.object, |holder, key| holder.get(key)) {
                Some(value) => {
                    format!("{} = {}", field.join("."), conditions_in(value).unwrap_or_else(|| value.to_string()))
                }
                None => format!("no {}", field.join(".")),
            },
        );
    let (is_hidden, values) = (secret || snapshot.confidential, listed(values));
    let mut reading = match expression.evaluate(snapshot.object, snapshot.generation) {
        Ok(passes) if is_hidden || values.is_empty() => {
            Reading { passes, seen: passes.to_string(), kind: SeenKind::Boolean, ..Reading::default() }
        }
        Ok(passes) => Reading { passes, seen: values, ..Reading::default() },
        Err(_) if is_hidden => Reading { seen: "no result yet".to_owned(), ..Reading::default() },
        Err(seen) => Reading { seen, ..Reading::default() },
    };
    // The entries whose type the expression names are taken to be the ones that it tests.
    let mut named =
        entries(snapshot.object).filter(|entry| entry["type"].as_str().is_some_and(|own| survey.strings.contains(own)));
    reading.stale = snapshot.staleness(None).or_else(|| named.find_map(|entry| snapshot.staleness(Some(entry))));
    reading
}

/// The conditions in a list of them, or in the items of a list, in a few words each.
pub fn conditions_in(list: &Json) -> Option<String> {
    let items = list
        .as_array()?
        .iter()
        .flat_map(|item| item["conditions"].as_array().map_or(std::slice::from_ref(item), Vec::as_slice));
    Some(listed(items.filter_map(described_entry))).filter(|text| !text.is_empty()).map(|text| format!("[{text}]"))
}

/// The conditions that report a trouble, also those that a status has for each of its parents or listeners.
pub fn troubles_in(status: &Json) -> Option<String> {
    let parts = status.as_object()?.values().filter_map(Json::as_array).flatten();
    let all = std::iter::once(status).chain(parts).filter_map(|holder| holder["conditions"].as_array()).flatten();
    let is_trouble = |entry: &&Json| {
        let is_bad_if_true = BAD_IF_TRUE.iter().any(|word| entry["type"].as_str().is_some_and(|it| it.contains(word)));
        is_word(&entry["status"], "True") == is_bad_if_true
    };
    let described = all.filter(is_trouble).filter_map(|entry| {
        Some(format!("{} is {}{}", text(&entry["type"])?, text(&entry["status"])?, explanation(entry)))
    });
    let mut seen = HashSet::new();
    Some(listed(described.filter(|trouble| seen.insert(trouble.clone())))).filter(|text| !text.is_empty())
}

fn described_entry(entry: &Json) -> Option<String> {
    Some(format!("{} = {}{}", text(&entry["type"])?, text(&entry["status"])?, explanation(entry)))
}

pub fn read_probe(snapshot: &Snapshot, probe: &Probe, secret: bool) -> Reading {
    match snapshot.probed.iter().find(|(tried, _)| tried == probe) {
        Some((_, ProbeResult { passed, seen, output })) => {
            let output = Some(output).filter(|output| !secret && !output.is_empty());
            let seen = output.map_or_else(|| seen.clone(), |output| format!("{seen} ({output})"));
            Reading { passes: *passed, seen, ..Reading::default() }
        }
        None => Reading { seen: "no result yet".to_owned(), ..Reading::default() },
    }
}

/// The controller's own reason and message, in parentheses.
fn explanation(holder: &Json) -> String {
    let parts: Vec<_> =
        ["reason", "message"].iter().filter_map(|key| text(&holder[key])).filter(|t| !t.is_empty()).collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(": ")) }
}

fn listed(mut items: impl Iterator<Item = String>) -> String {
    let shown = items.by_ref().take(MAX_VALUES_SHOWN).collect::<Vec<_>>().join(", ");
    and_more(shown, items.count())
}

fn and_more(shown: String, more: usize) -> String {
    match more {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
