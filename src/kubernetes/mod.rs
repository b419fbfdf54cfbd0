//! The Kubernetes back end. Objects are plain JSON throughout, so any kind works.

mod api_error;
mod client;
mod cluster;
mod custom_resource;
mod diagnosis;
mod discovery;
mod feeds;
mod kind;
mod locator;
mod object;
mod openapi;
mod rehearsal;
mod survey;
mod tally;
mod wait;
mod watch;

pub use client::Settings;
pub use cluster::Cluster;
pub use custom_resource::CustomResource;
pub use locator::Locator;
pub use object::{VOCABULARY, snapshot_of};
pub use wait::Wait;
