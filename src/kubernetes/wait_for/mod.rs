//! `kubernetes:WaitFor`: waits for other resources of the stack, each in its own provider's cluster.
//!
//! Only a component may ask the engine about other resources, and only a resource has a state. So the component finds
//! out what the targets are, and hands that to its one child, which does the waiting.

mod child;
mod component;
mod inputs;
mod plan;
mod resolving;
mod secrets;
mod state;
mod target;

pub use component::WaitFor;
pub use plan::WaitForTargets;
