//! What is known of a volume without asking the daemon.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::inputs::{Inputs, Outputs};
use super::source_file::SourceFile;
use crate::libvirt::rpc::Libvirt;
use crate::lifecycle::{
    Address, Claim, Container, Containment, Description, ObjectState, Operation, Plan, PlannedOutputs, Prior,
};
use crate::pulumi::{Change, Diff, Input, NameRules};

pub struct Volume(pub Arc<Libvirt>);

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub pool: String,
    pub name: String,
    /// A volume has no uid and no place for a token, so it is known by its pool and its name.
    pub claim: Claim,
    /// False until its upload has ended.
    pub whole: bool,
    pub imported: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_file: Option<SourceFile>,
}

impl State {
    pub fn new(pool: &str, name: &str, claim: Claim) -> Self {
        Self { pool: pool.to_owned(), name: name.to_owned(), claim, whole: false, imported: false, source_file: None }
    }

    pub fn id(&self) -> String {
        format!("{}/{}", self.pool, self.name)
    }
}

impl ObjectState for State {
    fn claim(&self) -> &Claim {
        &self.claim
    }

    fn claim_mut(&mut self) -> &mut Claim {
        &mut self.claim
    }

    fn was_created(&self) -> bool {
        self.whole
    }

    fn address(&self) -> Address {
        let (subject, collection) = (format!("the volume {}", self.name), format!("{}/", self.pool));
        Address {
            id: self.id(),
            import_id: self.id(),
            subject,
            name: self.name.clone(),
            collection,
            has_accessories: false,
        }
    }
}

/// The inputs that the volume's contents came from, each with whether it now asks for other contents.
pub fn contents_inputs<'a>(old: &Prior<Volume>, new: &'a Inputs) -> [(&'a Input<Option<String>>, bool); 3] {
    // After an import they are only filled in.
    let is_other = |before: &Input<Option<String>>, after: &Input<Option<String>>| {
        after.is_some() && **after != **before && (before.is_some() || !old.state.imported)
    };
    [
        (&new.source, is_other(&old.inputs.source, &new.source)),
        (&new.backing_volume, is_other(&old.inputs.backing_volume, &new.backing_volume)),
        (&new.format, new.format.is_some() && new.format.as_deref() != old.outputs.str_at(&["format"])),
    ]
}

fn has_new_source_file(old: &Prior<Volume>, new: &Inputs) -> bool {
    let is_same_path = old.state.whole && !old.is_elsewhere && old.inputs.source.get() == new.source.get();
    is_same_path && old.state.source_file.as_ref().is_some_and(|file| file.has_changed(new))
}

/// For an update in place.
pub fn refuse_new_source_file(old: &Prior<Volume>, new: &Inputs) -> Result<()> {
    ensure!(
        !has_new_source_file(old, new),
        "source: the file has changed, and uploading it again would replace the volume {} and lose its data. Set \
         disposable on it and on its overlays to allow that, or take source out of the program to keep it as it is",
        old.state.name
    );
    Ok(())
}

impl Plan for Volume {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    const DESCRIPTION: Description = Description {
        naming: Some(NameRules { max_length: 63, lowercase: false }),
        ..Description::of("ready:libvirt:Volume")
    };

    fn diff(old: &Prior<Self>, new: &Inputs, diff: &mut Diff) -> Result<()> {
        // One that was never whole, or that another daemon has, is created by the update with the new inputs.
        let has_data_here = old.state.whole && !old.is_elsewhere;
        for (input, _) in contents_inputs(old, new).into_iter().filter(|(_, is_other)| !(has_data_here && *is_other)) {
            diff.update_in_place(input.path());
        }
        let (subject, is_known) = (format!("the volume {}", old.state.name), new.disposable.marks().is_known());
        if has_new_source_file(old, new) {
            diff.changes.insert(new.source.path().clone(), Change::Updated);
            // A refresh diffs too, and must not fail. So it is the update that refuses this.
            if new.is_disposable() {
                diff.replace_for(new.source.path());
            }
        }
        if new.is_disposable() && old.inputs.bytes().zip(new.bytes()).is_some_and(|(old, new)| new < old) {
            diff.replace_for(new.size.path());
        }
        if old.state.whole && !new.is_disposable() && is_known {
            diff.refuse_replacing(&subject)?;
        }
        Ok(())
    }

    fn preview(
        _: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        planned: &mut PlannedOutputs<'_>,
    ) -> Result<()> {
        let Some((old, diff)) = old.filter(|(old, _)| old.unfinished.is_none()) else { return Ok(()) };
        if diff.touches(new.source.path()) {
            refuse_new_source_file(old, new)?;
        }
        ensure!(
            old.inputs.bytes().zip(new.bytes()).is_none_or(|(old, new)| new >= old),
            "size: a volume cannot shrink"
        );
        // Once the new base is there, it is too late to go back: no later one has the old one's name.
        ensure!(
            new.backing_volume.marks().is_known() || old.inputs.backing_volume.is_absent() || old.is_elsewhere,
            "backingVolume: it is being made anew, which would replace the volume {} and lose its data. Set disposable \
             to allow that. If the path will be the same, use --skip-preview",
            old.state.name
        );
        ["path", "format"].into_iter().for_each(|key| planned.keep(key));
        Ok(())
    }

    /// An overlay is nothing without its backing volume.
    fn containment(&self, inputs: &Inputs, _: Option<&State>) -> Containment {
        let backing = inputs.backing_volume.get().and_then(|named| named.rsplit('/').next());
        Containment {
            is: Container::named("volume", inputs.name.get()),
            inside: [Container::named("volume", backing), Container::named("pool", inputs.pool.known())]
                .into_iter()
                .flatten()
                .collect(),
            holds_data: !inputs.is_disposable(),
        }
    }
}
