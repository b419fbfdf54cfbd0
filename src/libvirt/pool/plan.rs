//! What is known of a pool before anything is written.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::dialect::is_moved;
use super::inputs::{Inputs, Outputs};
use super::storage::volumes;
use crate::libvirt::definition::{Definition, Wanted};
use crate::libvirt::dialect::touches_any;
use crate::libvirt::objects::POOL;
use crate::libvirt::pools::{Storage, tidy_path};
use crate::libvirt::rpc::Libvirt;
use crate::lifecycle::{
    Check, Claim, Container, Description, Forecast, Nesting, Objections, Operation, Plan, Prior, Record, Rehearsal,
    Signature,
};
use crate::pulumi::{Declaration, Diff, NameRules, Path, Value};

pub const HOW_TO_MOVE: &str = "Change it back; or declare a new pool, move the volumes, and remove this one";

pub struct Pool(pub Arc<Libvirt>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub definition: Definition,
    /// Once the pool has started, a missing directory is not made again: it may be on a disk that is not mounted.
    pub has_started: bool,
    /// The directory is removed with the pool only if we made it.
    pub made_directory: bool,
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

pub fn wanted<'a>(inputs: &'a Inputs, ignored: &'a [Path], signature: &'a Signature) -> Wanted<'a, Inputs> {
    Wanted { parts: inputs, xml: inputs.xml.as_deref(), autostart: *inputs.autostart, ignored, signature }
}

pub fn cannot_move(inputs: &[&str], name: &str) -> String {
    format!("{}: cannot move the pool {name}", inputs.join(", "))
}

impl Plan for Pool {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn description(&self) -> Description {
        Description {
            token: "ready:libvirt:Pool",
            inputs: Declaration::of::<Inputs>(),
            outputs: Declaration::of::<Outputs>(),
            naming: Some(NameRules { max_length: 63, lowercase: false }),
            readiness: None,
            detects_drift: true,
            // The data is in its volumes, and it is never deleted while it has any.
        }
    }

    fn check(inputs: &Inputs, check: &mut Check) {
        inputs.check(check);
    }

    /// A replacement may have the same path, which two pools cannot have at once.
    fn diff(_: &Prior<Self>, _: &Inputs, diff: &mut Diff) -> Result<()> {
        diff.delete_before_replace = true;
        Ok(())
    }

    async fn preview(
        &self,
        _: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &Inputs,
        forecast: &mut Forecast<'_>,
    ) -> Result<()> {
        new.path.get().inspect(|path| forecast.set(&["path"], tidy_path(path).as_str().into()));
        let Some((old, diff)) = old else { return Ok(()) };
        forecast.set(&["uuid"], old.state.definition.uuid().into());
        if old.is_current() && !touches_any(diff, &[new.r#type.marks(), new.path.marks(), new.xml.marks()]) {
            forecast.keep("path");
        }
        Ok(())
    }

    async fn rehearse(
        &self,
        operation: &Operation,
        Rehearsal { inputs, old, ignored, .. }: &Rehearsal<'_, Self>,
        objections: &mut Objections,
    ) -> Result<()> {
        let is_known = [&inputs.r#type, &inputs.path, &inputs.xml].iter().all(|input| input.marks().is_known());
        let Some(definition) = old.filter(|_| is_known).map(|old| &old.state.definition) else { return Ok(()) };
        let Some(pool) = definition.get(&self.0, operation, &POOL).await? else { return Ok(()) };
        let draft = definition.draft(&wanted(inputs, ignored, &Signature::default()), Some(&pool.saved))?;
        if is_moved(&pool.saved, draft.document()) && Storage::of(&pool.saved) != Storage::Given {
            let volumes = volumes(&self.0, operation, &pool).await?.join(", ");
            if !volumes.is_empty() {
                let headline = cannot_move(&draft.changed_inputs(None), &definition.name);
                objections.refuse(format!("{headline}: it still holds volumes: {volumes}. {HOW_TO_MOVE}"), &[]);
            }
        }
        Ok(())
    }

    fn nesting(&self, inputs: &Inputs, _: Option<&State>) -> Nesting {
        Nesting { is: Container::named("pool", inputs.name.get()), ..Nesting::default() }
    }

    /// The path may spell the pool's name, or come from its XML.
    fn conceal(_: Option<&State>, inputs: &Value, outputs: &mut Value) {
        if ["name", "xml"].iter().any(|key| inputs.holds_secret(&Path::of(&[key]))) {
            outputs.conceal(&Path::of(&["path"]));
        }
    }
}
