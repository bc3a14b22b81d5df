//! When the runs of a series happen, and what is reported about them.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use offlane::{Builder, ErrorKind, MissedTicks, RejectionPolicy, Schedule};

use super::{MS, fixed, next_run, single};
use crate::support::{Counter, Gate, HOUR, occupy, terminate, wait_until, watchdog};

const BACK_TO_BACK: Duration = Duration::from_nanos(1);

#[test]
fn a_fixed_rate_never_runs_ahead_of_its_ticks() {
    watchdog(|| {
        for missed in [MissedTicks::Skip, MissedTicks::CatchUp, MissedTicks::Shift] {
            let (pool, began, gate) = (fixed(2), Instant::now(), Gate::new());
            let (schedule, limit) = (Schedule::fixed_rate(2 * MS, missed), gate.clone());
            gate.release(4);
            let job = move || (Instant::now(), limit.wait()).0;
            let mut series = pool.job().delay(3 * MS).repeat(schedule, job).unwrap();
            for tick in 0..4 {
                assert!(next_run(&mut series).unwrap().unwrap() >= began + (3 + 2 * tick) * MS);
            }
            gate.open();
        }
    });
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_each_run() {
    watchdog(|| {
        let (pool, (sender, spans)) = (fixed(2), mpsc::channel());
        let job = move || {
            let started = Instant::now();
            thread::sleep(2 * MS);
            _ = sender.send((started, Instant::now()));
        };
        pool.job().repeat(Schedule::fixed_delay(2 * MS), job).unwrap();
        let spans = Vec::from_iter(spans.iter().take(4));
        assert!(spans.windows(2).all(|pair| pair[1].0 >= pair[0].1 + 2 * MS));
    });
}

#[test]
fn a_start_that_has_passed_leaves_no_ticks_to_catch_up_on() {
    watchdog(|| {
        let (pool, past, (sender, starts)) = (fixed(1), Instant::now(), mpsc::channel());
        thread::sleep(10 * MS);
        let (schedule, began) =
            (Schedule::fixed_rate(5 * MS, MissedTicks::CatchUp), Instant::now());
        pool.job().start_at(past).repeat(schedule, move || sender.send(Instant::now())).unwrap();
        assert!(starts.iter().nth(1).unwrap() >= began + 5 * MS);
    });
}

#[test]
fn an_overdue_run_is_not_submitted_before_the_last_has_ended() {
    watchdog(|| {
        let (pool, gate) = (fixed(4), Gate::new());
        let (schedule, held) =
            (Schedule::fixed_rate(BACK_TO_BACK, MissedTicks::CatchUp), gate.clone());
        let series = pool.job().repeat(schedule, move || held.wait()).unwrap();
        for run in 1..=20 {
            gate.wait_for_arrivals(run);
            let stats = pool.stats();
            assert_eq!((stats.submitted, stats.running), (run as u64, 1));
            gate.release(1);
        }
        series.abort();
        gate.open();
    });
}

#[test]
fn an_endless_period_runs_once() {
    watchdog(|| {
        let pool = fixed(1);
        let mut series = pool.job().repeat(Schedule::fixed_delay(Duration::MAX), || 1).unwrap();
        assert_eq!(next_run(&mut series), Some(Ok(1)));
        wait_until("the next run is queued", || pool.stats().delayed == 1);
        assert_eq!(terminate(&pool).completed, 1);
        assert_eq!(format!("{series:?}"), "Periodic { .. }");
    });
}

#[test]
fn a_zero_period_is_refused() {
    let (pool, zero) = (fixed(1), Duration::ZERO);
    for schedule in [Schedule::fixed_delay(zero), Schedule::fixed_rate(zero, MissedTicks::Skip)] {
        assert_eq!(
            pool.job().repeat(schedule, || ()).unwrap_err().to_string(),
            r#"pool "p": a periodic job's period is zero; give it one above zero"#
        );
    }
    assert_eq!(pool.stats().submitted, 0);
}

#[test]
fn expired_runs_are_reported_and_the_series_goes_on() {
    watchdog(|| {
        let pool = fixed(1);
        let (busy, began) = (occupy(&pool, 1), Instant::now());
        let hasty = pool.job().max_queue_wait(2 * MS);
        let mut series = hasty.repeat(Schedule::fixed_delay(BACK_TO_BACK), || ()).unwrap();
        for _ in 0..3 {
            assert_eq!(next_run(&mut series), Some(Err(ErrorKind::Expired)));
        }
        // Three waits, and a pause after each of the first two.
        assert!(began.elapsed() >= 8 * MS);
        drop(busy);
        while next_run(&mut series).unwrap().is_err() {}
    });
}

#[test]
fn runs_that_find_the_pool_full_are_reported_and_no_policy_applies() {
    watchdog(|| {
        let pool = single(0).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let (first_run, other_job) = (Gate::new(), Gate::new());
        let held = first_run.clone();
        let mut series = pool.job().repeat(Schedule::fixed_delay(MS), move || held.wait()).unwrap();
        pool.job().bypass_queue_limit().execute(other_job.job()).unwrap();
        first_run.open();
        while next_run(&mut series).unwrap().is_ok() {}
        assert_eq!(next_run(&mut series), Some(Err(ErrorKind::QueueFull)));
        other_job.open();
        while next_run(&mut series).unwrap().is_err() {}
        assert_eq!(terminate(&pool).caller_ran, 0);
    });
}

#[test]
fn a_series_runs_on_time_without_a_place_in_the_queue() {
    watchdog(|| {
        let (pool, (sender, starts)) = (single(1).build().unwrap(), mpsc::channel());
        pool.job().delay(HOUR).execute(|| ()).unwrap();
        let job = move || sender.send(Instant::now());
        pool.job().repeat(Schedule::fixed_delay(2 * MS), job).unwrap();
        let starts = Vec::from_iter(starts.iter().take(3));
        assert!(starts.windows(2).all(|pair| pair[1] >= pair[0] + 2 * MS));
        assert_eq!(terminate(&pool).rejected, 0);
    });
}

#[test]
fn the_latest_64_unread_results_are_kept() {
    watchdog(|| {
        let (pool, runs, gate) = (fixed(1), Counter::new(), Gate::new());
        let held = gate.clone();
        let job = move || (held.wait(), runs.bump()).1;
        let mut series = pool.job().repeat(Schedule::fixed_delay(BACK_TO_BACK), job).unwrap();
        gate.release(99);
        gate.wait_for_arrivals(100);
        series.abort();
        gate.open();
        terminate(&pool);
        let unread = Vec::from_iter(std::iter::from_fn(|| next_run(&mut series)).flatten());
        assert_eq!(unread, Vec::from_iter(36..100));
    });
}

#[test]
fn later_runs_have_the_context_and_the_options_of_the_first() {
    tokio::task_local!(static TENANT: u32);
    watchdog(|| {
        let builder = Builder::cached(1).propagate_context(
            || TENANT.try_with(|tenant| *tenant).unwrap_or(0),
            |tenant, job| TENANT.sync_scope(*tenant, job),
        );
        let pool = builder.build().unwrap();
        let repeat = || pool.job().label("beat").repeat(Schedule::fixed_delay(MS), || TENANT.get());
        let mut series = TENANT.sync_scope(7, repeat).unwrap();
        (0..3).for_each(|_| assert_eq!(next_run(&mut series), Some(Ok(7))));
        let stats = terminate(&pool);
        assert_eq!(stats.labels[0].submitted, stats.submitted);
    });
}

#[cfg(feature = "tracing")]
#[test]
fn later_runs_are_in_the_span_of_the_first() {
    watchdog(|| {
        let (pool, _default) =
            (fixed(1), tracing::subscriber::set_default(tracing_subscriber::registry()));
        let span = tracing::info_span!("heartbeat");
        let (id, job) = (span.id().unwrap(), || tracing::Span::current().id());
        let mut series =
            span.in_scope(|| pool.job().repeat(Schedule::fixed_delay(MS), job)).unwrap();
        drop(span);
        (0..3).for_each(|_| assert_eq!(next_run(&mut series), Some(Ok(Some(id.clone())))));
    });
}

#[cfg(feature = "tokio")]
#[test]
fn later_runs_are_in_the_runtime_of_the_first() {
    crate::support::watchdog_async(async {
        let (pool, job) =
            (Builder::cached(1).build().unwrap(), || tokio::runtime::Handle::current().id());
        let mut series = pool.job().repeat(Schedule::fixed_delay(MS), job).unwrap();
        for _ in 0..3 {
            assert_eq!(series.join_next().await.unwrap().unwrap(), job());
        }
        series.abort();
    });
}
