//! The Incus back end.

mod api;
mod backend;
mod client;
mod guest;
mod ids;
mod image;
mod image_remote;
mod image_source;
mod instance;
mod lists;
mod marks;
mod profile_users;
mod renamed;
mod restart;
mod settings;
mod shared_keys;
mod simple;
mod standalone_steps;
mod steps;
mod tasks;

pub use client::Incus;
pub use guest::VOCABULARY;
pub use ids::parse_id;
pub use image::Image;
pub use instance::Instance;
pub use settings::Settings;
pub use simple::{
    Network, NetworkAcl, NetworkForward, NetworkZone, NetworkZoneRecord, Profile, Project, Simple, StoragePool,
    StorageVolume,
};
pub use standalone_steps::Steps;
