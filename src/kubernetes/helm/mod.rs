//! Helm releases, read from the Secrets in which Helm 3 and 4 keep them.

mod history;
mod hooks;
mod manifest;
mod own_revision;
mod record;
mod release;
mod skip;

pub use history::{History, job_key};
pub use hooks::{failed_hooks, is_revision, unfinished_hooks};
pub use own_revision::{OwnRevision, values_digest};
pub use record::Versions;
pub use release::{Deployed, Release, latest_revision, name_fault};
pub use skip::Skip;
