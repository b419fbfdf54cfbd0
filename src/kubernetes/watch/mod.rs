//! The source of a wait's snapshots.

mod query;
mod source;

pub use query::{Query, Selection};
pub use source::Watch;
