//! tokio gives each runtime 512 blocking threads, so the default pool has as many for each.
//! Otherwise one runtime's jobs could take every thread, and wait for a job of another.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::api::ThreadPoolExecutor;
use crate::task::{Closer, Runtime, RuntimeId};

pub(super) const PER_RUNTIME: usize = 512;

/// No pool has this id.
const CLOSER_KEY: u64 = u64::MAX;

/// Those that have called `spawn_blocking` and not ended.
static RUNTIMES: AtomicUsize = AtomicUsize::new(0);

/// The `max_threads` that was last set here. `None` for a pool that the user made.
static ALLOWED: Mutex<Option<usize>> = Mutex::new(None);

thread_local! {
    static LAST_COUNTED: Cell<Option<RuntimeId>> = const { Cell::new(None) };
}

struct Counted;

impl Closer for Counted {
    fn close(self: Box<Self>) {
        RUNTIMES.fetch_sub(1, Relaxed);
    }

    fn is_spent(&self) -> bool {
        false
    }
}

/// The default pool was built with [`PER_RUNTIME`] threads.
pub(super) fn begin() {
    *ALLOWED.lock().unwrap_or_else(PoisonError::into_inner) = Some(PER_RUNTIME);
}

/// `runtime` is the calling thread's.
#[inline]
pub(super) fn count(pool: &ThreadPoolExecutor, runtime: RuntimeId) {
    if LAST_COUNTED.replace(Some(runtime)) != Some(runtime) {
        count_and_grow(pool);
    }
}

/// The limit never falls again, and is left alone once the user has changed it.
#[cold]
fn count_and_grow(pool: &ThreadPoolExecutor) {
    Runtime::current().close_at_end(CLOSER_KEY, || {
        RUNTIMES.fetch_add(1, Relaxed);
        Box::new(Counted)
    });
    let wanted = RUNTIMES.load(Relaxed) * PER_RUNTIME;
    // Taken out, so that no lock is held while the pool runs hooks. Its owner looks again afterwards.
    let lock = || ALLOWED.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(allowed) = lock().take_if(|allowed| *allowed < wanted) else { return };
    if pool.stats().max_threads == allowed && pool.reconfigure(|it| it.max_threads(wanted)).is_ok()
    {
        *lock() = Some(wanted);
        count_and_grow(pool);
    }
}
