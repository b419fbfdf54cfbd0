//! What holds on every back end: nothing is lost, nothing leaks, and what a release wrote keeps working.

mod kills;
mod limits;
mod released;
mod secrets;
