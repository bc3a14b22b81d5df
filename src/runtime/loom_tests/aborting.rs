//! Aborting a job while it changes hands (invariants 1, 2 and 7).

use std::time::Duration;

use super::support::{Outcome, Tally, build, finish, model_outcomes, occupy, outcome, run_one};
use crate::ErrorKind::{Aborted, Evicted, ShutDown};
use crate::{Builder, CancellationToken, JoinHandle, PendingJob, RejectionPolicy};

fn abort_beside<T>(job: &JoinHandle<T>) -> loom::thread::JoinHandle<()> {
    let remote = job.abort_handle();
    loom::thread::spawn(move || remote.abort())
}

/// Aborts a job, due after `delay`, while `action` has its `PendingJob`.
fn abort_pending(delay: Duration, action: impl FnOnce(PendingJob)) -> Outcome {
    let (sender, handed_over) = std::sync::mpsc::channel();
    let keep = RejectionPolicy::custom(move |_, _, pending| sender.send(pending).unwrap());
    let (pool, tally) = (build(Builder::single().rejection_policy(keep)), Tally::default());
    pool.shutdown();
    let job = pool.job().delay(delay).submit(tally.job());
    let aborter = abort_beside(&job);
    action(handed_over.try_recv().unwrap());
    aborter.join().unwrap();
    tally.join(job)
}

#[test]
fn abort_races_the_start() {
    model_outcomes(3, &[Ok(()), Err(Aborted)], || {
        let (pool, tally) = (build(Builder::cached(1)), Tally::default());
        let job = pool.submit(tally.job());
        job.abort();
        let outcome = tally.join(job);
        assert_eq!(run_one(&pool), Ok(()), "the slot is free either way");
        assert_eq!(finish(&pool).aborted, u64::from(outcome.is_err()));
        outcome
    });
}

#[test]
fn two_aborts_race_each_other_and_the_start() {
    model_outcomes(2, &[Ok(()), Err(Aborted)], || {
        let (pool, tally) = (build(Builder::single()), Tally::default());
        let job = pool.submit(tally.job());
        let aborter = abort_beside(&job);
        job.abort();
        let outcome = tally.join(job);
        aborter.join().unwrap();
        assert_eq!(finish(&pool).aborted, u64::from(outcome.is_err()));
        outcome
    });
}

#[test]
fn abort_races_a_sleep_on_the_token() {
    model_outcomes(3, &[Ok(()), Err(Aborted)], || {
        let pool = build(Builder::single());
        let job = pool.submit(|| CancellationToken::current().sleep(Duration::MAX));
        job.abort();
        let result = job.blocking_join().map(|slept| assert!(!slept));
        finish(&pool);
        outcome(result)
    });
}

#[test]
fn abort_races_shutdown_now_for_a_queued_job() {
    model_outcomes(3, &[0, 1], || {
        let (pool, tally) = (build(Builder::single()), Tally::default());
        let job = pool.job().delay(Duration::MAX).submit(tally.job());
        let aborter = abort_beside(&job);
        let pending = pool.shutdown_now();
        assert_eq!(tally.join(job), Err(Aborted), "without help from the pending job");
        aborter.join().unwrap();
        finish(&pool);
        pending.len()
    });
}

#[test]
fn abort_races_eviction() {
    model_outcomes(3, &[Err(Aborted), Err(Evicted)], || {
        let builder = Builder::single().queue_capacity(1);
        let pool = build(builder.rejection_policy(RejectionPolicy::DiscardOldest));
        let (release, tally) = (occupy(&pool), Tally::default());
        let oldest = pool.submit(tally.job());
        let aborter = abort_beside(&oldest);
        pool.execute(|| ()).unwrap();
        let outcome = tally.join(oldest);
        aborter.join().unwrap();
        release();
        assert_eq!(finish(&pool).completed, 2);
        outcome
    });
}

#[test]
fn abort_races_running_a_pending_job() {
    model_outcomes(3, &[Ok(()), Err(Aborted)], || abort_pending(Duration::ZERO, PendingJob::run));
}

#[test]
fn abort_races_dropping_a_pending_job() {
    model_outcomes(3, &[Err(ShutDown), Err(Aborted)], || abort_pending(Duration::ZERO, drop));
}

#[test]
fn abort_races_moving_a_pending_job_to_a_worker() {
    model_outcomes(2, &[Ok(()), Err(Aborted)], || {
        let backup = build(Builder::single());
        let outcome = abort_pending(Duration::ZERO, |job| job.submit_to(&backup).unwrap());
        finish(&backup);
        outcome
    });
}

#[test]
fn abort_follows_a_pending_job_into_a_queue_that_never_serves_it() {
    model_outcomes(3, &[Err(Aborted)], || {
        let backup = build(Builder::single());
        let outcome = abort_pending(Duration::MAX, |job| job.submit_to(&backup).unwrap());
        finish(&backup);
        outcome
    });
}

#[test]
fn abort_reaches_a_pending_job_that_another_pool_gives_back() {
    model_outcomes(3, &[Err(Aborted)], || {
        let (closed, mut given_back) = (build(Builder::single()), None);
        closed.shutdown();
        abort_pending(Duration::ZERO, |job| given_back = job.submit_to(&closed).err())
    });
}
