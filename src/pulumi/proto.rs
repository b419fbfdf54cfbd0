//! The code that is generated from `proto/`.

#![allow(clippy::enum_variant_names, reason = "the names are the protocol's")]

tonic::include_proto!("pulumirpc");

pub mod rpc {
    tonic::include_proto!("google.rpc");
}
