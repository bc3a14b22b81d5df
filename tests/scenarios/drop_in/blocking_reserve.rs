//! Backpressure on plain threads.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use offlane::{Builder, ErrorKind};

use super::by_hand::Waiting;
use super::reserve::{one_slot_taken, reserved_and_waiters};
use crate::support::{Counter, terminate, wait_until, watchdog};

#[test]
fn threads_and_tasks_stand_in_one_line() {
    watchdog(|| {
        let ((pool, permit), turns) = (one_slot_taken(), Counter::new());
        let join_line = |place: usize| {
            let (own, turns) = (pool.clone(), turns.clone());
            let thread = thread::spawn(move || own.blocking_submit_wait(move || turns.bump()));
            wait_until("the thread is in line", || pool.stats().waiters == place);
            thread
        };
        let (first, second, third) = (join_line(1), Waiting::on(pool.reserve()), join_line(3));
        drop(permit);
        let permit = second.finish().unwrap();
        assert_eq!(turns.bump(), 1);
        drop(permit);
        assert_eq!([first, third].map(|thread| thread.join().unwrap().unwrap()), [0, 2]);
    });
}

#[test]
fn a_blocked_thread_wakes_on_a_larger_capacity_and_on_shutdown() {
    watchdog(|| {
        let (pool, _permit) = one_slot_taken();
        let block = || {
            let own = pool.clone();
            let thread = thread::spawn(move || own.blocking_reserve());
            wait_until("the thread is in line", || pool.stats().waiters == 1);
            thread
        };
        let served = block();
        pool.reconfigure(|change| change.queue_capacity(1)).unwrap();
        let _second_permit = served.join().unwrap().unwrap();
        let refused = block();
        pool.shutdown();
        assert_eq!(refused.join().unwrap().unwrap_err().kind(), ErrorKind::ShutDown);
    });
}

#[test]
fn max_waiters_applies_to_threads() {
    watchdog(|| {
        let pool = Builder::cached(1).max_waiters(0).build().unwrap();
        let _permit = pool.blocking_reserve().unwrap();
        assert_eq!(pool.blocking_reserve().unwrap_err().kind(), ErrorKind::QueueFull);
        assert_eq!(pool.blocking_submit_wait(|| ()).unwrap_err().kind(), ErrorKind::QueueFull);
        assert_eq!(terminate(&pool).rejected, 2);
    });
}

#[test]
fn waiters_get_through_a_flood_of_submits_and_cancelled_waiters() {
    watchdog(|| {
        let (pool, done) =
            (Builder::fixed(2).queue_capacity(1).build().unwrap(), AtomicBool::new(false));
        let flood = || {
            while !done.load(SeqCst) {
                pool.submit(|| ());
                drop(futures::FutureExt::now_or_never(pool.reserve()));
                thread::yield_now();
            }
        };
        let wait = || (0..30).filter(|_| pool.blocking_submit_wait(|| ()).is_ok()).count();
        let served = thread::scope(|scope| {
            scope.spawn(flood);
            let served = [(); 3].map(|()| scope.spawn(wait)).map(|thread| thread.join().ok());
            done.store(true, SeqCst);
            served
        });
        assert_eq!((served, reserved_and_waiters(&pool)), ([Some(30); 3], (0, 0)));
        assert!(terminate(&pool).queue_high_water <= 1);
    });
}
