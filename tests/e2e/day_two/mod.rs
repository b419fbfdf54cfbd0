//! Changes to a running stack. `tests/model` tries them in random order; these tests fix what each must say and do.

mod containers;
mod drift;
mod outputs;
mod providers;
mod renames;
mod replacements;
mod retries;
mod secrets;
mod servers;
