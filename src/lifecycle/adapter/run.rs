//! What the resource types of one provider share for one run of the engine.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::activity::Activity;
use super::memory::Memory;
use crate::lifecycle::leftovers::Leftovers;
use crate::lifecycle::operation::Operation;
use crate::lifecycle::run_secrets::RunSecrets;
use crate::pulumi::Urn;
use crate::registry::Registry;
use crate::remote::{Asked, Questions};

#[derive(Default)]
pub struct Run {
    memory: Mutex<Memory>,
    /// By back end.
    questions: Registry<Questions>,
    pub(super) secrets: Arc<RunSecrets>,
    pub(super) activity: Activity,
    pub(super) leftovers: Arc<Leftovers>,
}

impl Run {
    pub(super) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a question that the run can do without. A server that has exceeded a limit gets no more of them.
    pub(super) async fn ask_briefly(
        &self,
        operation: &Operation,
        limit: Duration,
        question: impl Future<Output = anyhow::Result<()>>,
    ) {
        let questions = self.questions.of(Urn(operation.urn()).token().split(':').nth(1).unwrap_or_default());
        match questions.ask(limit, operation.supervise(question)).await {
            Asked::Answer(Err(error)) => tracing::debug!("planning goes on alone: {}", operation.reason(error)),
            Asked::FirstSilence => operation.inform(format!(
                "the server has not answered in {} seconds, so planning goes on without it",
                limit.as_secs()
            )),
            _ => {}
        }
    }
}
