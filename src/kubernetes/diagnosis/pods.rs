//! Why a pod is not ready.

use super::cause::{Cause, Severity};
use super::containers::Container;
use super::scheduling::why_unscheduled;
use crate::kubernetes::survey::{ContainerSpec, Pod, Survey};

/// The reasons of the events that keep a pod's containers from being created.
const BEFORE_CONTAINERS: [&str; 4] = ["FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox"];

/// No container starts with a megabyte, which is this many thousandths of a byte.
const LEAST_MILLIBYTES: u64 = 1_000_000_000;

pub fn cause_of(pod: &Pod, survey: &Survey) -> Cause {
    let reported = reported_cause(pod, survey);
    match limit_in_millibytes(pod).filter(|_| reported.is_fault() && !pod.is_unscheduled()) {
        Some(mistake) => Cause::plain(reported.severity, mistake),
        None => reported,
    }
}

/// The kubelet's words for such a pod are about a full disk or about cgroups.
fn limit_in_millibytes(pod: &Pod) -> Option<String> {
    pod.containers().find_map(|ContainerSpec { name, resources, .. }| {
        let number: u64 = resources.limits.get("memory")?.strip_suffix('m')?.parse().ok()?;
        let limit = format!("the memory limit of container \"{name}\" is {number}m");
        (number < LEAST_MILLIBYTES).then(|| format!("{limit}, in thousandths of a byte; did you mean {number}Mi?"))
    })
}

fn reported_cause(pod: &Pod, survey: &Survey) -> Cause {
    let (status, events) = (&pod.status, survey.events_of(&pod.metadata.uid));
    // The kubelet's own verdict, such as an eviction, is why its containers have ended.
    if status.phase == "Failed" && !status.reason.is_empty() {
        return Cause::plain(Severity::Faulty, format!("{}: {}", status.reason, status.message));
    }
    let init = status.init_container_statuses.iter().map(|status| (status, true));
    let containers = init.chain(status.container_statuses.iter().map(|status| (status, false)));
    let containers = containers.map(|(status, is_init)| Container { pod, status, is_init, events });
    let causes = containers.filter_map(|container| Some((container.cause()?, container.is_helper())));
    if let Some((cause, _)) = causes.min_by_key(|(cause, is_helper)| (cause.severity, *is_helper)) {
        return cause;
    } else if pod.is_unscheduled() {
        return why_unscheduled(pod, survey);
    } else if pod.has_ended() {
        return Cause::plain(Severity::Starting, "its containers have finished");
    } else if status.phase == "Running" {
        return match pod.condition("Ready").map(|ready| ready.message.as_str()).filter(|message| !message.is_empty()) {
            Some(why) => Cause::plain(Severity::Faulty, why),
            None => Cause::plain(Severity::Starting, "it is running, but not ready yet"),
        };
    }
    let Some(event) = events.iter().find(|event| BEFORE_CONTAINERS.contains(&event.reason.as_str())) else {
        return Cause::plain(Severity::Starting, "its containers are being created");
    };
    match event.message.split_once(" : ").map(|(_, why)| why) {
        Some(why) if why.ends_with("not found") || why.contains("references non-existent") => {
            Cause::new(Severity::Stuck, why, format!("a volume cannot be mounted: {why}"))
        }
        why => Cause::new(Severity::Faulty, why.unwrap_or(&event.message), &event.message),
    }
}

/// For a pod that has been deleted, and whose successor has to wait for it.
pub fn why_still_there(pod: &Pod, fault_of_node: Option<String>) -> Cause {
    let terminating = format!("pod {} is still terminating", pod.metadata.name);
    match (fault_of_node, pod.metadata.finalizers.first().filter(|_| pod.has_ended())) {
        (Some(fault), _) => Cause::plain(Severity::Faulty, format!("{terminating}, and its {fault}")),
        (_, Some(finalizer)) => {
            Cause::plain(Severity::Faulty, format!("{terminating}, held by the finalizer {finalizer}"))
        }
        _ => Cause::plain(Severity::Starting, terminating),
    }
}
