//! The condition `CloudInit`: how to ask a machine about it, and what the answer means.

use serde_json::{Value as Json, json};

use super::shutdown::IS_GOING_DOWN;
use super::snapshot::FAILED;
use crate::lifecycle::Operation;

pub const TYPE: &str = "CloudInit";
const DEGRADED: &str = "Degraded";
const DETAIL_LINES: usize = 40;

/// The status is final a moment before `power_state` reboots, which a process that cloud-init leaves behind does. That
/// process is a child of init, unlike the cloud-init of a container on the same machine.
const QUERY: &str = r#"cloud-init status "$@" --long 2>&1
code=$?
for process in $(grep -las 'cloud-init.\(modules\|--all-stages\)' /proc/[0-9]*/cmdline 2>/dev/null); do
    grep -qs '^PPid:.1$' "${process%/*}/status" && echo && echo 'status: running' && exit 0
done
is_going_down && echo && echo 'status: going down' && exit 0
exit "$code""#;

/// The command that asks. If it `waits`, it ends only once cloud-init has.
pub fn query(waits: bool) -> Vec<String> {
    let script = format!("{IS_GOING_DOWN}\n{QUERY}");
    ["/bin/sh", "-c", &script, "sh"].into_iter().chain(waits.then_some("--wait")).map(str::to_owned).collect()
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Degraded(String),
    Failed(String),
    /// The status is not final, so it must be queried again.
    Unclear(String),
}

impl Outcome {
    pub fn unfinished() -> Self {
        Self::Unclear("cloud-init has not finished".to_owned())
    }

    /// Reads the exit code and the output of the [`query`].
    pub fn of(code: Option<i64>, output: &str) -> Self {
        let lines = output.lines().map(|line| line.trim_start_matches(['.', ' ', '\t']).trim_end());
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        let said = |status: &str| lines.iter().any(|line| line.strip_prefix("status: ") == Some(status));
        let is_detail = |line: &&str| {
            !["status:", "extended_status:", "boot_status_code:", "last_update:"]
                .iter()
                .any(|key| line.starts_with(key))
        };
        let details: Vec<_> = lines.iter().copied().filter(is_detail).take(DETAIL_LINES).collect();
        let details = details.join(" ");
        match code.unwrap_or(-1) {
            0 if said("going down") => Self::Unclear("the machine is about to reboot or stop".to_owned()),
            // It says so too in the first moment of a boot, before systemd has enabled it.
            0 | 2 if said("disabled") => Self::Unclear("cloud-init is disabled".to_owned()),
            0 | 2 if ["running", "not run", "not started"].into_iter().any(said) => Self::unfinished(),
            0 => Self::Done,
            2 if output.starts_with("usage:") => {
                Self::Failed("its cloud-init is too old to tell its status".to_owned())
            }
            2 => Self::Degraded(details),
            127 => Self::Failed("the image has no cloud-init".to_owned()),
            // In the first moments of a boot the command itself can crash.
            1 if output.contains("Traceback") && !said("error") => Self::Unclear(details),
            code @ 1..=126 if details.is_empty() => Self::Failed(format!("cloud-init status exits with {code}")),
            1..=126 => Self::Failed(details),
            _ => Self::Unclear("cloud-init status was ended by a signal".to_owned()),
        }
    }

    pub fn is_final(&self) -> bool {
        !matches!(self, Self::Unclear(_))
    }

    /// Its entry in `status.conditions`.
    pub fn entry(&self) -> Json {
        let (status, reason, message) = match self {
            Self::Done => ("True", "Done", ""),
            Self::Degraded(details) => ("True", DEGRADED, details.as_str()),
            Self::Failed(details) => ("False", FAILED, details.as_str()),
            Self::Unclear(details) => ("False", "", details.as_str()),
        };
        json!({"type": TYPE, "status": status, "reason": reason, "message": message})
    }
}

pub fn warn_if_degraded(operation: &Operation, document: &Json) {
    let entries = document["status"]["conditions"].as_array().into_iter().flatten();
    for entry in entries.filter(|entry| entry["reason"] == DEGRADED) {
        operation.warn(format!("cloud-init finished degraded: {}", entry["message"].as_str().unwrap_or_default()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_not_final_while_the_machine_may_still_reboot() {
        for status in ["done", "error"] {
            for afterwards in ["running", "going down"] {
                assert!(!Outcome::of(Some(0), &format!("..\nstatus: {status}\n\nstatus: {afterwards}\n")).is_final());
            }
        }
        assert_eq!(Outcome::of(Some(0), "..\nstatus: done\n"), Outcome::Done);
    }
}
