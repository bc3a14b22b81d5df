//! `invoke_all` and `invoke_any`. They need no runtime, so these tests use none.

use std::task::Poll;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use offlane::{Builder, ErrorKind, InvokeAnyError, JoinError};

use super::{MS, fixed, kind, open_gate, poll_once, run_until_cancelled, single};
use crate::support::{Counter, HOUR, occupy, terminate, wait_until, watchdog};

type Attempt = Box<dyn FnOnce() -> Result<u32, &'static str> + Send>;

fn kinds<T>(results: Vec<Result<T, JoinError>>) -> Vec<Result<T, ErrorKind>> {
    results.into_iter().map(kind).collect()
}

#[test]
fn invoke_all_keeps_the_order_of_jobs_that_finish_in_reverse() {
    watchdog(|| {
        let pool = fixed(3);
        let jobs = (0..3).map(|n| {
            let pool = pool.clone();
            move || (wait_until("the later ones are done", || pool.stats().completed == 2 - n), n).1
        });
        assert_eq!(kinds(block_on(pool.invoke_all(jobs, HOUR))), [Ok(0), Ok(1), Ok(2)]);
    });
}

#[test]
fn invoke_all_gives_each_job_its_own_failure() {
    watchdog(|| {
        let jobs = (0..3).map(|n| move || assert_ne!(n, 1));
        let results = block_on(fixed(1).invoke_all(jobs, Duration::MAX));
        assert_eq!(kinds(results), [Ok(()), Err(ErrorKind::Panicked), Ok(())]);
    });
}

#[test]
fn invoke_all_takes_more_jobs_than_the_queue_holds() {
    watchdog(|| {
        for capacity in [0, 2] {
            let pool = Builder::fixed(2).queue_capacity(capacity).build().unwrap();
            let results = block_on(pool.invoke_all((0..100).map(|n| move || n), HOUR));
            assert_eq!(kinds(results), Vec::from_iter((0..100).map(Ok)));
            assert!(terminate(&pool).queue_high_water <= capacity);
        }
    });
}

#[test]
fn the_time_limit_ends_queued_and_unsubmitted_jobs_unrun() {
    watchdog(|| {
        let (pool, runs) = (single(1).build().unwrap(), Counter::new());
        let (busy, began) = (occupy(&pool, 1), Instant::now());
        let results = block_on(pool.invoke_all((0..3).map(|_| runs.job()), 5 * MS));
        assert!(began.elapsed() >= 5 * MS);
        let texts =
            Vec::from_iter(results.into_iter().map(|result| result.unwrap_err().to_string()));
        assert_eq!(texts, [r#"pool "p" did not finish the job within the time limit of 5ms"#; 3]);
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.waiters, stats.reserved), (0, 0, 0));
        drop(busy);
        terminate(&pool);
        assert_eq!(runs.get(), 0);
    });
}

#[test]
fn the_time_limit_keeps_finished_results_and_signals_running_jobs() {
    watchdog(|| {
        let (pool, started) = (fixed(1), open_gate());
        let gate = started.clone();
        let jobs: [Box<dyn FnOnce() + Send>; 2] =
            [Box::new(|| ()), Box::new(move || run_until_cancelled(&gate))];
        let mut all = Box::pin(pool.invoke_all(jobs, 30 * MS));
        match poll_once(&mut all) {
            Poll::Pending => {
                started.wait_for_arrivals(1);
                assert_eq!(kinds(block_on(all)), [Ok(()), Err(ErrorKind::Expired)]);
            }
            // The machine stalled, and the time was up within that poll.
            Poll::Ready(results) => assert_eq!(kinds(results)[1], Err(ErrorKind::Expired)),
        }
        terminate(&pool);
    });
}

#[test]
fn a_time_limit_of_zero_submits_nothing() {
    watchdog(|| {
        let pool = fixed(1);
        let results = block_on(pool.invoke_all([|| ()], Duration::ZERO));
        assert_eq!((kinds(results), pool.stats().submitted), (vec![Err(ErrorKind::Expired)], 0));
    });
}

#[test]
fn dropping_the_future_cancels_every_job() {
    watchdog(|| {
        let (pool, started) = (single(2).build().unwrap(), open_gate());
        let jobs = (0..5).map(|_| started.clone()).map(|gate| move || run_until_cancelled(&gate));
        let mut all = Box::pin(pool.invoke_all(jobs, HOUR));
        assert!(poll_once(&mut all).is_pending());
        started.wait_for_arrivals(1);
        drop(all);
        let stats = terminate(&pool);
        assert_eq!((stats.submitted, stats.aborted, started.arrivals()), (3, 2, 1));
    });
}

#[test]
fn shutdown_runs_the_submitted_jobs_and_refuses_the_others() {
    watchdog(|| {
        let pool = single(1).build().unwrap();
        let busy = occupy(&pool, 1);
        let mut all = Box::pin(pool.invoke_all((0..3).map(|n| move || n), HOUR));
        assert!(poll_once(&mut all).is_pending());
        pool.shutdown();
        drop(busy);
        let refused = Err(ErrorKind::ShutDown);
        assert_eq!(kinds(block_on(all)), [Ok(0), refused, refused]);
    });
}

#[test]
fn termination_ends_the_wait_for_jobs_that_shutdown_now_handed_back() {
    watchdog(|| {
        let pool = fixed(1);
        let mut all = Box::pin(pool.job().delay(HOUR).invoke_all([|| ()], HOUR));
        assert!(poll_once(&mut all).is_pending());
        let pending = pool.shutdown_now();
        let error = block_on(all).remove(0).unwrap_err();
        assert_eq!((error.kind(), error.id()), (ErrorKind::ShutDown, pending[0].id()));
    });
}

#[test]
fn no_jobs_give_no_results() {
    watchdog(|| {
        let pool = fixed(1);
        assert!(block_on(pool.invoke_all(Vec::<Attempt>::new(), HOUR)).is_empty());
        let error = block_on(pool.invoke_any(Vec::<Attempt>::new(), HOUR)).unwrap_err();
        assert!(matches!(error, InvokeAnyError::NoJobs));
        assert_eq!(error.to_string(), "invoke_any was given no jobs");
    });
}

#[test]
fn invoke_any_passes_over_failures_and_cancels_the_rest() {
    watchdog(|| {
        let (pool, started) = (Builder::fixed(2).queue_capacity(1).build().unwrap(), open_gate());
        let stuck = || -> Attempt {
            let gate = started.clone();
            Box::new(move || Err((run_until_cancelled(&gate), "cancelled").1))
        };
        let rival = started.clone();
        let mut jobs: Vec<Attempt> = vec![
            stuck(),
            Box::new(|| Err("down")),
            Box::new(|| panic!("broken")),
            Box::new(move || Ok((rival.wait_for_arrivals(1), 42).1)),
        ];
        jobs.extend((0..10).map(|_| stuck()));
        assert_eq!(block_on(pool.invoke_any(jobs, HOUR)).unwrap(), 42);
        assert_eq!((pool.stats().queued, pool.stats().waiters), (0, 0));
        terminate(&pool);
        // The winner's thread may have started one more.
        assert!(started.arrivals() <= 2);
    });
}

#[test]
fn invoke_any_gives_the_last_failure() {
    watchdog(|| {
        let pool = single(0).build().unwrap();
        // Each is submitted when the last has freed its slot, and one thread publishes them in turn.
        let jobs: [Attempt; 2] = [Box::new(|| Err("first")), Box::new(|| Err("last"))];
        let error = block_on(pool.invoke_any(jobs, HOUR)).unwrap_err();
        assert!(matches!(error, InvokeAnyError::Failed("last")));
        assert_eq!(error.to_string(), "no job succeeded: last");
        pool.shutdown();
        let error = block_on(pool.invoke_any([|| Ok::<_, &str>(1)], HOUR)).unwrap_err();
        assert_eq!(error.to_string(), r#"no job succeeded: pool "p" is shut down"#);
    });
}

#[test]
fn invoke_any_expires_at_its_time_limit() {
    watchdog(|| {
        let (pool, began) = (fixed(2), Instant::now());
        let stuck = || Err((run_until_cancelled(&open_gate()), "cancelled").1);
        let jobs: [Attempt; 2] = [Box::new(|| Err("down")), Box::new(stuck)];
        let error = block_on(pool.invoke_any(jobs, 5 * MS)).unwrap_err();
        assert!(began.elapsed() >= 5 * MS);
        assert!(matches!(error, InvokeAnyError::Join(error) if error.kind() == ErrorKind::Expired));
        terminate(&pool);
    });
}
