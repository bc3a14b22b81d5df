//! Which workers have a value of one `WorkerLocal` open, so that they stay within `max_threads`.
//!
//! A pool replaces a worker as soon as that has retired, which is before its values are closed.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::Shared;
use crate::sched::ROOT;

/// The longest wait for a destructor. It may itself be waiting for the waiter: for a lock that the
/// job holds, or for a job that it submitted to this pool. Nothing here can see that.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

struct Holder {
    pool: u64,
    thread: ThreadId,
    retired: bool,
}

#[derive(Default)]
pub(super) struct OpenValues {
    holders: Mutex<Vec<Holder>>,
    closed: Condvar,
}

/// How many of `pool`'s threads may hold a value. A lowered `max_threads` leaves workers above it
/// for a while, and those are not waited for: they close nothing until their jobs end.
fn limit(pool: &Shared) -> usize {
    let state = &pool.lock().state;
    state.limits(ROOT).max_threads.max(state.levels(ROOT).threads)
}

impl OpenValues {
    fn holders(&self) -> MutexGuard<'_, Vec<Holder>> {
        self.holders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts this worker's value, once there is room. `None` if it has one already, as in a
    /// nested call.
    pub(super) fn admit(self: &Arc<Self>, pool: &Shared) -> Option<Place> {
        let (holders, thread) = (self.holders(), thread::current().id());
        if holders.iter().any(|holder| holder.thread == thread) {
            return None;
        }
        // This worker holds none, so at the limit at least one holder has retired.
        let is_full = |holders: &mut Vec<Holder>| {
            holders.iter().filter(|holder| holder.pool == pool.id).count() >= limit(pool)
        };
        let (mut holders, wait) = self
            .closed
            .wait_timeout_while(holders, LONGEST_WAIT, is_full)
            .unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            // Or a destructor that never returns would cost every later worker the same wait.
            holders.retain(|holder| holder.pool != pool.id || !holder.retired);
            self.closed.notify_all();
        }
        holders.push(Holder { pool: pool.id, thread, retired: false });
        Some(Place { open: Arc::clone(self), thread })
    }
}

/// One worker's place in the count, until this is dropped.
pub(super) struct Place {
    open: Arc<OpenValues>,
    thread: ThreadId,
}

impl Place {
    pub(super) fn retire(&self) {
        let mut holders = self.open.holders();
        holders
            .iter_mut()
            .filter(|own| own.thread == self.thread)
            .for_each(|own| own.retired = true);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.open.holders().retain(|holder| holder.thread != self.thread);
        self.open.closed.notify_all();
    }
}
