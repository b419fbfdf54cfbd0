//! Bounds the work of testing one condition on one snapshot. The account is the thread's, because those who pay
//! are functions that the JSONPath and CEL libraries call.

use std::cell::Cell;

/// A unit is some tens of nanoseconds.
const TOTAL: usize = 40_000_000;

thread_local!(static SPENT: Cell<usize> = const { Cell::new(0) });

/// Gives nothing if `work` ran out, since its result then means nothing.
pub fn metered<T>(work: impl FnOnce() -> T) -> Option<T> {
    SPENT.set(0);
    let result = work();
    (SPENT.replace(0) <= TOTAL).then_some(result)
}

/// To be called before the work. It tells whether that may be done.
#[must_use]
pub fn pay(units: usize) -> bool {
    SPENT.set(SPENT.get().saturating_add(units));
    SPENT.get() <= TOTAL
}
