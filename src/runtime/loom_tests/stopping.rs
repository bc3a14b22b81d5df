//! Shutdown, termination and joining.

use std::time::Duration;

use loom::sync::mpsc;

use super::support::{
    Counter, Tally, beside, block_on, build, finish, model, model_outcomes, run_one,
};
use crate::ErrorKind::ShutDown;
use crate::{Builder, CancellationToken};

#[test]
fn submit_races_shutdown() {
    model_outcomes(3, &[Ok(()), Err(ShutDown)], || {
        let pool = build(Builder::single());
        let submitter = beside(&pool, run_one);
        let completed = finish(&pool).completed;
        let outcome = submitter.join().unwrap();
        assert_eq!(completed, u64::from(outcome.is_ok()), "termination waits for accepted jobs");
        outcome
    });
}

#[test]
fn submit_races_shutdown_now() {
    // Run, refused, or handed back from behind the first job.
    model_outcomes(2, &[(Ok(()), 0), (Err(ShutDown), 0), (Err(ShutDown), 1)], || {
        let pool = build(Builder::single());
        pool.execute(|| ()).unwrap();
        let stopper = beside(&pool, |pool| pool.shutdown_now().len());
        let outcome = (run_one(&pool), stopper.join().unwrap());
        finish(&pool);
        outcome
    });
}

#[test]
fn shutdown_now_reaches_the_token_of_a_job_that_is_starting() {
    model(3, || {
        let pool = build(Builder::single());
        let job = pool.submit(|| CancellationToken::current().sleep(Duration::MAX));
        assert!(pool.shutdown_now().is_empty());
        assert!(!job.blocking_join().unwrap());
        finish(&pool);
    });
}

#[test]
fn termination_comes_once_and_after_the_jobs_and_the_stop_hooks() {
    model(3, || {
        let (stops, terminations) = (Counter::default(), Counter::default());
        let (stopped, terminated) = (stops.clone(), terminations.clone());
        let builder = Builder::single().on_thread_stop(move |_| _ = stopped.add());
        let pool = build(builder.on_termination(move || _ = terminated.add()));
        let job = pool.submit(|| ());
        let stopper = beside(&pool, |pool| pool.shutdown());
        assert!(block_on(pool.await_termination(Duration::MAX)));
        assert_eq!((job.is_finished(), stops.get(), terminations.get()), (true, 1, 1));
        stopper.join().unwrap();
        finish(&pool);
        assert_eq!(terminations.get(), 1);
    });
}

#[test]
fn blocking_termination_joins_retired_threads_too() {
    model(2, || {
        let (started, ended) = (Counter::default(), Counter::default());
        let (starts, ends) = (started.clone(), ended.clone());
        let builder = Builder::cached(1).keep_alive(Duration::ZERO);
        let pool = build(builder.thread_spawner(move |worker| {
            starts.add();
            let ends = ends.clone();
            Ok(loom::thread::spawn(move || {
                worker.run();
                loom::thread::yield_now();
                ends.add();
            }))
        }));
        assert_eq!([run_one(&pool), run_one(&pool)], [Ok(()); 2]);
        finish(&pool);
        assert_eq!((started.get(), ended.get()), (2, 2));
    });
}

#[test]
fn the_last_handle_is_dropped_by_a_job_or_by_its_submitter() {
    model(3, || {
        let (sender, terminated) = mpsc::channel();
        let pool = build(Builder::single().on_termination(move || sender.send(()).unwrap()));
        let (inner, tally) = (pool.clone(), Tally::default());
        pool.execute(move || drop(inner)).unwrap();
        drop(pool.submit(tally.job()));
        drop(pool);
        terminated.recv().unwrap();
        tally.assert_settled(true);
    });
}

#[test]
fn a_wait_guard_races_the_last_job() {
    model(3, || {
        let (pool, tally) = (build(Builder::single()), Tally::default());
        drop(pool.submit(tally.job()));
        drop(pool.wait_on_drop(Duration::MAX));
        tally.assert_settled(true);
        finish(&pool);
    });
}
