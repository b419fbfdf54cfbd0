//! The wait itself, whether it comes at the create or at the delete.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use super::inputs::Inputs;
use super::judging::Judge;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::diagnosis::{Diagnosed, Diagnosis, Role};
use crate::kubernetes::kind::Kind;
use crate::kubernetes::locator::{group_of, is_built_in, is_near};
use crate::kubernetes::watch::{Query, Selection, Watch};
use crate::lifecycle::Operation;
use crate::wait::{Cause, SourceError, WaitError};

/// Pulumi's default for `--parallel`. A wait holds one of those workers for as long as it lasts.
const WORKERS_PER_CORE: usize = 4;

/// No CRD can add a kind to a built-in group, so one that is missing there is a mistake. So is a near miss of a
/// kind that exists, with which `absent` would pass at once.
pub async fn refuse_impossible_kind(cluster: &Cluster, operation: &Operation, inputs: &Inputs) -> Result<()> {
    let (api_version, kind) = (inputs.api_version.as_str(), inputs.kind.as_str());
    let look_up = || async { Ok(cluster.kind(operation, api_version, kind).await?) };
    if !(is_built_in(api_version) || inputs.is_absent()) || operation.persist(look_up).await?.is_some() {
        return Ok(());
    }
    ensure!(!is_built_in(api_version), cluster.missing_kind(api_version, kind).await);
    // Real kinds can be as close as `TCPRoute` and `TLSRoute`.
    let is_meant = |served: &Kind| served.is_called(kind) || is_near(&served.name, kind, 1);
    if let Some(served) = cluster.name_of_listed_kind(api_version, is_meant).await {
        bail!("kind: the cluster has no kind {kind} in {api_version}; write {served}");
    }
    let groups = operation.persist(|| async { Ok(cluster.get("/apis").await?) }).await?;
    let versions = groups["groups"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|it| it["preferredVersion"]["groupVersion"].as_str());
    for served in Vec::from_iter(versions.filter(|served| is_near(group_of(served), group_of(api_version), 2))) {
        if operation.persist(|| async { Ok(cluster.kind(operation, served, kind).await?) }).await?.is_some() {
            bail!("apiVersion: the cluster has no kind {kind} in {api_version}; write {served}");
        }
    }
    Ok(())
}

/// Gives the selection that passed.
pub async fn wait(cluster: &Cluster, operation: &Operation, inputs: &Inputs, namespace: &str) -> Result<Selection> {
    if !inputs.is_absent() {
        return watch(cluster, operation, inputs, namespace, inputs.query(namespace)).await;
    }
    // If the kind stops being served in the middle of the wait, that does not prove that its objects are gone.
    while let Some(api_version) = served_version(cluster, operation, inputs).await? {
        let passed =
            watch(cluster, operation, inputs, namespace, Query { api_version, ..inputs.query(namespace) }).await?;
        if passed.kind.is_some() {
            return Ok(passed);
        }
    }
    refuse_impossible_kind(cluster, operation, inputs).await?;
    let missing = cluster.missing_kind(&inputs.api_version, &inputs.kind).await;
    operation.warn(format!("no such object can be left, because {missing}"));
    Ok(Selection::default())
}

/// Gives nothing only if the kind is known not to exist.
async fn served_version(cluster: &Cluster, operation: &Operation, inputs: &Inputs) -> Result<Option<String>> {
    let (api_version, kind) = (inputs.api_version.as_str(), inputs.kind.as_str());
    let attempt = || async {
        if let Some(served) = cluster.kind_in_any_version(operation, api_version, kind).await? {
            return Ok(Some(served.api_version));
        }
        let Some(why) = cluster.why_kind_may_exist(api_version, kind).await? else { return Ok(None) };
        Err(SourceError::Transient(anyhow!("cannot tell whether a {kind} is left: it is not being served, and {why}")))
    };
    operation.persist(attempt).await
}

async fn watch(
    cluster: &Cluster,
    operation: &Operation,
    inputs: &Inputs,
    namespace: &str,
    query: Query,
) -> Result<Selection> {
    let (mut judge, mut most_waits) = (Judge::new(inputs, cluster, operation, namespace), 0);
    let mut source = Diagnosed::new(Watch::new(cluster, operation, query), operation, &judge.freshness.alarm);
    source.skips_diagnosis = inputs.is_absent();
    let goal = |selection: &Selection, diagnosis: &Diagnosis| {
        most_waits = most_waits.max(Arc::strong_count(&cluster.waits) - 1);
        judge.judge(selection, diagnosis)
    };
    let waited = source.until_ready(Role::Observer, goal).await;
    let has_found_nothing = judge.tally.count() == 0 && !inputs.is_absent();
    waited.map_err(|error| if has_found_nothing { mention_workers(error, most_waits) } else { error })
}

/// For a wait that has found nothing, while `waits` were under way at once.
fn mention_workers(mut error: anyhow::Error, waits: usize) -> anyhow::Error {
    let workers = WORKERS_PER_CORE * std::thread::available_parallelism().map_or(1, usize::from);
    if let Some(WaitError { cause: Cause::TimedOut, judgement: Some(judgement), .. }) = error.downcast_mut()
        // With more than that, --parallel has been raised already.
        && waits == workers
    {
        judgement.notes.push(format!(
            "{waits} waits were under way, and by default Pulumi runs only {workers} operations at a time here. If this \
             stack creates the object, it may never have had its turn: give the Wait the option dependsOn, or raise --parallel."
        ));
    }
    error
}
