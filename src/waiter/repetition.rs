//! The inputs that say when a resource which only waits does so.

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
    always: Input<Option<bool>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// Whether to wait when this resource is deleted, and not when it is created or changed. What it depends on is
    /// deleted only afterwards.
    at_delete: Input<Option<bool>>,
    #[serde(flatten)]
    pub repetition: Repetition,
}

impl Timing {
    pub fn is_at_delete(&self) -> bool {
        *self.at_delete == Some(true)
    }

    pub fn check(&self, check: &mut Check) {
        if self.is_at_delete() && *self.repetition.always == Some(true) {
            check.refuse(&self.repetition.always, "does not go with atDelete, which waits only at the delete");
        }
    }
}

impl Repetition {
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
