//! Waking a job that has given its thread up.
//!
//! The pool sets `SUSPENDED` under its lock as it takes the job back, and a wake-up sets `WOKEN`.
//! Whichever comes second sees the other and makes the job due, so no wake-up is lost. A run clears
//! both as it begins, so any number of wake-ups before that give one run.

use std::sync::Arc;

use super::cancellation::{sleep_unless, wake_sleepers};
use super::header::{INTERRUPTED, ON_CALLER, SUSPENDED, WOKEN};
use super::job::{Job, current_pool};
use crate::base::clock::{Clock, Tick};

/// Has a job that is suspended, or about to be, run again.
#[allow(dead_code, reason = "for futures")]
pub(crate) fn wake(job: &Arc<dyn Job>) {
    let before = job.header().set(WOKEN);
    if before & ON_CALLER != 0 {
        wake_sleepers(&**job);
    } else if before & (SUSPENDED | WOKEN) == SUSPENDED {
        current_pool(&**job).resume(job.header());
    }
}

/// For a job that has suspended itself outside any pool: blocks until it is woken or interrupted,
/// or until `deadline`.
pub(crate) fn park_until_woken(job: &dyn Job, clock: &Clock, deadline: Tick) {
    sleep_unless(job, clock, deadline, || {
        job.header().set_and_probe(ON_CALLER, WOKEN | INTERRUPTED)
    });
}
