//! Shutdown, termination, and waiting for it.

use std::thread;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::executor::block_on;
use offlane::{
    Builder, CancellationToken, ErrorKind, PendingJob, ShutdownReport, ThreadPoolExecutor,
};

use super::fixtures::{MOMENT, builder, busy, join, levels};
use crate::support::{Counter, Gate, HOUR, OnDrop, error_kind, terminate, watchdog};

/// Each way to wait for termination.
const WAITS: [fn(&ThreadPoolExecutor, Duration) -> bool; 2] = [
    |pool, limit| block_on(pool.await_termination(limit)),
    |pool, limit| pool.blocking_await_termination(limit).unwrap(),
];

/// Each way to drain, wait, stop and wait.
const SEQUENCES: [fn(&ThreadPoolExecutor, Duration, Duration) -> ShutdownReport; 2] = [
    |pool, drain, stop| block_on(pool.shutdown_and_wait(drain, stop)),
    |pool, drain, stop| pool.blocking_shutdown_and_wait(drain, stop).unwrap(),
];

fn fields(report: ShutdownReport) -> (bool, usize, bool, usize) {
    (report.drained, report.dropped_jobs, report.terminated, report.still_running)
}

#[test]
fn shutdown_refuses_new_jobs_runs_queued_ones_and_interrupts_none() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::single());
        let queued = pool.submit(|| CancellationToken::current().is_cancelled());
        pool.shutdown();
        pool.shutdown();
        assert!(pool.is_shutdown() && !pool.is_terminated());
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::ShutDown);
        drop(stuck);
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.idle, stats.largest_threads), (2, 0, 1));
        assert_eq!(levels(&pool), (0, 0, 0));
        assert!(pool.is_shutdown() && pool.is_terminated() && !join(queued));
    });
}

#[test]
fn shutdown_now_returns_the_queue_in_order_to_be_run_or_dropped() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::fixed(2));
        let jobs = [1, 2, 3].map(|number| pool.submit(move || number));
        let mut pending = pool.shutdown_now();
        assert!(pending.iter().map(PendingJob::id).eq(jobs.iter().map(|job| job.id())));
        assert!(pool.shutdown_now().is_empty());
        // Jobs that ignore their token hold up termination. Returned jobs do not.
        assert!(pool.is_shutdown() && !pool.is_terminated());
        drop(stuck);
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.drained), (2, 3));
        assert!(!jobs.iter().any(|job| job.is_finished()));
        drop(pending.remove(1));
        pending.into_iter().for_each(PendingJob::run);
        let results = jobs.map(|job| job.blocking_join().map_err(|error| error.kind()));
        assert_eq!(results, [Ok(1), Err(ErrorKind::ShutDown), Ok(3)]);
    });
}

#[test]
fn a_job_whose_thread_is_on_the_way_at_shutdown_now_starts_with_its_token_set() {
    watchdog(|| {
        let starting = Gate::new();
        let gate = starting.clone();
        let pool = builder().on_thread_start(move |_| gate.wait()).build().unwrap();
        let job = pool.submit(|| CancellationToken::current().is_cancelled());
        assert!(pool.shutdown_now().is_empty());
        starting.open();
        assert!(join(job));
    });
}

#[test]
fn submitters_that_race_a_shutdown_get_a_value_or_shut_down() {
    watchdog(|| {
        for round in 0..40 {
            let (pool, runs) = (Builder::fixed(2).build().unwrap(), Counter::new());
            let jobs = thread::scope(|scope| {
                let submitter = scope.spawn(|| [(); 20].map(|()| pool.submit(runs.job())));
                (0..round / 2).for_each(|_| _ = pool.stats());
                if round % 2 == 0 {
                    pool.shutdown()
                } else {
                    drop(pool.shutdown_now())
                }
                submitter.join().unwrap()
            });
            let stats = terminate(&pool);
            let errors =
                Vec::from_iter(jobs.into_iter().filter_map(|job| job.blocking_join().err()));
            assert!(errors.iter().all(|error| error.kind() == ErrorKind::ShutDown));
            assert_eq!((runs.get() + errors.len(), stats.completed), (20, runs.get() as u64));
        }
    });
}

#[test]
fn waiting_starts_no_shutdown_and_never_gives_up_early() {
    watchdog(|| {
        for wait in WAITS {
            let (pool, stuck) = busy(Builder::single());
            let started = Instant::now();
            assert!(!wait(&pool, Duration::ZERO) && !wait(&pool, MOMENT));
            assert!(started.elapsed() >= MOMENT && !pool.is_shutdown());
            pool.shutdown();
            assert!(!wait(&pool, MOMENT));
            drop(stuck);
            assert!(wait(&pool, Duration::MAX) && wait(&pool, Duration::ZERO));
        }
    });
}

#[test]
fn every_waiter_is_woken_and_one_that_left_is_not_missed() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::single());
        assert_eq!(pool.await_termination(HOUR).now_or_never(), None);
        let (short, long) = (pool.await_termination(MOMENT), pool.await_termination(HOUR));
        let stop = async {
            assert!(!short.await);
            pool.shutdown();
            drop(stuck);
        };
        let endless = pool.await_termination(Duration::MAX);
        assert_eq!(block_on(async { futures::join!(long, endless, stop) }), (true, true, ()));
    });
}

#[test]
fn waiting_for_termination_on_the_pools_own_thread_returns_at_once() {
    watchdog(|| {
        let pool = builder().name("p").build().unwrap();
        let own = pool.clone();
        let (awaited, blocked, sequence) = join(pool.submit(move || {
            let awaited = block_on(own.await_termination(HOUR));
            let blocked = own.blocking_await_termination(HOUR).unwrap_err();
            (awaited, blocked, own.blocking_shutdown_and_wait(HOUR, HOUR).unwrap_err())
        }));
        assert!(!awaited && pool.is_shutdown());
        assert_eq!([blocked.kind(), sequence.kind()], [ErrorKind::WouldDeadlock; 2]);
        assert_eq!(
            blocked.to_string(),
            r#"waiting for pool "p" here, on its own thread, could deadlock"#
        );
    });
}

#[test]
fn a_pool_is_not_terminated_while_a_result_or_a_hook_is_still_at_work() {
    watchdog(|| {
        let gate = Gate::new();
        let (stop, end) = (gate.clone(), gate.clone());
        let settings = Builder::single().on_thread_stop(move |_| stop.wait());
        let (pool, stuck) = busy(settings.on_termination(move || end.wait()));
        let result = OnDrop::new(gate.job());
        drop(pool.submit(|| result));
        pool.shutdown();
        drop(stuck);
        for arrivals in 1..=3 {
            gate.wait_for_arrivals(arrivals);
            assert!(!pool.is_terminated());
            gate.release(1);
        }
        assert!(WAITS[0](&pool, HOUR));
    });
}

// Windows runs these destructors under the loader lock, where blocking would stall other tests.
#[cfg(unix)]
#[test]
fn only_the_blocking_wait_covers_thread_local_destructors() {
    use std::cell::Cell;

    use super::fixtures::Log;

    watchdog(|| {
        let (pool, gate, log) = (builder().build().unwrap(), Gate::new(), Log::new());
        let (wait, done) = (gate.job(), log.job("destructor"));
        let local = OnDrop::new(move || {
            wait();
            thread::sleep(MOMENT);
            done();
        });
        thread_local!(static LOCAL: Cell<Option<OnDrop>> = const { Cell::new(None) });
        join(pool.submit(|| LOCAL.set(Some(local))));
        pool.shutdown();
        assert!(block_on(pool.await_termination(HOUR)));
        gate.open();
        assert!(pool.blocking_await_termination(HOUR).unwrap());
        log.push("joined");
        assert_eq!(log.take(), ["destructor", "joined"]);
    });
}

#[test]
fn the_usual_sequence_reports_a_pool_that_drained() {
    watchdog(|| {
        for sequence in SEQUENCES {
            let (pool, runs) = (Builder::single().build().unwrap(), Counter::new());
            (0..5).for_each(|_| pool.execute(runs.job()).unwrap());
            assert_eq!(fields(sequence(&pool, HOUR, Duration::ZERO)), (true, 0, true, 0));
            assert_eq!(runs.get(), 5);
        }
    });
}

#[test]
fn the_usual_sequence_stops_jobs_that_outlast_the_drain() {
    watchdog(|| {
        for sequence in SEQUENCES {
            let (pool, started) = (Builder::single().build().unwrap(), Instant::now());
            let jobs = [(); 3].map(|()| pool.submit(|| CancellationToken::current().sleep(HOUR)));
            assert_eq!(fields(sequence(&pool, MOMENT, HOUR)), (false, 2, true, 0));
            assert!(started.elapsed() >= MOMENT);
            let results = jobs.map(|job| job.blocking_join().map_err(|error| error.kind()));
            assert_eq!(results, [Ok(false), Err(ErrorKind::ShutDown), Err(ErrorKind::ShutDown)]);
        }
    });
}

#[test]
fn the_usual_sequence_reports_jobs_that_ignore_their_token() {
    watchdog(|| {
        for sequence in SEQUENCES {
            let (pool, _stuck) = busy(Builder::fixed(2));
            pool.execute(|| ()).unwrap();
            assert_eq!(fields(sequence(&pool, Duration::ZERO, MOMENT)), (false, 1, false, 2));
        }
    });
}

#[test]
fn dropping_the_last_handle_drains_the_pool_without_blocking() {
    watchdog(|| {
        let (ended, has_ended) = std::sync::mpsc::channel();
        let (pool, stuck) = busy(Builder::single().on_termination(move || ended.send(()).unwrap()));
        drop(pool.clone());
        let queued = pool.submit(|| 7);
        drop(pool);
        drop(stuck);
        has_ended.recv().unwrap();
        assert_eq!(join(queued), 7);
    });
}

#[test]
fn the_last_handle_may_be_dropped_by_a_job() {
    watchdog(|| {
        let (ended, has_ended) = std::sync::mpsc::channel();
        let (pool, stuck) = busy(Builder::single().on_termination(move || ended.send(()).unwrap()));
        let last = pool.clone();
        let job = pool.submit(|| drop(last));
        drop((pool, stuck));
        has_ended.recv().unwrap();
        assert!(job.blocking_join().is_ok());
    });
}

#[test]
fn a_forgotten_job_handle_holds_neither_a_slot_nor_termination() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::single().queue_capacity(1));
        std::mem::forget(pool.submit(|| ()));
        drop(stuck);
        assert_eq!(terminate(&pool).completed, 2);
    });
}
