//! The contents of assets and archives, as a stream of entries. Nothing is held in memory whole.

mod formats;
mod reader;
mod sink;

pub use reader::Blob;
pub use sink::{Chunks, Content, Entry};
