//! Objects of any `Kind` on a server, for the ownership driver.

use anyhow::{Context, Result, ensure};
use http::Method;
use serde_json::json;

use super::built_in;
use super::kind::{InCluster, Kind, Parts, place_of};
use super::member_keys::{self, MemberKeys, Views};
use super::plan::Simple;
use super::preflight::preflight;
use super::state::{State, TARGET_IN_ID};
use crate::condition::Judgement;
use crate::incus::api::Document;
use crate::incus::client::{Incus, Url, unless_forgotten};
use crate::incus::ids::parse_id;
use crate::incus::marks;
use crate::incus::profile_users::warn_of_running_users;
use crate::incus::renamed;
use crate::incus::shared_keys::{Declared, DeclaredKeys};
use crate::lifecycle::{
    Claim, ContainerNews, Desired, Findings, Imported, Lookup, ObjectState, ObjectStore, Operation, Origin, Owned,
    Owner, Ownership, Prior, Proposal, advise_on_clash,
};
use crate::pulumi::Value;
use crate::remote::{Write, WriteError};

pub struct Live {
    document: Document,
    /// For a pool or a network in a cluster: what the members show on which the stack has set keys.
    on_members: Option<(MemberKeys, Views)>,
}

impl<K: Kind> Simple<K> {
    fn for_state(operation: &Operation, parts: &Parts, keys: &DeclaredKeys) -> DeclaredKeys {
        keys.for_state(operation, K::IN_CLUSTER.member_keys(parts.fixed).unwrap_or_default())
    }

    fn project(&self, named: Option<&str>) -> Result<Option<String>> {
        Ok(K::IN_PROJECT.then(|| self.0.project(named, None)).transpose()?.map(str::to_owned))
    }

    fn member_keys(&self, live: &Document) -> Option<MemberKeys> {
        MemberKeys::of::<K>(&self.0, Self::variant(live))
    }

    async fn require_named_members(&self, operation: &Operation, parts: &Parts<'_>) -> Result<()> {
        if !member_keys::names_members(parts) {
            return Ok(());
        }
        member_keys::require_named(parts, &self.0.member_names(operation).await?)
    }

    async fn adopt_built_in(
        &self,
        operation: &Operation,
        wanted: &Declared,
        state: &State<K>,
        owner: &Owner,
    ) -> Write<()> {
        let change = |document: &mut Document| {
            let token = marks::ownership(document).owner.token;
            ensure!(token.is_none_or(|token| state.claim.has_token(&token)), "another resource has just adopted it");
            ensure!(
                document
                    .string("project")
                    .is_none_or(|own| state.project.as_deref().is_none_or(|wanted| own == wanted)),
                "the project {} has no profiles of its own, because its features.profiles is off",
                state.project.as_deref().unwrap_or_default()
            );
            built_in::merge(wanted, &DeclaredKeys::default(), document);
            marks::set_owner(document, owner);
            Ok(())
        };
        if let Some(project) = &state.project {
            self.0.require_project(operation, project).await.map_err(WriteError::Refused)?;
        }
        let written = self.0.modify(operation, &state.url(), change).await;
        written.map(drop).map_err(|error| error.map(|error| wanted.name_refused_key(error)))
    }
}

impl<K: Kind> ObjectStore for Simple<K> {
    type Backend = Incus;
    type Live = Live;

    fn backend(&self) -> &Incus {
        &self.0
    }

    async fn locate(
        &self,
        operation: &Operation,
        inputs: &K,
        old: Option<&State<K>>,
        claim: Claim,
    ) -> Result<State<K>> {
        let parts = inputs.parts();
        let project =
            parts.project.and_then(|project| project.as_deref()).or(old.and_then(|old| old.project.as_deref()));
        let mut state = State::new(self.project(project)?, parts.id_parts::<K>(), parts.target(), claim);
        state.may_be_pending = old.is_some_and(|old| old.may_be_pending && old.place == state.place);
        state.keys = Self::for_state(operation, &parts, &parts.declared.keys());
        Ok(state)
    }

    /// What is pending on the members, and a built-in object that nobody has adopted, are left to `create`.
    async fn get(&self, operation: &Operation, state: &State<K>) -> Result<Lookup<Live>> {
        let is_imported = state.claim.uid.is_some();
        let is_free = |live: &Document| state.is_built_in() && marks::ownership(live).owner.token.is_none();
        let found = self.look_up(operation, state).await?;
        if found.is_none() && K::HOLDS_DATA && state.confirmed {
            let is_ours = |live: &Document| state.has_token_on(live);
            return renamed::look_among(&self.0, operation, state.on_any_member(), &state.subject(), is_ours).await;
        }
        let Some(document) = found.filter(|live| !live.is_pending() && (is_imported || !is_free(live))) else {
            return Ok(Lookup::NotFound);
        };
        let ownership = marks::ownership(&document);
        let Some(member_keys) = self.member_keys(&document) else {
            return Ok(Lookup::Found(Live { document, on_members: None }, ownership));
        };
        let split = member_keys.split(state.target.as_deref());
        let has_our_keys = |member: &&str| state.confirmed && !split.ours(&state.keys, member).is_empty();
        let members: Vec<_> = document.strings("locations").filter(has_our_keys).collect();
        let on_members = Some((member_keys, self.views(operation, state, &members).await?));
        Ok(Lookup::Found(Live { document, on_members }, ownership))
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
        own: &mut Owned<'_, State<K>>,
        owner: &Owner,
    ) -> Write<Option<Live>> {
        let parts = desired.inputs.parts();
        if own.is_built_in() {
            return self.adopt_built_in(operation, &parts.declared, own, owner).await.map(|()| None);
        }
        let mut document = parts.declared.to_document();
        marks::set_owner(&mut document, owner);
        document.rest.extend(K::FIXED.map(|(_, field)| (field.to_owned(), json!(parts.fixed))));
        document.rest.insert(K::NAME_FIELD.to_owned(), json!(own.name()));
        let with_advice = |error: WriteError| error.map(|error| advise_on_clash(error, "Address already in use"));
        if self.0.is_clustered() && matches!(K::IN_CLUSTER, InCluster::OnEveryMember(_)) {
            return self.create_on_members(operation, &parts, own, document).await.map(|()| None).map_err(with_advice);
        }
        self.require_named_members(operation, &parts).await.map_err(WriteError::Refused)?;
        let created = self.0.perform(operation, Method::POST, &own.collection(), &document, "creating").await;
        // The server does not say which parent it has not found.
        let explain = |error: WriteError| match K::PARENT.zip(own.place.first()) {
            Some((noun, name)) => error.context(format!("in the {noun} {name}")),
            None => error.map(|error| parts.declared.name_refused_key(error)),
        };
        created.or_else(unless_forgotten).map(|()| None).map_err(explain).map_err(with_advice)
    }

    async fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State<K>>,
        live: Live,
        owner: &Owner,
    ) -> Write<Live> {
        let in_context =
            |error: WriteError, state: &State<K>| error.context(format!("cannot update {}", state.subject()));
        let (parts, earlier, origin) = (desired.inputs.parts(), desired.old.as_ref().map(Self::earlier), own.origin());
        let (wanted, document) = (&parts.declared, &live.document);
        let earlier_target = std::mem::replace(&mut own.target, parts.target().map(str::to_owned));
        if document.is_half_made() && !own.confirmed {
            // Incus lets nobody change it, so it is made afresh.
            (own.keys, own.may_be_pending) = (Self::for_state(operation, &parts, &wanted.keys()), true);
            self.create(operation, desired, own, owner).await.map_err(|error| WriteError::Failed(error.into()))?;
            return Ok(live);
        }
        own.member = document.location().map(str::to_owned);
        if let Some((member, target)) = document.location().zip(parts.target()).filter(|(own, wanted)| own != wanted) {
            operation.warn(format!("target is {target}, but {} is on {member} and stays there", own.subject()));
        }
        let [split, earlier_split] =
            [parts.target(), earlier_target.as_deref()].map(|target| Some(self.member_keys(document)?.split(target)));
        if !wanted.members.is_empty() {
            self.require_named_members(operation, &parts).await.map_err(WriteError::Refused)?;
        }
        own.keys.extend_for_update(wanted, earlier.as_ref(), document, origin);
        earlier.inspect(|earlier| own.keys.warn_of_kept_keys(operation, earlier, wanted));
        let keys = own.keys.clone();
        own.keys = Self::for_state(operation, &parts, &keys);
        let change = |document: &mut Document| {
            match (own.is_built_in(), origin) {
                (false, _) => wanted.merge_into(document, &keys),
                (true, Origin::Imported) => built_in::merge(wanted, &DeclaredKeys::default(), document),
                (true, _) => built_in::merge(wanted, &built_in::our_keys(document, &keys), document),
            }
            split.inspect(|split| split.keep_shared(document));
            marks::set_owner(document, owner);
        };
        let written = self.modify(operation, own, change).await;
        written.map_err(|error| in_context(error.map(|error| wanted.name_refused_key(error)), own))?;
        if K::CONFIGURES_INSTANCES {
            let mut changed = document.clone();
            change(&mut changed);
            if let Err(error) = warn_of_running_users(&self.0, operation, document, &changed).await {
                operation.warn(format!("cannot tell which of its instances need a restart: {error:#}"));
            }
        }
        if let Some((split, earlier_split)) = split.zip(earlier_split) {
            let updated = self.update_members(operation, own, document, (wanted, split), (&keys, earlier_split)).await;
            updated.map_err(|error| in_context(WriteError::Failed(error), own))?;
        }
        own.keys = Self::for_state(operation, &parts, &wanted.keys());
        Ok(live)
    }

    async fn make_ready(
        &self,
        _: &Operation,
        _: &Desired<Self>,
        own: &mut Owned<'_, State<K>>,
        live: Live,
    ) -> Result<K::Outputs> {
        (own.confirmed, own.may_be_pending) = (true, false);
        own.member = live.document.location().map(str::to_owned);
        Ok(own.project.clone().into())
    }

    async fn unmark(&self, operation: &Operation, own: &Owned<'_, State<K>>) -> Result<()> {
        Ok(self.modify(operation, own, marks::unmark).await?)
    }

    async fn remove(&self, operation: &Operation, _: &K, own: &Owned<'_, State<K>>, live: Option<Live>) -> Result<()> {
        let Some(live) = live else {
            return if own.may_be_pending { self.discard_half_made(operation, own).await } else { Ok(()) };
        };
        let mut state = State::clone(own);
        state.member = live.document.location().map(str::to_owned);
        if !own.is_built_in() {
            return self.delete(operation, &state, &live.document).await;
        }
        let restore = |document: &mut Document| {
            // Until an import has written to it, what is recorded on it is another resource's.
            if !state.claim.lacks_token() {
                built_in::restore(&built_in::our_keys(document, &state.keys), document);
            }
        };
        match self.modify(operation, &state, restore).await {
            Err(error) => Err(self.with_users(operation, &state, error.into()).await),
            Ok(()) => Ok(()),
        }
    }

    /// A network, a zone and a project have no uid to compare. A pool cannot be deleted while it has volumes.
    async fn container_news(&self, state: &State<K>) -> Result<ContainerNews> {
        let container = match &state.project {
            Some(project) if state.is_built_in() => Url::to(&["projects", project]),
            _ if K::PARENT.is_some() && !K::HOLDS_DATA => state.on_any_member(),
            _ => return Ok(ContainerNews::None),
        };
        Ok(self.0.find(&container).await?.map_or(ContainerNews::None, |_| ContainerNews::MayBeNew))
    }

    fn drift(inputs: &K, _: &State<K>, Live { document, on_members }: &Live, raw: &mut Value) {
        let parts = inputs.parts();
        match on_members {
            Some((keys, views)) => keys.split(parts.target()).drift(&parts.declared, document, views, raw),
            None => parts.declared.drift(document, raw),
        }
    }

    async fn inspect(
        &self,
        _: &Operation,
        _: &Prior<Self>,
        state: &mut State<K>,
        live: Live,
    ) -> Result<(K::Outputs, Judgement)> {
        state.member = live.document.location().map(str::to_owned);
        Ok((state.project.clone().into(), Judgement::READY))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Ownership)> {
        let form = format!("{}{}", if K::IN_PROJECT { "[project/]" } else { "" }, K::ID_PARTS.join("/"));
        let targeted = id.rsplit_once(TARGET_IN_ID).filter(|_| matches!(K::IN_CLUSTER, InCluster::OnOneMember));
        let (names, target) = targeted.map_or((id, None), |(names, member)| (names, Some(member)));
        let (project, parts) = parse_id(names, K::ID_PARTS.len(), &form)?;
        ensure!(K::IN_PROJECT || project.is_none(), "\"{id}\" is not an id; write it as {form}");
        let mut state = State::new(self.project(project)?, place_of::<K>(parts.iter().copied()), target, claim);
        let found = self.look_up(operation, &state).await?;
        let live = found.with_context(|| format!("there is no {} {}", K::NOUN, state.address().id))?;
        ensure!(live.managed != Some(false), "{} is not managed by Incus", state.subject());
        ensure!(!live.is_half_made(), "{} has not been created on all members of the cluster", state.subject());
        (state.confirmed, state.member) = (true, live.location().map(str::to_owned));

        let mut declared = Declared::describing(&live);
        if self.member_keys(&live).is_some() {
            let views = self.views(operation, &state, &Vec::from_iter(live.strings("locations"))).await?;
            declared.members = member_keys::describe(&live, &views);
        }
        let mut inputs = declared.as_inputs();
        K::ID_PARTS.iter().zip(parts).for_each(|(key, part)| inputs[key] = part.into());
        K::FIXED.into_iter().for_each(|(key, field)| inputs[key] = json!(live.rest.get(field)));
        for (key, value) in [("project", project), ("target", target)] {
            value.into_iter().for_each(|value| inputs[key] = value.into());
        }
        Ok((Imported { inputs, outputs: state.project.clone().into(), state }, marks::ownership(&live)))
    }
}
