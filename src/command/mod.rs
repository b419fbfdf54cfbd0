//! `Command`: runs a program where Pulumi runs, until it tells that something is ready.

mod inputs;
mod resource;
mod runner;

pub use resource::Command;
