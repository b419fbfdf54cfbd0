//! What the stack remembers of a domain.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::boot::Boot;
use super::inputs::Inputs;
use super::stand_ins;
use crate::libvirt::definition::Definition;
use crate::libvirt::rpc::Libvirt;
use crate::lifecycle::{Claim, Operation, Record};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub definition: Definition,
    /// Its cloud-init seeds, as `pool/name`. Each is recorded before it is made.
    pub seeds: Vec<String>,
    /// Digests of the disks that the stack may have written to its XML. Without them, the old inputs tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared_disks: Option<Vec<String>>,
    #[serde(flatten)]
    pub boot: Boot,
    /// Its EFI variables are those of another architecture's firmware.
    #[serde(default)]
    pub has_foreign_nvram: bool,
    /// Kept here because, after a failed update, the engine holds the old inputs.
    pub stop_timeout_seconds: u64,
}

impl State {
    pub async fn earlier_disks(
        &self,
        libvirt: &Libvirt,
        operation: &Operation,
        old: Option<&Inputs>,
    ) -> Result<Vec<String>> {
        match (&self.declared_disks, old) {
            (None, Some(old)) => stand_ins::declared(libvirt, operation, old).await,
            (recorded, _) => Ok(recorded.clone().unwrap_or_default()),
        }
    }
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
