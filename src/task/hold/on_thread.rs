//! The holds of the jobs that this thread is running, or has just run.
//!
//! A job's hold outlasts the wake-up of its handle, or a paused clock could jump in between. A worker
//! also drops many at a time, since each drop writes to a count that submitters write too.

use std::cell::RefCell;

use super::Runtime;
use crate::base::sync::per_thread;

const MAX_KEPT: usize = 64;

per_thread! {
    static KEPT: RefCell<Vec<Runtime>> = RefCell::new(Vec::new());
}

/// Does nothing once the thread's locals are being destroyed.
#[inline]
fn with_kept<T: Default>(body: impl FnOnce(&mut Vec<Runtime>) -> T) -> T {
    KEPT.try_with(|kept| body(&mut kept.borrow_mut())).unwrap_or_default()
}

/// Takes over the runtime of a job that starts. On a worker that is `between_jobs`, earlier jobs'
/// holds stay only beside another hold, which must be on the same runtime.
#[inline]
pub(crate) fn keep(runtime: Runtime, between_jobs: bool) {
    let is_held = runtime.is_held();
    with_kept(|kept| {
        if between_jobs && (!is_held || kept.len() >= MAX_KEPT) {
            // The job's own reference keeps the runtime alive, so this runs no user code.
            kept.clear();
        }
        kept.push(runtime);
    });
}

/// Calls `body`, and then drops the holds of the jobs that ran in it.
pub(crate) fn scope<T>(body: impl FnOnce() -> T) -> T {
    let outer = with_kept(|kept| kept.len());
    let value = body();
    // One at a time and outside the borrow, since the last reference drops the runtime's hooks.
    while with_kept(|kept| (kept.len() > outer).then(|| kept.pop())?).is_some() {}
    value
}

/// Lets the running job's runtime end, and its paused clock move, during `wait`. For a job that
/// blocks on its own consumer. `wait` must not unwind.
pub(crate) fn without_hold<T>(wait: impl FnOnce() -> T) -> T {
    let let_go = |runtime: Runtime| (runtime.unheld(), runtime.is_held());
    let released = Vec::from_iter(with_kept(std::mem::take).into_iter().map(let_go));
    let value = wait();
    let take_again = |(runtime, was_held): (Runtime, bool)| match was_held {
        true => runtime.held(),
        false => runtime,
    };
    let mut again = Vec::from_iter(released.into_iter().map(take_again));
    with_kept(|kept| kept.append(&mut again));
    value
}
