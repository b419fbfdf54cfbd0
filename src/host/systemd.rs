//! How far the machine's boot has come, and the condition `Booted`.

use anyhow::{Result, ensure};
use serde_json::{Value as Json, json};

use super::shell::{Exit, LOG_LINES, Shell};
use crate::machine::{COMMAND_TIMEOUT, FAILED, IS_GOING_DOWN};

pub const TYPE: &str = "Booted";
const MAX_UNITS: usize = 5;

/// Prints the state, and then the units that stand in the way of `running`.
const QUERY: &str = r#"is_going_down && echo stopping && exit
state=$(systemctl is-system-running 2>/dev/null)
[ $? = 127 ] && state=offline
echo "${state:-unknown}"
case $state in
    degraded) systemctl list-units --failed --plain --no-legend --full ;;
    initializing | starting) systemctl list-jobs --no-legend --full | sed -n 's/^ *[0-9]* *\(.*\) running *$/\1/p' ;;
esac
exit 0"#;

pub struct System {
    /// A word of `systemctl is-system-running`.
    pub state: String,
    /// Those that have failed, or else those that are still starting.
    units: Vec<String>,
}

impl System {
    /// It is an error if the machine is going down.
    pub async fn query(shell: &Shell) -> Result<Self> {
        let exit = shell.run_script(&format!("{IS_GOING_DOWN}\n{QUERY}"), &[], COMMAND_TIMEOUT).await?;
        ensure!(exit.code == Some(0), "it does not tell how its boot stands");
        let text = exit.text();
        ensure!(text.trim() != "stopping", "the machine is about to reboot or stop");
        let mut words = text.lines().filter_map(|line| line.split_whitespace().find(|word| !["●", "*"].contains(word)));
        Ok(Self { state: words.next().unwrap_or_default().to_owned(), units: words.map(str::to_owned).collect() })
    }

    pub fn failed_units(&self) -> impl Iterator<Item = &String> {
        self.units.iter().filter(|_| self.state == "degraded").take(MAX_UNITS)
    }

    pub fn entry(&self) -> Json {
        let mut units = self.units[..self.units.len().min(MAX_UNITS)].join(", ");
        if self.units.len() > MAX_UNITS {
            units += &format!(" and {} more", self.units.len() - MAX_UNITS);
        }
        let (status, reason, message) = match self.state.as_str() {
            "running" => ("True", "", String::new()),
            "degraded" => ("False", FAILED, format!("these units have failed: {units}")),
            "offline" => ("False", FAILED, "the machine does not run systemd".to_owned()),
            state if units.is_empty() => ("False", "", format!("systemd's state is {state}")),
            _ => ("False", "", format!("systemd is still starting {units}")),
        };
        json!({"type": TYPE, "status": status, "reason": reason, "message": message})
    }
}

/// The end of a unit's journal.
pub async fn journal(shell: &Shell, unit: &str) -> Result<Exit> {
    let (lines, unit) = (format!("--lines={LOG_LINES}"), format!("--unit={unit}"));
    shell.run(&["journalctl", "--boot", "--quiet", "--no-pager", "--output=cat", &lines, &unit], COMMAND_TIMEOUT).await
}
