//! Keeps apart what several resources leave in one instance.

use serde::{Deserialize, Serialize};

use crate::digest::digest;
use crate::incus::marks::OWN_PREFIX;

/// In the root directory, because that is the one place which no mount can hide.
pub const TRACES: &str = "/.pulumi-ready";
pub const STAMPS_PREFIX: &str = "user.pulumi-ready.ran.";
pub const LARGEST_MARKER_BYTES: usize = 1024;
const OUTPUT: &str = "/var/lib/pulumi-ready";

/// The name that a `Steps` resource gives its files and keys in the instance. An `Instance`'s own steps have none.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scope(pub Option<String>);

impl Scope {
    pub fn is_the_instances(&self) -> bool {
        self.0.is_none()
    }

    pub fn marker_path(&self) -> String {
        format!("{TRACES}/{}", self.name())
    }

    pub fn results_path(&self) -> String {
        self.output_path("results")
    }

    pub fn failure_path(&self) -> String {
        self.output_path("failed-step")
    }

    /// The config key that tells the run after a kill that a `once` step has finished.
    pub fn once_key(&self, step: &str) -> String {
        let parts: Vec<_> = self.0.iter().map(String::as_bytes).chain([step.as_bytes()]).collect();
        format!("{OWN_PREFIX}once.{}", digest(&parts))
    }

    pub fn stamps_key(&self) -> String {
        format!("{STAMPS_PREFIX}{}", self.name())
    }

    pub fn checkpoint_key(&self) -> String {
        format!("{OWN_PREFIX}steps.{}", self.name())
    }

    fn name(&self) -> &str {
        self.0.as_deref().unwrap_or("instance")
    }

    fn output_path(&self, file: &str) -> String {
        format!("{OUTPUT}/{file}{}", self.0.as_ref().map(|name| format!("-{name}")).unwrap_or_default())
    }
}
