//! The output `__ready`, which is outside the schema and holds what the next operation must know.
//!
//! It is a stored format, together with each resource's `State`. Every later release must read it: add a field
//! with a default, or raise the version and migrate here.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Prior, Resource};
use crate::pulumi::{Path, Stored, Value};

const KEY: &str = "__ready";
const VERSION: u64 = 1;
const DAMAGED: &str = "the resource's `__ready` state is damaged";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Private {
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    detects_drift: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unfinished: Option<String>,
    /// JSON, as one text: the engine walks every value of the whole stack each time that a step begins or ends, and
    /// as a tree it would also take more of a failure's header.
    state: String,
}

pub fn is_present(outputs: &Value) -> bool {
    outputs.field(KEY).is_some()
}

pub fn is_secret(outputs: &Value) -> bool {
    outputs.holds_secret(&Path::of(&[KEY, "state"]))
}

impl<R: Resource> Prior<R> {
    pub fn open(stored: &Stored) -> Result<Self> {
        let private =
            stored.outputs.field(KEY).context("the resource's state lacks `__ready`; `pulumi refresh` restores it")?;
        let private = private.to_json();
        if let Some(version) = private["version"].as_u64().filter(|version| *version > VERSION) {
            bail!(
                "the resource's state has format {version}, and ready {} reads formats up to {VERSION}; upgrade the provider",
                env!("CARGO_PKG_VERSION")
            );
        }
        let Private { unfinished, state, detects_drift, .. } = serde_json::from_value(private).context(DAMAGED)?;
        let mut state = serde_json::from_str(&state).context(DAMAGED)?;
        Ok(Self {
            id: stored.id.clone(),
            inputs: stored.inputs.clone(),
            outputs: stored.outputs.clone(),
            home: R::home(&mut state).clone(),
            state,
            unfinished,
            detects_drift,
        })
    }
}

/// The state holds digests, from which a short secret could be guessed, so it is secret wherever any input is.
pub fn store(
    outputs: &mut Value,
    state: &impl Serialize,
    unfinished: Option<String>,
    detects_drift: Option<bool>,
    secret: bool,
) {
    // Our own types always serialize: their maps have text keys.
    let state = serde_json::to_string(state).unwrap_or_default();
    outputs.set(&Path::of(&[KEY]), Value::of(&Private { version: VERSION, detects_drift, unfinished, state }));
    if secret {
        outputs.conceal(&Path::of(&[KEY, "state"]));
    }
}
