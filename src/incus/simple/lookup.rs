//! Reaches one object, in a cluster on whichever member has it.

use anyhow::{Result, ensure};

use super::kind::{InCluster, Kind};
use super::plan::Simple;
use super::state::State;
use crate::incus::api::Document;
use crate::incus::client::Url;
use crate::incus::marks;
use crate::lifecycle::Operation;
use crate::remote::Write;

impl<K: Kind> Simple<K> {
    pub(super) async fn read(&self, operation: &Operation, url: &Url) -> Result<Option<Document>> {
        self.0.read_as(operation, url).await
    }

    /// Fails instead of changing a stranger's object of the same name.
    pub(super) async fn modify(
        &self,
        operation: &Operation,
        state: &State<K>,
        change: impl Fn(&mut Document),
    ) -> Write<()> {
        let change_ours = |document: &mut Document| {
            ensure!(state.claim.covers(&marks::ownership(document)), "it was deleted and made again by someone else");
            change(document);
            Ok(())
        };
        self.0.modify(operation, &state.url(), change_ours).await.map(drop)
    }

    /// Finds the object of this name, whoever owns it. If several members have one, ours comes first.
    pub(super) async fn look_up(&self, operation: &Operation, state: &State<K>) -> Result<Option<Document>> {
        if !self.0.is_clustered() || !matches!(K::IN_CLUSTER, InCluster::OnOneMember) {
            return self.read(operation, &state.url()).await;
        }
        match self.0.find(&state.url()).await.and_then(|found| found.map(|reply| reply.decode()).transpose()) {
            Ok(None) if !state.confirmed => return Ok(None),
            Ok(Some(live)) if state.has_token_on(&live) => return Ok(Some(live)),
            _ => {}
        }
        // The member may be down or renamed, the object may have been moved, or several members may have one of its
        // name. Any member can list them all.
        let mut namesakes = self.0.list::<Document>(operation, state.on_any_member()).await?;
        namesakes.retain(|live| live.name.as_deref().or(live.string(K::NAME_FIELD)) == Some(state.name()));
        if let Some(own) = namesakes.iter().find(|live| state.has_token_on(live)) {
            return Ok(Some(own.clone()));
        }
        namesakes.retain(|live| live.location().zip(state.member()).is_none_or(|(own, wanted)| own == wanted));
        namesakes.sort_by(|one, other| one.location().cmp(&other.location()));
        let members: Vec<_> = namesakes.iter().filter_map(Document::location).collect();
        ensure!(
            members.len() < 2 || !state.claim.lacks_token(),
            "{} is on the members {}; end its id with ?target= and one of them",
            state.subject(),
            members.join(", ")
        );
        Ok(namesakes.into_iter().next())
    }
}
