//! Changing a live pool.

use std::sync::Arc;
use std::time::Duration;

use offlane::{Builder, CancellationToken, ErrorKind, Growth, RejectionPolicy, ThreadPoolExecutor};

use super::fixtures::{builder, busy, finish, join, levels, wait_for_threads};
use crate::support::{Counter, Gate, HOUR, error_kind, occupy, terminate, watchdog};

fn resize(pool: &ThreadPoolExecutor, core: usize, max: usize) {
    pool.reconfigure(|change| change.core_threads(core).max_threads(max)).unwrap();
}

fn queue_up(pool: &ThreadPoolExecutor, gate: &Gate, jobs: usize) {
    (0..jobs).for_each(|_| pool.execute(gate.job()).unwrap());
}

#[test]
fn sizes_change_together_in_either_direction_and_the_rest_is_kept() {
    let pool = Builder::fixed(2).queue_capacity(7).build().unwrap();
    let sizes = || (pool.stats().core_threads, pool.stats().max_threads);
    pool.reconfigure(|change| change.core_threads(8).max_threads(9)).unwrap();
    assert_eq!(sizes(), (8, 9));
    pool.reconfigure(|change| change.max_threads(1).core_threads(0)).unwrap();
    assert_eq!((sizes(), pool.stats().queue_capacity, levels(&pool)), ((0, 1), 7, (0, 0, 0)));
}

#[test]
fn a_refused_change_changes_nothing() {
    watchdog(|| {
        let (pool, _stuck) = busy(Builder::fixed(2).queue_capacity(0).keep_alive(Duration::ZERO));
        for (core, max, core_timeout) in [(3, 2, false), (0, 0, false), (1, 5, true)] {
            let refused = pool.reconfigure(|change| {
                let change =
                    change.rejection_policy(RejectionPolicy::custom(|_, _, job| job.run()));
                let change = change.queue_capacity(9).allow_core_timeout(core_timeout);
                change.core_threads(core).max_threads(max)
            });
            assert!(refused.unwrap_err().to_string().starts_with("pool \"offlane\": "));
            let stats = pool.stats();
            assert_eq!((stats.core_threads, stats.max_threads, stats.queue_capacity), (2, 2, 0));
            assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        }
    });
}

#[test]
fn raising_core_starts_only_as_many_threads_as_jobs_are_queued() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::single());
        queue_up(&pool, &stuck.gate, 3);
        resize(&pool, 3, 9);
        assert_eq!(levels(&pool), (3, 3, 1));
        resize(&pool, 9, 9);
        assert_eq!(levels(&pool), (4, 4, 0));
        stuck.gate.wait_for_arrivals(4);
    });
}

#[test]
fn raising_max_starts_threads_for_the_queue_only_under_threads_first() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::single());
        queue_up(&pool, &stuck.gate, 3);
        resize(&pool, 1, 2);
        assert_eq!(levels(&pool), (1, 1, 3));
        pool.reconfigure(|change| change.growth(Growth::ThreadsFirst)).unwrap();
        assert_eq!(levels(&pool), (2, 2, 2));
        resize(&pool, 1, 9);
        assert_eq!(levels(&pool), (4, 4, 0));
        stuck.gate.wait_for_arrivals(4);
    });
}

#[test]
fn lowering_max_lets_jobs_finish_and_sheds_threads_despite_a_backlog() {
    watchdog(|| {
        let (pool, stuck) = busy(builder().max_threads(4).keep_alive(HOUR));
        let later = Gate::new();
        queue_up(&pool, &later, 5);
        resize(&pool, 0, 2);
        assert_eq!(levels(&pool), (4, 4, 5));
        finish(stuck);
        later.wait_for_arrivals(2);
        assert_eq!((levels(&pool), later.arrivals()), ((2, 2, 3), 2));
        later.open();
        assert_eq!(terminate(&pool).completed, 9);
    });
}

#[test]
fn lowering_max_retires_idle_threads_without_their_keep_alive() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::cached(4).keep_alive(HOUR));
        finish(stuck);
        resize(&pool, 0, 1);
        let _stuck = occupy(&pool, 1);
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        wait_for_threads(&pool, 1);
    });
}

#[test]
fn lowering_core_does_not_slow_a_backlog() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::fixed(3).keep_alive(Duration::ZERO));
        queue_up(&pool, &stuck.gate, 4);
        resize(&pool, 1, 3);
        stuck.gate.release(3);
        stuck.gate.wait_for_arrivals(6);
        assert_eq!(levels(&pool), (3, 3, 1));
    });
}

#[test]
fn a_smaller_queue_keeps_accepted_jobs_and_a_larger_one_takes_more() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::single().queue_capacity(3));
        queue_up(&pool, &stuck.gate, 3);
        pool.reconfigure(|change| change.queue_capacity(1)).unwrap();
        assert!(pool.execute(|| ()).is_err());
        pool.reconfigure(|change| change.queue_capacity(4)).unwrap();
        assert!(pool.execute(|| ()).is_ok() && pool.execute(|| ()).is_err());
        pool.reconfigure(|change| change.unbounded_queue()).unwrap();
        queue_up(&pool, &stuck.gate, 10);
        drop(stuck);
        assert_eq!(terminate(&pool).completed, 15);
    });
}

#[test]
fn a_new_policy_applies_to_the_next_job_and_frees_the_old_handler() {
    watchdog(|| {
        let (pool, _stuck) = busy(Builder::cached(1));
        let set = |policy| pool.reconfigure(|change| change.rejection_policy(policy)).unwrap();
        let captured = Arc::new(Counter::new());
        let calls = Arc::clone(&captured);
        set(RejectionPolicy::custom(move |_, _, _| _ = calls.bump()));
        resize(&pool, 1, 1);
        assert_eq!((error_kind(pool.submit(|| ())), captured.get()), (ErrorKind::QueueFull, 1));
        set(RejectionPolicy::custom(|_, _, job| job.run()));
        assert_eq!((join(pool.submit(|| 7)), Arc::strong_count(&captured)), (7, 1));
        set(RejectionPolicy::Discard);
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::Discarded);
    });
}

#[test]
fn jobs_may_resize_their_own_pool_and_none_is_interrupted() {
    watchdog(|| {
        let pool = Builder::fixed(4).build().unwrap();
        let submit = |number: usize| {
            let own = pool.clone();
            pool.submit(move || {
                resize(&own, number % 3, 2 + number % 4);
                CancellationToken::current().is_cancelled()
            })
        };
        let jobs: Vec<_> = (0..100).map(submit).collect();
        assert!(!jobs.into_iter().any(join));
    });
}

#[test]
fn a_change_does_not_revive_a_terminated_pool() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        terminate(&pool);
        resize(&pool, 4, 4);
        assert!(pool.is_terminated());
        assert_eq!(levels(&pool), (0, 0, 0));
    });
}

#[test]
fn a_lowered_capacity_holds_at_once_for_a_pool_or_lane_that_has_a_backlog() {
    watchdog(|| {
        let single = || Builder::single().build().unwrap();
        for pool in [single(), single().lane("a").build().unwrap()] {
            let _stuck = occupy(&pool, 1);
            (0..10).for_each(|_| pool.execute(|| ()).unwrap());
            pool.reconfigure(|change| change.queue_capacity(12)).unwrap();
            assert_eq!((0..10).filter(|_| pool.execute(|| ()).is_ok()).count(), 2);
        }
    });
}
