//! What the current thread is to a pool. A pool is known here by its id.
//!
//! Any of this may be asked while the thread's locals are being destroyed, so no access panics.

use std::cell::Cell;

use crate::base::sync::per_thread;
use crate::sched::WorkerId;

per_thread! {
    /// The pool that cannot terminate, or cannot be joined, before this thread moves on.
    static SERVED_POOL: Cell<Option<u64>> = Cell::new(None);
}

per_thread! {
    /// A worker's pool, and its index there.
    static WORKER: Cell<Option<(u64, WorkerId)>> = Cell::new(None);
}

per_thread! {
    /// Where a worker's stack was when it became one.
    static STACK_BASE: Cell<usize> = Cell::new(0);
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

pub(super) fn serves(pool: u64) -> bool {
    served_pool() == Some(pool) || worker_index(pool).is_some()
}

/// Marks a pool's own thread, up to and including its thread-local destructors.
pub(super) fn serve_for_life(pool: u64) {
    set_served_pool(Some(pool));
}

/// Marks any thread while it runs user code that `pool` is waiting for. `body` must not unwind.
pub(super) fn serve_during<T>(pool: u64, body: impl FnOnce() -> T) -> T {
    let previous = served_pool();
    set_served_pool(Some(pool));
    let value = body();
    set_served_pool(previous);
    value
}

pub(super) fn become_worker(pool: u64, index: WorkerId) {
    serve_for_life(pool);
    WORKER.with(|worker| worker.set(Some((pool, index))));
    STACK_BASE.with(|base| base.set(stack_position()));
}

pub(super) fn stop_working() {
    WORKER.with(|worker| worker.set(None));
}

pub(super) fn worker() -> Option<(u64, WorkerId)> {
    WORKER.try_with(Cell::get).ok().flatten()
}

pub(super) fn worker_index(pool: u64) -> Option<WorkerId> {
    worker().filter(|worker| worker.0 == pool).map(|worker| worker.1)
}

fn stack_position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// How many bytes of its stack a worker is using.
pub(super) fn stack_used() -> usize {
    STACK_BASE.with(Cell::get).abs_diff(stack_position())
}
