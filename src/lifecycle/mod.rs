//! The typed [`Resource`] trait, the ownership driver that implements it for any [`ObjectStore`], and the one adapter
//! that gives every resource the same wait inputs, private state, secret handling and partial failure. It knows no
//! back end.

mod adapter;
mod check;
mod description;
mod ledger;
mod leftovers;
mod logs;
mod operation;
mod ownership;
mod planned;
mod preflight;
mod requests;
mod resource;
mod run_secrets;
mod waiting;

pub use adapter::{Adapter, Defaults, PreviewChecks, Run, stored_state};
pub use check::{Check, Checkable, Waits};
pub use description::{Container, Containment, Description, Readiness};
pub use ledger::{Ledger, Reporter};
pub use leftovers::Marked;
pub use operation::{OVERTIME, Operation};
pub use ownership::{
    Address, Backend, Claim, ContainerNews, Lookup, Loss, ObjectState, ObjectStore, Origin, Owned, Owner, Ownership,
    Policy, Token, Uid, advise_on_clash, refuse_misdirected, refuse_overlap,
};
pub use planned::PlannedOutputs;
pub use preflight::{Findings, Prerequisite, Stage};
pub use resource::{Applied, Deletion, Desired, Imported, Placement, Plan, Prior, Proposal, Refreshed, Resource};
pub use waiting::{Conditions, Waiting, check_duration, check_positive_duration, compile_conditions};
