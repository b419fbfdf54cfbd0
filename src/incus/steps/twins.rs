//! Finds a resource that has the same delete steps, and a step in common, in the same instance, as after a rename
//! without an alias. The old one's delete steps would undo what the new one has just done.

use anyhow::Result;
use serde_json::json;

use super::file;
use super::progress::Progress;
use super::scope::{Scope, TRACES};
use super::spec::Step;
use crate::digest::digest;
use crate::incus::client::retry_known_races;
use crate::incus::guest::Tracker;

const LARGEST_BYTES: usize = 1 << 20;

/// No image has the instance's uuid, so none can tell of the steps' secrets.
fn digest_of<'a>(Tracker { view, .. }: &Tracker<'_>, steps: impl IntoIterator<Item = &'a Step>) -> String {
    digest(&[json!([view.uuid(), Vec::from_iter(steps.into_iter().map(Step::digest))]).to_string().as_bytes()])
}

/// The file has the scope of the resource that has last run with these delete steps, and the digests of its steps.
fn path_and_digests(tracker: &Tracker<'_>, [steps, delete_steps]: [&[Step]; 2]) -> (String, Vec<String>) {
    let acting = steps.iter().filter(|step| step.wait_for.is_absent());
    (
        format!("{TRACES}/twin-{}", digest_of(tracker, delete_steps)),
        acting.map(|step| digest_of(tracker, [step])).collect(),
    )
}

impl Progress {
    /// `lists` are the steps and the delete steps.
    pub async fn show_to_twins(&self, tracker: &Tracker<'_>, lists: [&[Step]; 2]) {
        let (path, digests) = path_and_digests(tracker, lists);
        if let Err(error) = file::keep(&tracker.guest, &path, json!([self.scope, digests]).to_string().into()).await {
            tracing::debug!("cannot note whose steps these are: {error:#}");
        }
    }

    pub async fn has_younger_twin(&self, tracker: &Tracker<'_>, lists: [&[Step]; 2]) -> Result<bool> {
        let (guest, (path, own)) = (&tracker.guest, path_and_digests(tracker, lists));
        let found = retry_known_races(|| guest.read_file(&path, LARGEST_BYTES)).await?.unwrap_or_default();
        let Ok((last, theirs)) = serde_json::from_slice::<(Scope, Vec<String>)>(&found) else { return Ok(false) };
        if last.0 == self.scope.0 {
            return file::remove(guest, &path).await.map(|()| false);
        }
        let is_there = tracker.view.document.config.contains_key(&last.stamps_key());
        Ok(is_there && own.iter().any(|step| theirs.contains(step)))
    }
}
