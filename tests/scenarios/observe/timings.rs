use std::thread;
use std::time::{Duration, Instant};

use offlane::Builder;

use crate::support::{Gate, HOUR, balanced_stats, occupy, terminate, watchdog};

const PAUSE: Duration = Duration::from_millis(5);

#[test]
fn queue_wait_and_run_time_are_told_apart() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let busy = occupy(&pool, 1);
        let before_submit = Instant::now();
        let queued = pool.submit(Instant::now);
        thread::sleep(PAUSE);
        drop(busy);
        let started = queued.blocking_join().unwrap();

        let stats = pool.stats();
        assert_eq!((stats.queue_wait.count(), stats.run_time.count()), (2, 2));
        assert!(stats.queue_wait.max() >= PAUSE && stats.run_time.max() >= PAUSE);
        assert!(started - before_submit >= PAUSE);
        // One thread's run times cannot overlap, so none of the second job's wait is in them.
        assert!(stats.run_time.total() <= stats.elapsed);
        assert_eq!(stats.busy_time, stats.run_time.total());
    });
}

#[test]
fn a_delay_is_not_queue_wait() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        pool.job().delay(PAUSE).submit(|| ()).blocking_join().unwrap();
        let stats = pool.stats();
        assert!(stats.queue_wait.max() + PAUSE <= stats.elapsed);
    });
}

#[test]
fn stuck_jobs_count_as_busy_time_before_they_end() {
    watchdog(|| {
        let pool = Builder::fixed(2).build().unwrap();
        let _busy = occupy(&pool, 2);
        let before = pool.stats();
        thread::sleep(PAUSE);
        let interval = pool.stats() - before;
        assert_eq!(interval.run_time.count(), 0);
        assert!(interval.elapsed >= PAUSE);
        assert_eq!(interval.busy_time, interval.elapsed * 2);
        assert!((interval.utilization() - 1.0).abs() < 1e-9);
    });
}

#[test]
fn the_high_water_mark_outlasts_the_queue_and_the_oldest_age_does_not() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let busy = occupy(&pool, 1);
        assert_eq!(pool.stats().oldest_queued_age, None);
        let oldest = pool.job().priority(-1).submit(|| ());
        thread::sleep(PAUSE);
        let newer = [pool.submit(|| ()), pool.job().priority(1).submit(|| ())];
        assert!(pool.stats().oldest_queued_age.unwrap() >= PAUSE);

        drop((busy, newer));
        oldest.blocking_join().unwrap();
        let stats = balanced_stats(&pool);
        assert_eq!((stats.queued, stats.queue_high_water, stats.oldest_queued_age), (0, 3, None));
    });
}

#[test]
fn two_snapshots_subtract_to_the_interval_between_them() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        let one_of_each = |label: &str| {
            let gate = Gate::new();
            let running = pool.job().label(label).submit(gate.job());
            assert!(pool.job().label(label).execute(|| ()).is_err());
            gate.open();
            running.blocking_join().unwrap();
        };
        one_of_each("old");
        one_of_each("old");
        let before = pool.stats();
        one_of_each("old");
        one_of_each("new");

        let interval = &pool.stats() - &before;
        assert_eq!((interval.submitted, interval.completed, interval.rejected), (4, 2, 2));
        assert_eq!((interval.run_time.count(), interval.queue_wait.count()), (2, 2));
        assert_eq!((interval.threads, interval.max_threads), (1, 1));
        let rows = interval.labels.iter().map(|row| (row.submitted, row.completed, row.not_run));
        assert_eq!(rows.collect::<Vec<_>>(), [(2, 1, 1); 2]);
        assert_eq!((&before - &terminate(&pool)).completed, 0, "the wrong way round saturates");
    });
}

#[test]
fn stats_read_as_a_short_report() {
    watchdog(|| {
        let pool = Builder::single().name("db\n2").queue_capacity(2).build().unwrap();
        let _busy = occupy(&pool, 1);
        pool.job().label("vacuum \"all\"").delay(HOUR).execute(|| ()).unwrap();
        let _permit = pool.blocking_reserve().unwrap();
        pool.execute(|| ()).unwrap_err();

        let report = pool.stats().to_string();
        let lines: Vec<&str> = report.lines().collect();
        assert!(lines[0].starts_with(r#"pool "db\n2", "#), "{report}");
        assert_eq!(
            lines[1..5],
            [
                "  threads     1 of 1: 1 running, 0 idle; core 1, largest 1",
                "  queue       1 of 2: 1 delayed; highest 1",
                "  permits     1 held",
                "  jobs        3 submitted, 1 rejected",
            ]
        );
        assert!(lines[5].starts_with("  queue wait  count 1, mean "), "{report}");
        assert!(lines[6].starts_with("  run time    count 0, mean "), "{report}");
        assert!(lines[7].starts_with(r#"  label       "vacuum \"all\"": 0 running, 1 waiting"#));
        assert_eq!(lines.len(), 8);

        pool.reconfigure(|change| change.unbounded_queue()).unwrap();
        assert!(pool.stats().to_string().contains("1 of unbounded"));
    });
}
