//! The ownership protocol, written once: which object is a resource's own, when another may be adopted, and when a
//! missing one is gone. A back end supplies an [`ObjectStore`], which only talks to its server.

mod adoption;
mod apply;
mod claim;
mod clashes;
mod driver;
mod lookup;
mod store;
#[cfg(test)]
mod tests;
mod token;

pub use claim::{Claim, Owner, Ownership, Uid};
pub use clashes::{advise_on_clash, refuse_overlap};
pub use lookup::refuse_misdirected;
pub use store::{Address, Backend, ContainerNews, Lookup, Loss, ObjectState, ObjectStore, Origin, Owned, Policy};
pub use token::Token;
