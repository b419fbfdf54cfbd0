//! The typed [`Resource`] trait, the ownership driver that implements it for any [`ObjectStore`], and the one adapter
//! that gives every resource the same wait inputs, private state, secret handling and partial failure. It knows no
//! back end.

mod adapter;
mod check;
mod connector;
mod description;
mod digest;
mod duration;
mod forecast;
mod ledger;
mod leftovers;
mod objections;
mod operation;
mod ownership;
mod prompt;
mod registry;
mod repetition;
mod resource;
mod server;
mod waiting;
mod write;

pub use adapter::{Adapter, Defaults, PreviewChecks, Run, stored_state};
pub use check::{Check, Waits};
pub use connector::{Connector, Refusal, RequestError, Route, log_request};
pub use description::{Container, Description, Nesting, Readiness};
pub use digest::{digest, random_token};
pub use duration::check_duration;
pub use forecast::Forecast;
pub use ledger::{Ledger, Reporter};
pub use leftovers::Marked;
pub use objections::{Missing, Objections, Prerequisite};
pub use operation::Operation;
pub use ownership::{
    Address, Backend, Claim, Lookup, ObjectStore, Origin, Owned, Policy, Record, Signature, Stamp, Token, Uid,
    refuse_misdirected,
};
pub use prompt::prompt;
pub use registry::Registry;
pub use repetition::Repetition;
pub use resource::{Applied, DeleteCause, Desired, Imported, Placement, Plan, Prior, Refreshed, Rehearsal, Resource};
pub use server::{Absence, Server};
pub use waiting::{Conditions, Waiting, compile_conditions};
pub use write::{AlreadyExists, Invalid, NotYet, Repeat, SureRefusal, Write, WriteError};
