//! How far a built-in workload has come.

use serde_json::Value as Json;

pub struct Progress {
    done: u64,
    wanted: u64,
    noun: &'static str,
    state: &'static str,
}

impl Progress {
    /// Gives nothing where a count would mislead: it is complete, or speaks for an older spec, or nothing is under way.
    pub fn of(object: &Json) -> Option<Self> {
        let (spec, status) = (&object["spec"], &object["status"]);
        let is_current = status["observedGeneration"].as_i64() >= object["metadata"]["generation"].as_i64();
        if object["apiVersion"] != "apps/v1" || !is_current || spec["paused"] == true {
            return None;
        }
        let (count, replicas) = (|key| status[key].as_u64().unwrap_or(0), spec["replicas"].as_u64().unwrap_or(1));
        let (noun, wanted, total, updated, available) = match object["kind"].as_str()? {
            "Deployment" | "StatefulSet" => ("replicas", replicas, "replicas", "updatedReplicas", "availableReplicas"),
            "ReplicaSet" => ("replicas", replicas, "replicas", "replicas", "availableReplicas"),
            "DaemonSet" => (
                "pods",
                count("desiredNumberScheduled"),
                "currentNumberScheduled",
                "updatedNumberScheduled",
                "numberAvailable",
            ),
            _ => return None,
        };
        // In a rolling update the old pods are the available ones.
        let old = count(total).saturating_sub(count(updated));
        let (done, state) = if old > 0 {
            (count(available).saturating_sub(old), "updated and available")
        } else {
            (count(available), "available")
        };
        (done < wanted).then_some(Self { done, wanted, noun, state })
    }

    /// Such as `0/3 available`.
    pub fn brief(&self) -> String {
        format!("{}/{} {}", self.done, self.wanted, self.state.split(' ').next().unwrap_or_default())
    }

    /// Such as `0 of 3 replicas available`.
    pub fn spelled(&self) -> String {
        format!("{} of {} {} {}", self.done, self.wanted, self.noun, self.state)
    }
}
