//! Makes and changes a pool or a network in a cluster.
//!
//! It is first defined on each member, with that member's own keys, and then created on all at once. In between it is
//! pending, and has no room for our token. If a member cannot create it, it is left as errored, with the token.

use anyhow::{Context, Result, ensure};
use http::Method;
use serde_json::json;

use super::kind::{Kind, Parts};
use super::member_keys::{self, MemberKeys, Split, Views};
use super::plan::Simple;
use super::state::State;
use crate::incus::api::Document;
use crate::incus::client::{ApiError, Url};
use crate::incus::marks;
use crate::incus::shared_keys::{Declared, DeclaredKeys, merge_config};
use crate::lifecycle::Operation;
use crate::remote::{Write, WriteError};

const MAX_RETRIES: usize = 4;

impl<K: Kind> Simple<K> {
    fn on_member(state: &State<K>, member: &str) -> Url {
        state.url().with("target", member)
    }

    /// Reads the object as each of these members sees it. One that cannot be reached is left out with a warning.
    pub(super) async fn views(&self, operation: &Operation, state: &State<K>, members: &[&str]) -> Result<Views> {
        let mut views = Views::new();
        for &member in members {
            match self.0.read(operation, &Self::on_member(state, member)).await {
                Ok(Some(reply)) => drop(views.insert(member.to_owned(), reply.decode()?)),
                Ok(None) => {}
                Err(error) if ApiError::is_unanswered(&error) => {
                    operation.warn(format!("its keys on the member {member} were not read: {error:#}"));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(views)
    }

    /// `document` has both the shared keys and those that each member has for itself.
    pub(super) async fn create_on_members(
        &self,
        operation: &Operation,
        parts: &Parts<'_>,
        state: &mut State<K>,
        document: Document,
    ) -> Write<()> {
        // After one of the daemon's races the client repeats the request, which then finds the object partly created.
        // Only deleting it and starting from the first phase helps.
        let has_met_race = |error: &WriteError| error.request_error().is_some_and(ApiError::is_partly_created);
        for _ in 0..MAX_RETRIES {
            match self.create_in_phases(operation, parts, state, document.clone()).await {
                Err(error) if has_met_race(&error) && !state.may_be_pending => {}
                ended => return ended,
            }
        }
        self.create_in_phases(operation, parts, state, document).await
    }

    /// If a phase fails, what has been made so far is deleted, as far as the server allows that.
    async fn create_in_phases(
        &self,
        operation: &Operation,
        parts: &Parts<'_>,
        state: &mut State<K>,
        mut document: Document,
    ) -> Write<()> {
        let split = MemberKeys::of::<K>(&self.0, parts.fixed).map(|keys| keys.split(parts.target()));
        let undefined = self.undefined_members(operation, parts, state, split).await.map_err(WriteError::Refused)?;
        let collection = state.collection();
        state.may_be_pending = true;
        let create = async {
            if let Some(split) = split {
                for member in &undefined {
                    let mut own = json!({"name": state.name(), "config": split.wanted(&parts.declared, member)});
                    K::FIXED.into_iter().for_each(|(_, field)| own[field] = json!(parts.fixed));
                    let url = collection.clone().with("target", member.as_str());
                    let defined = self.0.perform(operation, Method::POST, &url, &own, "creating").await;
                    defined.map_err(|error| error.context(format!("on the member {member}")))?;
                }
                split.keep_shared(&mut document);
            }
            self.0.perform(operation, Method::POST, &collection, &document, "creating").await
        };
        if let Err(error) = create.await {
            // After a write without an answer the server may still be at work.
            if !matches!(error, WriteError::Unanswered(_)) && self.discard_half_made(operation, state).await.is_ok() {
                state.may_be_pending = false;
            }
            return Err(error);
        }
        // Incus 6.0 keeps no description from either phase.
        let describe =
            |live: &mut Document| live.description = document.description.clone().or(live.description.take());
        self.modify(operation, state, describe).await.map_err(|error| WriteError::Failed(error.into()))
    }

    /// The members on which the object has yet to be defined. A pending object from a killed run cannot be told from
    /// someone else's, so it is never deleted here. It is completed, and only if it is exactly what we would define.
    async fn undefined_members(
        &self,
        operation: &Operation,
        parts: &Parts<'_>,
        state: &State<K>,
        split: Option<Split<'_>>,
    ) -> Result<Vec<String>> {
        let mut members = self.0.require_all_members(operation).await?;
        member_keys::require_named(parts, &members)?;
        if state.may_be_pending {
            self.discard_half_made(operation, state).await?;
        }
        let Some((live, split)) = self.read(operation, &state.url()).await?.zip(split) else { return Ok(members) };
        ensure!(live.is_pending(), "someone else has just made one of that name");
        let views = self.views(operation, state, &Vec::from_iter(live.strings("locations"))).await?;
        let is_as_wanted = |member: &str| {
            let mut wanted = split.wanted(&parts.declared, member);
            wanted.retain(|_, value| !value.is_empty());
            views.get(member).is_some_and(|view| view.config == wanted)
        };
        ensure!(
            Self::variant(&live) == parts.fixed && live.strings("locations").all(is_as_wanted),
            "one of that name is pending in the cluster with other settings, perhaps from a run that was killed. If \
             nobody is making it now, delete it with `incus {} delete {}`",
            K::NOUN.trim_end_matches(" pool"),
            state.name()
        );
        members.retain(|member| !views.contains_key(member));
        Ok(members)
    }

    /// Deletes our object if it is pending or errored. That loses no data, because such an object cannot be used.
    pub(super) async fn discard_half_made(&self, operation: &Operation, state: &State<K>) -> Result<()> {
        let is_ours = |live: &Document| live.is_pending() || state.claim.covers(&marks::ownership(live));
        let found = self.read(operation, &state.url()).await?;
        if found.is_some_and(|live| live.is_half_made() && is_ours(&live)) {
            self.0.require_all_members(operation).await?;
            self.0.delete(operation, &state.url()).await.context("cannot delete what is half made of it")?;
        }
        Ok(())
    }

    /// `before` is how the keys were split when `ours` were set.
    pub(super) async fn update_members(
        &self,
        operation: &Operation,
        state: &State<K>,
        live: &Document,
        (wanted, split): (&Declared, Split<'_>),
        (ours, before): (&DeclaredKeys, Split<'_>),
    ) -> Result<()> {
        for member in Vec::from_iter(live.strings("locations")) {
            let (wanted, ours) = (split.wanted(wanted, member), before.ours(ours, member));
            let change = |view: &mut Document| {
                merge_config(&wanted, &ours, view);
                Ok(())
            };
            if !wanted.is_empty() || !ours.is_empty() {
                let changed = self.0.modify(operation, &Self::on_member(state, member), change).await;
                changed.map_err(|error| error.context(format!("on the member {member}")))?;
            }
        }
        Ok(())
    }
}
