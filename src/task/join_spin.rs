//! How a handle waits for a result that should come sooner than its thread could sleep and wake.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use super::Header;
use super::header::{MOVED, QUICK, SPUN};
use crate::base::clock::{Clock, Tick};
use crate::base::spin;

/// How long a handle's first poll may keep its thread. It covers most system calls, since a task
/// that wakes itself instead rouses another of its runtime's threads, which takes about as long.
const SPIN: Tick = 12_000;

/// How long after a submit its task may stay runnable.
const STAY_RUNNABLE: Tick = 40_000;

/// Each wait that comes to nothing doubles the number that are left out after it, up to this.
const MAX_SKIPS: u32 = 64;

/// The pool knows that a worker is spinning, but not whether that worker has a CPU, nor whether the
/// next job is like the last. This learns it from the outcomes. Races only blur the counts.
#[derive(Debug, Default)]
pub(crate) struct JoinSpin {
    skips_left: AtomicU32,
    last_skips: AtomicU32,
    /// One for the pool: only a job that finds it idle is expected soon.
    runnable_until: AtomicU64,
}

impl JoinSpin {
    /// Whether the next handle waits awake.
    fn begin(&self, now: Tick) -> bool {
        match self.skips_left.load(Relaxed).checked_sub(1) {
            Some(left) => self.skips_left.store(left, Relaxed),
            None => {
                self.runnable_until.store(now.saturating_add(STAY_RUNNABLE), Relaxed);
                return true;
            }
        }
        false
    }

    fn end(&self, paid_off: bool) {
        let last_skips = self.last_skips.load(Relaxed);
        if !paid_off {
            let skips = (last_skips * 2).clamp(1, MAX_SKIPS);
            self.last_skips.store(skips, Relaxed);
            self.skips_left.store(skips, Relaxed);
        } else if last_skips != 0 {
            self.last_skips.store(0, Relaxed);
        }
    }

    /// Tells the handle of a job that has just been admitted that its result should come soon.
    pub(crate) fn expect_result(&self, header: &Header, now: Tick) {
        // The handle of a job that was moved here asks its first pool.
        if !header.has(MOVED) && self.begin(now) {
            header.set(QUICK);
        }
    }

    /// Spins briefly the first time. Returns whether to look again soon, instead of waiting for the
    /// worker's wake, which only a caller that `can_yield` to other tasks in between does.
    pub(super) fn wait(&self, header: &Header, clock: &Clock, can_yield: bool) -> bool {
        if !header.is_done() && !header.set_and_probe(SPUN, SPUN) {
            let began = clock.now();
            spin::until(clock, &mut { began }, began + SPIN, || header.is_done());
        }
        let done = header.is_done();
        if !done {
            if can_yield && clock.now() < self.runnable_until.load(Relaxed) {
                return true;
            }
            header.clear(QUICK);
        }
        self.end(done);
        false
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use std::pin::Pin;
    use std::sync::Arc;
    use std::sync::atomic::AtomicUsize;
    use std::task::{Context, Wake, Waker};

    use super::*;
    use crate::api::Builder;
    use crate::base::clock::NEVER;
    use crate::model::{Cause, Options};

    /// Whether each of `outcomes` was waited for.
    fn tries(outcomes: impl IntoIterator<Item = bool>) -> Vec<bool> {
        let spin = JoinSpin::default();
        let tried = |paid_off: bool| spin.begin(0).then(|| spin.end(paid_off)).is_some();
        outcomes.into_iter().map(tried).collect()
    }

    #[test]
    fn waits_that_keep_failing_become_rare() {
        let tried = tries([false; 210]);
        let positions: Vec<usize> = (0..tried.len()).filter(|&position| tried[position]).collect();
        assert_eq!(positions, [0, 2, 5, 10, 19, 36, 69, 134, 199]);
    }

    #[test]
    fn one_success_forgets_the_failures() {
        let tried = tries([false, false, true, false, true, true, true]);
        assert_eq!(tried, [true, false, true, true, false, true, true]);
    }

    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    #[test]
    fn a_pending_handle_has_woken_its_task_or_left_its_waker() {
        let pool = Builder::single().build().unwrap();
        let join_spin = &pool.pool().common.join_spin;
        let mut job = pool.pool().package(&Options::new(), || ());
        let wakes = Arc::new(Wakes(AtomicUsize::new(0)));
        let waker = Waker::from(Arc::clone(&wakes));
        let mut context = Context::from_waker(&waker);

        join_spin.expect_result(job.header(), NEVER);
        let woken = [NEVER, NEVER, 0, NEVER].map(|until| {
            join_spin.runnable_until.store(until, Relaxed);
            assert!(Pin::new(&mut job).poll(&mut context).is_pending());
            wakes.0.swap(0, Relaxed)
        });
        assert_eq!(woken, [1, 1, 0, 0], "a window that has closed stays closed");
        assert_eq!([join_spin.begin(0), join_spin.begin(0)], [false, true]);

        job.job().discard(Cause::Aborted);
        assert_eq!(wakes.0.load(Relaxed), 1);
        assert!(Pin::new(&mut job).poll(&mut context).is_ready());
    }
}
