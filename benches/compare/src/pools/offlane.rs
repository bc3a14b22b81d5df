//! offlane as a contender: one pool, the default pool, lanes or keys.

use std::cell::Cell;

use futures_util::TryFutureExt;
use offlane::{BuildError, JoinError, JoinHandle, ThreadPoolExecutor};

use super::interface::{Answer, Job, Pool, Rejected};

const LANES: usize = 8;
const KEYS: usize = 1_000;
/// As many as `many` has in flight.
const JOBS_PER_KEYED_JOB: usize = 64;

impl Pool for ThreadPoolExecutor {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        answer(ThreadPoolExecutor::submit(self, job))
    }
}

pub struct DropIn;

impl Pool for DropIn {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        answer(offlane::spawn_blocking(job))
    }
}

/// Gives each job to the next of a pool's lanes.
pub struct Lanes(Vec<ThreadPoolExecutor>);

impl Lanes {
    pub fn of(pool: &ThreadPoolExecutor) -> Result<Self, BuildError> {
        let lanes = (0..LANES).map(|lane| pool.lane(format!("lane-{lane}")).build());
        lanes.collect::<Result<_, _>>().map(Self)
    }
}

impl Pool for Lanes {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        answer(self.0[next_turn() % LANES].submit(job))
    }
}

/// Gives each job the next key.
pub struct Keys(pub &'static ThreadPoolExecutor);

impl Pool for Keys {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        answer(self.0.job().key(next_turn() % KEYS).submit(job))
    }
}

/// Submits plain jobs, and among them just enough with one key to keep that key in use.
pub struct OneKey(pub &'static ThreadPoolExecutor);

impl Pool for OneKey {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        answer(match next_turn() % JOBS_PER_KEYED_JOB {
            0 => self.0.job().key(0).submit(job),
            _ => self.0.submit(job),
        })
    }
}

/// Counts per thread, since a shared counter would be one more contended cache line.
fn next_turn() -> usize {
    thread_local!(static TURN: Cell<usize> = const { Cell::new(0) });
    TURN.replace(TURN.get() + 1)
}

#[inline]
fn answer<T: Send + 'static>(handle: JoinHandle<T>) -> impl Answer<T> {
    handle.map_err(|error: JoinError| {
        assert!(error.is_rejected(), "a job failed: {error}");
        Rejected
    })
}
