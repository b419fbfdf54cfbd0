//! The typed [`Resource`] trait and its one adapter, which gives every resource the same wait inputs, private
//! state, secret handling and partial failure. It knows no back end.

mod adapter;
mod claim;
mod duration;
mod ledger;
mod operation;
mod outputs;
mod planning;
mod private;
mod resource;
mod waiting;

pub use adapter::{Adapter, Defaults};
pub use claim::{Absence, Claim, Server, digest, is_unreachable, name_is_taken, random_token};
pub use duration::{check_duration, parse_duration};
pub use ledger::Ledger;
pub use operation::Operation;
pub use planning::AUTO_NAMED;
pub use resource::{Found, Prior, Refreshed, Resource, Want};
pub use waiting::{Waiting, compile_conditions};
