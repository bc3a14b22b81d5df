//! Work at the end of a scope or a thread: guards, clean-up from `Drop`, thread-local destructors.

use std::cell::RefCell;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use offlane::{Builder, ErrorKind, RejectionPolicy, ThreadPoolExecutor};

use super::by_hand::at_once;
use crate::support::{
    Counter, HOUR, OnDrop, balanced_stats, error_kind, occupy, runtime, terminate, watchdog,
};

const MOMENT: Duration = Duration::from_millis(5);

thread_local!(static AT_THREAD_EXIT: RefCell<Option<OnDrop>> = const { RefCell::new(None) });

fn at_thread_exit(action: impl FnOnce() + Send + 'static) {
    AT_THREAD_EXIT.set(Some(OnDrop::new(action)));
}

#[test]
fn a_guard_waits_for_queued_jobs_and_those_that_they_submit() {
    watchdog(|| {
        let (pool, runs) = (Builder::single().build().unwrap(), Counter::new());
        let guard = pool.wait_on_drop(HOUR);
        let (inner, count) = (pool.clone(), runs.job());
        pool.submit(|| thread::sleep(MOMENT));
        pool.submit(move || inner.submit(|| (thread::sleep(MOMENT), count())));
        drop(guard);
        assert_eq!((runs.get(), balanced_stats(&pool).completed), (1, 3));
        assert!(!pool.is_shutdown());
    });
}

#[test]
fn a_guard_gives_up_at_its_limit() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let (_occupied, start) = (occupy(&pool, 1), Instant::now());
        drop(pool.wait_on_drop(Duration::ZERO));
        drop(pool.wait_on_drop(MOMENT));
        assert!(start.elapsed() >= MOMENT);
        assert_eq!(pool.stats().running, 1);
    });
}

#[test]
fn a_guard_does_not_wait_for_permits_or_jobs_that_are_not_due() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let (delayed, _permit) = (pool.job().delay(HOUR).submit(|| ()), pool.blocking_reserve());
        drop(pool.wait_on_drop(Duration::MAX));
        assert!(!delayed.is_finished());
    });
}

#[test]
fn a_guard_keeps_its_pool_open_and_also_waits_after_shutdown() {
    watchdog(|| {
        let (pool, runs) = (Builder::single().build().unwrap(), Counter::new());
        let (guard, weak, count) = (pool.wait_on_drop(HOUR), pool.downgrade(), runs.job());
        drop(pool);
        let pool = weak.upgrade().unwrap();
        pool.execute(|| (thread::sleep(MOMENT), count()).1).unwrap();
        pool.shutdown();
        drop(guard);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn clean_up_passes_the_queue_bound_but_not_the_thread_cap() {
    watchdog(|| {
        let (pool, runs) = (Builder::single().queue_capacity(1).build().unwrap(), Counter::new());
        let occupied = occupy(&pool, 1);
        for _ in 0..3 {
            let (pool, count) = (pool.clone(), runs.job());
            drop(OnDrop::new(move || pool.job().bypass_queue_limit().execute(count).unwrap()));
        }
        let stats = balanced_stats(&pool);
        assert_eq!((stats.queued, stats.running, stats.threads, runs.get()), (3, 1, 1, 0));
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        drop(occupied);
        assert_eq!((terminate(&pool).largest_threads, runs.get()), (1, 3));
        assert_eq!(error_kind(pool.job().bypass_queue_limit().submit(|| ())), ErrorKind::ShutDown);
    });
}

#[test]
fn clean_up_is_neither_evicted_nor_expired() {
    watchdog(|| {
        let builder = Builder::single().queue_capacity(2).max_queue_wait(MOMENT);
        let pool = builder.rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let occupied = occupy_for_good(&pool);
        let clean_up = pool.job().bypass_queue_limit().submit(|| 42);
        let evicted = pool.job().max_queue_wait(Duration::MAX).submit(|| ());
        let expired = pool.submit(|| ());
        assert_eq!(error_kind(evicted), ErrorKind::Evicted);
        assert_eq!(error_kind(expired), ErrorKind::Expired);
        drop(occupied);
        assert_eq!(clean_up.blocking_join().unwrap(), 42);
    });
}

/// Holds one worker, however short the pool's `max_queue_wait`, until the sender is dropped.
fn occupy_for_good(pool: &ThreadPoolExecutor) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    pool.job().max_queue_wait(Duration::MAX).submit(move || released.recv());
    release
}

#[test]
fn a_reservation_for_clean_up_does_not_wait_or_take_a_slot() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        let occupied = occupy(&pool, 1);
        let permit = at_once(pool.job().bypass_queue_limit().reserve()).unwrap();
        assert_eq!(pool.stats().reserved, 0);
        let job = permit.submit(|| 42);
        drop(occupied);
        assert_eq!(job.blocking_join().unwrap(), 42);
        pool.shutdown();
        let error = at_once(pool.job().bypass_queue_limit().reserve()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ShutDown);
    });
}

#[test]
fn a_thread_local_destructor_can_use_a_pool() {
    fn touch_every_local(pool: &ThreadPoolExecutor) {
        runtime().block_on(async { pool.submit(|| ()).await }).unwrap();
        pool.blocking_submit_wait(|| ()).unwrap();
    }
    watchdog(|| {
        // Destructors run in the order of first use or in its reverse, by platform.
        for registered_first in [true, false] {
            let (pool, (sender, results)) = (Builder::single().build().unwrap(), mpsc::channel());
            let body = move || {
                if !registered_first {
                    touch_every_local(&pool);
                }
                let last = pool.clone();
                at_thread_exit(move || {
                    sender.send(last.submit(|| 1).blocking_join().unwrap()).unwrap();
                    sender.send(last.blocking_submit_wait(|| 2).unwrap()).unwrap();
                    last.job().delay(HOUR).submit(|| ()).abort();
                    drop(last.wait_on_drop(HOUR));
                    sender.send(terminate(&last).aborted + 2).unwrap();
                });
                touch_every_local(&pool);
            };
            thread::spawn(body).join().unwrap();
            assert_eq!(Vec::from_iter(results), [1, 2, 3]);
        }
    });
}

#[test]
fn a_thread_local_destructor_can_drop_handles_from_a_runtime_and_the_last_pool_handle() {
    watchdog(|| {
        let drops = Counter::new();
        let (result, closure) = (drops.on_drop(), drops.on_drop());
        let body = move || {
            at_thread_exit(|| ());
            let pool = Builder::single().build().unwrap();
            let handles = runtime().block_on(async {
                let finished = pool.submit(|| result);
                pool.submit(|| ()).await.unwrap();
                (finished, pool.job().delay(HOUR).submit(closure.job()))
            });
            at_thread_exit(move || drop((pool, handles)));
        };
        thread::spawn(body).join().unwrap();
        assert_eq!(drops.get(), 2);
    });
}

#[test]
fn a_workers_thread_local_destructor_can_submit_and_is_waited_for() {
    watchdog(|| {
        let (pool, (sender, seen)) = (Builder::single().build().unwrap(), mpsc::channel());
        let own = pool.clone();
        pool.submit(|| {
            at_thread_exit(move || {
                let waited = own.blocking_await_termination(HOUR).map_err(|error| error.kind());
                sender.send((error_kind(own.submit(|| ())), waited)).unwrap();
            })
        });
        terminate(&pool);
        assert_eq!(seen.try_recv(), Ok((ErrorKind::ShutDown, Err(ErrorKind::WouldDeadlock))));
    });
}
