//! `Host`: waits for any machine, over SSH.

mod connection;
mod files;
mod inputs;
mod keys;
mod login;
mod pacing;
mod resource;
mod session;
mod shell;
mod systemd;
mod visitor;

pub use resource::Host;
