//! What the stack remembers of a domain.

use serde::{Deserialize, Serialize};

use super::addresses::Lease;
use crate::libvirt::definition::Definition;
use crate::lifecycle::{Claim, Record};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub definition: Definition,
    /// Its cloud-init seeds, as `pool/name`. Each is recorded before it is made.
    pub seeds: Vec<String>,
    /// The leases that its NICs had when we last started it. They do not count until they are renewed.
    pub old_leases: Vec<Lease>,
    /// Kept here because, after a failed update, the engine holds the old inputs.
    pub stop_timeout_seconds: u64,
}

impl Record for State {
    fn claim(&self) -> &Claim {
        self.definition.claim()
    }

    fn claim_mut(&mut self) -> &mut Claim {
        self.definition.claim_mut()
    }

    fn was_created(&self) -> bool {
        self.definition.was_created()
    }
}
