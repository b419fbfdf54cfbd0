//! What the resource types of one provider share for one run of the engine.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::lull::Lull;
use super::memory::Memory;
use crate::lifecycle::leftovers::Leftovers;
use crate::lifecycle::operation::Operation;
use crate::lifecycle::registry::Registry;
use crate::pulumi::{Call, Reason, Value};

/// Checks a create that is to come. It takes the stored outputs of what that replaces, if they are at hand.
pub type CreateValidator =
    Arc<dyn Fn(Call, Option<Value>, Strictness) -> BoxFuture<'static, Result<(), Reason>> + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    AnyFailure,
    /// For a call that may be part of a preview, in which earlier steps have not taken effect.
    SureRefusals,
}

#[derive(Default)]
pub struct Run {
    memory: Mutex<Memory<CreateValidator>>,
    /// By back end. Each is cancelled once its server has left a question without an answer.
    silent_servers: Registry<CancellationToken>,
    pub(super) lull: Lull,
    pub(super) leftovers: Arc<Leftovers>,
}

impl Run {
    pub(super) fn memory(&self) -> MutexGuard<'_, Memory<CreateValidator>> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a question that the run can do without. A server that has exceeded a limit gets no more of them.
    pub(super) async fn ask_briefly<T>(
        &self,
        operation: &Operation,
        (token, limit): (&str, Duration),
        question: impl Future<Output = T>,
    ) -> Option<T> {
        let given_up = self.silent_servers.of(token.split(':').nth(1).unwrap_or_default());
        let answer = given_up.run_until_cancelled(Box::pin(tokio::time::timeout(limit, question))).await?;
        if answer.is_err() && !given_up.is_cancelled() {
            given_up.cancel();
            let seconds = limit.as_secs();
            operation
                .inform(format!("the server has not answered in {seconds} seconds, so planning goes on without it"));
        }
        answer.ok()
    }
}
