//! The objects of Incus's API, as far as we read them.

mod document;
mod image;
mod instance;
mod server;
mod task;
mod user;
mod values;

pub use document::*;
pub use image::*;
pub use instance::*;
pub use server::*;
pub use task::*;
pub use user::User;
pub use values::{Config, Devices, is_true, volume_of};
