//! What can be learnt of an instance only by trying: a command, a port, a request, and how cloud-init has ended.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value as Json;
use tokio::time::sleep;

use super::exec::{Command, SharedOutput};
use super::handle::Guest;
use super::view::View;
use crate::condition::{Probe, ProbeResult};
use crate::lifecycle::Operation;
use crate::machine::cloud_init::{self, Outcome};
use crate::machine::{COMMAND_TIMEOUT, result_of_command};
use crate::pulumi::Value;

const CLOUD_INIT_PAUSE: Duration = Duration::from_millis(500);

pub async fn try_once(
    guest: &Guest<'_>,
    operation: &Operation,
    probe: &Probe,
    view: &View,
    earlier_outputs: &Value,
) -> ProbeResult {
    match probe {
        _ if !view.live.is_running() => ProbeResult::failed(format!("the instance {}", view.status())),
        Probe::Command(_) if !view.has_agent => ProbeResult::failed("no agent to run it yet"),
        Probe::Command(arguments) => {
            match guest.exec(&Command::of(arguments), sleep(COMMAND_TIMEOUT), &SharedOutput::default()).await {
                Ok(exit) => result_of_command(exit.code.ok(), exit.output.mixed.redacted(operation)),
                Err(error) => ProbeResult::failed(format!("{error:#}")),
            }
        }
        Probe::TcpPort(port) => view.interfaces.try_port(*port, earlier_outputs).await,
        Probe::Http(request) => view.interfaces.try_request(request, earlier_outputs).await,
    }
}

/// Has `cloud-init status --wait` run once in each boot, which costs the guest less than asking again and again.
pub struct CloudInit<'a> {
    guest: Guest<'a>,
    boot: String,
    query: Option<BoxFuture<'a, Outcome>>,
    outcome: Option<Outcome>,
}

impl<'a> CloudInit<'a> {
    pub fn new(guest: Guest<'a>) -> Self {
        Self { guest, boot: String::new(), query: None, outcome: None }
    }

    /// Returns when the running query has ended. It is safe to cancel.
    pub async fn progress(&mut self) {
        let Some(query) = &mut self.query else { return std::future::pending().await };
        self.outcome = Some(query.await);
        self.query = None;
    }

    /// The condition's entry. It starts asking if there is no answer for this boot.
    pub fn entry(&mut self, view: &View) -> Json {
        if self.boot != view.live.boot || !view.has_agent {
            (self.boot, self.query, self.outcome) = (view.live.boot.clone(), None, None);
        }
        if view.has_agent && self.query.is_none() && matches!(self.outcome, None | Some(Outcome::Unclear(_))) {
            let pause = if self.outcome.is_some() { CLOUD_INIT_PAUSE } else { Duration::ZERO };
            let guest = self.guest.clone();
            self.query = Some(sleep(pause).then(async move |()| query_status(&guest, true).await).boxed());
        }
        self.known_entry(view)
    }

    /// For a refresh, which does not wait for cloud-init to end.
    pub async fn entry_now(mut self, view: &View) -> Json {
        if view.has_agent {
            self.outcome = tokio::time::timeout(COMMAND_TIMEOUT, query_status(&self.guest, false)).await.ok();
        }
        self.known_entry(view)
    }

    fn known_entry(&self, view: &View) -> Json {
        match &self.outcome {
            Some(outcome) => outcome.entry(),
            None if view.has_agent => Outcome::unfinished().entry(),
            None => Outcome::Unclear(format!("the instance is {}, and runs no commands yet", view.status())).entry(),
        }
    }
}

async fn query_status(guest: &Guest<'_>, waits: bool) -> Outcome {
    let command = Command::of(&cloud_init::query(waits));
    match guest.exec(&command, std::future::pending::<()>(), &SharedOutput::default()).await {
        Ok(exit) => Outcome::of(exit.code.ok(), &exit.output.mixed.text()),
        Err(error) => Outcome::Unclear(format!("{error:#}")),
    }
}
