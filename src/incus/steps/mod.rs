//! Files, commands and waits that set a guest up, each recorded so that a failed `up` goes on where it stopped. It
//! knows no resource.

mod check;
mod file;
mod progress;
mod results;
mod run;
mod runner;
mod schedule;
mod spec;

pub use check::check;
pub use progress::Progress;
pub use results::Results;
pub use runner::Runner;
pub use schedule::Schedule;
pub use spec::Step;
