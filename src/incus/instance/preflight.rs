//! Asks the server about the things that an instance names, and what its replacement would lose.

use anyhow::{Context, Result, ensure};

use super::inputs::fixed_addresses;
use super::plan::Instance;
use super::profiles::with_profiles;
use super::state::State;
use crate::incus::api::{self, Config, Document};
use crate::incus::client::{Incus, Url};
use crate::incus::image_source::ImageSource;
use crate::lifecycle::{Findings, ObjectState, Operation, Proposal, Stage, refuse_overlap};

pub async fn preflight(
    incus: &Incus,
    operation: &Operation,
    Proposal { stage, inputs, old, replaced, .. }: &Proposal<'_, Instance>,
    findings: &mut Findings,
) -> Result<()> {
    if let Some(replaced) = replaced.as_ref().filter(|_| *stage == Stage::Preview) {
        warn_of_snapshots(incus, operation, replaced).await?;
    }
    let Some(given) = inputs.project.known() else { return Ok(()) };
    let project = incus.project(given.as_deref(), old.map(|old| &old.state.project))?;
    if findings.note_missing(incus.require_project(operation, project).await)?.is_none() {
        return Ok(());
    }
    for (_, name) in inputs.profiles.known_items() {
        let url = Url::to(&["profiles", name]).with("project", project);
        findings.note_missing(incus.require(operation, &url, "profile", name).await.context("profiles"))?;
    }
    let declared = inputs.declared();
    incus.preflight_devices(operation, project, &declared.devices, findings).await?;
    // An instance outlasts its image.
    if let Some(image) = inputs.image.known().filter(|_| old.is_none()) {
        let lookup = ImageSource::preflight(incus, operation, project, image.as_deref(), *stage).await?;
        let source = findings.note_missing(lookup.context("image"))?;
        if let Some((source, wanted)) = source.zip(inputs.r#type.known())
            && let Err(mismatch) = source.require_type(*wanted)
        {
            // In a preview, an `Image` may be about to move the alias.
            if *stage == Stage::Preview { findings.doubt(mismatch, &[]) } else { findings.rule_out(mismatch) }
        }
    }
    // Neither refusal says what it lacks, so a preview could not tell whether an earlier step provides that.
    if *stage == Stage::Deleting && findings.is_empty() {
        if let Some(target) = inputs.target.get() {
            incus.require_target(operation, target).await.context("target")?;
        }
        declared.validate(incus, project).await?;
        let devices = with_profiles(incus, operation, project, &declared.to_document()).await?.devices;
        ensure!(
            devices.iter().flatten().any(|(_, device)| device.get("path").is_some_and(|path| path == "/")),
            "devices: neither they nor the profiles have a root disk"
        );
    }
    Ok(())
}

/// For a replacement that is to run on the member `target`.
pub async fn require_room_beside(
    incus: &Incus,
    operation: &Operation,
    replaced: &State,
    (project, new): (&str, &Document),
    target: Option<&str>,
) -> Result<()> {
    let Some(old) = replaced.guest(incus).read(operation, None).await? else { return Ok(()) };
    let shares_host = old.document.location().is_none_or(|member| Some(member) == target);
    // A stopped instance keeps only the addresses of its NICs.
    let is_held = |device: &&Config| !old.live.is_stopped() || device.get("type").is_some_and(|it| it == "nic");
    let held = old.live.expanded_devices.values().filter(is_held).flat_map(|it| exclusive_parts(it, shares_host));
    let is_written = |device: &&Config| !device.get("readonly").is_some_and(|value| api::is_true(value));
    let devices = with_profiles(incus, operation, project, new).await?.devices.unwrap_or_default();
    let wanted = devices.values().filter(is_written).flat_map(|it| exclusive_parts(it, shares_host));
    refuse_overlap(&replaced.address(), &Vec::from_iter(held), &Vec::from_iter(wanted))
}

/// Two instances must not write to one volume, and cannot have one address on the same link of a host.
fn exclusive_parts(device: &Config, shares_host: bool) -> Vec<String> {
    let link = device.get("network").or(device.get("parent")).map(|link| format!(" on {link}")).unwrap_or_default();
    let vlan = device.get("vlan").map(|vlan| format!(" in VLAN {vlan}")).unwrap_or_default();
    let spelled = |address: &String| format!("the address {}{link}{vlan}", address.to_lowercase());
    let addresses = fixed_addresses(device).filter(|_| shares_host).map(spelled);
    addresses.chain(api::volume_of(device).map(|(pool, name)| format!("the volume {pool}/{name}"))).collect()
}

async fn warn_of_snapshots(incus: &Incus, operation: &Operation, State { project, name, .. }: &State) -> Result<()> {
    let Some(reply) = incus.find(&Url::instance(project, name).with("recursion", "1")).await? else { return Ok(()) };
    let snapshots: Vec<_> = reply.decode::<api::Instance>()?.snapshots.into_iter().map(|one| one.name).collect();
    if !snapshots.is_empty() {
        operation.warn(format!(
            "replacing the instance {name} deletes its snapshots too: {}. To keep them, save it first with `incus export`",
            snapshots.join(", ")
        ));
    }
    Ok(())
}
