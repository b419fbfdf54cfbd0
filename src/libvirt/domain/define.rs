//! Writes a domain's saved XML, and uploads the seed that it names.

use anyhow::Context;

use super::dialect::{DomainXml, Part};
use super::disks::{self, Image};
use super::inputs::Inputs;
use super::plan::Domain;
use super::platform::changes_architecture;
use super::resolve::resolve;
use super::seed::{Seed, choose_pool};
use super::stand_ins::{self, StandIns};
use super::state::State;
use crate::libvirt::definition::Wanted;
use crate::libvirt::objects::Object;
use crate::libvirt::rpc::Libvirt;
use crate::lifecycle::{Desired, Operation, Origin, Owned, Signature, Write, WriteError};
use crate::machine::{refuse_restart, stop_timeout_seconds};
use crate::pulumi::Path;

/// `found` is the domain if it exists.
pub async fn define(
    libvirt: &Libvirt,
    operation: &Operation,
    Desired { inputs, old, ignored, .. }: &Desired<Domain>,
    own: &mut Owned<'_, State>,
    found: Option<&Object>,
    signature: &Signature,
) -> Write<()> {
    let earlier = own.earlier_disks(libvirt, operation, old.as_ref().map(|old| &old.inputs)).await;
    let earlier = earlier.map_err(WriteError::Refused)?;
    let declared = stand_ins::declared(libvirt, operation, inputs).await.map_err(WriteError::Refused)?;
    // Until the daemon has answered, the XML may have either.
    let added = declared.iter().filter(|disk| !earlier.contains(disk));
    own.declared_disks = Some(earlier.iter().chain(added).cloned().collect());
    let existing = found.map(|object| (object, StandIns::new(&object.saved, &earlier)));
    let ignored = if found.is_some() { ignored.as_slice() } else { &[] };
    write(libvirt, operation, (inputs, ignored), own, existing, signature).await?;
    own.declared_disks = Some(declared);
    Ok(())
}

async fn write(
    libvirt: &Libvirt,
    operation: &Operation,
    (inputs, ignored): (&Inputs, &[Path]),
    own: &mut Owned<'_, State>,
    existing: Option<(&Object, StandIns<'_>)>,
    signature: &Signature,
) -> Write<()> {
    let (found, stand_ins) = existing.unzip();
    let (origin, saved) = (own.origin(), found.map(|object| &object.saved));
    let old_seed = saved.and_then(disks::seed);
    own.stop_timeout_seconds = stop_timeout_seconds(&inputs.stop_timeout);
    if let Some(object) = found {
        own.definition.recall(object, origin);
        // An adopted domain brings its seed along.
        own.seeds.extend(old_seed.iter().map(|seed| seed.path.clone()).filter(|_| origin != Origin::Known));
    }
    let parts = resolve(libvirt, operation, (inputs, ignored), &own.definition, saved).await;
    let mut parts = parts.map_err(WriteError::Refused)?;
    if let Some((stand_ins, disks)) = stand_ins.as_ref().zip(parts.disks.as_mut()) {
        stand_ins.keep_among(disks);
    }
    let wanted = Wanted { parts: &parts, xml: inputs.xml.as_deref(), autostart: *inputs.autostart, ignored, signature };
    let mut draft = own.definition.draft(&wanted, saved).map_err(WriteError::Refused)?;
    if let Some(stand_ins) = stand_ins.filter(|_| inputs.xml.is_some()) {
        draft.amend(|document| stand_ins.keep_in(document));
    }
    draft.amend(|document| parts.chains.iter().for_each(|(path, chain)| disks::write_chain(document, path, chain)));

    let (changed, was_restart_due) = (draft.changed_inputs(None), own.definition.restart_due);
    if found.is_some_and(Object::is_started) && !changed.is_empty() {
        // Nothing uses a leftover yet.
        if *inputs.running && *inputs.allow_restart != Some(true) && origin != Origin::Leftover {
            refuse_restart(&changed, &inputs.running).map_err(WriteError::Refused)?;
        }
        own.definition.restart_due = true;
    }
    own.has_foreign_nvram |= saved.is_some_and(|saved| changes_architecture(saved, draft.document()));
    let Some(data) = inputs.cloud_init.get() else { return own.definition.define(libvirt, operation, draft).await };
    let seed = Seed::of(data, &own.definition);
    if !draft.changes(Part::Seed) {
        // A delete that failed may have got as far as the seed.
        if found.is_some_and(|object| !object.is_active)
            && let Some(pool) = own.seeds.iter().find_map(|id| id.strip_suffix(&seed.name)?.strip_suffix('/'))
            && !pool.starts_with('/')
        {
            seed.upload(libvirt, operation, pool).await.context("cloudInit")?;
        }
        // A new `xml` comes without it.
        if let Some(image) = old_seed.filter(|_| disks::seed(draft.document()).is_none()) {
            draft.amend(|document| disks::attach_seed(document, image));
        }
        return own.definition.define(libvirt, operation, draft).await;
    }
    let pool = choose_pool(libvirt, operation, inputs, data).await.map_err(WriteError::Refused)?;
    own.seeds.push(format!("{pool}/{}", seed.name));
    let volume = seed.upload(libvirt, operation, &pool).await.context("cloudInit").map_err(WriteError::Failed)?;
    let image = Image { is_block: volume.is_block_device(), path: volume.path, format: "raw".to_owned() };
    draft.amend(|document| disks::attach_seed(document, image));
    // The seed has to be remembered, even if the XML is refused.
    own.definition.define(libvirt, operation, draft).await.map_err(|error| match error {
        WriteError::Refused(error) => {
            own.definition.restart_due &= was_restart_due;
            WriteError::Failed(error)
        }
        error => error,
    })
}
