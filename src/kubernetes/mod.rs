//! The Kubernetes back end. Objects are plain JSON throughout, so any kind works.

mod api_error;
mod cluster;
mod custom_resource;
mod discovery;
mod kind;
mod kubeconfig;
mod locator;
mod object;
mod wait;
mod warnings;
mod watch;

pub use cluster::Cluster;
pub use custom_resource::CustomResource;
pub use kubeconfig::Settings;
pub use locator::Locator;
pub use object::{VOCABULARY, snapshot_of};
pub use wait::Wait;
