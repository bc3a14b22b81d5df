//! What the current thread is to a pool.
//!
//! Any of this may be asked while the thread's locals are being destroyed, so no access panics.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::Shared;
use super::desk::DeskRef;
use crate::job::{Job, Queued};
use crate::sync::per_thread;

per_thread! {
    /// The pool that cannot terminate, or cannot be joined, before this thread moves on.
    static SERVED_POOL: Cell<Option<u64>> = Cell::new(None);
}
per_thread! {
    static DESK: RefCell<Option<DeskRef>> = RefCell::new(None);
}
per_thread! {
    /// A job that runs here outside any worker's job.
    static GUEST_JOB: RefCell<Option<Arc<dyn Job>>> = RefCell::new(None);
}

fn swap_served_pool(pool: Option<u64>) -> Option<u64> {
    SERVED_POOL.try_with(|served| served.replace(pool)).ok().flatten()
}

pub(super) fn serves_any_pool() -> bool {
    SERVED_POOL.try_with(|served| served.get().is_some()).unwrap_or(false)
}

/// Whether blocking on `pool` could mean waiting for this very thread.
pub(crate) fn serves(pool: &Shared) -> bool {
    SERVED_POOL.try_with(|served| served.get() == Some(pool.id)).unwrap_or(false)
        || desk_of(pool).is_some()
}

/// Marks a pool's own thread, up to and including its thread-local destructors.
pub(super) fn serve_for_life(pool: &Shared) {
    swap_served_pool(Some(pool.id));
}

/// Marks any thread while it runs user code that `pool` is waiting for. `body` must not unwind.
pub(super) fn serve_during<T>(pool: &Shared, body: impl FnOnce() -> T) -> T {
    let previous = swap_served_pool(Some(pool.id));
    let value = body();
    swap_served_pool(previous);
    value
}

pub(super) fn set_desk(desk: Option<DeskRef>) {
    DESK.with(|current| current.replace(desk));
}

pub(super) fn desk() -> Option<DeskRef> {
    DESK.try_with(|desk| desk.borrow().clone()).ok().flatten()
}

pub(super) fn is_worker() -> bool {
    DESK.try_with(|desk| desk.borrow().is_some()).unwrap_or(false)
}

pub(super) fn desk_of(pool: &Shared) -> Option<DeskRef> {
    desk().filter(|desk| desk.pool_id == pool.id)
}

/// The innermost job that this thread is running.
pub(crate) fn job() -> Option<Arc<dyn Job>> {
    let guest = GUEST_JOB.try_with(|guest| guest.borrow().clone()).ok().flatten();
    guest.or_else(|| DESK.try_with(|desk| desk.borrow().as_ref()?.innermost_job()).ok().flatten())
}

/// Makes `job` the current job during `body`, which must not unwind. Inside a worker's job it goes
/// on the desk, since it holds that pool's thread and `shutdown_now` must reach it.
pub(crate) fn with_guest_job(job: Queued, body: impl FnOnce()) {
    if let Some(desk) = desk().filter(|desk| desk.begin_guest(&job)) {
        body();
        return desk.end();
    }
    let swap = |job| GUEST_JOB.try_with(|guest| guest.replace(job)).ok().flatten();
    let outer = swap(Some(job.job));
    body();
    swap(outer);
}
