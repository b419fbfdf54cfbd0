//! `eval`: judges a saved object as a wait would.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::condition::{Finding, Judgement, Verdict};
use crate::lifecycle::Waiting;
use crate::pulumi::{Conformed, Declaration, Problem, Redactor};
use crate::{document, incus, kubernetes, machine};

/// What the file may hold beside the wait inputs, so that a resource's own can be pasted as they are.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Options {
    ignore_observed_generation: Option<bool>,
}

/// Gives what to print, and the exit code.
pub fn run(
    conditions_file: &Path,
    object_file: &Path,
    rules_file: Option<&Path>,
    as_json: bool,
) -> Result<(String, u8)> {
    let files = [conditions_file, object_file].into_iter().chain(rules_file);
    ensure!(files.filter(|file| *file == Path::new("-")).count() <= 1, "only one of the files can be standard input");
    let read_rules = |file| kubernetes::own_rules_from(document::read(file)?).with_context(|| document::name(file));
    let own_rules = rules_file.map(read_rules).transpose()?.map(Arc::new);
    let (given, name) = (document::read(conditions_file)?, document::name(conditions_file));
    ensure!(given.is_object(), "{name}: it must be an object with readyConditions or failConditions");
    let mut saved = document::read(object_file)?;
    name_the_items(&mut saved);
    let is_instance = saved.get("incus").is_some() && saved.get("kind").is_none();

    let Conformed { value, mut problems } =
        Waiting::declaration().and(Declaration::of::<Options>()).conform(&given.into());
    let vocabulary = if is_instance { incus::VOCABULARY } else { kubernetes::VOCABULARY };
    let criteria = Waiting::read(&value, vocabulary, &mut problems).criteria;
    if !problems.is_empty() {
        bail!("{name}: {}", Problem::join(&problems, "\n  "));
    }
    ensure!(
        !criteria.ready.is_empty() || !criteria.fail.is_empty(),
        "{name}: it has no readyConditions and no failConditions"
    );
    ensure!(
        criteria.needs().probes.is_empty(),
        "{name}: command, tcpPort and http need a running machine or pod, not a saved object"
    );

    let ignores_generation = Options::deserialize(value.to_json())?.ignore_observed_generation == Some(true);
    let judge = |object: &Json| {
        if is_instance {
            return criteria.judge(&machine::snapshot_of(object));
        }
        let facts = kubernetes::Facts::of_saved(object, own_rules.clone());
        criteria.judge(&facts.added_to(kubernetes::snapshot_of(object, ignores_generation)))
    };
    let judgement = match items_of_list(&saved) {
        Some(items) if items.iter().all(Json::is_object) => judge_all(items, judge),
        None if saved.is_object() => judge(&saved),
        _ => bail!("{}: it must be an object, or a List of objects", document::name(object_file)),
    };
    let code = match judgement.verdict {
        Verdict::Ready => 0,
        Verdict::Pending => 1,
        Verdict::Failed => 3,
    };
    Ok((if as_json { format!("{:#}\n", document_of(&judgement)) } else { table(&judgement) }, code))
}

/// In the server's own list, such as a `SecretList`, the items do not say what they are.
fn name_the_items(saved: &mut Json) {
    let (api_version, kind) =
        (saved["apiVersion"].clone(), saved["kind"].as_str().and_then(|kind| kind.strip_suffix("List")));
    let Some(kind) = kind.filter(|kind| !kind.is_empty()).map(Json::from) else { return };
    let items = saved.get_mut("items").and_then(Json::as_array_mut).into_iter().flatten();
    for item in items.filter_map(Json::as_object_mut) {
        item.entry("apiVersion").or_insert_with(|| api_version.clone());
        item.entry("kind").or_insert_with(|| kind.clone());
    }
}

fn items_of_list(saved: &Json) -> Option<&Vec<Json>> {
    let is_list =
        saved["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && saved["metadata"]["name"].is_null();
    saved["items"].as_array().filter(|_| is_list).or(saved.as_array())
}

/// As a `Wait` with a selector would: there must be one, all must pass, and those being deleted do not count.
fn judge_all(items: &[Json], judge: impl Fn(&Json) -> Judgement) -> Judgement {
    let mut findings = Vec::new();
    for (index, item) in items.iter().enumerate().filter(|(_, item)| item["metadata"]["deletionTimestamp"].is_null()) {
        let name = item["metadata"]["name"].as_str().map_or_else(|| format!("items[{index}]"), str::to_owned);
        let name = item["kind"].as_str().map_or_else(|| name.clone(), |kind| format!("{kind} {name}"));
        let about_item = |finding: Finding| Finding { wanted: format!("{} on {name}", finding.wanted), ..finding };
        findings.extend(judge(item).conditions.into_iter().map(about_item));
    }
    if findings.is_empty() {
        findings.push(Finding::pending("items", "at least one object".to_owned(), "none".to_owned()));
    }
    Judgement::of(findings)
}

fn word_for(finding: &Finding) -> &'static str {
    match finding.verdict {
        Verdict::Ready if finding.is_fail_condition => "clear",
        Verdict::Ready => "met",
        Verdict::Pending => "pending",
        Verdict::Failed => "failed",
    }
}

fn document_of(judgement: &Judgement) -> Json {
    let conditions = judgement.conditions.iter().map(|finding| {
        json!({"path": finding.path, "verdict": word_for(finding), "wanted": finding.wanted, "seen": finding.seen})
    });
    json!({"verdict": judgement.verdict, "conditions": conditions.collect::<Vec<_>>()})
}

fn table(judgement: &Judgement) -> String {
    let lines = judgement.conditions.iter().map(|finding @ Finding { path, wanted, seen, .. }| {
        let verb = if finding.is_fail_condition { "fails on" } else { "wanted" };
        format!("{:<8} {path}: {verb} {wanted}, saw {seen}\n", word_for(finding))
    });
    let text = lines.collect::<String>() + &format!("verdict: {:?}\n", judgement.verdict).to_lowercase();
    Redactor::default().redact(text).to_string()
}
