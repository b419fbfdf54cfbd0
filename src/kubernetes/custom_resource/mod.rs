//! `kubernetes:CustomResource`: an object of any kind, written by server-side apply.

mod apply;
mod contents;
mod drift;
mod dropped;
mod ignored;
mod inputs;
mod managers;
mod manifest;
mod mark;
mod outputs;
mod patch;
mod plan;
mod preflight;
mod state;
mod store;
mod waiting;
mod write;
mod yaml;

pub use mark::of as creating_mark;
pub use plan::CustomResource;
pub use state::{declared_fields, last_write};
