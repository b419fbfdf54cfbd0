//! The Incus back end.

mod client;
mod instance;
mod ownership;
mod settings;
mod shared_keys;
mod simple;

pub use client::Incus;
pub use instance::{Instance, VOCABULARY, snapshot_of};
pub use ownership::parse_id;
pub use settings::{Settings, check_settings};
pub use simple::{Network, NetworkForward, Profile, Project, Simple, StoragePool, StorageVolume};
