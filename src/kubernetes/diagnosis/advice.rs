//! What to do about an object that has failed for good.

use serde_json::Value as Json;

use crate::kubernetes::object;

/// What the waiting resource is to its objects.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Owner,
    Observer,
}

pub fn advice_after_failure(role: Role, object: &Json) -> Option<String> {
    let has_ended =
        |entry: &Json| entry["status"] == "True" && (entry["type"] == "Failed" || entry["type"] == "FailureTarget");
    let kind = match (object["apiVersion"].as_str()?, object["kind"].as_str()?) {
        ("batch/v1", "Job") if object::conditions(object).any(has_ended) => "Job",
        ("v1", "Pod") if object["status"]["phase"] == "Failed" => "Pod",
        _ => return None,
    };
    Some(match role {
        Role::Owner => {
            let namespace = object::namespace(object)?;
            let delete = format!("kubectl delete {} -n {namespace} {}", kind.to_lowercase(), object::name(object));
            format!("A failed {kind} never runs again. To run a new one: {delete} && pulumi up --refresh")
        }
        Role::Observer => format!("A failed {kind} never runs again, so create it anew before the next `pulumi up`."),
    })
}
