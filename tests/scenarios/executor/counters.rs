//! Sizes and outcome counters in `stats`.

use std::thread;

use offlane::{Builder, RejectionPolicy};

use super::fixtures::{busy, finish, join};
use crate::support::{balanced_stats, occupy, terminate, watchdog};

#[test]
fn a_snapshot_splits_threads_into_running_and_idle() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::cached(5));
        finish(stuck);
        let _stuck = occupy(&pool, 2);
        let stats = balanced_stats(&pool);
        assert_eq!((stats.threads, stats.running, stats.idle, stats.largest_threads), (5, 2, 3, 5));
    });
}

#[test]
fn each_outcome_has_a_counter_of_its_own() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::single().queue_capacity(8));
        let submit = |count: usize| Vec::from_iter((0..count).map(|_| pool.submit(|| ())));
        submit(2).iter().for_each(|job| job.abort());
        submit(8);
        let overloads = [
            (RejectionPolicy::Abort, 3),
            (RejectionPolicy::Discard, 4),
            (RejectionPolicy::DiscardOldest, 5),
            (RejectionPolicy::CallerRuns, 6),
            (RejectionPolicy::custom(|_, _, _| ()), 7),
            (RejectionPolicy::Abort, 0),
        ];
        for (policy, count) in overloads {
            pool.reconfigure(|change| change.rejection_policy(policy)).unwrap();
            submit(count);
            balanced_stats(&pool);
        }
        pool.shutdown_now();
        submit(9);
        drop(stuck);
        let stats = terminate(&pool);
        let ran_or_left = [stats.completed, stats.aborted, stats.drained, stats.shut_down];
        assert_eq!(ran_or_left, [1, 2, 8, 9]);
        let overflow =
            [stats.rejected, stats.discarded, stats.evicted, stats.caller_ran, stats.delegated];
        assert_eq!(overflow, [3, 4, 5, 6, 7]);
        assert_eq!((stats.submitted, stats.queue_high_water), (45, 8));
    });
}

#[test]
fn a_job_is_counted_and_its_slot_free_before_its_handle_resolves() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        for count in 1..=300 {
            join(pool.submit(|| ()));
            let stats = pool.stats();
            assert_eq!((stats.completed, stats.running, stats.idle), (count, 0, 1));
        }
    });
}

#[test]
fn every_snapshot_adds_up_and_keeps_the_limits_under_load() {
    watchdog(|| {
        let settings = Builder::new().core_threads(1).max_threads(3).queue_capacity(4);
        let pool = settings.rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let submit_and_check = || {
            for number in 0..300 {
                let job = pool.submit(|| ());
                if number % 3 == 0 {
                    job.abort();
                }
                let stats = balanced_stats(&pool);
                assert!(stats.threads <= 3 && stats.queued <= 4, "{stats}");
                assert_eq!(stats.running + stats.idle, stats.threads, "{stats}");
            }
        };
        thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(submit_and_check))));
        assert_eq!(terminate(&pool).finished(), 900);
    });
}
