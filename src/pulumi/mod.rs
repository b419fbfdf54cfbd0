//! Pulumi's plugin protocol: values, declarations, diffs and the gRPC server. It knows no back end.

pub mod blob;
mod conform;
mod diff;
mod failure;
mod log;
mod naming;
mod path;
mod provider;
pub mod schema;
mod secrets;
mod server;
mod service;
mod shape;
mod value;
mod wire;

pub use conform::{Conformed, Problem};
pub use diff::{Change, Diff};
pub use failure::SMALL_OUTPUT_BYTES;
pub use log::Log;
pub use naming::{NameRules, NameSource};
pub use path::{Path, Segment};
pub use provider::{Call, Failure, Handler, Handlers, Provider, Stored};
pub use secrets::{Reason, Redactor};
pub use server::serve;
pub use shape::Declaration;
pub use value::Value;

#[allow(clippy::enum_variant_names, reason = "the names are the protocol's")]
mod proto {
    tonic::include_proto!("pulumirpc");

    pub mod rpc {
        tonic::include_proto!("google.rpc");
    }
}
