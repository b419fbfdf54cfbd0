//! `incus:Image`: an image from a remote, a file or an instance.

mod aliases;
mod bringing;
mod catalog;
mod files;
mod hold;
mod holding;
mod inputs;
mod plan;
mod preflight;
mod state;
mod store;
mod switches;

pub use plan::Image;
