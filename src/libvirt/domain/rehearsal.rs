//! What a preview asks the daemon about a domain.

use anyhow::{Context, Result};

use super::inputs::Inputs;
use super::resolve::{require_network, resolve};
use super::seed::Seed;
use super::state::State;
use crate::libvirt::definition::Wanted;
use crate::libvirt::objects::DOMAIN;
use crate::libvirt::rpc::Libvirt;
use crate::lifecycle::{Objections, Operation, Plan, Rehearsal, Signature};
use crate::machine::{announce_restart, refuse_restart};

pub async fn rehearse<R: Plan<Inputs = Inputs, State = State>>(
    libvirt: &Libvirt,
    operation: &Operation,
    Rehearsal { inputs, old, ignored }: &Rehearsal<'_, R>,
    objections: &mut Objections,
) -> Result<()> {
    for volume in inputs.disks.items().iter().map(|disk| &disk.volume) {
        if let Some(Some(named)) = volume.known() {
            objections
                .note_missing(libvirt.require_volume(operation, named).await.context(volume.path().to_string()))?;
        }
    }
    for nic in inputs.nics.items().iter().filter(|nic| nic.network.marks().is_known() && *inputs.running) {
        objections.note_missing(require_network(libvirt, operation, nic).await)?;
    }

    // Only the saved XML tells whether its disks and NICs change.
    let marks = [inputs.xml.marks(), inputs.running.marks(), inputs.allow_restart.marks()];
    let is_known = inputs.parts().into_iter().chain(marks).all(|marks| marks.is_known());
    let Some(old) = old.filter(|_| is_known && *inputs.running) else { return Ok(()) };
    let found = old.state.definition.get(libvirt, operation, &DOMAIN).await?;
    let Some(object) = found.filter(|object| object.is_active) else { return Ok(()) };
    let (mut parts, _) = resolve(libvirt, operation, inputs).await?;
    parts.seed = inputs
        .cloud_init
        .get()
        .map(|data| Seed::of(data, &old.state.definition.name, old.state.definition.uuid()).name);
    parts.keep_ignored(&object.saved, ignored);
    let signature = &Signature::default();
    let wanted = Wanted { parts: &parts, xml: inputs.xml.as_deref(), autostart: *inputs.autostart, ignored, signature };
    let changed = old.state.definition.draft(&wanted, Some(&object.saved))?.changed_inputs(None);
    match refuse_restart(&changed, &inputs.running) {
        Err(refusal) if *inputs.allow_restart != Some(true) => objections.refuse(refusal, &[]),
        _ => announce_restart(operation, &changed),
    }
    Ok(())
}
