//! Asks, for the workloads of one wait that pass otherwise, whether their pods have stayed up.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::pods::{PodReader, is_pooler};
use super::uptime::{self, Shortfall, shortfall};
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::clock::between;
use crate::kubernetes::object;

/// By the workloads' uids.
#[derive(Default)]
pub struct PodChecks(HashMap<String, PodCheck>);

#[derive(Clone)]
struct PodCheck {
    /// The workload's. A pod that stops changes its status.
    version: Json,
    /// Why they are not proven, and when to look again.
    unproven: Option<(String, Instant)>,
}

impl PodChecks {
    /// Each workload comes with the time of its status. It gives the time at which to do this again, if any.
    pub async fn renew(
        &mut self,
        pods: &PodReader<'_>,
        workloads: Vec<(&Json, Option<Timestamp>)>,
    ) -> Result<Option<Instant>, ApiError> {
        let mut renewed = HashMap::new();
        for (live, status_time) in workloads {
            let (uid, version) = (object::uid(live).unwrap_or_default(), &live["metadata"]["resourceVersion"]);
            let holds = |check: &&PodCheck| {
                check.version == *version && check.unproven.as_ref().is_none_or(|(_, due)| *due > Instant::now())
            };
            let check = match self.0.get(uid).filter(holds) {
                Some(check) => check.clone(),
                None => PodCheck { version: version.clone(), unproven: look(pods, live, status_time).await? },
            };
            // The wait may drop this call, and what has been learnt must outlast that.
            self.0.insert(uid.to_owned(), check.clone());
            renewed.insert(uid.to_owned(), check);
        }
        self.0 = renewed;
        Ok(self.0.values().filter_map(|check| Some(check.unproven.as_ref()?.1)).min())
    }

    pub fn unproven(&self) -> BTreeMap<String, String> {
        self.0.iter().filter_map(|(uid, check)| Some((uid.clone(), check.unproven.as_ref()?.0.clone()))).collect()
    }
}

async fn look(
    reader: &PodReader<'_>,
    live: &Json,
    status_time: Option<Timestamp>,
) -> Result<Option<(String, Instant)>, ApiError> {
    let PodReader { cluster, operation, .. } = reader;
    // Then no container has started since its status last changed.
    let is_old = status_time.is_some_and(|time| between(time, cluster.clock.now()) > uptime::LONGEST);
    let pods = if live["kind"] == "Pod" {
        Some(vec![live.clone()])
    } else if is_pooler(live) || (has_available(live) && !is_old) {
        reader.pods_of(live).await?
    } else {
        None
    };
    let Some(pods) = pods else { return Ok(None) };
    let has_own_delay = operation.stable_for().is_some() || live["spec"]["minReadySeconds"].as_u64() > Some(0);
    let shortfalls = pods.iter().filter_map(|pod| shortfall(pod, has_own_delay, cluster.clock.now()));
    let lack = if is_pooler(live) { lack_of_pooler(live, &pods) } else { None };
    let longest = shortfalls.chain(lack).max_by_key(|it| it.left);
    Ok(longest.map(|it| (it.why, Instant::now() + it.left)))
}

fn has_available(workload: &Json) -> bool {
    ["readyReplicas", "numberReady"].iter().any(|key| workload["status"][key].as_u64() > Some(0))
}

fn lack_of_pooler(pooler: &Json, pods: &[Json]) -> Option<Shortfall> {
    let says_ready = |entry: &Json| entry["type"] == "Ready" && entry["status"] == "True";
    let ready =
        pods.iter().filter(|pod| !object::is_terminating(pod) && object::conditions(pod).any(says_ready)).count();
    let wanted = pooler["spec"]["instances"].as_u64().unwrap_or(1);
    let why = || format!("{ready} of its {wanted} pods are ready");
    ((ready as u64) < wanted).then(|| Shortfall { left: uptime::WHILE_DOWN, why: why() })
}
