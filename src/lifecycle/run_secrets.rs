//! The secrets of all the resources of a run. A pod may print one that another resource has written, such as a Secret.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use crate::pulumi::{Redactor, Value, secret_strings};

/// A shorter one, such as `true`, would garble logs that have nothing to do with it.
const SHORTEST_BYTES: usize = 6;

#[derive(Default)]
pub struct RunSecrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    redactor: Redactor,
    /// Most runs show no log, so these are added to the redactor only when it is needed.
    new: BTreeSet<String>,
}

impl RunSecrets {
    pub fn note(&self, inputs: &Value) {
        self.add(secret_strings(inputs));
    }

    pub fn add(&self, secrets: impl IntoIterator<Item = String>) {
        let secrets = secrets.into_iter().filter(|secret| secret.len() >= SHORTEST_BYTES);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).new.extend(secrets);
    }

    pub fn redactor(&self) -> Redactor {
        let Known { redactor, new } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *redactor = std::mem::take(redactor).with_secrets(std::mem::take(new));
        redactor.clone()
    }
}
