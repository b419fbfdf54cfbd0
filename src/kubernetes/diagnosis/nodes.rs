//! Tells when a pod is held up by a node that is not ready.

use serde_json::Value as Json;

use super::cause::{Cause, Severity};
use super::evidence::{Evidence, Purpose};
use crate::kubernetes::object;
use crate::kubernetes::survey::{Pod, Request};
use crate::web::encoded;

const SOME_NODES: &str = "/api/v1/nodes?limit=100";

/// The cause that takes the place of the pod's own, which its node may no longer keep up to date.
pub fn fault_of_node(pod: &Pod, own: &Cause, evidence: &mut Evidence) -> Option<Cause> {
    let mut read = |url| evidence.read(Request { url, is_for_metadata: false }, Purpose::Status);
    if !pod.is_unscheduled() {
        let node = read(format!("/api/v1/nodes/{}", encoded(&pod.spec.node_name)))?;
        return Some(Cause::plain(Severity::Faulty, format!("its {}", fault(node.found())?)));
    }
    // Since Kubernetes 1.35 the scheduler does not name the taints.
    ["taint {node.kubernetes.io/", "untolerated taint(s)"].iter().find(|words| own.sentence.contains(**words))?;
    let fault = read(SOME_NODES.to_owned())?.items().iter().find_map(fault)?;
    Some(Cause::new(Severity::Faulty, format!("no node fits, and {fault}"), format!("{}; {fault}", own.sentence)))
}

fn fault(node: &Json) -> Option<String> {
    let ready = node["status"]["conditions"].as_array()?.iter().find(|entry| entry["type"] == "Ready")?;
    let why = ready["message"].as_str().unwrap_or_default().trim_end_matches('.');
    (ready["status"] != "True").then(|| format!("node \"{}\" is not ready: {why}", object::name(node)))
}
