//! Callers who wait, leave and flood.

use std::pin::Pin;
use std::task::{Context, Waker};

use offlane::{Builder, JobBuilder, JoinError, JoinHandle, ThreadPoolExecutor};

use crate::support::{Occupied, occupy, wait_until};

pub fn builder() -> Builder {
    Builder::fixed(1).name("cpu").auto_shed(true)
}

/// A pool whose one thread is held.
pub fn stuck(builder: Builder) -> (ThreadPoolExecutor, Occupied) {
    let pool = builder.build().unwrap();
    let held = occupy(&pool, 1);
    (pool, held)
}

/// Polls a future that cannot be ready yet.
#[track_caller]
pub fn polled<F: Future + Unpin>(mut future: F) -> F {
    assert!(Pin::new(&mut future).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    future
}

/// Offers jobs to a stuck pool, from callers who leave at once, until one is turned away.
///
/// The lesson fades by the clock. So a test expects a refusal only from here, and any other
/// outcome that it expects is right with the lesson or without.
pub fn flood(job: &JobBuilder<'_>) -> JoinHandle<()> {
    // A job with nothing ahead of it is never refused.
    job.clone().wait_for_room().execute(|| ()).unwrap();
    let mut turned_away = None;
    wait_until("a job is turned away", || {
        let handle = job.clone().submit(|| ());
        if handle.is_finished() {
            turned_away = Some(handle);
        } else {
            drop(polled(handle));
        }
        turned_away.is_some()
    });
    turned_away.unwrap()
}

#[track_caller]
pub fn refusal(job: &JobBuilder<'_>) -> JoinError {
    flood(job).blocking_join().unwrap_err()
}
