//! Volumes in a pool, for the ownership driver.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::contents::Contents;
use super::inputs::{Inputs, Outputs};
use super::plan::{State, Volume, contents_inputs, refuse_new_source_file};
use super::source_file::SourceFile;
use super::users::require_unused;
use super::{limits, tag};
use crate::condition::Judgement;
use crate::libvirt::objects::{POOL, spell_uuid};
use crate::libvirt::pools::inactive_pool;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::volumes::{Search, StoredVolume};
use crate::lifecycle::{
    Claim, Desired, Findings, Imported, Lookup, ObjectStore, Operation, Origin, Owned, Owner, Ownership, Prior,
    Proposal, Stage, Uid,
};
use crate::remote::{Write, WriteError};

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

    fn ownership(&self) -> Ownership {
        Ownership { uid: Uid::OfParent(self.pool_uuid.clone()), owner: Owner { token: self.token.clone(), mark: None } }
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
        let is_home = state.claim.server.is(&self.0.destination()?.server);
        let pool = || async { Ok(self.0.handle(&POOL, &state.pool).await?) };
        Ok(state.claim.uid.is_some() && is_home && operation.retry(pool).await?.is_none())
    }

    async fn fill(&self, operation: &Operation, inputs: &Inputs, state: &mut State, contents: Contents) -> Write<Live> {
        let stamp = SourceFile::stamp(inputs);
        contents.create(&self.0, operation, state).await?;
        state.whole = true;
        state.source_file = stamp.map(|stamp| SourceFile::after_upload(inputs, stamp));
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

    async fn remove_tag(&self, operation: &Operation, own: &Owned<'_, State>) -> Result<()> {
        tag::remove_where(&self.0, operation, own, |token| own.claim.has_token(token)).await
    }
}

impl ObjectStore for Volume {
    type Backend = Libvirt;
    type Live = Live;

    fn backend(&self) -> &Libvirt {
        &self.0
    }

    async fn locate(&self, _: &Operation, inputs: &Inputs, _: Option<&State>, claim: Claim) -> Result<State> {
        Ok(State::new(&inputs.pool, inputs.name.as_deref().unwrap_or_default(), claim))
    }

    async fn get(&self, operation: &Operation, state: &State) -> Result<Lookup<Live>> {
        let why_unseen = match self.find(operation, state).await? {
            Some(Live { volume: None, pool, .. }) if operation.is_refresh() => format!("the pool {pool} is not active"),
            found @ Some(_) => return Ok(Lookup::of(found, Live::ownership)),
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

    async fn preflight(
        &self,
        operation: &Operation,
        Proposal { stage, inputs, old, .. }: &Proposal<'_, Self>,
        findings: &mut Findings,
    ) -> Result<()> {
        if let Some(State { pool, name, .. }) = old.map(|old| &old.state) {
            if self.0.volume(operation, pool, name).await?.is_some_and(|volume| inputs.bytes() > Some(volume.capacity))
                && let Err(refusal) = limits::check_growth(&self.0.require_pool(operation, pool).await?)
            {
                findings.refuse(refusal, &[]);
            }
            return Ok(());
        }
        if let Some(name) = inputs.pool.known()
            && let Some(pool) = findings.note_missing(self.0.require_pool(operation, name).await.context("pool"))?
            && let Err(refusal) = limits::check_new(&pool, inputs)
        {
            findings.refuse(refusal, &[name.as_str().into()]);
        }
        if let Some(Some(named)) = inputs.backing_volume.known() {
            findings.note_missing(self.0.require_volume(operation, named).await.context("backingVolume"))?;
        }
        // This opens the source, which may be a download.
        if *stage == Stage::Deleting && findings.is_empty() {
            Contents::of(&self.0, operation, inputs, &inputs.pool).await?;
        }
        Ok(())
    }

    async fn create(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        _: &Owner,
    ) -> Write<Option<Live>> {
        let contents =
            Contents::of(&self.0, operation, &desired.inputs, &own.pool).await.map_err(WriteError::Refused)?;
        let live = self.fill(operation, &desired.inputs, own, contents).await?;
        own.claim.uid = Some(live.pool_uuid.clone());
        Ok(Some(live))
    }

    async fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
        owner: &Owner,
    ) -> Write<Live> {
        let inputs = &desired.inputs;
        if own.origin() == Origin::Unanswered {
            let contents = Contents::of(&self.0, operation, inputs, &own.pool).await.map_err(WriteError::Refused)?;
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
        if let Some(old) = desired.old.as_ref().filter(|_| !inputs.source.path().is_covered_by_any(&desired.ignored)) {
            refuse_new_source_file(old, inputs).map_err(WriteError::Refused)?;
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
        own.source_file = inputs.source.get().and(own.source_file.take().or_else(|| SourceFile::read(inputs)));
        if let Some(token) = owner.token.as_deref().filter(|_| own.origin() != Origin::Known) {
            tag::add(&self.0, operation, own, token).await.context("cannot mark the volume as imported")?;
            tag::remove_where(&self.0, operation, own, |other| other != token).await?;
        }
        Ok(live)
    }

    async fn make_ready(
        &self,
        _: &Operation,
        _: &Desired<Self>,
        _: &mut Owned<'_, State>,
        live: Live,
    ) -> Result<Outputs> {
        live.outputs()
    }

    async fn remove(
        &self,
        operation: &Operation,
        _: &Inputs,
        own: &Owned<'_, State>,
        live: Option<Live>,
    ) -> Result<()> {
        let Some(mut live) = live else { return self.remove_tag(operation, own).await };
        if live.volume.is_none() {
            self.0.start_own_pool(operation, &own.pool).await?;
            let Some(found) = self.find(operation, own).await? else {
                return self.remove_tag(operation, own).await;
            };
            // Only now do its tags show whether another resource has imported it.
            if !own.claim.covers(&found.ownership()) {
                operation.inform(format!(
                    "the volume {} is not deleted, because it belongs to another resource now",
                    own.name
                ));
                return Ok(());
            }
            live = found;
        }
        require_unused(&self.0, operation, live.volume()?).await?;
        self.remove_tag(operation, own).await?;
        self.0.delete_volume(operation, &own.id()).await
    }

    async fn inspect(
        &self,
        _: &Operation,
        old: &Prior<Self>,
        state: &mut State,
        live: Live,
    ) -> Result<(Outputs, Judgement)> {
        state.source_file = state.source_file.take().or_else(|| SourceFile::read(&old.inputs));
        Ok((live.outputs()?, Judgement::READY))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Ownership)> {
        let (pool, name) =
            id.split_once('/').with_context(|| format!("\"{id}\" is not an id; write it as pool/name"))?;
        let state = State { whole: true, imported: true, ..State::new(pool, name, claim) };
        self.0.search_anew(operation, id).await?;
        let live = self.find(operation, &state).await?.with_context(|| format!("there is no volume {id}"))?;
        let ownership = live.ownership();
        Ok((Imported { inputs: json!({"pool": pool, "name": name}), outputs: live.outputs()?, state }, ownership))
    }
}
