//! Jobs that wait in the line, and callers who leave.

use super::support::{Tally, beside, build, finish, model, model_outcomes, occupy, poll_once};
use crate::Builder;
use crate::ErrorKind::Aborted;

#[test]
fn abort_races_a_waiting_job_into_the_queue_and_onto_the_worker() {
    model_outcomes(3, &[Ok(()), Err(Aborted)], || {
        let (pool, tally) = (build(Builder::cached(1)), Tally::default());
        let release = occupy(&pool);
        let job = pool.job().wait_for_room().submit(tally.job());
        release();
        job.abort();
        let outcome = tally.join(job);
        assert_eq!(finish(&pool).aborted, u64::from(outcome.is_err()));
        outcome
    });
}

#[test]
fn an_abort_finds_a_waiting_job_that_has_just_moved_into_the_queue() {
    model_outcomes(2, &[Err(Aborted)], || {
        let (pool, tally) = (build(Builder::single().queue_capacity(1)), Tally::default());
        let (release, held) = (occupy(&pool), pool.blocking_reserve().unwrap());
        let job = pool.job().wait_for_room().submit(tally.job());
        let mover = loom::thread::spawn(|| drop(held));
        job.abort();
        // The worker is still taken, so only the abort can end this.
        let outcome = tally.join(job);
        mover.join().unwrap();
        release();
        finish(&pool);
        outcome
    });
}

#[test]
fn a_waiting_job_runs_whether_shutdown_or_its_slot_comes_first() {
    model(3, || {
        let (pool, tally) = (build(Builder::cached(1)), Tally::default());
        let release = occupy(&pool);
        let job = pool.job().wait_for_room().submit(tally.job());
        release();
        assert_eq!((finish(&pool).completed, tally.join(job)), (2, Ok(())));
    });
}

#[test]
fn abort_races_shutdown_for_a_job_in_the_line() {
    // The shutdown voids the permit, and the job takes its slot.
    model_outcomes(3, &[Err(Aborted), Ok(())], || {
        let (pool, tally) = (build(Builder::cached(1)), Tally::default());
        let _held = pool.blocking_reserve().unwrap();
        let job = pool.job().wait_for_room().submit(tally.job());
        let stopper = beside(&pool, |pool| pool.shutdown());
        job.abort();
        let outcome = tally.join(job);
        stopper.join().unwrap();
        assert_eq!(finish(&pool).submitted, 1);
        outcome
    });
}

#[test]
fn a_caller_who_leaves_races_the_start_and_the_end_of_the_job() {
    model_outcomes(3, &[(0, 1), (1, 0)], || {
        let (pool, tally) = (build(Builder::single().auto_shed(true)), Tally::default());
        let mut job = pool.job().bytes(1).submit(tally.job());
        drop(poll_once(&mut job));
        drop(job);
        let stats = finish(&pool);
        tally.assert_settled(stats.completed == 1);
        assert_eq!(stats.bytes, 0);
        (stats.completed, stats.aborted)
    });
}
