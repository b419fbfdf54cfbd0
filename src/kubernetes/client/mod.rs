//! Reaches the cluster as kubectl would: the same kubeconfig, proxy, certificates and credentials.

mod connect;
mod exec;
mod kubeconfig;
mod proxy;
mod settings;
mod tls;

pub use connect::{CONNECTIONS, Client};
pub use kubeconfig::{is_inline as is_inline_kubeconfig, read as read_kubeconfig};
pub use settings::{Destination, Settings};
