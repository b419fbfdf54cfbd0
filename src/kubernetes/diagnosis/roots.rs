//! The objects of a wait from which its diagnosis starts.

use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::Instant;

use crate::condition::Needs;
use crate::kubernetes::helm::latest_revision;
use crate::kubernetes::watch::Watch;

/// With costly conditions, the cause is sought only among the objects that can be judged again in this time.
const LONGEST_SORTING: Duration = Duration::from_millis(500);

pub fn is_for_a_release(watch: &Watch) -> bool {
    watch.query.kind == "Secret" && watch.query.label_selector.as_ref().is_some_and(|it| it.starts_with("owner=helm,"))
}

/// The objects to diagnose, each with whether it is ready. Stuck pods fail even an object that is ready, and under
/// `stableFor` it may be between two crashes.
pub fn roots<'w>(
    watch: &'w Watch,
    needs: &Needs,
    must_stay_ready: bool,
) -> impl Iterator<Item = (&'w Json, bool)> + use<'w> {
    let (selection, began) = (watch.current(), Instant::now());
    let release = latest_revision(selection).filter(|_| is_for_a_release(watch)).map(|(_, secret)| (secret, false));
    let takes_ready = (needs.stuck_pods && watch.query.name.is_some()) || must_stay_ready;
    let criteria: &'w _ = watch.criteria;
    let objects = selection.objects().take_while(move |_| release.is_none() && began.elapsed() < LONGEST_SORTING);
    let judged = objects.map(|object| (object, criteria.judge(&selection.snapshot(object, false)).is_ready()));
    judged.filter(move |(_, is_ready)| takes_ready || !is_ready).chain(release)
}
