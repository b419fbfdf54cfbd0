//! `Until`: calls a function of any provider until its result meets the conditions.
//!
//! Only a component may call another provider, and only a resource has a state. So the component chooses the provider,
//! and lends its line to the engine to its one child, which does the waiting.

mod caller;
mod child;
mod component;
mod inputs;
mod provider;
mod token;

pub use child::UntilCall;
pub use component::Until;
