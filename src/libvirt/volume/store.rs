//! Volumes in a pool, for the ownership driver.

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::contents::Contents;
use super::inputs::{Inputs, Outputs};
use super::plan::{State, Volume, contents_inputs};
use super::tag;
use crate::condition::Judgement;
use crate::libvirt::objects::spell_uuid;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::storage::StoredVolume;
use crate::lifecycle::{
    Address, Claim, Desired, Imported, Lookup, Marked, ObjectStore, Operation, Origin, Owned, Prior, Signature, Stamp,
    Uid, Write, WriteError,
};
use crate::pulumi::Value;

/// A pool may round a size up, by no more than one of LVM's extents.
const LARGEST_ROUNDING_BYTES: u64 = 4 << 20;

pub struct Live {
    volume: StoredVolume,
    pool_uuid: String,
    token: Option<String>,
}

fn outputs(Live { volume, .. }: Live) -> Outputs {
    Outputs { path: volume.path, format: volume.format }
}

impl Volume {
    async fn find(&self, operation: &Operation, state: &State) -> Result<Option<Live>> {
        let Some(volume) = self.0.volume(operation, &state.pool, &state.name).await? else { return Ok(None) };
        let pool_uuid = spell_uuid(&self.0.require_pool(operation, &state.pool).await?.uuid);
        let tokens = tag::tokens(&self.0, operation, state).await?;
        // Of two tags, the other one's counts, so that neither resource deletes the volume.
        let token = tokens.into_iter().min_by_key(|token| state.claim.has_token(token));
        Ok(Some(Live { volume, pool_uuid, token }))
    }

    async fn fill(&self, operation: &Operation, inputs: &Inputs, state: &mut State, contents: Contents) -> Write<Live> {
        contents.create(&self.0, operation, state).await?;
        state.whole = true;
        // They are left from a volume of that name which someone else has deleted.
        tag::remove_where(&self.0, operation, state, |_| true).await?;
        let live = self.find(operation, state).await?.context("it was deleted by someone else")?;
        self.resize(operation, inputs, state, &live.volume).await.map_err(|error| WriteError::Failed(error.into()))?;
        Ok(live)
    }

    async fn resize(&self, operation: &Operation, inputs: &Inputs, state: &State, volume: &StoredVolume) -> Write<()> {
        let name = &state.name;
        let resized = match inputs.bytes() {
            Some(size) if size > volume.capacity => {
                self.0.grow(operation, volume, size).await.with_context(|| format!("cannot grow the volume {name}"))
            }
            Some(size) if volume.capacity - size > LARGEST_ROUNDING_BYTES => {
                Err(anyhow!("size: the volume {name} has {} bytes, and cannot shrink", volume.capacity))
            }
            _ => Ok(()),
        };
        // The stack need remember nothing of a failure: the next attempt reads the size again.
        resized.map_err(WriteError::Refused)
    }
}

impl ObjectStore for Volume {
    type Backend = Libvirt;
    type Live = Live;

    const CREATE_IS_EXCLUSIVE: bool = false;

    fn backend(&self) -> &Libvirt {
        &self.0
    }

    fn address(state: &State) -> Address {
        let (subject, collection) = (format!("the volume {}", state.name), format!("volumes of {}", state.pool));
        Address { id: state.id(), import_id: state.id(), subject, name: state.name.clone(), collection }
    }

    fn stamp(live: &Live) -> Stamp {
        Stamp {
            uid: Uid::OfParent(live.pool_uuid.clone()),
            signature: Signature { token: live.token.clone(), mark: None },
        }
    }

    async fn locate(&self, _: &Operation, inputs: &Inputs, _: Option<&State>, claim: Claim) -> Result<State> {
        Ok(State {
            pool: inputs.pool.to_string(),
            name: inputs.name.get().cloned().unwrap_or_default(),
            claim,
            whole: false,
            imported: false,
        })
    }

    async fn get(&self, operation: &Operation, state: &State) -> Result<Lookup<Live>> {
        Ok(self.find(operation, state).await?.map_or(Lookup::NotFound, Lookup::Found))
    }

    async fn list_marked(&self, _: &Operation, State { pool, .. }: &State) -> Result<Vec<Marked>> {
        let names = self.0.volume_names(pool).await?;
        Ok(names.into_iter().map(|name| Marked { id: format!("{pool}/{name}"), name, mark: None }).collect())
    }

    async fn check_create(&self, operation: &Operation, inputs: &Inputs, state: &State) -> Result<()> {
        Contents::of(&self.0, operation, inputs, state).await.map(drop)
    }

    /// Nothing tells what a volume was made from.
    async fn contradicts(&self, _: &Operation, _: &Inputs, _: &State, _: &Live) -> Result<bool> {
        Ok(true)
    }

    async fn create(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        _: &Signature,
    ) -> Write<Option<Live>> {
        let contents = Contents::of(&self.0, operation, &desired.inputs, own).await.map_err(WriteError::Refused)?;
        self.fill(operation, &desired.inputs, own, contents).await.map(Some)
    }

    async fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
        signature: &Signature,
    ) -> Write<Live> {
        let inputs = &desired.inputs;
        if own.origin() == Origin::Unanswered {
            let contents = Contents::of(&self.0, operation, inputs, own).await.map_err(WriteError::Refused)?;
            self.0.delete_volume(operation, &own.id()).await?;
            return self.fill(operation, inputs, own, contents).await;
        }
        // Diff cannot tell that another URI leads to the same daemon.
        let mut changes =
            desired.old.iter().filter(|old| old.is_elsewhere).flat_map(|old| contents_inputs(old, inputs));
        if let Some((input, _)) = changes.find(|(_, is_other)| *is_other) {
            return Err(WriteError::Refused(anyhow!(
                "{}: changing it would replace the volume {} and lose its data",
                input.path(),
                own.name
            )));
        }
        self.resize(operation, inputs, own, &live.volume).await?;
        own.whole = true;
        if let Some(token) = signature.token.as_deref().filter(|_| own.origin() != Origin::Known) {
            tag::add(&self.0, operation, own, token).await.context("cannot mark the volume as imported")?;
            tag::remove_where(&self.0, operation, own, |other| other != token).await?;
        }
        Ok(live)
    }

    async fn start(&self, _: &Operation, _: &Desired<Self>, _: &mut Owned<'_, State>, live: Live) -> Result<Live> {
        Ok(live)
    }

    async fn wait(&self, _: &Operation, _: &Desired<Self>, _: &mut Owned<'_, State>, live: Live) -> Result<Outputs> {
        Ok(outputs(live))
    }

    /// It has no place for a mark.
    async fn unmark(&self, _: &Operation, _: &Owned<'_, State>) -> Result<()> {
        Ok(())
    }

    async fn remove(&self, operation: &Operation, _: &Self::Inputs, own: &Owned<'_, State>, _: Live) -> Result<()> {
        self.remove_accessories(operation, own).await?;
        self.0.delete_volume(operation, &own.id()).await
    }

    fn drift(_: &Inputs, _: &State, _: &Live, _: &mut Value) {}

    async fn inspect(&self, _: &Operation, _: &Prior<Self>, _: &mut State, live: Live) -> Result<(Outputs, Judgement)> {
        Ok((outputs(live), Judgement::READY))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Stamp)> {
        let (pool, name) =
            id.split_once('/').with_context(|| format!("\"{id}\" is not an id; write it as pool/name"))?;
        let state = State { pool: pool.to_owned(), name: name.to_owned(), claim, whole: true, imported: true };
        let live = self.find(operation, &state).await?.with_context(|| format!("there is no volume {id}"))?;
        let stamp = Self::stamp(&live);
        Ok((Imported { inputs: json!({"pool": pool, "name": name}), outputs: outputs(live), state }, stamp))
    }

    async fn remove_accessories(&self, operation: &Operation, own: &Owned<'_, State>) -> Result<()> {
        tag::remove_where(&self.0, operation, own, |token| own.claim.has_token(token)).await
    }
}
