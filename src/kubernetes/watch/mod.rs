//! The source of a wait's snapshots.

mod query;
mod source;
mod warnings;

pub use query::{Query, Selection};
pub use source::Watch;
pub use warnings::WithWarnings;
