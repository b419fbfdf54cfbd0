//! A list of a collection, which all who ask at about the same time share.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::api_error::ApiError;
use super::cluster::Cluster;
use super::object;

pub struct SharedList {
    /// A collection with more objects than this is not worth listing.
    limit: usize,
    last: Mutex<Last>,
}

enum Last {
    NotYet,
    /// The collection is crowded, or this user may not list it.
    Impossible,
    Taken {
        began: Instant,
        listing: Arc<Listing>,
    },
}

pub struct Listing {
    pub by_name: BTreeMap<String, Json>,
    /// The version to watch from.
    pub version: Option<String>,
}

impl SharedList {
    pub fn of_at_most(limit: usize) -> Self {
        Self { limit, last: Mutex::new(Last::NotYet) }
    }

    /// Gives a list that began after this call, or nothing if each must ask for its own objects.
    pub async fn fresh(
        &self,
        cluster: &Cluster,
        collection: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<Arc<Listing>>, ApiError> {
        let (asked, mut last) = (Instant::now(), self.last.lock().await);
        loop {
            match &*last {
                Last::Impossible => return Ok(None),
                Last::Taken { began, listing } if *began >= asked => return Ok(Some(Arc::clone(listing))),
                _ => *last = self.list(cluster, collection, &is_wanted).await?,
            }
        }
    }

    async fn list(
        &self,
        cluster: &Cluster,
        collection: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Last, ApiError> {
        // The others of the same round are about to ask too.
        tokio::task::yield_now().await;
        let began = Instant::now();
        let mut list = match cluster.get(&format!("{collection}?limit={}", self.limit)).await {
            Err(error) if error.is_not_allowed() => {
                return Ok(Last::Impossible);
            }
            answer => answer?,
        };
        if list["metadata"]["continue"].as_str().is_some_and(|token| !token.is_empty()) {
            return Ok(Last::Impossible);
        }
        let items = list["items"].as_array_mut().into_iter().flatten().map(Json::take);
        let wanted = items.filter(|item| is_wanted(object::name(item)));
        let by_name = wanted.map(|item| (object::name(&item).to_owned(), item)).collect();
        Ok(Last::Taken { began, listing: Listing { by_name, version: object::version_of(&list) }.into() })
    }
}
