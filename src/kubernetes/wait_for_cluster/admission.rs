//! `accepts`: dry runs, which go through a kind's schema and its webhooks, and store nothing.

use http::{Method, StatusCode};
use serde_json::{Value as Json, json};

use crate::condition::Verdict;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::{Cluster, json_payload};
use crate::kubernetes::locator::{api_version_fault, is_built_in, kind_fault, name_fault};
use crate::kubernetes::object;
use crate::lifecycle::{Check, Operation};
use crate::pulumi::Input;

const NAME_PREFIX: &str = "dry-run-";

pub fn check(objects: &Input<Option<Vec<Json>>>, check: &mut Check) {
    for (index, object) in objects.items().iter().enumerate() {
        let at = objects.path().index(index);
        if !object.is_object() {
            if objects.marks().is_known_at(&at) {
                check.refuse_at(at, "must be an object with apiVersion and kind");
            }
            continue;
        }
        let (metadata, text) = (&object["metadata"], |key: &str| object[key].as_str().unwrap_or_default());
        let is_misshapen = !metadata.is_object() && !metadata.is_null();
        let faults = [
            (at.key("apiVersion"), api_version_fault(text("apiVersion"))),
            (at.key("kind"), kind_fault(text("kind"))),
            (at.key("metadata"), is_misshapen.then_some("must be an object")),
            (at.key("metadata").key("namespace"), metadata["namespace"].as_str().and_then(name_fault)),
        ];
        for (path, fault) in faults.into_iter().filter(|(path, _)| objects.marks().is_known_at(path)) {
            fault.into_iter().for_each(|fault| check.refuse_at(path.clone(), fault));
        }
        if object::is_secret(object["apiVersion"].as_str(), object["kind"].as_str()) {
            ["data", "stringData"].into_iter().for_each(|key| check.conceal(at.key(key)));
        }
    }
}

pub fn wanted(object: &Json) -> String {
    format!("a dry run of the {} to pass", object["kind"].as_str().unwrap_or_default())
}

pub async fn dry_run(cluster: &Cluster, operation: &Operation, object: &Json) -> Result<(Verdict, String), ApiError> {
    let [api_version, name] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
    let Some(kind) = cluster.look_up(api_version, name).await? else {
        let verdict = if is_built_in(api_version) { Verdict::Failed } else { Verdict::Pending };
        return Ok((verdict, cluster.missing_kind(api_version, name).await));
    };
    let mut object = object.clone();
    if object["metadata"]["name"].is_null() && object["metadata"]["generateName"].is_null() {
        object["metadata"]["generateName"] = json!(NAME_PREFIX);
    }
    let namespace = cluster.namespace_or_default(object["metadata"]["namespace"].as_str().map(Into::into).as_ref())?;
    let url = format!("{}?dryRun=All", kind.collection_url(Some(&namespace)));
    match cluster.write(operation, Method::POST, &url, json_payload("application/json", &object)).await {
        Ok(_) => Ok((Verdict::Ready, String::new())),
        // The server looks for the name only after all the rest has passed.
        Err(error) if error.is_name_taken() => Ok((Verdict::Ready, String::new())),
        Err(error) if is_malformed(&error) => Ok((Verdict::Failed, error.to_string())),
        Err(error) => {
            if error.is(StatusCode::NOT_FOUND) {
                cluster.forget_kinds(api_version);
            }
            Err(error)
        }
    }
}

/// A webhook or a policy denies with the same codes, but may only be missing something that is yet to come.
fn is_malformed(error: &ApiError) -> bool {
    (error.is(StatusCode::BAD_REQUEST) || error.is(StatusCode::UNPROCESSABLE_ENTITY)) && !error.is_denial()
}
