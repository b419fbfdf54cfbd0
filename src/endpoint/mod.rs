//! `Endpoint`: waits until something answers, from where Pulumi runs. Each protocol has a file of its own.

mod address;
mod answer;
mod body;
mod client;
mod credentials;
mod dns;
mod grpc;
mod http;
mod inputs;
mod judging;
mod postgres;
mod postgres_url;
mod proxy;
mod redirect;
mod resource;
mod route;
mod ssh;

pub use resource::Endpoint;
