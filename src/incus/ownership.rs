//! How an Incus object shows whose it is.

use anyhow::{Result, anyhow};
use serde_json::Value as Json;

use super::Incus;
use super::client::Url;
use crate::lifecycle::{self, Marked, Operation};

pub const OWN_PREFIX: &str = "user.pulumi-ready.";
pub const TOKEN_KEY: &str = "user.pulumi-ready.token";
pub const CREATING_KEY: &str = "user.pulumi-ready.creating";
pub const ADVICE: &str = "Switch the remote back; or, to make it here, set the provider's incusRemote or incusAddress";

pub fn token(live: &Json) -> Option<&str> {
    live["config"][TOKEN_KEY].as_str()
}

/// Fails unless the object that has our name is what a killed run of this very resource left.
pub fn require_leftover(operation: &Operation, live: &Json, subject: &str, id: &str) -> Result<()> {
    if live["config"][CREATING_KEY] == operation.creating_mark() {
        Ok(())
    } else {
        Err(lifecycle::name_is_taken(subject, id))
    }
}

/// `place` is what comes before the name in their ids.
pub async fn marked_objects(incus: &Incus, collection: Url, place: &[String]) -> Result<Vec<Marked>> {
    let listed = incus.get(&collection.with("recursion", "1")).await?.metadata;
    let marked = listed.as_array().into_iter().flatten().filter_map(|live| {
        let (name, mark) = (live["name"].as_str()?.to_owned(), live["config"][CREATING_KEY].as_str()?.to_owned());
        Some(Marked { id: [place, std::slice::from_ref(&name)].concat().join("/"), name, mark: Some(mark) })
    });
    Ok(marked.collect())
}

/// Splits an import id into its optional project and `count` further parts.
pub fn parse_id<'a>(id: &'a str, count: usize, form: &str) -> Result<(Option<&'a str>, Vec<&'a str>)> {
    let mut parts: Vec<_> = id.split('/').collect();
    let project = (parts.len() == count + 1).then(|| parts.remove(0));
    let is_valid = parts.len() == count && parts.iter().chain(&project).all(|part| !["", ".", ".."].contains(part));
    is_valid.then_some((project, parts)).ok_or_else(|| anyhow!("\"{id}\" is not an id; write it as {form}"))
}
