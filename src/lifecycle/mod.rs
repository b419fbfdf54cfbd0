//! The typed [`Resource`] trait and its one adapter, which gives every resource the same wait inputs, private
//! state, secret handling and partial failure. It knows no back end.

mod adapter;
mod claim;
mod contact;
mod duration;
mod ledger;
mod leftovers;
mod operation;
mod outputs;
mod planning;
mod private;
mod reading;
mod resource;
mod server;
mod waiting;

pub use adapter::{Adapter, Defaults};
pub use claim::{Claim, digest, name_is_taken, random_token};
pub use contact::{Contact, Refusal, RequestError, Route};
pub use duration::{check_duration, parse_duration};
pub use ledger::Ledger;
pub use leftovers::Marked;
pub use operation::Operation;
pub use planning::AUTO_NAMED;
pub use resource::{Found, Prior, Refreshed, Resource, Want};
pub use server::{Absence, Server};
pub use waiting::{Waiting, compile_conditions};
