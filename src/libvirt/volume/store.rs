//! Volumes in a pool, for the ownership driver.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::contents::Contents;
use super::inputs::{Inputs, Outputs};
use super::plan::{State, Volume, contents_inputs};
use super::users::require_unused;
use super::{limits, tag};
use crate::condition::Judgement;
use crate::libvirt::objects::{POOL, spell_uuid};
use crate::libvirt::pools::inactive_pool;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::volumes::{Search, StoredVolume};
use crate::lifecycle::{
    Absence, Address, Claim, Desired, Imported, Lookup, Marked, ObjectStore, Operation, Origin, Owned, Prior,
    Signature, Stamp, Uid, Write, WriteError,
};
use crate::pulumi::Value;

/// A file system may round a size up a little.
const LARGEST_ROUNDING_BYTES: u64 = 4 << 20;

pub struct Live {
    /// None while its pool is inactive, when it is taken to be there still.
    volume: Option<StoredVolume>,
    pool: String,
    pool_uuid: String,
    token: Option<String>,
}

impl Live {
    fn volume(&self) -> Result<&StoredVolume> {
        self.volume.as_ref().ok_or_else(|| inactive_pool(&self.pool))
    }

    fn outputs(&self) -> Result<Outputs> {
        self.volume().map(|volume| Outputs { path: volume.path.clone(), format: volume.format.clone() })
    }
}

impl Volume {
    async fn find(&self, operation: &Operation, state: &State) -> Result<Option<Live>> {
        let pool = state.pool.clone();
        let volume = match self.0.search(operation, &state.id()).await? {
            Search::InInactivePool(handle) if state.claim.uid.is_some() => {
                return Ok(Some(Live { volume: None, pool, pool_uuid: spell_uuid(&handle.uuid), token: None }));
            }
            Search::Absent => return Ok(None),
            search => search.found().context("pool")?,
        };
        let Some(handle) = operation.retry(|| async { Ok(self.0.handle(&POOL, &pool).await?) }).await? else {
            return Ok(None);
        };
        let tokens = tag::tokens(&self.0, operation, state).await?;
        // Of two tags, the other one's counts, so that neither resource deletes the volume.
        let token = tokens.into_iter().min_by_key(|token| state.claim.has_token(token));
        Ok(Some(Live { volume, pool, pool_uuid: spell_uuid(&handle.uuid), token }))
    }

    /// Undefining a pool leaves its volumes where they are.
    async fn has_lost_its_pool(&self, operation: &Operation, state: &State) -> Result<bool> {
        let is_home = state.claim.server.absence_from(&self.0.target()?.server) == Absence::Gone;
        let pool = || async { Ok(self.0.handle(&POOL, &state.pool).await?) };
        Ok(state.claim.uid.is_some() && is_home && operation.retry(pool).await?.is_none())
    }

    async fn fill(&self, operation: &Operation, inputs: &Inputs, state: &mut State, contents: Contents) -> Write<Live> {
        contents.create(&self.0, operation, state).await?;
        state.whole = true;
        // They are left from a volume of that name which someone else has deleted.
        tag::remove_where(&self.0, operation, state, |_| true).await?;
        let live = self.find(operation, state).await?.context("it was deleted by someone else")?;
        self.resize(operation, inputs, &state.name, &live).await.map_err(WriteError::Failed)?;
        Ok(live)
    }

    async fn resize(&self, operation: &Operation, inputs: &Inputs, name: &str, live: &Live) -> Result<()> {
        let volume = live.volume()?;
        match inputs.bytes() {
            Some(size) if size > volume.capacity => {
                limits::check_growth(&self.0.require_pool(operation, &live.pool).await?)?;
                self.0.grow(operation, volume, size).await.with_context(|| format!("cannot grow the volume {name}"))
            }
            // LVM rounds up to whole extents, which may be of any size.
            Some(size) if volume.capacity - size > LARGEST_ROUNDING_BYTES && !volume.is_block_device() => {
                Err(anyhow!("size: the volume {name} has {} bytes, and cannot shrink", volume.capacity))
            }
            _ => Ok(()),
        }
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
        let why_unseen = match self.find(operation, state).await? {
            Some(Live { volume: None, pool, .. }) if operation.is_refresh() => format!("the pool {pool} is not active"),
            Some(live) => return Ok(Lookup::Found(live)),
            None if self.has_lost_its_pool(operation, state).await? => format!(
                "the pool {0} is no longer defined, but the volume may still be on disk. If this stack has the pool, give \
                 it the name {0} and run `pulumi up`. Otherwise define it again with its old path, and start it. If the \
                 data is gone for good, use `pulumi state delete --target-dependents`",
                state.pool
            ),
            None => return Ok(Lookup::NotFound),
        };
        // Failing would keep `pulumi up --refresh` from defining or starting the pool.
        ensure!(operation.is_refresh(), why_unseen);
        operation.warn(format!("not refreshed: {why_unseen}"));
        Ok(Lookup::Undecided)
    }

    async fn list_marked(&self, _: &Operation, State { pool, .. }: &State) -> Result<Vec<Marked>> {
        let names = self.0.volume_names(pool).await?;
        Ok(names.into_iter().map(|name| Marked { id: format!("{pool}/{name}"), name, mark: None }).collect())
    }

    async fn check_create(&self, operation: &Operation, inputs: &Inputs, state: &State) -> Result<()> {
        Contents::of(&self.0, operation, inputs, state).await.map(drop)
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
        // A block device may be larger than was asked for, so only the earlier inputs tell that it is to shrink.
        let sizes = desired.old.as_ref().and_then(|old| old.inputs.bytes().zip(inputs.bytes()));
        if sizes.is_some_and(|(old, new)| new < old) && live.volume.as_ref().is_some_and(StoredVolume::is_block_device)
        {
            return Err(WriteError::Refused(anyhow!("size: a volume cannot shrink")));
        }
        // The stack need remember nothing of a failure: the next attempt reads the size again.
        self.resize(operation, inputs, &own.name, &live).await.map_err(WriteError::Refused)?;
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
        live.outputs()
    }

    /// It has no place for a mark.
    async fn unmark(&self, _: &Operation, _: &Owned<'_, State>) -> Result<()> {
        Ok(())
    }

    async fn remove(&self, operation: &Operation, _: &Inputs, own: &Owned<'_, State>, mut live: Live) -> Result<()> {
        if live.volume.is_none() {
            self.0.start_own_pool(operation, &own.pool).await?;
            let Some(found) = self.find(operation, own).await? else {
                return self.remove_accessories(operation, own).await;
            };
            // Only now do its tags show whether another resource has imported it.
            if !own.claim.covers(&Self::stamp(&found)) {
                operation.inform(format!(
                    "the volume {} is not deleted, because it belongs to another resource now",
                    own.name
                ));
                return Ok(());
            }
            live = found;
        }
        require_unused(&self.0, operation, live.volume()?).await?;
        self.remove_accessories(operation, own).await?;
        self.0.delete_volume(operation, &own.id()).await
    }

    fn drift(_: &Inputs, _: &State, _: &Live, _: &mut Value) {}

    async fn inspect(&self, _: &Operation, _: &Prior<Self>, _: &mut State, live: Live) -> Result<(Outputs, Judgement)> {
        Ok((live.outputs()?, Judgement::READY))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Stamp)> {
        let (pool, name) =
            id.split_once('/').with_context(|| format!("\"{id}\" is not an id; write it as pool/name"))?;
        let state = State { pool: pool.to_owned(), name: name.to_owned(), claim, whole: true, imported: true };
        let live = self.find(operation, &state).await?.with_context(|| format!("there is no volume {id}"))?;
        let stamp = Self::stamp(&live);
        Ok((Imported { inputs: json!({"pool": pool, "name": name}), outputs: live.outputs()?, state }, stamp))
    }

    async fn remove_accessories(&self, operation: &Operation, own: &Owned<'_, State>) -> Result<()> {
        tag::remove_where(&self.0, operation, own, |token| own.claim.has_token(token)).await
    }
}
