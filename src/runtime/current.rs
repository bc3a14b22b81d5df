//! What the current thread is to a pool.
//!
//! Any of this may be asked while the thread's locals are being destroyed, so no access panics.

use std::cell::Cell;

use super::{Pool, Shared};
use crate::base::sync::per_thread;

per_thread! {
    /// The pool that cannot terminate, or cannot be joined, before this thread moves on.
    static SERVED_POOL: Cell<Option<u64>> = Cell::new(None);
}
per_thread! {
    /// A worker's pool, and its index there.
    static WORKER: Cell<Option<(u64, usize)>> = Cell::new(None);
}

fn served_pool() -> Option<u64> {
    SERVED_POOL.try_with(Cell::get).ok().flatten()
}

fn set_served_pool(pool: Option<u64>) {
    let _ = SERVED_POOL.try_with(|served| served.set(pool));
}

pub(super) fn serves_any_pool() -> bool {
    served_pool().is_some()
}

/// Whether blocking on `pool` could mean waiting for this very thread.
pub(crate) fn serves(pool: &Pool) -> bool {
    served_pool() == Some(pool.shared.id) || worker_index(&pool.shared).is_some()
}

/// Marks a pool's own thread, up to and including its thread-local destructors.
pub(super) fn serve_for_life(pool: &Shared) {
    set_served_pool(Some(pool.id));
}

/// Marks any thread while it runs user code that `pool` is waiting for. `body` must not unwind.
pub(super) fn serve_during<T>(pool: &Shared, body: impl FnOnce() -> T) -> T {
    let previous = served_pool();
    set_served_pool(Some(pool.id));
    let value = body();
    set_served_pool(previous);
    value
}

pub(super) fn set_worker(worker: Option<(u64, usize)>) {
    WORKER.with(|current| current.set(worker));
}

pub(super) fn worker() -> Option<(u64, usize)> {
    WORKER.try_with(Cell::get).ok().flatten()
}

pub(super) fn worker_index(pool: &Shared) -> Option<usize> {
    worker().filter(|worker| worker.0 == pool.id).map(|worker| worker.1)
}
