//! The source of a wait's snapshots.

mod batch;
mod learner;
mod probes;
mod query;
mod source;
mod subscriber;

pub use batch::Batch;
pub use probes::{Prober, refuse_unprobeable};
pub use query::{Query, Selection};
pub use source::Watch;
