//! Costs that must not grow with the count. A quadratic one would outlast the watchdog.

use std::time::Duration;

use offlane::{ErrorKind, JoinHandle, RejectionPolicy};

use crate::fixtures::{built, cpu, failure, join_all, refusal};
use crate::support::{Counter, HOUR, balanced_stats, occupy, terminate, wait_until, watchdog};

#[test]
fn stats_with_very_many_labels_subtract_row_by_row() {
    watchdog(|| {
        const LABELS: usize = 100_000;
        let pool = built(cpu(1).max_labels(LABELS));
        pool.shutdown();
        let offer = |label: usize| drop(pool.job().label(label.to_string()).submit(|| ()));
        (0..LABELS - 1).for_each(offer);
        let earlier = pool.stats();
        [7, LABELS - 1, 7].into_iter().for_each(offer);
        let change = pool.stats() - earlier;
        let changed = change.labels.iter().filter(|row| row.submitted > 0);
        let changed = Vec::from_iter(changed.map(|row| (row.label.as_deref(), row.submitted)));
        assert_eq!(changed, [(Some("7"), 2), (Some("99999"), 1)]);
    });
}

#[test]
fn refusals_and_stats_do_not_visit_every_priority_level() {
    watchdog(|| {
        const LEVELS: i32 = 50_000;
        let pool = built(cpu(1).queue_capacity(LEVELS as usize));
        let _busy = occupy(&pool, 1);
        (0..LEVELS).for_each(|level| pool.job().priority(level).execute(|| ()).unwrap());
        for _ in 0..LEVELS {
            assert!(pool.execute(|| ()).is_err() && pool.stats().oldest_queued_age.is_some());
        }
        assert_eq!(pool.shutdown_now().len(), LEVELS as usize);
    });
}

#[test]
fn ageing_is_turned_on_over_very_many_jobs_while_others_come_and_go() {
    watchdog(|| {
        const JOBS: usize = 100_000;
        let pool = built(cpu(1).unbounded_queue());
        let _busy = occupy(&pool, 1);
        let submit = |n: usize| pool.job().priority(n as i32 % 3 - 1).submit(|| ());
        let mut jobs = std::collections::VecDeque::from_iter((0..JOBS).map(submit));
        std::thread::scope(|scope| {
            // With a step of a nanosecond, the order is that of arrival.
            let step = Duration::from_nanos(1);
            let pool = &pool;
            let changing =
                scope.spawn(move || pool.reconfigure(|change| change.priority_aging(step)));
            for n in (0..).take_while(|_| !changing.is_finished()) {
                jobs.pop_front().unwrap().abort();
                jobs.push_back(submit(n));
            }
        });
        let order = pool.shutdown_now();
        assert!(order.iter().map(|job| job.id()).eq(jobs.iter().map(JoinHandle::id)));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_tiny_slow_job_threshold_does_not_spin_the_timer() {
    /// The nanoseconds for which this thread has had a CPU.
    fn cpu_time(thread: &std::path::Path) -> Duration {
        let text = std::fs::read_to_string(thread.join("schedstat")).unwrap();
        Duration::from_nanos(text.split(' ').next().unwrap().parse().unwrap())
    }

    watchdog(|| {
        let (sender, timers) = std::sync::mpsc::channel();
        let pool = cpu(1).slow_job_threshold(Duration::from_nanos(1));
        let pool = built(pool.on_slow_job(move |_| {
            sender.send(std::fs::canonicalize("/proc/thread-self").unwrap()).unwrap();
        }));
        let _busy = occupy(&pool, 1);
        let timer = timers.recv().unwrap();
        let (before, began) = (cpu_time(&timer), std::time::Instant::now());
        std::thread::sleep(Duration::from_millis(300));
        let used = cpu_time(&timer) - before;
        assert!(used < began.elapsed() / 4, "the timer used {used:?}");
        assert_eq!(timers.try_iter().count(), 0);
    });
}

#[test]
fn discard_oldest_admits_nothing_above_a_lowered_capacity() {
    watchdog(|| {
        for (queued, capacity) in [(10, 2), (10, 0), (1000, 2)] {
            let pool = built(cpu(1).rejection_policy(RejectionPolicy::DiscardOldest));
            let _busy = occupy(&pool, 1);
            (0..queued).for_each(|_| pool.execute(|| ()).unwrap());
            pool.reconfigure(|change| change.queue_capacity(capacity)).unwrap();
            for _ in 0..5 {
                let is_admitted = pool.execute(|| ()).is_ok();
                assert!(!is_admitted || pool.stats().queued <= capacity, "{}", pool.stats());
            }
            assert_eq!(pool.execute(|| ()).is_ok(), capacity > 0);
            // No job is evicted for a newcomer that is refused all the same.
            assert_eq!(balanced_stats(&pool).queued, if capacity > 0 { capacity } else { queued });
        }
    });
}

#[test]
fn a_very_long_line_is_served_left_and_shut_down() {
    watchdog(|| {
        const JOBS: usize = 30_000;
        let pool = built(cpu(1).queue_capacity(1));
        let line_up =
            || Vec::from_iter((0..JOBS).map(|n| pool.job().wait_for_room().submit(move || n)));
        let (busy, jobs) = (occupy(&pool, 1), line_up());
        jobs.iter().rev().step_by(2).for_each(JoinHandle::abort);
        drop(busy);
        assert!(join_all(jobs.into_iter().step_by(2)).into_iter().eq((0..JOBS).step_by(2)));
        let (_busy, jobs) = (occupy(&pool, 1), line_up());
        pool.shutdown();
        assert_eq!(pool.shutdown_now().len(), JOBS);
        assert!(jobs.into_iter().all(|job| failure(job).0 == ErrorKind::ShutDown));
    });
}

#[test]
fn very_many_stuck_keys_cost_the_others_nothing() {
    watchdog(|| {
        const KEYS: usize = 10_000;
        let pool = built(cpu(2).unbounded_queue().max_running_per_key(1).max_queued_per_key(1));
        for key in 0..KEYS {
            pool.job().key(key).delay(HOUR).execute(|| ()).unwrap();
            pool.job().key(key).delay(HOUR).wait_for_room().execute(|| ()).unwrap();
        }
        let jobs = (KEYS..2 * KEYS).map(|key| pool.job().key(key).wait_for_room().submit(|| ()));
        join_all(Vec::from_iter(jobs));
        assert_eq!((pool.stats().keys, pool.stats().waiters), (KEYS, KEYS));
        assert!(refusal(pool.job().key(0_usize).delay(HOUR)).contains("max_queued_per_key"));
        assert_eq!(terminate(&pool).keys, 0);
    });
}

#[test]
fn very_many_lanes_are_served_and_shut_down() {
    watchdog(|| {
        let (pool, ran) = (built(cpu(2)), Counter::new());
        let busy = occupy(&pool, 2);
        let lanes = Vec::from_iter(
            (0..10_000).map(|_| built(pool.lane("lane").max_threads(1).queue_capacity(1))),
        );
        for lane in lanes.iter().chain(&lanes) {
            lane.job().wait_for_room().execute(ran.job()).unwrap();
        }
        drop(busy);
        wait_until("all have run", || ran.get() == 20_000);
        terminate(&pool);
        assert!(lanes.iter().all(|lane| lane.is_terminated() && lane.stats().completed == 2));
    });
}
