//! Waits until our own object is ready or gone, and judges it for a refresh.

use anyhow::{Result, anyhow};

use super::inputs::Inputs;
use super::state::{Live, State};
use crate::condition::{Judgement, Snapshot, Verdict};
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::diagnosis::{Diagnosed, Diagnosis, Role, what_is_left_in};
use crate::kubernetes::freshness::Freshness;
use crate::kubernetes::health::Facts;
use crate::kubernetes::kind::Kind;
use crate::kubernetes::object;
use crate::kubernetes::watch::{Prober, Selection, Watch};
use crate::lifecycle::Operation;

/// `live` is the answer to our write.
pub async fn until_ready(
    cluster: &Cluster,
    operation: &Operation,
    inputs: &Inputs,
    state: &State,
    live: Live,
) -> Result<Selection> {
    let (generation, mut freshness) = freshness(cluster, operation, inputs, state, &live);
    let watch = Watch::new(cluster, operation, state.query(&live.kind));
    let source = Diagnosed::new(watch.starting_at(live.kind, live.object), operation, &freshness.alarm);
    let goal = |selection: &Selection, diagnosis: &Diagnosis| match selection.objects().next() {
        Some(object) if object::uid(object) != state.claim.uid.as_deref() => {
            Judgement::because(Verdict::Failed, format!("{} was deleted and made again by someone else", state.locator))
        }
        Some(object) if !object::is_terminating(object) => {
            let (pods_stuck_for, snapshot) = (diagnosis.pods_stuck_for(object), selection.snapshot(object, true));
            freshness.judge(operation.criteria(), Snapshot { generation, pods_stuck_for, ..snapshot }, None)
        }
        _ => Judgement::deleted(&state.locator),
    };
    source.until_ready(Role::Owner, goal).await
}

pub async fn until_gone(cluster: &Cluster, operation: &Operation, state: &State, kind: &Kind, uid: &str) -> Result<()> {
    let gone = |selection: &Selection| match selection.objects().find(|live| object::uid(live) == Some(uid)) {
        Some(live) => Judgement::because(Verdict::Pending, object::why_still_there(&state.locator, live)),
        None => Judgement::READY,
    };
    let Err(error) = operation.wait(&mut Watch::new(cluster, operation, state.query(kind)), gone).await else {
        return Ok(());
    };
    let mut left = Vec::new();
    if (kind.api_version.as_str(), kind.name.as_str()) == ("v1", "Namespace") {
        let looked = operation.post_mortem(what_is_left_in(cluster, &state.locator.name)).await;
        left = looked.and_then(Result::ok).unwrap_or_default();
    }
    let left: String = left.iter().map(|line| format!("\n  {line}")).collect();
    Err(anyhow!("{error:#}{left}\nA delete waits as long as customTimeouts.delete says, or else readyTimeout."))
}

pub async fn judge_once(
    cluster: &Cluster,
    operation: &Operation,
    inputs: &Inputs,
    state: &State,
    live: &Live,
) -> Result<Judgement> {
    let learn = || async { Ok(cluster.health_facts(&live.kind, [&live.object].into_iter()).await?) };
    let facts =
        if operation.criteria().needs().health_rule { operation.persist(learn).await? } else { Facts::default() };
    let (generation, mut freshness) = freshness(cluster, operation, inputs, state, live);
    let ask = || async {
        let Some(mut prober) = Prober::of(operation.criteria(), true) else { return Ok(None) };
        Ok(prober.ask(cluster, vec![&live.object]).await?.into_values().next())
    };
    let probed = &operation.persist(ask).await?.unwrap_or_default();
    let snapshot = Snapshot { generation, probed, ..facts.added_to(object::snapshot_of(&live.object, true)) };
    Ok(freshness.judge(operation.criteria(), snapshot, None))
}

/// Also gives the generation that a status must speak for, whoever has changed the object since our write.
fn freshness<'a>(
    cluster: &'a Cluster,
    operation: &'a Operation,
    inputs: &Inputs,
    state: &State,
    live: &Live,
) -> (Option<i64>, Freshness<'a>) {
    let baseline = state.baseline.clone().filter(|_| !*inputs.ignore_observed_generation).unwrap_or_default();
    let is_live = live.kind.has_status_subresource && !*inputs.ignore_observed_generation;
    let generation = if is_live { object::generation(&live.object) } else { baseline.generation };
    (generation, Freshness::new(cluster, operation).after_own_write(&live.object, baseline))
}
