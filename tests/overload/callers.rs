//! Callers who wait and leave, and pools that refuse them.

use std::task::Poll;

use offlane::{Builder, JobBuilder, JoinError, JoinHandle, ThreadPoolExecutor};

pub use crate::support::flood::{Flood, JOB, poll};
use crate::support::{Occupied, occupy};

pub fn by_default() -> Builder {
    Builder::fixed(1).name("cpu")
}

pub fn with_auto_shed() -> Builder {
    by_default().auto_shed(true)
}

pub const BOTH: [fn() -> Builder; 2] = [by_default, with_auto_shed];

/// A pool whose one thread is held.
pub fn stuck(builder: Builder) -> (ThreadPoolExecutor, Occupied) {
    let pool = builder.build().unwrap();
    let held = occupy(&pool, 1);
    (pool, held)
}

/// Polls a future that cannot be ready yet.
#[track_caller]
pub fn polled<F: Future + Unpin>(mut future: F) -> F {
    assert!(poll(&mut future).is_pending());
    future
}

/// The error that a first poll gives, if it gives one.
pub fn refusal<T>(mut handle: JoinHandle<T>) -> Option<JoinError> {
    match poll(&mut handle) {
        Poll::Ready(result) => result.err(),
        Poll::Pending => None,
    }
}

/// Gives what `test` finds in a pool that is refusing, after the pool has got its thread back.
///
/// Refusals end by the clock, so a machine that stalls can outlast them. `test` gives `None` if it
/// finds that they have ended, and then gets a new pool.
pub fn while_overloaded<T>(
    builder: impl Fn() -> Builder,
    mut test: impl FnMut(&ThreadPoolExecutor) -> Option<T>,
) -> (ThreadPoolExecutor, T) {
    loop {
        let pool = builder().build().unwrap();
        let flood = Flood::overload(&pool, || pool.job());
        let found = test(&pool);
        drop(flood);
        if let Some(found) = found {
            return (pool, found);
        }
    }
}

/// Gives `found`, if a job like this is still refused.
pub fn if_refused<T>(job: JobBuilder<'_>, found: T) -> Option<T> {
    refusal(job.submit(|| ())).map(|_| found)
}
