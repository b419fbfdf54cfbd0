//! Resources that only wait. A type says what it waits for, and [`Driver`] takes it through its life.

mod cadence;
mod deadline;
mod driver;
mod repetition;
mod storable;
mod subject;

pub use cadence::Cadence;
pub use deadline::{by_one_deadline, with_last_word};
pub use driver::Driver;
pub use repetition::{Repetition, Timing};
pub use storable::storable;
pub use subject::{Earlier, Sighting, Waiter};
