//! What a `Host` waits for.

use std::pin::pin;

use anyhow::Result;
use tokio::time::{Instant, sleep_until};

use super::inputs::{Inputs, Outputs};
use super::shell::{LOG_LINES, Shell};
use super::systemd;
use super::visitor::{KnownKeys, Visit, Visitor};
use crate::condition::{Criteria, Verdict, Vocabulary};
use crate::lifecycle::{Description, Operation, Readiness};
use crate::machine::{COMMAND_TIMEOUT, cloud_init};
use crate::wait::{Polled, Polling, SINGLE_TIME_LIMIT};
use crate::waiter::{Earlier, Repetition, Sighting, Waiter, with_last_word};

const VOCABULARY: Vocabulary = Vocabulary {
    types: &[cloud_init::TYPE, systemd::TYPE],
    phases: &["Running"],
    own_forms: &["command", "tcpPort", "http"],
    roots: &["status"],
    ..Vocabulary::OPEN
};
const CLOUD_INIT_LOG: &str = "/var/log/cloud-init-output.log";
const IF_DEGRADED_WILL_DO: &str =
    "To go on although units have failed, wait for {jsonPath: .status.systemd, oneOf: [running, degraded]} instead.";

pub struct Host;

impl Waiter for Host {
    type Inputs = Inputs;
    type Outputs = Outputs;
    type Place = KnownKeys;
    type Link = ();

    const DESCRIPTION: Description = Description {
        readiness: Some(Readiness::of(VOCABULARY)),
        digests_at: None,
        ..Description::of("ready:index:Host")
    };

    fn repetition(inputs: &Inputs) -> &Repetition {
        &inputs.repetition
    }

    fn validate(operation: &Operation, _: &Inputs) -> Result<()> {
        operation.criteria().needs().check_status_keys(&["conditions", "phase", "systemd"]).map_err(anyhow::Error::msg)
    }

    async fn locate(&self, _: &Operation, _: &Inputs, old: Option<Earlier<'_, KnownKeys>>) -> Result<(KnownKeys, ())> {
        Ok((old.filter(|old| old.has_same_inputs).map(|old| old.place.clone()).unwrap_or_default(), ()))
    }

    async fn wait(&self, operation: &Operation, inputs: &Inputs, (known, ()): (&mut KnownKeys, ())) -> Result<Outputs> {
        let (mut visitor, mut logs) = (Visitor::new(inputs, operation, known, true)?, Logs::default());
        let goal = |visit: &Visit| {
            logs = Logs::behind(visit, operation.criteria());
            let advice = logs.units.first().filter(|_| visit.judgement.verdict == Verdict::Failed);
            visit.judgement.clone().with_notes(advice.map(|_| IF_DEGRADED_WILL_DO.to_owned()))
        };
        let waited = operation.wait_until_ready(&mut Polling::new(&visitor, inputs.cadence.interval()), goal).await;
        *known = visitor.known_keys();
        if let Some(shell) = visitor.shell().filter(|_| waited.is_err()) {
            logs.show_in_time(operation, &shell).await;
        }
        let passed = waited.map_err(|error| with_last_word(error, visitor.unfinished()))?;
        cloud_init::warn_if_degraded(operation, &passed.document);
        Ok(Outputs { files: passed.files, host_key: known.machine.clone().unwrap_or_default() })
    }

    async fn look(&self, operation: &Operation, inputs: &Inputs, known: &KnownKeys) -> Result<Option<Sighting<Self>>> {
        let mut visitor = Visitor::new(inputs, operation, known, false)?;
        let Visit { judgement, files, .. } = visitor.attempt(SINGLE_TIME_LIMIT).await;
        let place = visitor.known_keys();
        let outputs = Outputs { files, host_key: place.machine.clone().unwrap_or_default() };
        Ok(Some(Sighting { outputs, judgement, place }))
    }
}

/// The logs that tell why the conditions are unmet.
#[derive(Default)]
struct Logs {
    of_cloud_init: bool,
    units: Vec<String>,
}

impl Logs {
    fn behind(visit: &Visit, criteria: &Criteria) -> Self {
        let unmet = criteria.needs_of_unmet(&visit.judgement);
        let units =
            visit.system.iter().flat_map(|system| system.failed_units()).filter(|_| unmet.has_type(systemd::TYPE));
        Self { of_cloud_init: unmet.has_type(cloud_init::TYPE), units: units.cloned().collect() }
    }

    /// A machine that has failed may be too busy to answer in the moment that follows a deadline.
    async fn show_in_time(&self, operation: &Operation, shell: &Shell) {
        let (mut shown, (deadline, _)) = (pin!(self.show(operation, shell)), operation.keep_one_deadline());
        tokio::select! {
            () = &mut shown => return,
            () = sleep_until(deadline.min(Instant::now() + COMMAND_TIMEOUT / 2)) => {}
            _ = operation.interruption() => {}
        }
        operation.post_mortem(shown).await;
    }

    async fn show(&self, operation: &Operation, shell: &Shell) {
        let of_cloud_init = async {
            if self.of_cloud_init
                && let Ok(exit) =
                    shell.run(&["tail", "-n", &LOG_LINES.to_string(), CLOUD_INIT_LOG], COMMAND_TIMEOUT).await
            {
                match exit.code {
                    Some(0) => exit.show_as_log(operation, CLOUD_INIT_LOG),
                    _ if exit.text().contains("denied") => {
                        operation.warn(format!(
                            "this user cannot read {CLOUD_INIT_LOG}; with sudo: true its end would be shown"
                        ));
                    }
                    _ => {}
                }
            }
        };
        let of_units = self.units.iter().map(async |unit| {
            if let Ok(exit) = systemd::journal(shell, unit).await {
                exit.show_as_log(operation, &format!("the journal of {unit}"));
            }
        });
        tokio::join!(of_cloud_init, futures::future::join_all(of_units));
    }
}
