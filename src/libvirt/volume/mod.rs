//! `libvirt:Volume`: a disk that is empty, uploaded, or an overlay on another.

mod inputs;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::inputs::{Inputs, Outputs, parse_size};
use super::Libvirt;
use super::definition::ADVICE;
use super::storage::{StoredVolume, volume_xml};
use super::xml::Element;
use crate::lifecycle::{
    Claim, Found, Ledger, Marked, Operation, Prior, Refreshed, Resource, Server, Want, name_is_taken,
};
use crate::pulumi::blob::{self, Content};
use crate::pulumi::{Diff, NameRules, Path, Problem, Value};

const QCOW2_MAGIC: &[u8] = b"QFI\xfb";

pub struct Volume(pub Arc<Libvirt>);

/// A volume has no uid and no place for a token, so it is known by its pool and name alone.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pool: String,
    name: String,
    claim: Claim,
    /// False until its upload has ended.
    whole: bool,
    imported: bool,
}

impl State {
    fn id(&self) -> String {
        format!("{}/{}", self.pool, self.name)
    }
}

fn outputs(volume: StoredVolume) -> Outputs {
    Outputs { path: volume.path, format: volume.format }
}

impl Volume {
    async fn find(&self, operation: &Operation, state: &State) -> Result<Option<StoredVolume>> {
        // Another daemon may well have a volume of that name, which is not ours.
        let is_home = state.claim.server.require_same(&self.0.server()?).is_ok();
        Ok(self.0.volume(operation, &state.pool, &state.name).await?.filter(|_| is_home))
    }

    async fn define(
        &self,
        operation: &Operation,
        state: &State,
        document: &Element,
        ledger: &Ledger<Self>,
    ) -> Result<StoredVolume> {
        let receipt = ledger.record(state.id(), state);
        if let Err(refusal) = self.0.create_volume(&state.pool, document).await? {
            ledger.retract(receipt);
            return Err(refusal);
        }
        self.find(operation, state).await?.context("it was deleted by someone else")
    }

    async fn create(&self, operation: &Operation, inputs: &Inputs, state: &State, ledger: &Ledger<Self>) -> Result<()> {
        let size = inputs.size.as_deref().and_then(parse_size);
        let Some(source) = &inputs.source else {
            let backing = match &inputs.backing_volume {
                Some(named) => Some(
                    self.0
                        .volume_named(operation, named)
                        .await?
                        .with_context(|| format!("backingVolume: there is no volume {named}"))?,
                ),
                None => None,
            };
            let least = backing.as_ref().map_or(0, |backing| backing.capacity);
            ensure!(size.is_some() || backing.is_some(), "size: is required for an empty volume");
            ensure!(
                size.is_none_or(|size| size >= least),
                "size: is less than the {least} bytes of its backing volume"
            );
            let document = volume_xml(
                &state.name,
                inputs.format.as_deref().unwrap_or("qcow2"),
                size.unwrap_or(least),
                backing.as_ref(),
            );
            return self.define(operation, state, &document, ledger).await.map(drop);
        };

        operation.status("reading the source");
        let asset = Value::Asset(
            [(if source.contains("://") { "uri" } else { "path" }.to_owned(), source.as_str().into())].into(),
        );
        let mut entries = blob::entries(&asset);
        let Some(Content::File { mut chunks, size: Some(length), .. }) =
            entries.recv().await.transpose().context("source")?.map(|entry| entry.content)
        else {
            bail!("source: it is not a file");
        };
        let first = chunks.recv().await.context("source: it is empty")?.context("source")?;
        let format = if first.starts_with(QCOW2_MAGIC) { "qcow2" } else { "raw" };
        ensure!(inputs.format.as_deref().is_none_or(|wanted| wanted == format), "format: the source is {format}");
        let volume = self.define(operation, state, &volume_xml(&state.name, format, length, None), ledger).await?;
        let mut shown = 0;
        let show = |sent: u64| {
            let tenths = sent * 10 / length.max(1);
            if std::mem::replace(&mut shown, tenths) != tenths {
                operation.status(format!("uploading: {}% of {} MiB", tenths * 10, length >> 20));
            }
        };
        self.0.upload(&volume, &first, Some(chunks), show).await
    }
}

impl Resource for Volume {
    const TOKEN: &'static str = "ready:libvirt:Volume";
    const NAME: Option<(&'static [&'static str], NameRules)> =
        Some((&["name"], NameRules { max_length: 63, lowercase: false }));
    const IDENTITY: &'static [&'static [&'static str]] = &[&["name"], &["pool"]];
    const PLACE: &'static [&'static [&'static str]] = &[&["pool"]];

    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn check(&self, inputs: &mut Value) -> Vec<Problem> {
        inputs::check(inputs)
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.0.target().ok()?.server)
    }

    fn home(state: &mut State) -> &mut Server {
        &mut state.claim.server
    }

    fn needs_replacing(input: &Path, new: Option<&Value>, old: &Prior<Self>) -> bool {
        match (input.root(), new.and_then(Value::as_text)) {
            (Some("name" | "pool"), _) => true,
            // One that was never whole has no data to lose, and is made again by the update.
            _ if !old.state.whole => false,
            (Some("format"), new) => new.is_some_and(|new| Some(new) != old.outputs.text_at(&["format"])),
            (_, new) => new.is_some() && (!old.state.imported || old.inputs.get(input).is_some()),
        }
    }

    fn plan(old: &Prior<Self>, _: &Value, diff: &mut Diff) -> Result<()> {
        if old.state.whole {
            diff.refuse_replacing(&format!("the volume {}", old.state.name))?;
        }

        Ok(())
    }

    fn preview(&self, _: &Operation, old: Option<&Prior<Self>>, inputs: &Value, outputs: &mut Value) -> Result<()> {
        let Some(old) = old.filter(|old| old.unfinished.is_none()) else { return Ok(()) };
        let size = |inputs: &Value| inputs.text_at(&["size"]).and_then(parse_size);
        ensure!(
            size(&old.inputs).zip(size(inputs)).is_none_or(|(old, new)| new >= old),
            "size: a volume cannot shrink"
        );
        for key in ["path", "format"] {
            outputs.set(&Path::of(&[key]), old.outputs.field(key).cloned().unwrap_or(Value::Unknown));
        }
        Ok(())
    }

    async fn converge(&self, operation: &Operation, want: &Want<Self>, ledger: &Ledger<Self>) -> Result<Outputs> {
        let (inputs, server) = (&want.inputs, self.0.server()?);
        let (pool, name) = (inputs.pool.clone().unwrap_or_default(), inputs.name.clone().unwrap_or_default());
        let mut state = State {
            pool,
            name,
            claim: Claim { server: server.clone(), uid: None, token: None },
            whole: false,
            imported: false,
        };
        let subject = format!("the volume {}", state.name);
        if let Some(Prior { state: old, .. }) = &want.old {
            match self.find(operation, old).await? {
                Some(_) if old.whole => (state.whole, state.imported) = (true, old.imported),
                Some(partial) => self.0.delete_volume(operation, &partial).await?,
                None => old.claim.server.allow_making_again(operation, &server, &subject, old.whole, Some(ADVICE))?,
            }
        }
        if !state.whole {
            if self.find(operation, &state).await?.is_some() {
                return Err(name_is_taken(&subject, &state.id()));
            }
            self.create(operation, inputs, &state, ledger).await.with_context(|| format!("cannot create {subject}"))?;
            state.whole = true;
            ledger.record(state.id(), &state);
        }
        let volume = self.find(operation, &state).await?.with_context(|| format!("{subject} is gone"))?;
        match inputs.size.as_deref().and_then(parse_size) {
            Some(size) if size > volume.capacity => {
                self.0.grow(operation, &volume, size).await.with_context(|| format!("cannot grow {subject}"))?
            }
            // A pool may round a size up, by no more than one of LVM's extents.
            Some(size) if volume.capacity - size > 4 << 20 => {
                bail!("size: {subject} has {} bytes, and cannot shrink", volume.capacity)
            }
            _ => {}
        }
        ledger.record(state.id(), &state);
        Ok(outputs(volume))
    }

    async fn marked_objects(&self, inputs: &Value) -> Result<Vec<Marked>> {
        let pool = inputs.text_at(&["pool"]).unwrap_or_default();
        let names = self.0.volume_names(pool).await?;
        Ok(names.into_iter().map(|name| Marked { id: format!("{pool}/{name}"), name, mark: None }).collect())
    }

    async fn refresh(&self, operation: &Operation, old: &Prior<Self>) -> Result<Refreshed<Self>> {
        let state = old.state.clone();
        Ok(match self.find(operation, &state).await? {
            Some(volume) => Refreshed::Here(Found { inputs: old.inputs.clone(), outputs: outputs(volume), state }),
            None => Refreshed::Absent(self.0.server()?),
        })
    }

    async fn import(&self, operation: &Operation, id: &str) -> Result<Found<Self>> {
        let (pool, name) =
            id.split_once('/').with_context(|| format!("\"{id}\" is not an id; write it as pool/name"))?;
        let volume = self.0.volume(operation, pool, name).await?.with_context(|| format!("there is no volume {id}"))?;
        let claim = Claim { server: self.0.server()?, uid: None, token: None };
        let state = State { pool: pool.to_owned(), name: name.to_owned(), claim, whole: true, imported: true };
        Ok(Found { inputs: json!({"pool": pool, "name": name}).into(), outputs: outputs(volume), state })
    }

    async fn delete(&self, operation: &Operation, Prior { state, .. }: &Prior<Self>) -> Result<()> {
        let deleted = match self.find(operation, state).await? {
            Some(volume) => self.0.delete_volume(operation, &volume).await,
            None => state.claim.server.require_same(&self.0.server()?),
        };
        deleted.with_context(|| format!("cannot delete the volume {}", state.name))
    }
}
