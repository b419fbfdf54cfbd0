//! The inputs that make a resource which only waits wait again.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::lifecycle::{Check, Operation};
use crate::pulumi::{Diff, Input};

#[derive(Deserialize, JsonSchema)]
pub struct Repetition {
    /// Any values. When one changes, the wait is made again.
    triggers: Input<Option<Vec<Json>>>,
    /// Whether to wait on every `pulumi up`, and not only when an input has changed.
    #[schemars(extend("x-policy" = true))]
    pub always: Input<Option<bool>>,
}

impl Repetition {
    pub fn check(&self, check: &mut Check, is_at_delete: bool) {
        if is_at_delete && *self.always == Some(true) {
            check.refuse(&self.always, "does not go with atDelete, which waits only at the delete");
        }
    }

    pub fn amend(&self, diff: &mut Diff) {
        diff.needs_update |= *self.always == Some(true);
    }

    /// For a preview, in which an update would otherwise not say why it is due.
    pub fn announce(&self, operation: &Operation, diff: Option<&Diff>) {
        match diff {
            Some(diff) if diff.touches(self.triggers.path()) => {
                operation.status("its triggers have changed, so it will wait again");
            }
            Some(_) if *self.always == Some(true) => operation.status("always is set, so it will wait again"),
            _ => {}
        }
    }
}
