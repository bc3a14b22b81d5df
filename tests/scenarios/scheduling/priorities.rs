//! The order in which queued jobs start, and which of them is evicted.

use std::thread;
use std::time::Duration;

use offlane::{ErrorKind, RejectionPolicy, ThreadPoolExecutor};

use super::{Log, MS, single};
use crate::support::{HOUR, error_kind, occupy, terminate, watchdog};

/// Queues a job for each priority behind a stuck one, calls `meanwhile`, and returns their
/// positions in the order in which they ran. Each job is at least 2 ms older than the next.
fn start_order(
    pool: &ThreadPoolExecutor,
    priorities: &[i32],
    meanwhile: impl FnOnce(),
) -> Vec<i32> {
    let (busy, log) = (occupy(pool, 1), Log::default());
    for (position, &priority) in (0..).zip(priorities) {
        pool.job().priority(priority).execute(log.job(position)).unwrap();
        thread::sleep(2 * MS);
    }
    meanwhile();
    drop(busy);
    terminate(pool);
    log.entries()
}

#[test]
fn higher_priorities_start_first() {
    watchdog(|| {
        let pool = single(8).build().unwrap();
        let order = start_order(&pool, &[0, i32::MIN, 1, -1, i32::MAX, 2], || ());
        assert_eq!(order, [4, 5, 2, 0, 3, 1]);
    });
}

#[test]
fn a_level_is_first_in_first_out_with_or_without_ageing() {
    watchdog(|| {
        for step in [Duration::MAX, HOUR] {
            let pool = single(9).priority_aging(step).build().unwrap();
            let order = start_order(&pool, &[-1, 0, 1, -1, 0, 1, -1, 0, 1], || ());
            assert_eq!(order, [2, 5, 8, 1, 4, 7, 0, 3, 6]);
        }
    });
}

#[test]
fn ageing_lifts_a_job_by_one_level_per_step() {
    watchdog(|| {
        let pool = single(8).priority_aging(MS).build().unwrap();
        assert_eq!(start_order(&pool, &[-1, 0, 1, i32::MAX], || ()), [3, 0, 1, 2]);
    });
}

#[test]
fn a_change_of_ageing_reorders_the_jobs_that_are_queued() {
    watchdog(|| {
        for (before, after, order) in
            [(Duration::MAX, MS, [0, 1, 2]), (MS, Duration::MAX, [2, 1, 0]), (MS, HOUR, [2, 1, 0])]
        {
            let pool = single(8).priority_aging(before).build().unwrap();
            let change = || pool.reconfigure(|change| change.priority_aging(after)).unwrap();
            assert_eq!(start_order(&pool, &[-1, 0, 1], change), order);
        }
    });
}

#[test]
fn a_job_can_be_aborted_after_the_queue_was_reordered() {
    watchdog(|| {
        let pool = single(8).build().unwrap();
        let (busy, log) = (occupy(&pool, 1), Log::default());
        let jobs = [0, 1, 2].map(|level| pool.job().priority(level).submit(log.job(level)));
        pool.reconfigure(|change| change.priority_aging(HOUR)).unwrap();
        jobs[0].abort();
        assert_eq!(pool.stats().queued, 2);
        drop(busy);
        assert_eq!(terminate(&pool).aborted, 1);
        assert_eq!(log.entries(), [2, 1]);
    });
}

#[test]
fn an_urgent_job_gets_no_room_in_a_full_queue() {
    watchdog(|| {
        let pool = single(1).build().unwrap();
        let _busy = occupy(&pool, 1);
        pool.job().priority(-1).execute(|| ()).unwrap();
        assert_eq!(error_kind(pool.job().priority(9).submit(|| ())), ErrorKind::QueueFull);
    });
}

#[test]
fn discard_oldest_evicts_the_oldest_of_the_lowest_priority() {
    watchdog(|| {
        let pool = single(3).rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        // Job 3 evicts job 1, and job 4 its equal, job 2.
        assert_eq!(start_order(&pool, &[5, -1, -1, 0, -1], || ()), [0, 3, 4]);
        assert_eq!(pool.stats().evicted, 2);
    });
}

#[test]
fn discard_oldest_never_evicts_the_more_urgent() {
    watchdog(|| {
        let pool = single(1).rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let refuse = || assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        assert_eq!(start_order(&pool, &[1], refuse), [0]);
        assert_eq!((pool.stats().evicted, pool.stats().rejected), (0, 1));
    });
}

#[test]
fn discard_oldest_set_on_a_live_pool_ranks_the_jobs_that_are_queued() {
    watchdog(|| {
        let pool = single(3).build().unwrap();
        let evict = || {
            pool.reconfigure(|change| change.rejection_policy(RejectionPolicy::DiscardOldest))
                .unwrap();
            pool.execute(|| ()).unwrap();
        };
        assert_eq!(start_order(&pool, &[1, -1, -1], evict), [0, 2]);
    });
}
