//! `libvirt:Network`: a virtual network that is started again if it is found inactive.

mod dialect;
mod hosts;
mod inputs;
mod plan;
mod store;

pub use plan::Network;
