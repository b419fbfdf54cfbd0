//! `libvirt:Domain`: a virtual machine that is waited for until it has a usable address.

pub mod addresses;
mod console;
mod define;
mod dialect;
mod inputs;
mod plan;
mod power;
mod rehearsal;
mod resolve;
mod seed;
mod state;
mod store;
mod view;

pub use plan::Domain;
