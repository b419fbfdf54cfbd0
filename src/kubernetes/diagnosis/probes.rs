//! Why a container's probe fails, from the kubelet's events.

use super::containers::Container;
use crate::kubernetes::survey::{Event, Pod};

/// The kubelet starts an event so after ten that differ, as those of a probe that prints the time do.
const COMBINED: &str = "(combined from similar events): ";
/// What follows these is the answer to a redirected request, or what CRI-O has got from a command.
const QUOTES: [&str; 2] = [", Response body:", ", stdout:"];

/// Takes a container's own words out of the message of an event, which may end up in the state.
pub fn set_output_apart(event: &mut Event, pod: Option<&Pod>) {
    if let Some(latest) = event.message.strip_prefix(COMBINED) {
        event.message = latest.to_owned();
    }
    if let Some(start) = QUOTES.iter().filter_map(|words| event.message.find(words)).min() {
        event.message.truncate(start);
    }
    let Some((container, (probe, detail))) = event.container_name().zip(event.message.split_once(" probe failed:"))
    else {
        return;
    };
    let runs_command = |pod: &Pod| Some(pod.container(container)?.probe_of(probe)?.exec.is_some());
    (event.message, event.output) = match (pod.map(runs_command), detail.trim()) {
        (None, _) => (format!("{probe} probe failed"), String::new()),
        (Some(None | Some(false)), _) => return,
        (_, detail) if has_timed_out(detail) => {
            (format!("{probe} probe failed: its command takes longer than timeoutSeconds"), String::new())
        }
        (_, detail) => (format!("{probe} probe failed: its command does not exit with 0"), detail.to_owned()),
    };
}

/// Older kubelets name the command in the middle.
fn has_timed_out(detail: &str) -> bool {
    detail.starts_with("command timed out") || (detail.starts_with("command \"") && detail.ends_with("\" timed out"))
}

impl Container<'_> {
    /// The latest failure of one of these probes, with the request that it makes.
    pub(super) fn probe_failure(&self, probes: &[&str]) -> Option<String> {
        let (message, declared) = (&self.event(probes)?.message, self.declared()?);
        // The kubelet tries a port's name as a number if no port has it.
        if let Some((_, rest)) =
            message.split_once("strconv.Atoi: parsing ").filter(|_| message.contains("probe errored"))
        {
            let (probe, port) = (message.split(' ').next()?, rest.split(':').next()?);
            return Some(format!("{probe} probe names the port {port}, but no port of the container has that name"));
        }
        // Only the message about a status code lacks the address.
        let request =
            declared.probe_of(message).and_then(|it| it.http_get.as_ref()).filter(|_| !message.contains("://"));
        let request = request
            .map(|get| format!(", for GET {} on port {}", get.path.split('?').next().unwrap_or_default(), get.port));
        // The address is masked, so that pods with the same cause are grouped.
        let masked = self.pod.status.address.as_ref().map(|address| message.replace(address, "<pod IP>"));
        Some(masked.unwrap_or_else(|| message.clone()) + &request.unwrap_or_default())
    }
}
