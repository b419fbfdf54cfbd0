//! What `run` steps gave.
//!
//! A failure's state must stay small, so it may arrive without `stepResults`, although the steps that gave them
//! must not run again. So results of any size are also kept in the guest, encrypted with a key from the state.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Progress;
use super::file::Writer;
use crate::incus::client::{Access, FileKind, despite_hiccups};
use crate::incus::instance::machine::Machine;
use crate::lifecycle::random_token;
use crate::pulumi::{SMALL_OUTPUT_BYTES, Value};

const PATH: &str = "/var/lib/pulumi-ready/results";
const ROOT_ONLY: Access = Access { mode: 0o600, uid: 0, gid: 0 };
/// On the wire, with secret marks, an output can be several times the size of its JSON.
const ALWAYS_TRAVELS_BYTES: usize = SMALL_OUTPUT_BYTES / 5;
/// The guest could put anything there.
const LARGEST_FILE_BYTES: usize = 64 << 20;

/// What a `run` step gave.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:incus:StepResult")]
pub struct StepResult {
    /// The exit code; 124 after a timeout.
    pub exit_code: i64,
    /// The last 64 KiB of its standard output.
    pub stdout: String,
    /// The last 64 KiB of its standard error.
    pub stderr: String,
    /// Whether output is missing from `stdout` or `stderr`.
    pub truncated: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Results(BTreeMap<String, StepResult>);

impl Results {
    /// Those of the finished steps, as far as the outputs have them.
    pub fn among(outputs: Option<&Value>, progress: &Progress) -> Self {
        let stored = outputs.and_then(|outputs| serde_json::from_value(outputs.field("stepResults")?.to_json()).ok());
        let mut results: Self = stored.unwrap_or_default();
        results.keep_only(|name| progress.finished(name).is_some());
        results
    }

    pub(super) fn forget(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub(super) fn keep_only(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.0.retain(|name, _| is_wanted(name));
    }

    pub(super) fn is_quiet(&self, name: &str) -> bool {
        self.0.get(name).is_none_or(|result| *result == StepResult::default())
    }
}

impl Machine<'_> {
    pub(super) async fn keep_result(&mut self, name: &str, result: StepResult) {
        self.results.0.insert(name.to_owned(), result);
        // A guest that cannot keep them, such as a read-only one, costs at worst a second run after a failure.
        if self.write_results().await.is_err() {
            self.state.steps.results_key = None;
        }
    }

    async fn write_results(&mut self) -> Result<()> {
        let mut sealed = serde_json::to_vec(&self.results)?;
        if sealed.len() <= ALWAYS_TRAVELS_BYTES || self.results.0.keys().all(|name| self.results.is_quiet(name)) {
            self.state.steps.results_key = None;
            return Ok(());
        }
        let secret = self.state.steps.results_key.clone().map_or_else(random_token, Ok)?;
        let mut nonce = [0; NONCE_LEN];
        getrandom::fill(&mut nonce).map_err(|error| anyhow!("{error}"))?;
        key(&secret)?
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed)
            .ok()
            .context("cannot encrypt")?;
        sealed.extend(nonce);

        let (url, sealed) = (self.state.url(), bytes::Bytes::from(sealed));
        let write = || async {
            Writer::new(self.incus, &url).make_parents(PATH).await?;
            Ok(self.incus.make(&url, PATH, FileKind::File, ROOT_ONLY, sealed.clone()).await?)
        };
        despite_hiccups(write).await?;
        self.state.steps.results_key = Some(secret);
        Ok(())
    }

    /// Nothing if the guest has none that we wrote.
    async fn read_results(&self) -> Result<Option<Results>> {
        let Some(secret) = &self.state.steps.results_key else { return Ok(None) };
        let Some(mut download) = self.incus.download(&self.state.url(), PATH).await? else { return Ok(None) };
        let mut sealed = Vec::new();
        while let Some(chunk) = download.chunk().await?.filter(|_| sealed.len() < LARGEST_FILE_BYTES) {
            sealed.extend(chunk);
        }
        let Some((sealed, nonce)) = sealed.split_last_chunk_mut() else { return Ok(None) };
        let opened = key(secret)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed);
        Ok(opened.ok().and_then(|json| serde_json::from_slice(json).ok()))
    }

    /// Fills in the results of finished steps that a failure's state had no room for.
    pub(super) async fn recall_results(&mut self) -> Result<()> {
        let mut kept = None;
        for step in self.want.inputs.steps.iter().filter(|step| step.run.is_some()) {
            let missing = self.state.steps.finished(&step.name).filter(|_| !self.results.0.contains_key(&step.name));
            let Some(is_loud) = missing.map(|record| record.loud) else { continue };
            if is_loud && kept.is_none() {
                self.wait_for_agent().await?;
                kept = Some(
                    despite_hiccups(|| self.read_results())
                        .await
                        .context("cannot read the results of earlier steps")?
                        .unwrap_or_default(),
                );
            }
            let result = match kept.as_mut().and_then(|kept| kept.0.remove(&step.name)) {
                _ if !is_loud => StepResult::default(),
                Some(result) => result,
                None if step.once => StepResult { truncated: true, ..StepResult::default() },
                None => {
                    self.operation.warn(format!("step \"{}\" runs again, because its output has been lost", step.name));
                    self.state.steps.make_due(&step.name);
                    continue;
                }
            };
            self.results.0.insert(step.name.clone(), result);
        }
        Ok(())
    }
}

fn key(secret: &str) -> Result<LessSafeKey> {
    UnboundKey::new(&CHACHA20_POLY1305, &Sha256::digest(secret)).ok().map(LessSafeKey::new).context("cannot make a key")
}
