//! Tells when a pod is held up by a node that is not ready, or by a label that no node has.

use std::sync::Arc;

use serde_json::Value as Json;

use super::cause::{Cause, Severity};
use super::evidence::{Evidence, Purpose};
use super::missing::unmatched_label;
use super::scheduling::{SELECTOR_MISMATCH, selector_terms};
use crate::kubernetes::object;
use crate::kubernetes::survey::{Pod, Reading, Request};
use crate::web::encoded;

const MAX_LISTED: usize = 100;

impl Evidence<'_> {
    /// The cause that takes the place of the pod's own, which its node may no longer keep up to date.
    pub fn cause_in_nodes(&mut self, pod: &Pod, own: &Cause) -> Option<Cause> {
        if !pod.is_unscheduled() {
            return Some(Cause::plain(Severity::Faulty, format!("its {}", self.fault_of_node(pod)?)));
        }
        // Since Kubernetes 1.35 the scheduler does not name the taints.
        let is_tainted =
            ["taint {node.kubernetes.io/", "untolerated taint(s)"].iter().any(|it| own.sentence.contains(it));
        let is_unselected = own.sentence.contains(SELECTOR_MISMATCH) && !pod.spec.node_selector.is_empty();
        (is_tainted || is_unselected).then_some(())?;
        let listed = self.read_nodes(&format!("?limit={MAX_LISTED}"))?;
        let nodes = listed.items();
        let mut terms = selector_terms(pod).filter(|_| is_unselected && nodes.len() < MAX_LISTED);
        let fault = (terms.find_map(|term| unmatched_label(nodes, "node", &term)))
            .or_else(|| nodes.iter().filter(|_| is_tainted).find_map(fault))?;
        Some(Cause::new(Severity::Faulty, format!("no node fits, and {fault}"), format!("{}; {fault}", own.sentence)))
    }

    pub fn fault_of_node(&mut self, pod: &Pod) -> Option<String> {
        (!pod.is_unscheduled()).then_some(())?;
        fault(self.read_nodes(&format!("/{}", encoded(&pod.spec.node_name)))?.found())
    }

    fn read_nodes(&mut self, rest: &str) -> Option<Arc<Reading>> {
        self.read(Request { url: format!("/api/v1/nodes{rest}"), is_for_metadata: false }, Purpose::Status)
    }
}

fn fault(node: &Json) -> Option<String> {
    let ready = object::conditions(node).find(|entry| entry["type"] == "Ready")?;
    let why = ready["message"].as_str().unwrap_or_default().trim_end_matches('.');
    (ready["status"] != "True").then(|| format!("node \"{}\" is not ready: {why}", object::name(node)))
}
