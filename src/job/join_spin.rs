//! How a handle waits for a result that should come sooner than its thread could sleep and wake.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use super::Header;
use super::header::{IMMINENT, NEAR, WATCHED};
use crate::clock::{Clock, Tick};
use crate::pool::state::{JOIN_SPIN, Outlook, STAY_RUNNABLE};

/// Reading the clock costs about as much as this many looks at the result.
const LOOKS_PER_CLOCK_READ: usize = 8;

/// Each wait that comes to nothing doubles the number that are left out after it, up to this.
const MAX_SKIPS: u32 = 64;

/// The pool knows that a worker is spinning, but not whether that worker has a CPU, nor whether the
/// next job is like the last. This learns it from the outcomes. Races only blur the counts.
#[derive(Debug, Default)]
struct Backoff {
    skips_left: AtomicU32,
    last_skips: AtomicU32,
}

impl Backoff {
    fn allows(&self) -> bool {
        let Some(left) = self.skips_left.load(Relaxed).checked_sub(1) else { return true };
        self.skips_left.store(left, Relaxed);
        false
    }

    fn record(&self, paid_off: bool) {
        let last_skips = self.last_skips.load(Relaxed);
        if !paid_off {
            let skips = (last_skips * 2).clamp(1, MAX_SKIPS);
            self.last_skips.store(skips, Relaxed);
            self.skips_left.store(skips, Relaxed);
        } else if last_skips != 0 {
            self.last_skips.store(0, Relaxed);
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct JoinSpin {
    spins: Backoff,
    stays: Backoff,
    /// One for the pool: only a job that finds it idle is expected soon. The next such job can
    /// prolong the window of one that has left the pool and is not yet published.
    runnable_until: AtomicU64,
}

/// Tells the handle of a job that is being admitted how to wait.
#[inline]
pub(crate) fn expect_result(header: &Header, outlook: Outlook, now: Tick) {
    let join_spin = &header.pool.join_spin;
    match outlook {
        Outlook::Imminent => header.set(IMMINENT),
        Outlook::Near if join_spin.stays.allows() => {
            join_spin.runnable_until.store(now.saturating_add(STAY_RUNNABLE), Relaxed);
            header.set(NEAR);
        }
        Outlook::Near | Outlook::Unknown => {}
    }
}

/// Keeps the thread, so only on the first poll.
#[inline]
pub(super) fn spin_if_imminent(header: &Header) {
    let pool = &header.pool;
    if header.has(IMMINENT) && !header.has(WATCHED) && pool.join_spin.spins.allows() {
        pool.join_spin.spins.record(spin(&pool.clock, || header.is_done()));
    }
}

/// Whether the task should ask to be polled again, instead of waiting for the worker's wake. Other
/// tasks run in between, and the runtime's thread does not go to sleep. tokio's deferred wake
/// would not do: it never comes while another executor's `block_on` holds the runtime's thread.
#[inline]
pub(super) fn stays_runnable(header: &Header, now: impl FnOnce() -> Tick) -> bool {
    if !header.has(NEAR) {
        return false;
    }
    let (join_spin, done) = (&header.pool.join_spin, header.is_done());
    if !done {
        if now() < join_spin.runnable_until.load(Relaxed) {
            return true;
        }
        header.clear(NEAR);
    }
    join_spin.stays.record(done);
    false
}

fn spin(clock: &Clock, is_done: impl Fn() -> bool) -> bool {
    let mut give_up_at = None;
    loop {
        for _ in 0..LOOKS_PER_CLOCK_READ {
            if is_done() {
                return true;
            }
            std::hint::spin_loop();
        }
        let now = clock.now();
        if now >= *give_up_at.get_or_insert(now + JOIN_SPIN) {
            return false;
        }
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use std::pin::Pin;
    use std::sync::Arc;
    use std::sync::atomic::AtomicUsize;
    use std::task::{Context, Wake, Waker};

    use super::super::header::DONE;
    use super::*;
    use crate::clock::NEVER;
    use crate::job::Cause;
    use crate::{Builder, ThreadPoolExecutor};

    /// Whether each of `outcomes` was waited for.
    fn tries(outcomes: impl IntoIterator<Item = bool>) -> Vec<bool> {
        let backoff = Backoff::default();
        let tried = |paid_off: bool| backoff.allows().then(|| backoff.record(paid_off)).is_some();
        outcomes.into_iter().map(tried).collect()
    }

    /// Of a job that no worker will finish.
    fn header(pool: &ThreadPoolExecutor, outlook: Outlook, now: Tick) -> Header {
        let header = Header::new(pool.shared());
        expect_result(&header, outlook, now);
        header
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

    #[test]
    fn a_spin_lasts_its_whole_window() {
        let clock = Clock::new();
        for _ in 0..100 {
            let began = clock.now();
            assert!(!spin(&clock, || false));
            assert!(clock.now() - began >= JOIN_SPIN);
        }
    }

    #[test]
    fn only_the_first_poll_of_an_imminent_job_spins() {
        for (outlook, flags, spins) in [
            (Outlook::Imminent, 0, true),
            (Outlook::Imminent, WATCHED, false),
            (Outlook::Near, 0, false),
            (Outlook::Unknown, 0, false),
        ] {
            let pool = Builder::single().build().unwrap();
            let header = header(&pool, outlook, 0);
            header.set(flags);
            spin_if_imminent(&header);
            let skips_next = !header.pool.join_spin.spins.allows();
            assert_eq!(skips_next, spins);
        }
    }

    #[test]
    fn a_task_stays_runnable_until_its_window_has_closed_once() {
        let pool = Builder::single().build().unwrap();
        let near = header(&pool, Outlook::Near, 7);
        let stays =
            [7, 6 + STAY_RUNNABLE, 7 + STAY_RUNNABLE, 7].map(|now| stays_runnable(&near, || now));
        assert_eq!(stays, [true, true, false, false]);
    }

    #[test]
    fn a_window_that_came_to_nothing_skips_the_next() {
        let pool = Builder::single().build().unwrap();
        let stayed = [true, false, true, true, false, true, true].map(|in_time| {
            let near = header(&pool, Outlook::Near, 0);
            let stayed = stays_runnable(&near, || 0);
            near.set(if in_time { DONE } else { 0 });
            assert!(!stays_runnable(&near, || if in_time { 0 } else { STAY_RUNNABLE }));
            stayed
        });
        assert_eq!(stayed, [true, true, false, true, true, false, true]);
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
        let join_spin = &pool.shared().join_spin;
        let mut job = pool.shared().package(|| ());
        let wakes = Arc::new(Wakes(AtomicUsize::new(0)));
        let waker = Waker::from(Arc::clone(&wakes));
        let mut context = Context::from_waker(&waker);

        expect_result(job.header(), Outlook::Near, NEVER);
        let woken = [NEVER, NEVER, 0, 0].map(|until| {
            join_spin.runnable_until.store(until, Relaxed);
            assert!(Pin::new(&mut job).poll(&mut context).is_pending());
            wakes.0.swap(0, Relaxed)
        });
        assert_eq!(woken, [1, 1, 0, 0]);

        job.job().discard(Cause::Aborted);
        assert_eq!(wakes.0.load(Relaxed), 1);
        assert!(Pin::new(&mut job).poll(&mut context).is_ready());
    }
}
