//! Waking a job that has given its thread up.
//!
//! The pool sets `SUSPENDED` under its lock as it takes the job back, and a wake-up sets `WOKEN`.
//! Whichever comes second sees the other and makes the job due, so no wake-up is lost. A run clears
//! both as it begins, so any number of wake-ups before that give one run.

use super::async_runtime::is_in_async_code;
use super::cancellation::{sleep_unless, wake_sleepers};
use super::header::{ABORTED, INTERRUPTED, NEEDS_READER, ON_CALLER, SUSPENDED, WOKEN};
use super::job::{Job, current_pool};
use crate::base::clock::{Clock, Tick};
use crate::model::Cause;

/// Has a job that is suspended, or about to be, run again. If its runtime's clock `may_be_paused`,
/// that stands still from now on.
pub(super) fn wake(job: &dyn Job, may_be_paused: bool) {
    let before = job.header().set(WOKEN);
    if before & WOKEN != 0 {
        return;
    }
    if may_be_paused {
        job.hold_if_woken();
    }
    if before & ON_CALLER != 0 {
        wake_sleepers(job);
    } else if before & SUSPENDED != 0 {
        current_pool(job).resume(job.header());
    }
}

/// For a job that has suspended itself outside any pool: blocks until it is woken or aborted, or
/// until `deadline`. The error is why it cannot go on.
pub(crate) fn park_until_woken(job: &dyn Job, clock: &Clock, deadline: Tick) -> Result<(), Cause> {
    let header = job.header();
    // What it waits for may need this very thread.
    if !header.has(WOKEN | INTERRUPTED) && (header.has(NEEDS_READER) || is_in_async_code()) {
        return Err(Cause::WouldDeadlock);
    }
    sleep_unless(job, clock, deadline, || header.set_and_probe(ON_CALLER, WOKEN | INTERRUPTED));
    if header.has(INTERRUPTED) && !header.has(ABORTED) { Err(Cause::ShutDown) } else { Ok(()) }
}
