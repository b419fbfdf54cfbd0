//! `kubernetes:WaitForCluster`: waits until a new cluster can be used. It stores nothing there.

mod access;
mod admission;
mod inputs;
mod login;
mod resource;
mod trial;

pub use resource::WaitForCluster;
