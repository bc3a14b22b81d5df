//! When idle threads leave.

use std::thread;
use std::time::{Duration, Instant};

use offlane::{Builder, ThreadPoolExecutor};

use super::fixtures::{MOMENT, builder, busy, finish, join, levels, wait_for_threads};
use crate::support::{HOUR, occupy, terminate, wait_until, watchdog};

/// A pool whose every thread has just fallen idle.
fn after_a_burst(builder: Builder) -> ThreadPoolExecutor {
    let (pool, stuck) = busy(builder);
    finish(stuck);
    pool
}

/// Gives threads several keep-alives in which to leave by mistake.
#[track_caller]
fn assert_stays_at(pool: &ThreadPoolExecutor, threads: usize) {
    thread::sleep(3 * MOMENT);
    assert_eq!(levels(pool), (threads, 0, 0));
}

#[test]
fn threads_that_expire_together_stop_exactly_at_core() {
    watchdog(|| {
        let pool = after_a_burst(Builder::cached(8).core_threads(4).keep_alive(MOMENT));
        wait_for_threads(&pool, 4);
        assert_stays_at(&pool, 4);
        assert_eq!(pool.stats().largest_threads, 8);
    });
}

#[test]
fn core_timeout_empties_the_pool_no_earlier_than_the_keep_alive() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::fixed(3).keep_alive(MOMENT).allow_core_timeout(true));
        // Time spent in a job is not idle time.
        thread::sleep(MOMENT);
        let released = Instant::now();
        finish(stuck);
        wait_until("a thread leaves", || pool.stats().threads < 3);
        assert!(released.elapsed() >= MOMENT);
        wait_for_threads(&pool, 0);
        assert_eq!(join(pool.submit(|| 1)), 1);
    });
}

#[test]
fn a_zero_keep_alive_retires_a_surplus_thread_as_soon_as_it_finds_no_work() {
    watchdog(|| {
        let pool = after_a_burst(Builder::cached(4).core_threads(1).keep_alive(Duration::ZERO));
        assert_eq!(levels(&pool), (1, 0, 0));
    });
}

#[test]
fn an_endless_keep_alive_keeps_every_thread() {
    watchdog(|| assert_stays_at(&after_a_burst(Builder::cached(3).keep_alive(Duration::MAX)), 3));
}

#[test]
fn a_burst_then_a_trickle_shrinks_the_pool() {
    watchdog(|| {
        // Taken in turn, each thread would get a job many times per keep-alive.
        let pool = after_a_burst(Builder::cached(6).keep_alive(5 * MOMENT));
        wait_until("the trickle has one thread", || {
            join(pool.submit(|| ()));
            pool.stats().threads <= 1
        });
        assert_eq!(pool.stats().largest_threads, 6);
    });
}

#[test]
fn a_trickle_keeps_to_the_thread_that_fell_idle_last() {
    watchdog(|| {
        let pool = after_a_burst(Builder::cached(4).keep_alive(HOUR).spin(false));
        let worker = || join(pool.submit(|| thread::current().id()));
        let first = worker();
        assert_eq!([worker(), worker(), worker(), worker()], [first; 4]);
    });
}

#[test]
fn a_job_that_arrives_as_the_only_thread_retires_still_runs() {
    watchdog(|| {
        for micros in [0, 1, 30, 100] {
            let keep_alive = Duration::from_micros(micros);
            let pool = builder().max_threads(1).keep_alive(keep_alive).build().unwrap();
            (0..40).for_each(|_| join(pool.submit(|| ())));
            assert_eq!(terminate(&pool).completed, 40);
        }
    });
}

#[test]
fn a_job_never_waits_behind_a_stuck_thread_because_another_retired() {
    watchdog(|| {
        let pool = builder().max_threads(2).keep_alive(Duration::from_micros(20)).build().unwrap();
        let _stuck = occupy(&pool, 1);
        (0..50).for_each(|_| join(pool.submit(|| ())));
        assert_eq!(pool.stats().completed, 50);
    });
}

#[test]
fn a_shorter_keep_alive_reaches_threads_that_are_already_idle() {
    watchdog(|| {
        let pool = after_a_burst(Builder::cached(3).keep_alive(HOUR));
        assert_stays_at(&pool, 3);
        pool.reconfigure(|change| change.keep_alive(MOMENT)).unwrap();
        wait_for_threads(&pool, 0);
    });
}

#[test]
fn a_longer_keep_alive_spares_threads() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::cached(2).keep_alive(MOMENT));
        pool.reconfigure(|change| change.keep_alive(HOUR)).unwrap();
        finish(stuck);
        assert_stays_at(&pool, 2);
    });
}

#[test]
fn turning_core_timeout_on_reaches_idle_threads_and_turning_it_off_starts_none() {
    watchdog(|| {
        let pool = after_a_burst(Builder::fixed(2).keep_alive(MOMENT));
        assert_stays_at(&pool, 2);
        pool.reconfigure(|change| change.allow_core_timeout(true)).unwrap();
        wait_for_threads(&pool, 0);
        pool.reconfigure(|change| change.allow_core_timeout(false)).unwrap();
        assert_eq!(levels(&pool), (0, 0, 0));
    });
}

#[test]
fn lowering_core_lets_idle_threads_time_out() {
    watchdog(|| {
        let pool = after_a_burst(Builder::fixed(3).keep_alive(MOMENT));
        pool.reconfigure(|change| change.core_threads(1)).unwrap();
        wait_for_threads(&pool, 1);
    });
}

#[test]
fn frequent_changes_do_not_restart_idle_timers() {
    watchdog(|| {
        let pool = after_a_burst(Builder::cached(3).keep_alive(5 * MOMENT));
        let mut max = 3;
        wait_until("the idle threads leave", || {
            max += 1;
            pool.reconfigure(|change| change.max_threads(max)).unwrap();
            pool.stats().threads == 0
        });
    });
}
