//! Tells of what a killed run left under an automatic name. It is never taken over: the next run has another name,
//! and the object may be the old half of a replacement.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{Operation, Resource};
use crate::pulumi::{NameSource, Path, Value};

/// How long the search may outlast the create. It is a courtesy, which must not hold up dependents or fail anything.
const PATIENCE: Duration = Duration::from_secs(1);

/// An object that may have been in the middle of its creation.
pub struct Marked {
    pub name: String,
    /// For an import.
    pub id: String,
    /// None if its kind has no place for one. Then its name is all that there is to go by.
    pub mark: Option<String>,
}

/// Leftovers are older than this run, so each place is searched once, however many resources are made there.
#[derive(Default)]
pub struct Leftovers(Mutex<HashMap<String, Arc<OnceCell<Vec<Marked>>>>>);

impl Leftovers {
    pub async fn report<R: Resource>(
        &self,
        resource: &R,
        operation: &Operation,
        inputs: &Value,
        created: &CancellationToken,
    ) {
        let Some(own_name) = R::NAME.and_then(|(keys, _)| inputs.text_at(keys)) else { return };
        let place = R::PLACE.iter().map(|keys| inputs.get(&Path::of(keys)).map(Value::to_json));
        let place = serde_json::json!(place.collect::<Vec<_>>()).to_string();
        let found = Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(place).or_default());
        let search = found.get_or_init(async || resource.marked_objects(inputs).await.unwrap_or_default());
        let marked = tokio::select! {
            marked = search => marked,
            () = created.cancelled().then(|()| tokio::time::sleep(PATIENCE)) => return,
            _ = operation.interruption() => return,
        };
        for Marked { name, id, mark } in marked.iter().filter(|marked| marked.name != own_name) {
            let sign = match mark {
                Some(mark) if *mark == operation.creating_mark() => "bears this resource's mark",
                None if NameSource::differ_only_by_chance(name, own_name) => "is named like this resource",
                _ => continue,
            };
            operation.warn(format!(
                "{name} {sign}, so a killed run may have left it behind. It is left alone; if no stack has it, \
                 delete it or import it as \"{id}\""
            ));
        }
    }
}
