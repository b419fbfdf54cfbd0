//! One instance from the outside: reading it, following it, and running commands and handling files in it. It knows
//! no resource.

mod exec;
mod files;
mod freshness;
mod handle;
mod logs;
mod power;
mod probes;
mod tracker;
mod view;
mod watch;

pub use exec::{Command, Exit, SharedOutput};
pub use files::{Access, FileKind};
pub use freshness::BootMemory;
pub use handle::{Guest, Identity};
pub use tracker::Tracker;
pub use view::{VOCABULARY, View, declared_addresses};
