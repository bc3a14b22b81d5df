//! Single hazards that do not fit the matrix.

use std::cell::RefCell;
use std::panic::resume_unwind;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;
use std::{mem, thread};

use futures::FutureExt;
use offlane::{Builder, ErrorKind, RejectionPolicy, ThreadPoolExecutor};

use super::probe::panic_quietly;
use crate::support::{
    Counter, Gate, HOUR, OnDrop, error_kind, occupy, terminate, wait_until, watchdog,
};

fn panics_on_drop(drops: &Counter) -> OnDrop {
    let drops = drops.clone();
    OnDrop::new(move || {
        drops.bump();
        panic_quietly();
    })
}

#[test]
fn evicted_closures_that_resubmit_go_down_a_long_queue_on_a_small_stack() {
    const QUEUED: usize = 2000;
    watchdog(|| {
        let builder = Builder::single().queue_capacity(QUEUED);
        let pool = builder.rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let (busy, ran) = (occupy(&pool, 1), Counter::new());
        let evicted: Vec<_> = (0..QUEUED)
            .map(|_| {
                let (same, replacement) = (pool.clone(), ran.job());
                pool.submit(OnDrop::new(move || same.execute(replacement).unwrap()).job())
            })
            .collect();

        // The last replacement evicts this job, which started it all.
        let same = pool.clone();
        let small = thread::Builder::new().stack_size(256 << 10);
        let first = small.spawn(move || same.submit(|| ())).unwrap().join().unwrap();

        assert!(
            evicted.into_iter().chain([first]).all(|job| error_kind(job) == ErrorKind::Evicted)
        );
        drop(busy);
        assert_eq!((terminate(&pool).evicted, ran.get()), (QUEUED as u64 + 1, QUEUED));
    });
}

#[test]
fn a_drained_list_of_panicking_destructors_can_be_dropped_even_during_a_panic() {
    watchdog(|| {
        for unwinding in [false, true] {
            let (pool, drops) = (Builder::single().build().unwrap(), Counter::new());
            let _busy = occupy(&pool, 1);
            let jobs = [(); 3].map(|()| pool.submit(panics_on_drop(&drops).job()));
            let drained = pool.shutdown_now();
            let dropper = thread::spawn(move || {
                let _drained = drained;
                if unwinding {
                    panic_quietly();
                }
            });
            assert_eq!(dropper.join().is_err(), unwinding);
            assert_eq!((jobs.map(error_kind), drops.get()), ([ErrorKind::ShutDown; 3], 3));
        }
    });
}

#[test]
fn a_payload_whose_destructor_panics_without_end_costs_only_its_job() {
    struct Endless(Counter);

    impl Drop for Endless {
        fn drop(&mut self) {
            self.0.bump();
            resume_unwind(Box::new(Self(self.0.clone())));
        }
    }

    watchdog(|| {
        let (pool, drops) = (Builder::single().build().unwrap(), Counter::new());
        let payload = Endless(drops.clone());
        pool.execute(|| resume_unwind(Box::new(payload))).unwrap();
        pool.submit(|| ()).blocking_join().unwrap();
        let stats = terminate(&pool);
        // The third payload is leaked.
        assert_eq!((stats.panicked, stats.completed, drops.get()), (1, 1, 2));
    });
}

#[test]
fn a_waker_that_panics_does_not_keep_the_other_waiters_asleep() {
    struct Panicking(Counter);

    impl Wake for Panicking {
        fn wake(self: Arc<Self>) {
            self.0.bump();
            panic_quietly();
        }
    }

    watchdog(|| {
        let (pool, wakes) = (Builder::cached(1).build().unwrap(), Counter::new());
        let _busy = occupy(&pool, 1);
        let waker = Waker::from(Arc::new(Panicking(wakes.clone())));
        let mut waiters = [(); 3].map(|()| pool.reserve());
        for waiter in &mut waiters {
            assert!(waiter.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
        }
        pool.shutdown();
        assert_eq!(wakes.get(), 3);
        let errors = waiters.map(|waiter| waiter.now_or_never().unwrap().unwrap_err().kind());
        assert_eq!(errors, [ErrorKind::ShutDown; 3]);
    });
}

#[test]
fn the_last_pool_handle_may_be_dropped_by_a_job_or_with_its_result() {
    watchdog(|| {
        for with_result in [false, true] {
            let (sender, terminated) = mpsc::channel();
            let builder = Builder::single().on_termination(move || sender.send(()).unwrap());
            let pool = builder.build().unwrap();
            let (busy, last) = (occupy(&pool, 1), pool.clone());
            drop(pool.submit(move || with_result.then_some(last)));
            let queued = pool.submit(|| 42);
            drop((pool, busy));
            terminated.recv().unwrap();
            assert_eq!(queued.blocking_join().unwrap(), 42);
        }
    });
}

thread_local!(static AT_EXIT: RefCell<Option<OnDrop>> = const { RefCell::new(None) });

/// Goes through each of the library's own thread-locals, and through tokio's and `tracing`'s.
fn use_in_every_way(pool: &ThreadPoolExecutor) -> [Result<u32, ErrorKind>; 4] {
    let delayed = || pool.job().delay(Duration::MAX).submit(|| 0);
    let aborted = delayed();
    aborted.abort();
    let own = Builder::single().build().unwrap();
    let [run, shut_out] = [3, 4].map(|value| {
        let job = own.job().delay(Duration::MAX).submit(move || value);
        if value == 3 {
            own.shutdown_now().into_iter().for_each(offlane::PendingJob::run);
        }
        job
    });
    [pool.submit(|| 1), aborted, run, shut_out]
        .map(|job| job.blocking_join().map_err(|error| error.kind()))
}

#[test]
fn a_pool_works_from_a_thread_local_destructor() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let expected = [Ok(1), Err(ErrorKind::Aborted), Ok(3), Err(ErrorKind::ShutDown)];
        // Destructors run in the order of first use or its reverse, so one of these comes last.
        for used_first in [false, true] {
            let (pool, (sender, results)) = (pool.clone(), mpsc::channel());
            thread::spawn(move || {
                if !used_first {
                    AT_EXIT.set(None);
                }
                assert_eq!(use_in_every_way(&pool), expected);
                let at_exit = move || sender.send(use_in_every_way(&pool)).unwrap();
                AT_EXIT.set(Some(OnDrop::new(at_exit)));
            });
            assert_eq!(results.recv().unwrap(), expected);
        }
    });
}

#[test]
fn a_workers_thread_local_destructor_cannot_wait_for_its_own_pool() {
    watchdog(|| {
        let (pool, (sender, errors)) = (Builder::single().build().unwrap(), mpsc::channel());
        let same = pool.clone();
        let at_exit = OnDrop::new(move || {
            let waited = same.blocking_await_termination(HOUR).unwrap_err().kind();
            sender.send((waited, error_kind(same.submit(|| ())))).unwrap();
        });
        pool.execute(|| AT_EXIT.set(Some(at_exit))).unwrap();
        terminate(&pool);
        assert_eq!(errors.recv(), Ok((ErrorKind::WouldDeadlock, ErrorKind::ShutDown)));
    });
}

#[test]
fn a_forgotten_handle_holds_no_slot() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        mem::forget(pool.submit(|| ()));
        assert_eq!(pool.blocking_submit_wait(|| 42).unwrap(), 42);
        assert_eq!(terminate(&pool).completed, 2);
    });
}

#[test]
fn a_forgotten_permit_or_waiter_does_not_hold_up_termination() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        mem::forget(pool.blocking_reserve().unwrap());
        let mut waiter = pool.reserve();
        assert!((&mut waiter).now_or_never().is_none());
        mem::forget(waiter);
        assert_eq!((pool.stats().reserved, pool.stats().waiters), (1, 1));
        let stats = terminate(&pool);
        assert_eq!((stats.reserved, stats.waiters), (0, 0));
    });
}

#[test]
fn jobs_may_park_and_unpark_their_worker() {
    watchdog(|| {
        let pool = Builder::single().spin(false).build().unwrap();
        let worker = pool.submit(thread::current).blocking_join().unwrap();
        for _ in 0..20 {
            // A stray token, first for an idle worker and then left behind by a job.
            worker.unpark();
            pool.submit(|| thread::current().unpark()).blocking_join().unwrap();

            // A job that takes every token must not take the wake-up for the next job.
            let released = Counter::new();
            let (seen, parking) = (released.clone(), Gate::new());
            let is_parking = parking.clone();
            let parked = pool.submit(move || {
                parking.open();
                while seen.get() == 0 {
                    thread::park();
                }
            });
            is_parking.wait();
            let next = pool.submit(|| ());
            released.bump();
            worker.unpark();
            parked.blocking_join().and(next.blocking_join()).unwrap();
        }
        wait_until("the worker is idle", || pool.stats().idle == 1);
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.largest_threads), (61, 1));
    });
}
