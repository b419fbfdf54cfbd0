//! Objects in a cluster, for the ownership driver.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, timeout};

use super::contents::{loss_by_replacing, require_no_held_data};
use super::inputs::{self, Inputs};
use super::managers::applied_at;
use super::outputs::Outputs;
use super::plan::CustomResource;
use super::preflight::preflight;
use super::state::{Live, State};
use super::waiting::{judge_once, until_gone, until_ready};
use super::write::{Writer, being_deleted};
use super::{drift, dropped, ignored, mark};
use crate::condition::Judgement;
use crate::kubernetes::baseline::{Baseline, is_unchanged};
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::health::Facts;
use crate::kubernetes::kind::Kind;
use crate::kubernetes::locator::{Locator, is_built_in};
use crate::kubernetes::object;
use crate::kubernetes::watch::refuse_unprobeable;
use crate::lifecycle::{
    Claim, ContainerNews, Desired, Findings, Imported, Lookup, Loss, ObjectStore, Operation, Origin, Owned, Owner,
    Ownership, Prior, Proposal, Uid,
};
use crate::pulumi::Value;
use crate::remote::{NotYet, Write, WriteError};
use crate::wait::SourceError;

/// For a moment after a CRD was created or deleted, the cluster's lists of APIs disagree.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);
const CONTAINER_TIMEOUT: Duration = Duration::from_secs(2);

impl CustomResource {
    async fn kind(&self, operation: &Operation, api_version: &str, name: &str) -> Result<Kind> {
        if let Some(kind) = operation.persist(|| async { Ok(self.0.kind(operation, api_version, name).await?) }).await?
        {
            return Ok(kind);
        }
        let missing = anyhow!(self.0.missing_kind(api_version, name).await);
        Err(if is_built_in(api_version) { missing } else { NotYet(missing).into() })
    }

    /// The uids of its containers, as they are now if the cluster tells that in time, and else as they were.
    async fn container_uids(&self, kind: &Kind, state: &State) -> Vec<String> {
        match timeout(CONTAINER_TIMEOUT, self.0.containers_of(kind, &state.locator)).await {
            Ok(Ok(containers)) => containers.into_iter().map(|container| container.uid).collect(),
            _ => state.containers.clone(),
        }
    }
}

fn ownership(object: &Json) -> Ownership {
    let (token, mark) = (object::token(object).map(str::to_owned), mark::of(object).map(str::to_owned));
    Ownership { uid: Uid::Own(object::uid(object).unwrap_or_default().to_owned()), owner: Owner { token, mark } }
}

impl ObjectStore for CustomResource {
    type Backend = Cluster;
    type Live = Live;

    const CREATE_IS_EXCLUSIVE: bool = true;

    fn backend(&self) -> &Cluster {
        &self.0
    }

    async fn locate(&self, operation: &Operation, inputs: &Inputs, old: Option<&State>, claim: Claim) -> Result<State> {
        refuse_unprobeable(operation.criteria(), &inputs.api_version, &inputs.kind)?;
        let kind = self.kind(operation, &inputs.api_version, &inputs.kind).await?;
        let namespace = inputs.metadata.namespace.get().or(old.and_then(|old| old.locator.namespace.as_ref()));
        let locator = self.0.locate(&kind, namespace, inputs.metadata.name.as_deref().unwrap_or_default())?;
        Ok(State { locator, claim, baseline: None, applied_at: None, imported: false, containers: Vec::new() })
    }

    async fn get(&self, operation: &Operation, State { locator, .. }: &State) -> Result<Lookup<Live>> {
        let (Locator { api_version, kind, .. }, started) = (locator, Instant::now());
        let attempt = || async {
            if let Some(kind) = self.0.kind_in_any_version(operation, api_version, kind).await? {
                let found = self.0.read_at(&kind, locator).await?.map(|object| Live { kind, object });
                return Ok(Lookup::of(found, |live| ownership(&live.object)));
            }
            let Some(why) = self.0.why_kind_may_exist(api_version, kind).await? else { return Ok(Lookup::NotFound) };
            let error = anyhow!("cannot tell whether {locator} exists: its kind is not being served, and {why}");
            Err(if started.elapsed() < DISCOVERY_TIMEOUT {
                SourceError::Transient(error)
            } else {
                SourceError::Fatal(error)
            })
        };
        operation.persist(attempt).await
    }

    async fn preflight(
        &self,
        operation: &Operation,
        proposal: &Proposal<'_, Self>,
        findings: &mut Findings,
    ) -> Result<()> {
        preflight(&self.0, operation, proposal, findings).await
    }

    async fn create(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        owner: &Owner,
    ) -> Write<Option<Live>> {
        let kind =
            self.kind(operation, &own.locator.api_version, &own.locator.kind).await.map_err(WriteError::Refused)?;
        let writer = Writer { cluster: &self.0, operation, kind: &kind, locator: &own.locator };
        let object = writer.create(&desired.inputs, owner, desired.is_auto_named()).await?;
        self.0.containers.forget(&kind.url_of(&own.locator));
        own.claim.uid = object::uid(&object).map(str::to_owned);
        (own.baseline, own.applied_at) = (Some(Baseline::after_create(&object)), applied_at(&object));
        Ok(Some(Live { kind, object }))
    }

    async fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
        owner: &Owner,
    ) -> Write<Live> {
        let (inputs, locator, before) = (&desired.inputs, own.locator.clone(), live.object);
        if object::is_terminating(&before) {
            return Err(WriteError::Refused(being_deleted(&locator, &before)));
        }
        let kind = self.kind(operation, &inputs.api_version, &inputs.kind).await.map_err(WriteError::Refused)?;
        own.locator.api_version.clone_from(&kind.api_version);
        own.imported |= own.claim.lacks_token();
        let recorded = own.baseline.take();

        let writer = Writer { cluster: &self.0, operation, kind: &kind, locator: &locator };
        let (fields, patterns) = (inputs.fields(), inputs.in_fields(&desired.ignored));
        let before = writer.prepare_update(before, &fields, owner).await?;
        let is_findable = before["metadata"]["labels"].get(object::AUTO_NAMED_LABEL).is_some();
        let mut manifest = writer.manifest(ignored::with_live_values(&fields, &before, &patterns), owner, is_findable);
        manifest["metadata"]["uid"] = before["metadata"]["uid"].clone();
        // What we repeat from the live object, or adopt, must not have changed since we read it.
        if !patterns.is_empty() || matches!(own.origin(), Origin::Leftover | Origin::Replaced) {
            manifest["metadata"]["resourceVersion"] = before["metadata"]["resourceVersion"].clone();
        }
        let mut object = writer.update(inputs, manifest.clone(), &before, owner).await?;
        if let Some(old) = &desired.old {
            let dropped = dropped::still_there(&old.inputs.fields(), &fields, &object, &patterns);
            object = writer.remove_dropped(object, dropped, own.imported).await?;
        }

        let is_unchanged = is_unchanged(&before, &object);
        let mut baseline = match recorded {
            Some(recorded) if is_unchanged => recorded,
            None if is_unchanged && own.origin() != Origin::Known => Baseline::after_create(&object),
            _ => Baseline::after_change(&object, SystemTime::now()),
        };
        if kind.has_status_subresource {
            baseline.generation = object::generation(&object);
        }
        own.baseline = Some(baseline);
        let holds_other_values = ignored::holds_other_values(&fields, &manifest, &patterns);
        own.applied_at = if holds_other_values { Some(String::new()) } else { applied_at(&object) };
        Ok(Live { kind, object })
    }

    async fn make_ready(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
    ) -> Result<Outputs> {
        let outputs = |object: &_| Outputs::of(&desired.inputs.metadata, object);
        own.report(&outputs(&live.object));
        refuse_unprobeable(operation.criteria(), &live.kind.api_version, &live.kind.name)?;
        if operation.criteria().ready.is_empty() {
            own.containers = self.container_uids(&live.kind, own).await;
            return Ok(outputs(&live.object));
        }
        let kind = live.kind.clone();
        // A watch that began after this read would be behind the one that it shares, and would have to list.
        let (passed, containers) =
            tokio::join!(until_ready(&self.0, operation, &desired.inputs, own, live), self.container_uids(&kind, own));
        own.containers = containers;
        Ok(outputs(passed?.objects().next().unwrap_or(&Json::Null)))
    }

    async fn unmark(&self, operation: &Operation, own: &Owned<'_, State>) -> Result<()> {
        let Some(uid) = &own.claim.uid else { return Ok(()) };
        let kind = self.kind(operation, &own.locator.api_version, &own.locator.kind).await?;
        Writer { cluster: &self.0, operation, kind: &kind, locator: &own.locator }.unmark(uid).await
    }

    async fn remove(
        &self,
        operation: &Operation,
        inputs: &Inputs,
        own: &Owned<'_, State>,
        live: Option<Live>,
    ) -> Result<()> {
        let Some(Live { kind, object }) = live else { return Ok(()) };
        if own.origin() != Origin::Superseded {
            require_no_held_data(&self.0, operation, &own.locator).await?;
        } else if let Some(loss) = loss_by_replacing(&self.0, operation, &own.locator).await? {
            bail!(loss);
        }
        let uid = object::uid(&object).unwrap_or_default();
        let writer = Writer { cluster: &self.0, operation, kind: &kind, locator: &own.locator };
        if writer.delete(uid, inputs.deletion_propagation.unwrap_or_default()).await? {
            return Ok(());
        }
        until_gone(&self.0, operation, own, &kind, uid).await
    }

    fn drift(inputs: &Inputs, state: &State, Live { object, .. }: &Live, raw: &mut Value) {
        let trusts_our_fields = state.applied_at.is_none() || state.applied_at == applied_at(object);
        drift::take_live_values(inputs, object, trusts_our_fields, raw);
    }

    async fn inspect(
        &self,
        operation: &Operation,
        old: &Prior<Self>,
        state: &mut State,
        live: Live,
    ) -> Result<(Outputs, Judgement)> {
        state.containers = self.container_uids(&live.kind, state).await;
        // From now on the inputs hold the live values.
        if state.applied_at.is_some() && old.unfinished.is_none() {
            state.applied_at = applied_at(&live.object);
        }
        let judgement = judge_once(&self.0, operation, &old.inputs, state, &live).await?;
        Ok((Outputs::of(&old.inputs.metadata, &live.object).with_live_tags(&live.object), judgement))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Ownership)> {
        let given = Locator::parse(id)?;
        let kind = self.kind(operation, &given.api_version, &given.kind).await?;
        let locator = self.0.locate(&kind, given.namespace.as_ref(), &given.name)?;
        let read = || async { Ok(self.0.read_at(&kind, &locator).await?) };
        let missing = || format!("there is no {locator} in the cluster at {}", claim.server.address);
        let object = operation.persist(read).await?.with_context(missing)?;
        let inputs = inputs::describing(&object);
        let outputs = Outputs::of_import(&inputs["metadata"], &object);
        let baseline = Some(Baseline::default());
        let mut state = State { locator, claim, baseline, applied_at: None, imported: true, containers: Vec::new() };
        state.containers = self.container_uids(&kind, &state).await;
        Ok((Imported { inputs, outputs, state }, ownership(&object)))
    }

    async fn container_news(&self, state: &State) -> Result<ContainerNews> {
        let Some(kind) = self.0.look_up(&state.locator.api_version, &state.locator.kind).await? else {
            return Ok(ContainerNews::None);
        };
        let containers = self.0.containers_of(&kind, &state.locator).await?;
        Ok(if containers.iter().any(|it| state.predates(it)) { ContainerNews::MayBeNew } else { ContainerNews::None })
    }

    fn assess_loss(&self, operation: &Operation, old: &Prior<Self>, new: Option<&Inputs>) -> Loss {
        let inputs = new.unwrap_or(&old.inputs);
        if old.unfinished.is_none() && *inputs.once == Some(true) && old.inputs.fields() == inputs.fields() {
            return Loss::Expected;
        }
        let object = old.outputs.field("object").map_or_else(|| json!({}), Value::to_json);
        let facts = Facts::of_saved(&object, self.0.own_rules().ok().flatten());
        let judgement = operation.criteria().judge(&facts.added_to(object::snapshot_of(&object, true)));
        if judgement.is_ready() { Loss::AfterPassing } else { Loss::Unexpected }
    }
}
