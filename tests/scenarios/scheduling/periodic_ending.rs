//! How a series ends.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use offlane::{Builder, ErrorKind, Periodic, Schedule, ThreadPoolExecutor};

use super::{MS, fixed, next_run, open_gate, run_until_cancelled, single};
use crate::support::{Counter, Gate, HOUR, occupy, terminate, wait_until, watchdog};

/// A series whose first run is over and whose second is an hour off. `drops` counts its closure.
fn hourly(pool: &ThreadPoolExecutor, drops: &Counter) -> Periodic<()> {
    let captured = drops.on_drop();
    let job = move || _ = &captured;
    let mut series = pool.job().repeat(Schedule::fixed_delay(HOUR), job).unwrap();
    assert_eq!(next_run(&mut series), Some(Ok(())));
    series
}

/// One pool in which the next run waits in the queue, and one in which it waits outside.
fn pools() -> [ThreadPoolExecutor; 2] {
    [fixed(1), Builder::cached(1).build().unwrap()]
}

fn rest<T>(series: &mut Periodic<T>) -> Vec<Result<T, ErrorKind>> {
    std::iter::from_fn(|| next_run(series)).collect()
}

#[test]
fn a_panic_is_the_last_item() {
    watchdog(|| {
        let (pool, runs, drops) = (fixed(1), Counter::new(), Counter::new());
        let captured = drops.on_drop();
        let job = move || {
            let _ = &captured;
            assert!(runs.bump() < 2, "broken");
        };
        let mut series = pool.job().repeat(Schedule::fixed_delay(MS), job).unwrap();
        assert_eq!(rest(&mut series), [Ok(()), Ok(()), Err(ErrorKind::Panicked)]);
        assert_eq!((drops.get(), terminate(&pool).submitted), (1, 3));
    });
}

#[test]
fn a_series_that_may_continue_reports_each_panic_and_keeps_its_captures() {
    watchdog(|| {
        let (pool, mut runs) = (fixed(1), 0);
        let mut job = move || {
            runs += 1;
            assert!(runs % 2 == 0, "broken");
            runs
        };
        let (gate, schedule) = (Gate::new(), Schedule::fixed_delay(MS).continue_after_panic());
        let limit = gate.clone();
        let mut series = pool.job().repeat(schedule, move || (limit.wait(), job()).1).unwrap();
        gate.release(4);
        let panic = Err(ErrorKind::Panicked);
        assert_eq!([(); 4].map(|()| next_run(&mut series).unwrap()), [panic, Ok(2), panic, Ok(4)]);
        gate.wait_for_arrivals(5);
        series.abort();
        gate.open();
        assert_eq!((rest(&mut series), terminate(&pool).panicked), (vec![panic], 3));
    });
}

#[test]
fn a_refused_first_run_ends_the_series_only_after_shutdown() {
    watchdog(|| {
        let pool = single(0).build().unwrap();
        let repeat = || pool.job().repeat(Schedule::fixed_delay(MS), || ()).unwrap();
        let (busy, mut series) = (occupy(&pool, 1), repeat());
        assert_eq!(next_run(&mut series), Some(Err(ErrorKind::QueueFull)));
        drop(busy);
        while next_run(&mut series).unwrap().is_err() {}
        pool.shutdown();
        assert_eq!(rest(&mut repeat()), [Err(ErrorKind::ShutDown)]);
    });
}

#[test]
fn abort_between_runs_ends_the_series_and_drops_its_closure() {
    watchdog(|| {
        for pool in pools() {
            let drops = Counter::new();
            let mut series = hourly(&pool, &drops);
            // The worker that ended the first run has arranged the second before it runs this.
            pool.blocking_submit_wait(|| ()).unwrap();
            series.abort();
            assert_eq!(rest(&mut series), []);
            assert_eq!((drops.get(), pool.stats().queued), (1, 0));
        }
    });
}

#[test]
fn abort_sets_the_token_of_a_running_run_which_gives_its_result() {
    watchdog(|| {
        let (pool, started) = (fixed(1), open_gate());
        let gate = started.clone();
        let job = move || run_until_cancelled(&gate);
        let mut series = pool.job().repeat(Schedule::fixed_delay(MS), job).unwrap();
        started.wait_for_arrivals(1);
        series.abort();
        assert_eq!(rest(&mut series), [Ok(())]);
        assert_eq!(terminate(&pool).submitted, 1);
    });
}

#[test]
fn a_run_can_abort_its_own_series() {
    watchdog(|| {
        let (pool, own) = (fixed(1), Arc::new(OnceLock::<Periodic<()>>::new()));
        let (busy, (sender, runs), series) = (occupy(&pool, 1), mpsc::channel(), Arc::clone(&own));
        let mut count = 0;
        let job = move || {
            count += 1;
            sender.send(count).unwrap();
            if count == 3 {
                series.get().unwrap().abort();
            }
        };
        own.set(pool.job().repeat(Schedule::fixed_delay(MS), job).unwrap()).unwrap();
        drop(busy);
        // The channel closes when the closure is dropped.
        assert_eq!(Vec::from_iter(runs), [1, 2, 3]);
    });
}

#[test]
fn shutdown_is_the_last_item_and_waits_for_no_far_off_run() {
    watchdog(|| {
        for pool in pools() {
            let drops = Counter::new();
            let mut series = hourly(&pool, &drops);
            assert_eq!(terminate(&pool).completed, 1);
            assert_eq!(rest(&mut series), [Err(ErrorKind::ShutDown)]);
            assert_eq!(drops.get(), 1);
        }
    });
}

#[test]
fn a_run_within_the_shutdown_grace_is_the_last() {
    watchdog(|| {
        let pool = single(1).keep_delayed_at_shutdown(HOUR).build().unwrap();
        let busy = occupy(&pool, 1);
        let mut series = pool.job().delay(5 * MS).repeat(Schedule::fixed_delay(MS), || ()).unwrap();
        pool.shutdown();
        drop(busy);
        assert_eq!(rest(&mut series), [Ok(()), Err(ErrorKind::ShutDown)]);
    });
}

#[test]
fn shutdown_now_hands_back_the_next_run() {
    watchdog(|| {
        let pool = fixed(1);
        let mut series = hourly(&pool, &Counter::new());
        wait_until("the next run is queued", || pool.stats().delayed == 1);
        pool.shutdown_now().into_iter().for_each(offlane::PendingJob::run);
        assert_eq!(rest(&mut series), [Ok(()), Err(ErrorKind::ShutDown)]);
    });
}

#[test]
fn a_detached_series_keeps_no_results_and_runs_until_its_pool_is_dropped() {
    watchdog(|| {
        let (pool, gate, results, drops) = (fixed(1), Gate::new(), Counter::new(), Counter::new());
        let (held, counter, captured) = (gate.clone(), results.clone(), drops.on_drop());
        let job = move || {
            let _ = &captured;
            held.wait();
            counter.on_drop()
        };
        let series = pool.job().repeat(Schedule::fixed_delay(Duration::from_nanos(1)), job);
        gate.release(2);
        gate.wait_for_arrivals(3);
        assert_eq!(results.get(), 0);
        drop(series);
        assert_eq!(results.get(), 2);
        gate.release(2);
        gate.wait_for_arrivals(5);
        assert_eq!(results.get(), 4);
        drop(pool);
        gate.open();
        wait_until("the closure is dropped", || drops.get() == 1);
        assert_eq!(gate.arrivals(), 5);
    });
}

#[test]
fn the_panic_of_a_detached_series_reaches_the_hook() {
    watchdog(|| {
        let (sender, panics) = mpsc::channel();
        let builder = single(1).on_unawaited_panic(move |error| sender.send(error).unwrap());
        let pool = builder.build().unwrap();
        drop(pool.job().repeat(Schedule::fixed_delay(MS), || panic!("broken")));
        assert_eq!(panics.recv().unwrap().into_panic().downcast_ref(), Some(&"broken"));
    });
}
