//! Writes a domain's saved XML, and uploads the seed that it names.

use anyhow::Context;

use super::dialect::{self, DomainXml, Part};
use super::inputs::Inputs;
use super::resolve::resolve;
use super::seed::Seed;
use super::state::State;
use crate::libvirt::definition::Wanted;
use crate::libvirt::objects::Object;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::storage::DEFAULT_POOL;
use crate::lifecycle::{Operation, Origin, Owned, Signature, Write, WriteError};
use crate::machine::{refuse_restart, stop_timeout_seconds};
use crate::pulumi::Path;

/// `found` is the domain if it exists.
pub async fn define(
    libvirt: &Libvirt,
    operation: &Operation,
    (inputs, ignored): (&Inputs, &[Path]),
    own: &mut Owned<'_, State>,
    found: Option<&Object>,
    signature: &Signature,
) -> Write<()> {
    let (origin, saved) = (own.origin(), found.map(|object| &object.saved));
    let (mut parts, pool) = resolve(libvirt, operation, inputs).await.map_err(WriteError::Refused)?;
    let seed = inputs.cloud_init.get().map(|data| Seed::of(data, &own.definition.name, own.definition.uuid()));
    parts.seed = seed.as_ref().map(|seed| seed.name.clone());
    own.stop_timeout_seconds = stop_timeout_seconds(&inputs.stop_timeout);
    if let Some(object) = found {
        own.definition.recall::<DomainXml>(object, origin);
        parts.keep_ignored(&object.saved, ignored);
        // An adopted domain brings its seed along.
        own.seeds.extend(dialect::seed_path(&object.saved).filter(|_| origin != Origin::Known));
    }
    let wanted = Wanted { parts: &parts, xml: inputs.xml.as_deref(), autostart: *inputs.autostart, ignored, signature };
    let mut draft = own.definition.draft(&wanted, saved).map_err(WriteError::Refused)?;

    let (changed, was_restart_due) = (draft.changed_inputs(None), own.definition.restart_due);
    if *inputs.running && found.is_some_and(|object| object.is_active) && !changed.is_empty() {
        // Nothing uses a leftover yet.
        if *inputs.allow_restart != Some(true) && origin != Origin::Leftover {
            refuse_restart(&changed, &inputs.running).map_err(WriteError::Refused)?;
        }
        own.definition.restart_due = true;
    }
    let is_new = draft.changes(Part::Seed);
    let Some(seed) = seed.as_ref().filter(|_| is_new) else {
        // A delete that failed may have got as far as the seed.
        if let Some(seed) = seed.filter(|_| found.is_some_and(|object| !object.is_active))
            && let Some(pool) = own.seeds.iter().find_map(|id| id.strip_suffix(&seed.name)?.strip_suffix('/'))
            && !pool.starts_with('/')
        {
            seed.upload(libvirt, operation, pool).await.context("cloudInit")?;
        }
        return own.definition.define(libvirt, operation, draft).await;
    };
    let pool = pool.as_deref().unwrap_or(DEFAULT_POOL);
    own.seeds.push(format!("{pool}/{}", seed.name));
    let volume = seed.upload(libvirt, operation, pool).await.context("cloudInit").map_err(WriteError::Failed)?;
    dialect::attach_seed(&mut draft.document, Some(&volume.path), volume.is_block_device);
    // The seed has to be remembered, even if the XML is refused.
    own.definition.define(libvirt, operation, draft).await.map_err(|error| match error {
        WriteError::Refused(error) => {
            own.definition.restart_due &= was_restart_due;
            WriteError::Failed(error)
        }
        error => error,
    })
}
