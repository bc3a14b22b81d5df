//! Tells a caller who drops the losers of a race from one who gives up.
//!
//! A `select!` drops its losers in the very poll in which the winner is ready, and so on that thread.

use std::cell::Cell;

thread_local! {
    static WAS_ANSWERED: Cell<bool> = const { Cell::new(false) };
}

/// Notes whether the latest poll of a handle on this thread has given a value.
#[inline]
pub(super) fn note_answer(is_answered: bool) {
    WAS_ANSWERED.set(is_answered);
}

pub(crate) fn has_just_had_an_answer() -> bool {
    WAS_ANSWERED.get()
}
