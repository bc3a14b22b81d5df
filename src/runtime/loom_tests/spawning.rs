//! Threads that fail to start.

use std::io;

use super::support::{Counter, beside, build, finish, model_outcomes, run_one};
use crate::ErrorKind::{ShutDown, SpawnFailed};
use crate::{Builder, ThreadPoolExecutor};

fn with_first_spawn_failing(builder: Builder) -> ThreadPoolExecutor {
    let calls = Counter::default();
    build(builder.thread_spawner(move |worker| match calls.add() {
        0 => Err(io::Error::other("no threads left")),
        _ => Ok(loom::thread::spawn(|| worker.run())),
    }))
}

/// How many of two jobs, submitted at once, fail for want of a thread.
fn failures_of_two(pool: &ThreadPoolExecutor) -> u64 {
    let other = beside(pool, run_one);
    let outcomes = [run_one(pool), other.join().unwrap()];
    let stats = finish(pool);
    let failures = outcomes.iter().filter(|&&outcome| outcome == Err(SpawnFailed)).count() as u64;
    assert_eq!((stats.spawn_failed, stats.completed), (failures, 2 - failures));
    assert_eq!(stats.thread_spawn_failures, 1);
    failures
}

#[test]
fn a_job_queued_behind_a_failing_spawn_is_not_stranded() {
    model_outcomes(3, &[1, 2], || failures_of_two(&with_first_spawn_failing(Builder::single())));
}

#[test]
fn a_thread_that_starts_takes_over_from_one_that_fails() {
    model_outcomes(2, &[0, 1], || failures_of_two(&with_first_spawn_failing(Builder::fixed(2))));
}

#[test]
fn a_failing_spawn_races_shutdown() {
    model_outcomes(3, &[Err(SpawnFailed), Err(ShutDown)], || {
        let pool = with_first_spawn_failing(Builder::single());
        let submitter = beside(&pool, run_one);
        finish(&pool);
        submitter.join().unwrap()
    });
}

#[test]
fn a_thread_that_drops_its_worker_races_the_spawn_call() {
    model_outcomes(3, &[Err(SpawnFailed)], || {
        let builder = Builder::single();
        let pool = build(builder.thread_spawner(|worker| Ok(loom::thread::spawn(|| drop(worker)))));
        let outcome = run_one(&pool);
        assert_eq!(finish(&pool).thread_spawn_failures, 1);
        outcome
    });
}

#[test]
fn a_spawner_that_reports_failure_races_the_thread_that_it_started() {
    model_outcomes(3, &[Ok(()), Err(SpawnFailed)], || {
        let pool = build(Builder::single().thread_spawner(|worker| {
            loom::thread::spawn(|| worker.run());
            Err(io::Error::other("could not set its priority"))
        }));
        let outcome = run_one(&pool);
        assert_eq!(finish(&pool).thread_spawn_failures, u64::from(outcome.is_err()));
        outcome
    });
}
