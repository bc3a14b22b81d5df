//! Which jobs get in, and when threads start.

use std::sync::{Arc, Barrier};
use std::thread;

use offlane::{Builder, ErrorKind, Growth, RejectionPolicy, ThreadPoolExecutor};

use super::fixtures::{Log, builder, busy, finish, join, levels};
use crate::support::{Counter, Gate, error_kind, occupy, terminate, watchdog};

/// Submits stuck jobs until one is refused. Returns threads and queued after each accepted one.
fn fill(builder: Builder) -> Vec<(usize, usize)> {
    let (pool, gate) = (builder.build().unwrap(), Gate::new());
    let mut steps = Vec::new();
    while pool.execute(gate.job()).is_ok() {
        let (threads, _, queued) = levels(&pool);
        steps.push((threads, queued));
    }
    gate.wait_for_arrivals(pool.stats().max_threads);
    gate.open();
    let stats = terminate(&pool);
    assert_eq!((stats.completed, stats.rejected), (steps.len() as u64, 1));
    steps
}

fn meet_at_a_barrier(pool: &ThreadPoolExecutor, count: usize) {
    let barrier = Arc::new(Barrier::new(count));
    let submit = |barrier: Arc<Barrier>| pool.submit(move || barrier.wait().is_leader());
    let jobs: Vec<_> = (0..count).map(|_| submit(Arc::clone(&barrier))).collect();
    assert_eq!(jobs.into_iter().map(join).filter(|&leader| leader).count(), 1);
}

#[test]
fn a_core_size_gives_core_then_queue_then_max() {
    watchdog(|| {
        let steps = fill(builder().core_threads(2).max_threads(4).queue_capacity(2));
        assert_eq!(steps, [(1, 0), (2, 0), (2, 1), (2, 2), (3, 2), (4, 2)]);
    });
}

#[test]
fn no_core_size_gives_max_then_queue() {
    watchdog(|| {
        let steps = fill(builder().max_threads(3).queue_capacity(2));
        assert_eq!(steps, [(1, 0), (2, 0), (3, 0), (3, 1), (3, 2)]);
    });
}

#[test]
fn a_named_growth_order_overrides_either_default() {
    watchdog(|| {
        let small = || builder().max_threads(2).queue_capacity(1);
        let threads_first = small().growth(Growth::ThreadsFirst).core_threads(1);
        assert_eq!(fill(threads_first), [(1, 0), (2, 0), (2, 1)]);
        assert_eq!(fill(small().growth(Growth::QueueFirst)), [(1, 0), (1, 1), (2, 1)]);
    });
}

#[test]
fn a_core_of_zero_starts_one_thread_and_a_second_only_when_the_queue_is_full() {
    watchdog(|| {
        let steps = fill(builder().core_threads(0).max_threads(2).queue_capacity(2));
        assert_eq!(steps, [(1, 0), (1, 1), (1, 2), (2, 2)]);
    });
}

#[test]
fn a_hand_off_grows_or_rejects_and_never_queues() {
    watchdog(|| {
        assert_eq!(fill(Builder::cached(3)), [(1, 0), (2, 0), (3, 0)]);
        assert_eq!(fill(Builder::cached(3).core_threads(1)), [(1, 0), (2, 0), (3, 0)]);
    });
}

#[test]
fn below_core_queue_first_starts_a_thread_although_others_are_idle() {
    watchdog(|| {
        for (growth, threads) in [(Growth::QueueFirst, 5), (Growth::ThreadsFirst, 1)] {
            let pool = builder().core_threads(5).max_threads(9).growth(growth).build().unwrap();
            (0..7).for_each(|_| join(pool.submit(|| ())));
            assert_eq!(levels(&pool), (threads, 0, 0));
        }
    });
}

#[test]
fn an_unbounded_queue_keeps_a_queue_first_pool_at_its_core_size() {
    watchdog(|| {
        for (core, threads) in [(0, 1), (2, 2)] {
            let pool =
                builder().core_threads(core).max_threads(8).unbounded_queue().build().unwrap();
            let _stuck = occupy(&pool, threads);
            (0..1100).for_each(|_| pool.execute(|| ()).unwrap());
            assert_eq!(levels(&pool), (threads, threads, 1100));
            assert_eq!(pool.stats().queue_capacity, usize::MAX);
        }
    });
}

#[test]
fn a_new_thread_takes_the_oldest_job_and_not_the_one_that_started_it() {
    watchdog(|| {
        let pool = builder().core_threads(1).max_threads(2).queue_capacity(2).build().unwrap();
        let (_stuck, log) = (occupy(&pool, 1), Log::new());
        [1, 2, 3].map(|number| pool.submit(log.job(number))).into_iter().for_each(join);
        assert_eq!(log.take(), [1, 2, 3]);
    });
}

#[test]
fn jobs_for_idle_threads_use_no_queue_capacity() {
    watchdog(|| {
        let pool = Builder::fixed(4).queue_capacity(1).build().unwrap();
        pool.prestart_core_threads();
        for _ in 0..20 {
            finish(occupy(&pool, 4));
        }
        assert_eq!(pool.stats().queue_high_water, 0);
    });
}

#[test]
fn prestart_fills_to_core_and_follows_a_raised_core() {
    watchdog(|| {
        let starts = Gate::new();
        let gate = starts.clone();
        let pool = builder().core_threads(3).max_threads(9).on_thread_start(move |_| gate.wait());
        let pool = pool.build().unwrap();
        starts.open();
        join(pool.submit(|| ()));
        assert_eq!([pool.prestart_core_threads(), pool.prestart_core_threads()], [2, 0]);
        pool.reconfigure(|change| change.core_threads(4)).unwrap();
        assert_eq!(pool.prestart_core_threads(), 1);
        starts.wait_for_arrivals(4);
        assert_eq!(levels(&pool), (4, 0, 0));
        terminate(&pool);
        assert_eq!((pool.prestart_core_threads(), starts.arrivals()), (0, 4));
    });
}

#[test]
fn as_many_jobs_as_threads_meet_at_a_barrier_on_cold_and_warm_pools() {
    watchdog(|| {
        for count in [2, 3, 8] {
            let shapes = [
                Builder::fixed(count),
                Builder::cached(count),
                builder().max_threads(count),
                builder().max_threads(count).spin(false),
            ];
            for pool in shapes.map(|shape| shape.build().unwrap()) {
                (0..8).for_each(|_| meet_at_a_barrier(&pool, count));
                assert_eq!(terminate(&pool).largest_threads, count);
            }
        }
    });
}

#[test]
fn two_jobs_that_need_each_other_get_the_idle_thread_and_a_new_one() {
    watchdog(|| {
        for _ in 0..30 {
            let pool = builder().max_threads(8).build().unwrap();
            join(pool.submit(|| ()));
            meet_at_a_barrier(&pool, 2);
            assert_eq!(levels(&pool), (2, 0, 0));
        }
    });
}

#[test]
fn try_submit_gives_the_closure_back_whatever_the_policy() {
    watchdog(|| {
        let policies = [
            RejectionPolicy::CallerRuns,
            RejectionPolicy::Discard,
            RejectionPolicy::DiscardOldest,
            RejectionPolicy::custom(|_, _, job| job.run()),
        ];
        for policy in policies {
            let (pool, stuck) = busy(Builder::single().queue_capacity(1).rejection_policy(policy));
            let (queued, runs) = (pool.submit(|| ()), Counter::new());
            let refusal = pool.try_submit(runs.job()).unwrap_err();
            assert_eq!((refusal.kind(), runs.get()), (ErrorKind::QueueFull, 0));
            drop(stuck);
            join(queued);
            join(pool.try_submit(refusal.into_inner()).unwrap());
            assert_eq!((runs.get(), terminate(&pool).rejected), (1, 1));
            assert_eq!(pool.try_submit(|| ()).unwrap_err().kind(), ErrorKind::ShutDown);
        }
    });
}

#[test]
fn racing_submitters_fill_exactly_max_plus_capacity() {
    watchdog(|| {
        let pool = builder().core_threads(3).max_threads(9).queue_capacity(9).build().unwrap();
        let gate = Gate::new();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..10).for_each(|_| drop(pool.submit(gate.job()))));
            }
        });
        gate.wait_for_arrivals(9);
        assert_eq!((levels(&pool), gate.arrivals()), ((9, 9, 9), 9));
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        gate.open();
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.rejected, stats.queue_high_water), (18, 23, 9));
    });
}
