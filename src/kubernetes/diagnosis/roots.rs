//! The objects of a wait from which its diagnosis starts.

use std::time::Duration;

use serde_json::{Value as Json, json};
use tokio::time::Instant;

use crate::condition::Needs;
use crate::kubernetes::helm::latest_revision;
use crate::kubernetes::object;
use crate::kubernetes::watch::{Query, Watch};

/// With costly conditions, the cause is sought only among the objects that can be judged again in this time.
const LONGEST_SORTING: Duration = Duration::from_millis(500);

pub fn is_for_a_release(query: &Query) -> bool {
    query.kind == "Secret" && query.label_selector.as_ref().is_some_and(|it| it.starts_with("owner=helm,"))
}

/// The objects to diagnose, each with whether it is ready. Stuck pods fail even an object that is ready, and under
/// `stableFor` it may be between two crashes.
pub fn roots<'w>(
    watch: &'w Watch,
    needs: &Needs,
    must_stay_ready: bool,
) -> impl Iterator<Item = (&'w Json, bool)> + use<'w> {
    let (selection, began) = (watch.current(), Instant::now());
    let release =
        latest_revision(selection).filter(|_| is_for_a_release(&watch.query)).map(|(_, secret)| (secret, false));
    let takes_ready = (needs.stuck_pods && watch.query.name.is_some()) || must_stay_ready;
    let criteria: &'w _ = watch.criteria;
    let objects = selection.objects().take_while(move |_| release.is_none() && began.elapsed() < LONGEST_SORTING);
    let judged = objects.map(|object| (object, criteria.judge(&selection.snapshot(object, false)).is_ready()));
    judged.filter(move |(_, is_ready)| takes_ready || !is_ready).chain(release)
}

/// Stands for the Secret that a wait has not found, because an operator may be failing to make it.
pub fn missing_secret(watch: &Watch) -> Option<Json> {
    let Query { api_version, kind, namespace, name, .. } = &watch.query;
    let metadata = json!({"namespace": namespace.as_ref()?, "name": name.as_ref()?});
    (object::is_secret(Some(api_version), Some(kind)) && watch.current().by_name.is_empty())
        .then(|| json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
}
