//! Reads and merges kubeconfigs by kubectl's rules, which are more lenient than the library's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use kube::config::Kubeconfig;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_saphyr::DuplicateKeyPolicy;

use crate::document;

/// Each list, with the key of its entries' contents.
const LISTS: [(&str, &str); 3] = [("clusters", "cluster"), ("contexts", "context"), ("users", "user")];
const PATH_KEYS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
const BOOLEAN_KEYS: [&str; 4] = ["insecure-skip-tls-verify", "disable-compression", "provideClusterInfo", "colors"];

/// `given` is the provider's `kubeconfig`: a path or the text. Gives nothing if there is no file to read.
pub fn read(given: Option<&str>) -> Result<Option<Kubeconfig>> {
    let document = match given {
        Some(text) if is_inline(text) => Some(parse(text).context("kubeconfig")?),
        Some(path) => {
            let in_home = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
            Some(read_file(&in_home.unwrap_or_else(|| path.into())).context("kubeconfig")?)
        }
        None => {
            default_files().iter().map(|path| read_file(path)).collect::<Result<Vec<_>>>()?.into_iter().reduce(merge)
        }
    };
    document.map(|document| Kubeconfig::deserialize(document).map_err(without_values)).transpose()
}

/// The library's message may quote a credential.
fn without_values(error: serde_json::Error) -> anyhow::Error {
    let message = error.to_string();
    match message.rsplit_once(", expected ") {
        Some((_, expected)) => anyhow!("not a valid kubeconfig: one of its values is not {expected}"),
        None if message.starts_with("missing field") => anyhow!("not a valid kubeconfig: {message}"),
        None => anyhow!("not a valid kubeconfig: one of its values has the wrong type"),
    }
}

pub fn is_inline(given: &str) -> bool {
    given.contains('\n') || given.trim_start().starts_with('{')
}

fn default_files() -> Vec<PathBuf> {
    let mut paths: Vec<_> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    paths.retain(|path| path.exists());
    paths
}

fn read_file(path: &Path) -> Result<Json> {
    let name = || path.display().to_string();
    let text = document::read_bytes(path).with_context(|| format!("cannot read {}", name()))?;
    let mut document = parse(&encoding_rs::UTF_8.decode(&text).0).with_context(name)?;
    let directory = std::path::absolute(path)?.with_file_name("");
    for (list, key) in LISTS {
        for contents in entries(&mut document, list).filter_map(|entry| entry.get_mut(key)) {
            let anchor = |path: Option<&mut Json>| {
                path.into_iter()
                    .for_each(|path| *path = directory.join(path.as_str().unwrap_or_default()).to_str().into());
            };
            PATH_KEYS.iter().for_each(|key| anchor(contents.get_mut(key)));
            // A bare command is looked up in PATH.
            let is_path =
                |command: &&mut Json| command.as_str().is_some_and(|text| text.contains(std::path::is_separator));
            anchor(contents.pointer_mut("/exec/command").filter(is_path));
        }
    }
    Ok(document)
}

fn entries<'a>(document: &'a mut Json, list: &str) -> impl Iterator<Item = &'a mut Json> {
    document.get_mut(list).and_then(Json::as_array_mut).into_iter().flatten()
}

/// kubectl takes `yes` and `off` for booleans. Here they are so only under keys that need one, and words elsewhere.
fn parse(text: &str) -> Result<Json> {
    let mut document = parse_yaml(text, true)?;
    take_booleans(&mut document, &parse_yaml(text, false)?)?;
    normalize(&mut document);
    Ok(document)
}

/// The parser's own message quotes the lines around the mistake, credentials and all.
fn parse_yaml(text: &str, strict_booleans: bool) -> Result<Json> {
    let options =
        serde_saphyr::options! { strict_booleans: strict_booleans, duplicate_keys: DuplicateKeyPolicy::LastWins };
    let documents = serde_saphyr::from_str_multiple_with_options::<Json, Vec<_>>(text, options);
    let documents = documents.map_err(|error| {
        let Some(at) = error.location() else { return anyhow!("not a valid kubeconfig: it is not YAML") };
        let line = text.lines().nth((at.line() as usize).saturating_sub(1)).unwrap_or_default();
        let has_tab = line.trim_start_matches(' ').starts_with('\t');
        let cause = if has_tab { "YAML cannot be indented with a tab" } else { "it is not YAML" };
        anyhow!("not a valid kubeconfig, at line {} and column {}: {cause}", at.line(), at.column())
    })?;
    Ok(documents.into_iter().filter(Json::is_object).reduce(merge).unwrap_or(serde_json::json!({})))
}

/// `lenient` is the same value as kubectl reads it.
fn take_booleans(value: &mut Json, lenient: &Json) -> Result<()> {
    match value {
        Json::Object(fields) => {
            for (key, field) in fields.iter_mut().filter(|(key, _)| *key != "extension") {
                match (BOOLEAN_KEYS.contains(&key.as_str()), &lenient[key]) {
                    (true, boolean @ (Json::Bool(_) | Json::Null)) => field.clone_from(boolean),
                    (true, other) if other != "" => {
                        bail!("not a valid kubeconfig: {key} must be true or false, without quotes")
                    }
                    (_, lenient) => take_booleans(field, lenient)?,
                }
            }
        }
        Json::Array(items) => {
            items.iter_mut().enumerate().try_for_each(|(index, item)| take_booleans(item, &lenient[index]))?;
        }
        _ => {}
    }
    Ok(())
}

/// To kubectl, an empty value is an absent one. No value is a number, but a name or a token may look like one.
fn normalize(value: &mut Json) {
    match value {
        Json::Object(fields) => {
            // A variable's value may be empty, and an extension is someone else's data.
            fields.retain(|key, field| !field.is_null() && (*field != "" || ["name", "value"].contains(&key.as_str())));
            fields.iter_mut().filter(|(key, _)| *key != "extension").for_each(|(_, field)| normalize(field));
        }
        Json::Array(items) => items.iter_mut().for_each(normalize),
        Json::Number(number) => *value = number.to_string().into(),
        _ => {}
    }
}

/// The first file to give a key or a name wins. Whoever looks a name up takes its first entry.
fn merge(mut first: Json, mut next: Json) -> Json {
    for (list, _) in LISTS {
        first[list] = entries(&mut first, list).chain(entries(&mut next, list)).map(Json::take).collect();
    }
    if first["current-context"].is_null() {
        first["current-context"] = next["current-context"].take();
    }
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_cluster(fields: &str) -> Result<Kubeconfig> {
        Ok(read(Some(&format!("clusters:\n- name: no\n  cluster: {{{fields}}}\n")))?.unwrap())
    }

    #[test]
    fn a_word_is_a_boolean_only_where_one_is_needed() {
        for (word, meaning) in [("yes", true), ("On", true), ("y", true), ("TRUE", true), ("no", false), ("OFF", false)]
        {
            let named = with_cluster(&format!("insecure-skip-tls-verify: {word}")).unwrap().clusters.remove(0);
            assert_eq!((named.name.as_str(), named.cluster.unwrap().insecure_skip_tls_verify), ("no", Some(meaning)));
        }
    }

    #[test]
    fn a_mistake_is_named_and_no_value_is_quoted() {
        for (read, cause) in [
            (
                with_cluster("insecure-skip-tls-verify: 'hunter22'").map(drop),
                "insecure-skip-tls-verify must be true or",
            ),
            (with_cluster("extensions: hunter22").map(drop), "one of its values is not a sequence"),
            (read(Some("users:\n\t- token: hunter22\n")).map(drop), "indented with a tab"),
        ] {
            let message = format!("{:#}", read.unwrap_err());
            assert!(message.contains(cause) && !message.contains("hunter22"), "{message}");
        }
    }
}
