//! The source of a wait's snapshots.

mod batch;
mod probes;
mod query;
mod source;

pub use batch::Batch;
pub use probes::{Prober, refuse_unprobeable};
pub use query::{Query, Selection};
pub use source::Watch;
