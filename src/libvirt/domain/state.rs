//! What the stack remembers of a domain.

use serde::{Deserialize, Serialize};

use super::boot::Boot;
use super::seed::Naming;
use super::stand_ins::Places;
use crate::libvirt::definition::Definition;
use crate::libvirt::objects::DOMAIN;
use crate::lifecycle::{Address, Claim, ObjectState};
use crate::machine::DEFAULT_STOP_SECONDS;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub definition: Definition,
    /// Its cloud-init seeds, as `pool/name`. Each is recorded before it is made.
    pub seeds: Vec<String>,
    #[serde(default)]
    pub seed_naming: Naming,
    /// The disks that the stack may have written to its XML.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared_disks: Option<Places>,
    #[serde(flatten)]
    pub boot: Boot,
    /// Its EFI variables are those of another architecture's firmware.
    #[serde(default)]
    pub has_foreign_nvram: bool,
    /// Kept here because, after a failed update, the engine holds the old inputs.
    pub stop_timeout_seconds: u64,
}

impl State {
    pub fn new(definition: Definition) -> Self {
        Self {
            definition,
            seeds: Vec::new(),
            seed_naming: Naming::default(),
            declared_disks: None,
            boot: Boot::default(),
            has_foreign_nvram: false,
            stop_timeout_seconds: DEFAULT_STOP_SECONDS,
        }
    }
}

impl ObjectState for State {
    fn claim(&self) -> &Claim {
        &self.definition.claim
    }

    fn claim_mut(&mut self) -> &mut Claim {
        &mut self.definition.claim
    }

    fn was_created(&self) -> bool {
        self.definition.confirmed
    }

    fn address(&self) -> Address {
        Address { has_accessories: !self.seeds.is_empty(), ..self.definition.address_as(&DOMAIN) }
    }
}
