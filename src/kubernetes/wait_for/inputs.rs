//! What the child is given, and what it gives.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::target::{Connection, Target, Written};
use crate::condition::Criteria;
use crate::kubernetes::helm::Skip;
use crate::kubernetes::watch::refuse_unprobeable;
use crate::lifecycle::{Check, Checkable};
use crate::pulumi::Input;
use crate::waiter::Repetition;

/// The inputs that the component passes on as they are.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Shared {
    #[serde(flatten)]
    pub repetition: Repetition,
    /// The objects of a release or a chart not to wait for, each as `Kind` or `Kind/name`.
    pub skip: Input<Option<Vec<String>>>,
    /// Whether to trust a status although it may be from before the target's last change.
    pub ignore_observed_generation: Input<Option<bool>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    /// New credentials are no reason to wait again, and another cluster shows in the targets' uids.
    #[schemars(extend("x-input-only" = true, "x-policy" = true))]
    #[schemars(with = "Input<Option<Vec<Connection>>>")]
    pub connections: Input<Option<Vec<Option<Connection>>>>,
    #[schemars(extend("x-input-only" = true))]
    #[schemars(with = "Input<Option<Vec<Target>>>")]
    pub targets: Input<Option<Vec<Option<Target>>>>,
    #[serde(rename = "__written")]
    #[schemars(extend("x-input-only" = true))]
    written: Input<Option<Vec<Written>>>,
    #[serde(flatten)]
    pub shared: Shared,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The targets' objects as they were when they passed, in the order of `targets`. For a release it is a summary,
    /// whose `status` has `revision` and `resources`.
    #[schemars(extend("x-observed" = true))]
    pub objects: Vec<Json>,
    /// The status of the first target.
    #[schemars(extend("x-observed" = true))]
    pub status: Option<Json>,
}

impl Inputs {
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.targets.items().iter().flatten()
    }

    pub fn releases(&self) -> impl Iterator<Item = &Target> {
        self.targets().filter(|target| target.revision.is_some())
    }

    pub fn refuse_unprobeable(&self, criteria: &Criteria) -> Result<()> {
        let objects = self.targets().filter(|target| target.revision.is_none());
        let mut kinds = objects.filter_map(|target| target.api_version.as_ref().zip(target.kind.as_ref()));
        kinds.try_for_each(|(api_version, kind)| refuse_unprobeable(criteria, api_version, kind))
    }

    pub fn targets_as_written(&self) -> impl Iterator<Item = (&Target, Option<&Written>)> {
        let targets = self.targets.items().iter().enumerate();
        targets.filter_map(|(index, target)| Some((target.as_ref()?, self.written.items().get(index))))
    }

    pub fn write_times(&self) -> impl Iterator<Item = (&String, &String)> {
        self.targets_as_written().filter_map(|(target, written)| target.uid.as_ref().zip(written?.at.as_ref()))
    }
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        Skip::check_all(&self.shared.skip, check);
    }
}
