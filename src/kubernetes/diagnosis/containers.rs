//! Why a container is not ready, from what the kubelet reports.

use super::cause::{Cause, Output, Run, Severity};
use crate::kubernetes::survey::{ContainerSpec, ContainerStatus, Event, Pod, Termination};

const PULL_FAILURES: [&str; 5] =
    ["ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"];
/// Registries share no code for these. Many refuse access to a repository that does not exist.
const DENIED: [&str; 5] = ["unauthorized", "denied", "authorization failed", "authentication required", "forbidden"];
const NOT_FOUND: [&str; 3] = ["not found", "notfound", "manifest unknown"];
/// Parts of the names of containers that commonly run beside the one that does the work.
const HELPERS: [&str; 4] = ["proxy", "sidecar", "envoy", "agent"];
const PROBES_THAT_HOLD_BACK: [&str; 2] = ["Readiness probe", "Startup probe"];
const PROBES_THAT_KILL: [&str; 2] = ["Liveness probe", "Startup probe"];

pub struct Container<'a> {
    pub pod: &'a Pod,
    pub status: &'a ContainerStatus,
    pub is_init: bool,
    /// The events of its pod.
    pub events: &'a [Event],
}

impl Container<'_> {
    /// Gives nothing while it has not been started.
    pub fn cause(&self) -> Option<Cause> {
        let ContainerStatus { state, last_state, ready, .. } = self.status;
        let (title, reason) = (self.title(), state.waiting.as_ref().map(|waiting| waiting.reason.as_str()));
        let message = state.waiting.as_ref().map_or("", |waiting| &waiting.message);
        Some(match (reason, &state.terminated, &last_state.terminated) {
            _ if *ready => return self.ready(last_state.terminated.as_ref()),
            (Some(reason), ..) if PULL_FAILURES.contains(&reason) => self.pull_failure(message),
            (Some("InvalidImageName"), ..) => {
                Cause::plain(Severity::Stuck, format!("\"{}\" is not a valid name for an image", self.image()))
            }
            (Some("ErrImageNeverPull"), ..) => {
                let sentence = format!("image \"{}\" is not on the node, and imagePullPolicy is Never", self.image());
                Cause::plain(Severity::Stuck, sentence)
            }
            (Some("PostStartHookError"), _, last) => self.crash(Severity::Stuck, last.as_ref(), Run::Previous),
            // The kubelet shows this for a moment, and then a crash with the same message.
            (Some("RunContainerError"), ..) => Cause::new(
                Severity::Stuck,
                without_runtimes_preamble(message),
                format!("{title} has not started: it cannot be run: {message}"),
            ),
            // Such as CreateContainerConfigError, for a missing Secret.
            (Some(reason), ..) if reason.ends_with("Error") => Cause::new(
                Severity::Stuck,
                without_runtimes_preamble(message),
                format!("{title} cannot start: {message}"),
            ),
            (Some("CrashLoopBackOff"), _, last) => self.crash(Severity::Stuck, last.as_ref(), Run::Previous),
            (Some(_), ..) => return None,
            (_, Some(ended), _) if ended.exit_code == 0 && self.may_end() => return None,
            (_, Some(ended), _) if self.was_ended_by_deletion(ended) => self.running(None),
            (_, Some(ended), _) if self.pod.status.phase == "Failed" => {
                self.crash(Severity::Faulty, Some(ended), Run::Ended)
            }
            (_, Some(ended), _) => self.crash(Severity::Stuck, Some(ended), Run::Ended),
            (_, _, last) => self.running(last.as_ref()),
        })
    }

    /// Of two containers with like causes, the other one is named.
    pub fn is_helper(&self) -> bool {
        match &self.pod.metadata.annotations.default_container {
            Some(main) => *main != self.status.name,
            None => self.is_sidecar() || HELPERS.iter().any(|word| self.status.name.contains(word)),
        }
    }

    fn is_sidecar(&self) -> bool {
        self.declared().is_some_and(|container| container.restart_policy == "Always")
    }

    /// Whether its pod is done only once it has ended.
    fn must_finish(&self) -> bool {
        !self.is_sidecar() && (self.is_init || ["Never", "OnFailure"].contains(&self.pod.spec.restart_policy.as_str()))
    }

    /// Whether ending with 0 is no sign of a crash loop.
    fn may_end(&self) -> bool {
        self.is_init || self.must_finish() || self.status.restart_count == 0
    }

    fn was_ended_by_deletion(&self, ended: &Termination) -> bool {
        let was_killed = [137, 143].contains(&ended.exit_code) && ended.reason != "OOMKilled";
        self.pod.metadata.deletion_timestamp.is_some() && was_killed && self.status.restart_count == 0
    }

    fn title(&self) -> String {
        format!("{}container \"{}\"", if self.is_init { "init " } else { "" }, self.status.name)
    }

    pub(super) fn declared(&self) -> Option<&ContainerSpec> {
        self.pod.container(&self.status.name)
    }

    fn image(&self) -> &str {
        self.declared().map_or("", |container| &container.image)
    }

    fn is_subject_of(&self, event: &Event) -> bool {
        event.container_name() == Some(&self.status.name)
    }

    /// The latest event about this container that starts with one of `starts`.
    pub(super) fn event(&self, starts: &[&str]) -> Option<&Event> {
        let mut own = self.events.iter().filter(|event| self.is_subject_of(event));
        own.find(|event| starts.iter().any(|start| event.message.starts_with(start)))
    }

    fn output(&self, probes: &[&str]) -> Output {
        Output {
            container: self.status.name.clone(),
            secrets: self.pod.secret_names(&self.status.name).into_iter().cloned().collect(),
            of_probe: self.event(probes).map(|event| event.output.clone()).unwrap_or_default(),
            ..Output::default()
        }
    }

    /// The kubelet goes on without a pull secret that does not exist, and says so only in an event.
    fn missing_pull_secrets(&self) -> Option<&str> {
        let event = self.events.iter().find(|event| event.reason == "FailedToRetrieveImagePullSecret")?;
        Some(event.message.split_once('(')?.1.split_once(')')?.0)
    }

    /// While it backs off, the kubelet tells the reason only in an event.
    fn pull_failure(&self, message: &str) -> Cause {
        let (image, event) = (self.image(), self.event(&["Failed to pull image"]));
        let why = event.and_then(|event| event.message.split_once("\": ")).map_or(message, |(_, why)| why);
        let why = why.split_once(" desc = ").map_or(why, |(_, description)| description);
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| why.to_lowercase().contains(phrase));
        let (brief, advice) = if says(&DENIED) {
            (format!("access to image \"{image}\" denied"), ". Check its name and the pod's imagePullSecrets.")
        } else if says(&NOT_FOUND) {
            (format!("image \"{image}\" not found"), "")
        } else {
            (format!("cannot pull image \"{image}\": {}", why.rsplit(": ").next().unwrap_or(why)), "")
        };
        let (brief, advice) = match self.missing_pull_secrets().map(|it| format!("pull secret \"{it}\" does not exist"))
        {
            Some(missing) => (format!("{brief}, and the {missing}"), format!(". Its {missing}.")),
            None => (brief, advice.to_owned()),
        };
        Cause::new(Severity::Stuck, brief, format!("{} cannot pull image \"{image}\": {why}{advice}", self.title()))
    }

    /// A ready container holds up a pod that has to finish, and one that has crashed will likely do so again.
    fn ready(&self, last: Option<&Termination>) -> Option<Cause> {
        let has_ended = self.status.state.terminated.is_some();
        match last.filter(|_| self.status.has_restarted_lately && !self.pod.is_unready()) {
            _ if has_ended => None,
            Some(last) => Some(self.crash(Severity::BetweenCrashes, Some(last), Run::Previous)),
            None => self.must_finish().then(|| self.running(None)),
        }
    }

    fn running(&self, last: Option<&Termination>) -> Cause {
        let title = self.title();
        let probes: &[_] = if self.status.ready { &[] } else { &PROBES_THAT_HOLD_BACK };
        let probe = self.probe_failure(probes);
        let cause = match (last, probe) {
            (Some(_), probe) if probe.is_none() || self.status.restart_count > 1 => {
                return self.crash(Severity::BetweenCrashes, last, Run::Previous);
            }
            (_, Some(probe)) => {
                // After one restart it is too early to say whether the probe or the crash is the cause.
                let end = last.map(|_| self.manner_of_end(last)).filter(|(short, _)| *short != probe);
                let before = end.map(|(_, how)| format!("; it has crashed once: {how}"));
                let sentence = format!("{title} is running but not ready: {probe}{}", before.unwrap_or_default());
                Cause::new(Severity::Faulty, &probe, sentence)
            }
            _ if self.must_finish() => self.unfinished(),
            _ => Cause::plain(Severity::Starting, format!("{title} is running but not ready yet")),
        };
        Cause { output: Some(self.output(probes)), ..cause }
    }

    fn unfinished(&self) -> Cause {
        let running = format!("{} is still running", self.title());
        let mut others = self.pod.status.container_statuses.iter().filter(|other| other.name != self.status.name);
        let Some(done) = others.find(|other| other.state.terminated.as_ref().is_some_and(|it| it.exit_code == 0))
        else {
            return Cause::plain(Severity::Starting, running);
        };
        let brief = format!("{running}, although \"{}\" has finished", done.name);
        let advice = "If it never ends by itself, move it to initContainers and give it restartPolicy: Always.";
        Cause::new(Severity::Starting, &brief, format!("{brief}. {advice}"))
    }

    fn crash(&self, severity: Severity, ended: Option<&Termination>, run: Run) -> Cause {
        let (title, (short, how)) = (self.title(), self.manner_of_end(ended));
        let is_final = severity == Severity::Faulty || (self.pod.spec.restart_policy == "Never" && !self.is_sidecar());
        let (verb, state) = match (is_final, self.status.ready) {
            (true, _) => ("has failed", ""),
            (_, true) => ("has crashed, and runs again", ""),
            _ => ("is crashing", " (CrashLoopBackOff)"),
        };
        let output = Output {
            restarts: self.status.restart_count,
            run: if is_final { Run::Final } else { run },
            message: ended.map(|it| it.message.clone()).filter(|message| !how.contains(message)).unwrap_or_default(),
            message_may_be_log: self.declared().is_some_and(|own| own.termination_message_policy != "File"),
            ..self.output(&PROBES_THAT_KILL)
        };
        let cause = Cause::new(severity, format!("{title} {verb}: {short}"), format!("{title} {verb}{state}: {how}"));
        Cause { output: Some(output), ..cause }
    }

    /// In few words, and in full.
    fn manner_of_end(&self, ended: Option<&Termination>) -> (String, String) {
        let twice = |text: String| (text.clone(), text);
        // The kubelet ends it with SIGTERM, which a program may answer with 0, and then with SIGKILL.
        let may_have_been_killed = ended.is_none_or(|ended| [0, 137, 143].contains(&ended.exit_code));
        let hook = self.status.state.waiting.as_ref().is_some_and(|waiting| waiting.reason == "PostStartHookError")
            || self.events.iter().any(|event| event.reason == "FailedPostStartHook" && self.is_subject_of(event));
        match (ended, self.probe_failure(&PROBES_THAT_KILL)) {
            (Some(Termination { reason, exit_code, .. }), _) if reason == "OOMKilled" => {
                let limit = self.declared().and_then(|container| container.resources.limits.get("memory"));
                let limit = limit.map(|limit| format!(" at its limit of {limit}")).unwrap_or_default();
                (
                    format!("out of memory{limit}"),
                    format!("it ran out of memory{limit} (OOMKilled, exit code {exit_code})"),
                )
            }
            // The runtime's words, not the program's.
            (Some(Termination { reason, message, .. }), _)
                if reason == "StartError" || reason == "ContainerCannotRun" =>
            {
                (without_runtimes_preamble(message).to_owned(), format!("it cannot be run: {message}"))
            }
            _ if hook && may_have_been_killed => twice("it is killed because its postStart hook fails".to_owned()),
            (Some(_), Some(probe)) if may_have_been_killed => {
                let has_no_grace = self.declared().is_some_and(|own| own.startup_probe.is_none());
                let may_be_slow = has_no_grace && probe.contains("connection refused");
                let advice = if may_be_slow { "; if it only starts slowly, give it a startupProbe" } else { "" };
                (probe.clone(), format!("it is killed because of its probe ({probe}){advice}"))
            }
            (Some(Termination { exit_code: 0, .. }), _) => twice("exit code 0, but it must keep running".to_owned()),
            (Some(ended), _) => twice(format!("exit code {}", ended.exit_code)),
            (None, _) => twice("exit code unknown".to_owned()),
        }
    }
}

fn without_runtimes_preamble(message: &str) -> &str {
    message.rsplit("exec: ").next().unwrap_or(message)
}
