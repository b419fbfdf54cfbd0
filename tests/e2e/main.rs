//! Runs the real Pulumi CLI and the provider against real servers. Start it through `scripts/testbed`.

#[macro_use]
mod harness;

// Tests start in the order of their names, and these take longest.
mod across_back_ends;
mod command;
mod csharp;
mod day_two;
mod demo;
mod endpoint;
mod host;
mod incus;
mod install;
mod kubernetes;
mod languages;
mod libvirt;
mod on_the_node;
mod protocol;
mod recipes;
mod shop;
mod until;
