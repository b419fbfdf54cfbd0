//! A Pulumi provider that waits until things are really ready. `docs/architecture.md` is the map.

#![forbid(unsafe_code)]

pub mod cli;
pub mod command;
pub mod condition;
mod digest;
mod document;
pub mod endpoint;
pub mod host;
pub mod incus;
pub mod kubernetes;
pub mod libvirt;
pub mod lifecycle;
mod machine;
pub mod package;
mod process;
pub mod pulumi;
mod registry;
pub mod remote;
pub mod until;
pub mod wait;
pub mod waiter;
mod web;

/// Values, conditions and expressions are walked by recursion, to bounded depths.
const STACK_BYTES: usize = 64 << 20;

/// Property tests try the same cases on every run, unless `PROPTEST_RNG_SEED` picks others.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};

    let config = Config { cases: 1024, failure_persistence: None, ..Config::default() };
    if matches!(config.rng_seed, RngSeed::Random) { Config { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}
