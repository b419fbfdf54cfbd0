//! What the stack remembers of an image.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::incus::api::Alias;
use crate::lifecycle::{Claim, Record};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub project: String,
    pub claim: Claim,
    /// As it was last seen. It is None until the image has arrived.
    pub fingerprint: Option<String>,
    /// The hold that the create has asked for, until that has ended. Only that of a file has a target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested: Option<Alias>,
    /// A digest of the files' sizes and times, so that a preview need not read files that nobody has touched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<String>,
    /// The switches that this resource has turned on, and turns off again when it no longer declares them.
    pub turned_on: BTreeSet<String>,
    /// The mark in the descriptions of its aliases, if it has set any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias_mark: Option<String>,
}

impl Record for State {
    fn claim(&self) -> &Claim {
        &self.claim
    }

    fn claim_mut(&mut self) -> &mut Claim {
        &mut self.claim
    }

    fn was_created(&self) -> bool {
        self.fingerprint.is_some()
    }

    fn lasting_mark(&self) -> Option<&str> {
        self.alias_mark.as_deref()
    }
}
