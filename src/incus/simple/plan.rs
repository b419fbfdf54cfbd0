//! What is known of an object of any `Kind` before anything is written.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::kind::{InCluster, Kind, LONGEST_AUTOMATIC_NAME};
use super::kinds::{Project, StoragePool};
use super::member_keys;
use crate::incus::api::{Config, Document};
use crate::incus::client::{Incus, Url};
use crate::incus::shared_keys::{self, DeclaredKeys, Earlier};
use crate::lifecycle::{
    Check, Claim, Container, Description, Forecast, Nesting, Objections, Operation, Plan, Prior, Record, Rehearsal,
};
use crate::pulumi::{Declaration, Diff, NameRules, Value};

pub struct Simple<K>(pub(super) Arc<Incus>, PhantomData<K>);

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub project: Option<String>,
    /// The values of [`Kind::ID_PARTS`], of which the last is the object's own name.
    pub place: Vec<String>,
    /// These objects have no uid. For one that was imported, its name stands in.
    pub claim: Claim,
    #[serde(rename = "owned")]
    pub keys: DeclaredKeys,
    pub target: Option<String>,
    /// The cluster member on which it was last seen, if it is on one alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    /// The server has confirmed that the object exists.
    pub confirmed: bool,
    /// A create has begun to define it on the members of a cluster, where it bears no token until all have it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_pending: bool,
}

impl State {
    pub fn new(project: Option<String>, place: Vec<String>, target: Option<&str>, claim: Claim) -> Self {
        let (keys, target) = (DeclaredKeys::default(), target.map(str::to_owned));
        Self { project, place, claim, keys, target, member: None, confirmed: false, may_be_pending: false }
    }

    pub fn name(&self) -> &str {
        self.place.last().map_or("", String::as_str)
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
        self.confirmed
    }
}

impl<K: Kind> Simple<K> {
    pub fn new(incus: &Arc<Incus>) -> Self {
        Self(Arc::clone(incus), PhantomData)
    }

    pub(super) fn subject(state: &State) -> String {
        format!("the {} {}", K::NOUN, state.name())
    }

    pub(super) fn is_built_in(state: &State) -> bool {
        K::HAS_DEFAULT && state.name() == "default"
    }

    /// The member to ask for it.
    pub(super) fn member(state: &State) -> Option<&str> {
        state.member.as_deref().or(state.target.as_deref()).filter(|_| matches!(K::IN_CLUSTER, InCluster::OnOneMember))
    }

    pub(super) fn on_any_member(state: &State) -> Url {
        K::collection(&state.place).with("project", state.project.as_deref())
    }

    pub(super) fn collection(state: &State) -> Url {
        Self::on_any_member(state).with("target", Self::member(state))
    }

    pub(super) fn url(state: &State) -> Url {
        Self::collection(state).child(state.name())
    }

    /// The value of [`Kind::FIXED`].
    pub(super) fn variant(live: &Document) -> Option<&str> {
        live.string(K::FIXED?.1)
    }

    pub(super) fn earlier(old: &Prior<Self>) -> Earlier {
        Earlier { declared: old.inputs.parts().declared, is_fresh_import: old.is_fresh_import }
    }
}

impl<K: Kind> Plan for Simple<K> {
    type Inputs = K;
    type Outputs = K::Outputs;
    type State = State;

    /// The project is no part of the identity: one that lacks a feature shares the default project's objects.
    fn description(&self) -> Description {
        Description {
            token: K::TOKEN,
            inputs: Declaration::of::<K>(),
            outputs: Declaration::of::<K::Outputs>(),
            naming: K::LONGEST_NAME.map(|max_length| NameRules { max_length, lowercase: false }),
            readiness: None,
            detects_drift: false,
        }
    }

    fn check(inputs: &K, check: &mut Check) {
        let parts = inputs.parts();
        shared_keys::check_config(parts.config, check);
        let keys = parts.config.iter().flat_map(Config::keys);
        keys.filter(|key| K::is_secret(key)).for_each(|key| check.conceal(parts.config.path().key(key)));
        member_keys::check::<K>(&parts, check);
        inputs.check(check);
        parts.devices.inspect(|devices| shared_keys::check_devices(devices, check));
        let optional = parts.name.into_iter().chain(parts.project).map(|input| (input.path(), input.get()));
        for (path, name) in optional.chain(parts.place.iter().map(|input| (input.path(), input.known()))) {
            match name.map(String::as_str) {
                Some("" | "." | "..") => check.refuse_at(path.clone(), "must not be empty, \".\" or \"..\""),
                Some(name) if name.contains('/') => check.refuse_at(path.clone(), "must not contain \"/\""),
                _ => {}
            }
        }
        // A lower limit than our own is the server's, and so also holds for a name that the program gives.
        if let Some((name, longest)) = parts.name.zip(K::LONGEST_NAME)
            && longest < LONGEST_AUTOMATIC_NAME
            && name.get().is_some_and(|name| name.len() > longest)
        {
            check.refuse(name, format!("may have at most {longest} characters"));
        }
    }

    fn diff(old: &Prior<Self>, new: &K, diff: &mut Diff) -> Result<()> {
        let parts = new.parts();
        if let Some(project) = parts.project.filter(|project| project.is_absent() || ***project == old.state.project) {
            diff.update_in_place(project.path());
        }
        // Another spelling of its name is the same object.
        if parts.id_parts::<K>() == old.state.place {
            parts.place.iter().for_each(|part| diff.update_in_place(part.path()));
        }
        // The server cannot give it back, so after an import it is only filled in.
        let is_filled_in =
            old.state.claim.uid.is_some() && old.inputs.parts().target.is_some_and(|target| target.is_absent());
        let is_where_it_is = parts.target().is_some() && parts.target() == old.state.member.as_deref();
        if let Some(target) = parts.target.filter(|target| target.is_absent() || is_filled_in || is_where_it_is) {
            diff.update_in_place(target.path());
        }
        if K::HOLDS_DATA {
            diff.refuse_replacing(&Self::subject(&old.state))?;
        }
        Ok(())
    }

    async fn preview(
        &self,
        operation: &Operation,
        old: Option<(&Prior<Self>, &Diff)>,
        new: &K,
        forecast: &mut Forecast<'_>,
    ) -> Result<()> {
        let (Some((old, _)), parts) = (old, new.parts()) else { return Ok(()) };
        old.state.keys.warn_of_kept_keys(operation, &Self::earlier(old), &parts.declared);
        if parts.project.is_some_and(|project| !project.marks().is_given()) {
            forecast.keep("project");
        }
        Ok(())
    }

    async fn rehearse(
        &self,
        operation: &Operation,
        rehearsal: &Rehearsal<'_, Self>,
        objections: &mut Objections,
    ) -> Result<()> {
        let parts = rehearsal.inputs.parts();
        if member_keys::names_members(&parts) {
            let names = self.0.member_names(operation).await?;
            member_keys::require_named(&parts, &names).unwrap_or_else(|error| objections.doubt(error, &[]));
        }
        let Some(given) = parts.project.and_then(|project| project.known()) else { return Ok(()) };
        let project = self.0.project(given.as_deref(), rehearsal.old.and_then(|old| old.state.project.as_ref()))?;
        if objections.note_missing(self.0.require_project(operation, project).await)?.is_none() {
            return Ok(());
        }
        if let Some((noun, name)) = K::PARENT.zip(parts.place.first().and_then(|name| name.known())) {
            let url = K::collection(std::slice::from_ref(name)).with("project", project);
            objections.note_missing(self.0.require(operation, &url, noun, name).await)?;
        }
        self.0.rehearse_devices(operation, project, &parts.declared.devices, objections).await
    }

    fn nesting(&self, inputs: &K, state: Option<&State>) -> Nesting {
        let parts = inputs.parts();
        let place = state.map_or_else(|| parts.id_parts::<K>(), |state| state.place.clone());
        let recorded = state.and_then(|state| state.project.as_ref());
        let container = |noun, name| match noun {
            Project::NOUN | StoragePool::NOUN => Container::named(noun, name),
            _ => self.0.container(noun, (parts.project.and_then(|project| project.get()), recorded), name),
        };
        let parent = K::PARENT.and_then(|noun| container(noun, place.first()));
        Nesting {
            is: container(K::NOUN, place.last()),
            deletes_contents: false,
            inside: Container::named(Project::NOUN, recorded).into_iter().chain(parent).collect(),
            holds_data: K::HOLDS_DATA,
        }
    }

    fn conceal(_: Option<&State>, _: &Value, _: &mut Value) {}
}
