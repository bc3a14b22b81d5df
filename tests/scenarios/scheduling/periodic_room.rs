//! A series in a pool that has no room for it.

use std::time::Instant;

use offlane::{Builder, ErrorKind, Schedule, ThreadPoolExecutor};

use super::{Log, MS, next_run, single};
use crate::support::{
    Counter, Gate, HOUR, balanced_stats, occupy, terminate, wait_until, watchdog,
};

/// A job that puts its successor in the line before it ends, so that the line is never empty.
fn keep_line_busy(pool: &ThreadPoolExecutor) {
    let next = pool.clone();
    _ = pool.job().wait_for_room().execute(move || keep_line_busy(&next));
}

#[test]
fn waiters_do_not_starve_a_series() {
    watchdog(|| {
        for capacity in [0, 2] {
            let pool = single(capacity).build().unwrap();
            (0..8).for_each(|_| keep_line_busy(&pool));
            let mut series = pool.job().repeat(Schedule::fixed_delay(MS), || ()).unwrap();
            let runs = std::iter::from_fn(|| next_run(&mut series)).flatten();
            assert_eq!(runs.take(20).count(), 20);
            terminate(&pool);
        }
    });
}

#[test]
fn a_waiting_run_keeps_its_place_while_later_ticks_are_reported() {
    watchdog(|| {
        let (pool, log) = (single(0).max_waiters(2).build().unwrap(), Log::default());
        let (busy, runs) = (occupy(&pool, 1), log.clone());
        let mut series =
            pool.job().repeat(Schedule::fixed_delay(MS), move || runs.push(0)).unwrap();
        wait_until("the second run is in line", || pool.stats().waiters == 1);
        let later = pool.job().wait_for_room().submit(log.job(1));
        for _ in 0..5 {
            assert_eq!(next_run(&mut series), Some(Err(ErrorKind::QueueFull)));
        }
        let stats = balanced_stats(&pool);
        assert!(stats.waiters == 2 && stats.rejected >= 5, "{stats}");
        drop(busy);
        later.blocking_join().unwrap();
        assert_eq!(log.entries()[..2], [0, 1]);
    });
}

#[test]
fn a_series_that_waits_for_room_reports_no_refusal() {
    watchdog(|| {
        let pool = single(0).build().unwrap();
        let busy = occupy(&pool, 1);
        let mut series =
            pool.job().wait_for_room().repeat(Schedule::fixed_delay(MS), || ()).unwrap();
        assert_eq!(pool.stats().waiters, 1);
        pool.blocking_await_termination(5 * MS).unwrap();
        drop(busy);
        assert_eq!((next_run(&mut series), pool.stats().rejected), (Some(Ok(())), 0));
    });
}

#[test]
fn shutdown_or_abort_ends_a_series_outside_the_queue_and_abort_one_in_line() {
    watchdog(|| {
        for (is_in_line, aborts) in [(false, false), (false, true), (true, true)] {
            let (pool, drops) = (Builder::cached(1).build().unwrap(), Counter::new());
            let (_busy, captured) = (occupy(&pool, 1), drops.on_drop());
            let job = if is_in_line { pool.job().wait_for_room() } else { pool.job().delay(HOUR) };
            let mut series =
                job.repeat(Schedule::fixed_delay(HOUR), move || _ = &captured).unwrap();
            if aborts {
                series.abort()
            } else {
                pool.shutdown()
            }
            assert_eq!((drops.get(), pool.stats().waiters), (1, 0));
            assert_eq!(next_run(&mut series), (!aborts).then_some(Err(ErrorKind::ShutDown)));
            assert_eq!(next_run(&mut series), None);
        }
    });
}

#[test]
fn a_series_ends_at_its_deadline() {
    watchdog(|| {
        for (capacity, period) in [(0, MS), (0, HOUR), (1, MS), (1, HOUR)] {
            let (pool, deadline) = (single(capacity).build().unwrap(), Instant::now() + 10 * MS);
            let mut series =
                pool.job().deadline(deadline).repeat(Schedule::fixed_delay(period), || ()).unwrap();
            let mut runs = Vec::from_iter(std::iter::from_fn(|| next_run(&mut series)));
            assert!(Instant::now() >= deadline);
            assert_eq!(runs.pop(), Some(Err(ErrorKind::Expired)));
            assert!(runs.iter().all(Result::is_ok));
        }
    });
}

#[test]
fn an_abort_handle_ends_a_detached_series_and_is_finished_after_the_last_run() {
    watchdog(|| {
        let (pool, gate) = (single(1).build().unwrap(), Gate::new());
        let held = gate.clone();
        let series = pool.job().repeat(Schedule::fixed_delay(MS), move || held.wait()).unwrap();
        let remote = series.abort_handle();
        assert_eq!(remote.clone().id(), series.abort_handle().id());
        drop(series);
        gate.wait_for_arrivals(1);
        remote.abort();
        assert!(!remote.is_finished());
        gate.open();
        wait_until("the series has ended", || remote.is_finished());
        assert_eq!(terminate(&pool).submitted, 1);
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_series_that_overruns_holds_neither_a_paused_clock_nor_the_runtimes_drop() {
    watchdog(|| {
        let (pool, runtime) = (single(1).build().unwrap(), crate::support::runtime());
        runtime.block_on(async {
            tokio::time::pause();
            let schedule = Schedule::fixed_rate(MS / 2, offlane::MissedTicks::CatchUp);
            pool.job().repeat(schedule, || std::thread::sleep(MS)).unwrap();
            tokio::time::sleep(HOUR).await;
        });
        drop(runtime);
    });
}

#[test]
fn a_run_that_waits_for_room_at_shutdown_is_the_last() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        let busy = occupy(&pool, 1);
        let mut series =
            pool.job().wait_for_room().repeat(Schedule::fixed_delay(HOUR), || ()).unwrap();
        pool.shutdown();
        drop(busy);
        let runs = [(); 3].map(|()| next_run(&mut series));
        assert_eq!(runs, [Some(Ok(())), Some(Err(ErrorKind::ShutDown)), None]);
    });
}
