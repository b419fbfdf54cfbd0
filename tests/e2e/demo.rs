//! What the demo shows of Kubernetes, in the form for root and in the form for other users.

use crate::harness::*;
use crate::kubernetes;

pub fn run(half: &str) -> Run {
    let mut stack = kubernetes::stack(json!({}));
    // The demo makes a stack of its own.
    stack.environment.remove(SELECTED_STACK);
    stack.run(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/demo"), &[half]).ok()
}

#[test]
fn without_a_node_the_demo_plays_the_kubelet() {
    needs!("kubernetes");
    run("kubernetes").says_in_order("database created", "web creating").says("replicas: 3").says("3 deleted");
}
