//! What is known of a volume without asking the daemon.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::inputs::{Inputs, Outputs};
use super::limits;
use crate::libvirt::rpc::Libvirt;
use crate::lifecycle::{
    Check, Claim, Container, Description, Forecast, Nesting, Objections, Operation, Plan, Prior, Record, Rehearsal,
};
use crate::pulumi::{Declaration, Diff, Input, NameRules, Path, Value};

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
}

impl State {
    pub fn id(&self) -> String {
        format!("{}/{}", self.pool, self.name)
    }
}

impl Record for State {
    fn claim(&self) -> &Claim {
        &self.claim
    }

    fn claim_mut(&mut self) -> &mut Claim {
        &mut self.claim
    }

    fn was_created(&self) -> bool {
        self.whole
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

impl Plan for Volume {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn description(&self) -> Description {
        Description {
            token: "ready:libvirt:Volume",
            inputs: Declaration::of::<Inputs>(),
            outputs: Declaration::of::<Outputs>(),
            naming: Some(NameRules { max_length: 63, lowercase: false }),
            readiness: None,
            detects_drift: false,
        }
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        inputs.check(check);
    }

    fn diff(old: &Prior<Self>, new: &Inputs, diff: &mut Diff) -> Result<()> {
        // One that was never whole, or that another daemon has, is created by the update with the new inputs.
        let has_data_here = old.state.whole && !old.is_elsewhere;
        for (input, _) in contents_inputs(old, new).into_iter().filter(|(_, is_other)| !(has_data_here && *is_other)) {
            diff.update_in_place(input.path());
        }
        if old.state.whole {
            diff.refuse_replacing(&format!("the volume {}", old.state.name))?;
        }
        Ok(())
    }

    async fn preview(
        &self,
        _: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        forecast: &mut Forecast<'_>,
    ) -> Result<()> {
        let Some((old, _)) = old.filter(|(old, _)| old.unfinished.is_none()) else { return Ok(()) };
        ensure!(
            old.inputs.bytes().zip(new.bytes()).is_none_or(|(old, new)| new >= old),
            "size: a volume cannot shrink"
        );
        ["path", "format"].into_iter().for_each(|key| forecast.keep(key));
        Ok(())
    }

    async fn rehearse(
        &self,
        operation: &Operation,
        rehearsal: &Rehearsal<'_, Self>,
        objections: &mut Objections,
    ) -> Result<()> {
        let Rehearsal { inputs, old, .. } = rehearsal;
        if let Some(State { pool, name, .. }) = old.map(|old| &old.state) {
            if self.0.volume(operation, pool, name).await?.is_some_and(|volume| inputs.bytes() > Some(volume.capacity))
                && let Err(refusal) = limits::check_growth(&self.0.require_pool(operation, pool).await?)
            {
                objections.refuse(refusal, &[]);
            }
            return Ok(());
        }
        if let Some(name) = inputs.pool.known()
            && let Some(pool) = objections.note_missing(self.0.require_pool(operation, name).await.context("pool"))?
            && let Err(refusal) = limits::check_new(&pool, inputs)
        {
            objections.refuse(refusal, &[name.as_str().into()]);
        }
        if let Some(Some(named)) = inputs.backing_volume.known() {
            objections.note_missing(self.0.require_volume(operation, named).await.context("backingVolume"))?;
        }
        Ok(())
    }

    /// An overlay is nothing without its backing volume.
    fn nesting(&self, inputs: &Inputs, _: Option<&State>) -> Nesting {
        let backing = inputs.backing_volume.get().and_then(|named| named.rsplit('/').next());
        Nesting {
            is: Container::named("volume", inputs.name.get()),
            inside: [Container::named("volume", backing), Container::named("pool", inputs.pool.known())]
                .into_iter()
                .flatten()
                .collect(),
            holds_data: true,
            deletes_contents: false,
        }
    }

    /// The path spells the volume's name, and usually its pool's.
    fn conceal(_: Option<&State>, inputs: &Value, outputs: &mut Value) {
        if ["name", "pool"].iter().any(|key| inputs.holds_secret(&Path::of(&[key]))) {
            outputs.conceal(&Path::of(&["path"]));
        }
    }
}
