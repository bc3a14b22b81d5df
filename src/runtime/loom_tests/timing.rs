//! The timer thread.

use super::support::{
    MINUTE, Tally, advance, beside, block_on, build, finish, model, model_outcomes, occupy,
    poll_once,
};
use crate::Builder;
use crate::ErrorKind::{Aborted, Expired};

#[test]
fn an_earlier_delay_reaches_a_timer_that_is_falling_asleep() {
    model(2, || {
        let (pool, tally) = (build(Builder::single()), Tally::default());
        let later = pool.job().delay(MINUTE * 9).submit(|| ());
        let sooner = pool.job().delay(MINUTE).submit(tally.job());
        advance(&pool, MINUTE);
        assert_eq!(tally.join(sooner), Ok(()));
        assert!(!later.is_finished());
        later.abort();
        finish(&pool);
    });
}

#[test]
fn a_delay_races_the_retirement_of_the_timer() {
    model(2, || {
        let (pool, tally) = (build(Builder::single().keep_alive(MINUTE)), Tally::default());
        pool.job().delay(MINUTE).submit(|| ()).abort();
        advance(&pool, MINUTE);
        let job = pool.job().delay(MINUTE).submit(tally.job());
        advance(&pool, MINUTE);
        assert_eq!(tally.join(job), Ok(()));
        finish(&pool);
    });
}

#[test]
fn a_deadline_races_the_start() {
    model_outcomes(2, &[Ok(()), Err(Expired)], || {
        let (pool, tally) = (build(Builder::single()), Tally::default());
        let job = pool.job().max_queue_wait(MINUTE).submit(tally.job());
        // A step under the lock, at which loom lets the worker go first.
        assert_eq!(pool.stats().expired, 0);
        advance(&pool, MINUTE);
        let outcome = tally.join(job);
        assert_eq!(finish(&pool).expired, u64::from(outcome.is_err()));
        outcome
    });
}

#[test]
fn a_deadline_races_an_abort_behind_a_busy_worker() {
    model_outcomes(2, &[Err(Aborted), Err(Expired)], || {
        let (pool, tally) = (build(Builder::single()), Tally::default());
        let release = occupy(&pool);
        let job = pool.job().max_queue_wait(MINUTE).submit(tally.job());
        advance(&pool, MINUTE);
        job.abort();
        let outcome = tally.join(job);
        release();
        finish(&pool);
        outcome
    });
}

#[test]
fn a_job_that_falls_due_during_shutdown_still_runs() {
    model(3, || {
        let pool = build(Builder::single().keep_delayed_at_shutdown(MINUTE));
        let tally = Tally::default();
        drop(pool.job().delay(MINUTE).submit(tally.job()));
        advance(&pool, MINUTE);
        assert_eq!(finish(&pool).completed, 1);
        tally.assert_settled(true);
    });
}

#[test]
fn a_timed_wait_races_termination() {
    model_outcomes(3, &[true, false], || {
        let pool = build(Builder::single());
        let mut wait = Box::pin(pool.await_termination(MINUTE));
        assert!(poll_once(&mut wait).is_pending());
        let other = beside(&pool, |pool| {
            advance(pool, MINUTE);
            pool.shutdown();
        });
        let terminated = block_on(wait);
        other.join().unwrap();
        finish(&pool);
        terminated
    });
}
