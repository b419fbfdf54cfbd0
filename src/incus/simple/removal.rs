//! Deletes an object, after what Incus has put into it by itself, and names whatever else is in the way.

use anyhow::{Result, anyhow, bail};

use super::kind::{InCluster, Kind};
use super::plan::Simple;
use super::state::State;
use crate::incus::api::{Document, Image, User};
use crate::incus::client::{ApiError, Url, retry_known_races};
use crate::incus::marks;
use crate::lifecycle::Operation;

const MAX_USERS_NAMED: usize = 10;

impl<K: Kind> Simple<K> {
    pub(super) async fn delete(&self, operation: &Operation, state: &State<K>, live: &Document) -> Result<()> {
        if matches!(K::IN_CLUSTER, InCluster::OnEveryMember(_)) {
            self.0.require_all_members(operation).await?;
        }
        if K::IS_PROJECT {
            self.delete_cached_images(operation, state, live).await?;
        }
        let url = state.url();
        let deleted = retry_known_races(|| self.0.delete(operation, &url)).await;
        // A "not found" may have come from another member, or have been about another object.
        let is_ours = |live: &Document| live.managed != Some(false) && state.claim.covers(&marks::ownership(live));
        match deleted {
            Ok(()) if self.look_up(operation, state).await?.is_some_and(|live| is_ours(&live)) => {
                bail!("Incus still has it after it was deleted; try again")
            }
            Ok(()) => Ok(()),
            Err(error) => Err(self.with_users(operation, state, error).await),
        }
    }

    /// Adds to the server's refusal what it does not say: who uses the object.
    pub(super) async fn with_users(
        &self,
        operation: &Operation,
        state: &State<K>,
        error: anyhow::Error,
    ) -> anyhow::Error {
        let is_refusal = error.downcast_ref::<ApiError>().is_some_and(|error| error.refusal().is_some());
        let look = async { if is_refusal { self.look_up(operation, state).await.ok()? } else { None } };
        let Some(live) = look.await else { return error };
        let mut names: Vec<_> = Self::users(&live).iter().map(|user| describe(user, state)).collect();
        if names.len() > MAX_USERS_NAMED {
            let rest = names.split_off(MAX_USERS_NAMED);
            names.push(format!("and {} more", rest.len()));
        }
        if names.is_empty() { error } else { anyhow!("{error:#}\nIt is used by {}", names.join(", ")) }
    }

    /// Its users, without those that Incus deletes along with it: a project's default profile, and a pool's copies of
    /// images.
    fn users(live: &Document) -> Vec<User> {
        let goes_along = |user: &User| match K::IS_PROJECT {
            true => user.name_in("profiles") == Some("default"),
            false => user.path.first().is_some_and(|collection| collection == "images"),
        };
        live.users().filter(|user| !goes_along(user)).collect()
    }

    /// Incus keeps a copy of each remote image that an instance was made from. One that someone has given an alias is
    /// theirs.
    async fn delete_cached_images(&self, operation: &Operation, project: &State<K>, live: &Document) -> Result<()> {
        for user in Self::users(live) {
            let Some(fingerprint) = user.name_in("images") else { continue };
            let url = Url::to(&["images", fingerprint]).with("project", project.name());
            let image = self.0.read_as::<Image>(operation, &url).await?;
            if image.is_some_and(|image| image.cached && image.aliases.is_empty()) {
                self.0.delete(operation, &url).await?;
            }
        }
        Ok(())
    }
}

fn describe<K: Kind>(user: &User, used: &State<K>) -> String {
    let described = match Vec::from_iter(user.path.iter().map(String::as_str))[..] {
        ["images", fingerprint] => format!("the image {fingerprint:.12}"),
        ["network-acls", name] => format!("the network ACL {name}"),
        ["storage-pools", pool, "buckets", name] => format!("the bucket {pool}/{name}"),
        ["storage-pools", pool, "volumes", _, name] => format!("the storage volume {pool}/{name}"),
        [collection, name] => format!("the {} {name}", collection.trim_end_matches('s').replace('-', " ")),
        _ => user.path.join("/"),
    };
    let own = used.project.as_deref().unwrap_or(used.name());
    let elsewhere = user.project.as_ref().filter(|project| *project != own);
    described + &elsewhere.map(|project| format!(" in the project {project}")).unwrap_or_default()
}
