//! Jobs that take a credit while workers drain the queue, fall asleep or shut down.

use super::support::{Tally, beside, build, finish, model, model_outcomes, occupy, run_one};
use crate::{Builder, ErrorKind, ThreadPoolExecutor};

/// A pool whose one worker is held until the returned function is called, with credits out.
fn lending(capacity: usize) -> (ThreadPoolExecutor, impl FnOnce()) {
    let pool = build(Builder::single().queue_capacity(capacity));
    let release = occupy(&pool);
    (0..2).for_each(|_| pool.execute(|| ()).unwrap());
    assert!(pool.pool().read(|state, _| state.has_lent()));
    (pool, release)
}

#[test]
fn a_credit_is_taken_while_the_worker_falls_asleep() {
    model(2, || {
        let (pool, release) = lending(4);
        release();
        assert_eq!(run_one(&pool), Ok(()));
        assert_eq!(finish(&pool).completed, 4);
    });
}

#[test]
fn two_submitters_race_for_the_last_credit() {
    model(2, || {
        let (pool, release) = lending(3);
        let other = beside(&pool, |pool| pool.execute(|| ()).is_ok());
        assert_ne!(pool.execute(|| ()).is_ok(), other.join().unwrap());
        release();
        assert_eq!(finish(&pool).completed, 4);
    });
}

#[test]
fn a_credit_is_taken_while_the_pool_shuts_down() {
    model_outcomes(2, &[Ok(()), Err(ErrorKind::ShutDown)], || {
        let (pool, release) = lending(4);
        let (tally, other) = (Tally::default(), beside(&pool, ThreadPoolExecutor::shutdown));
        let handle = pool.submit(tally.job());
        other.join().unwrap();
        release();
        let outcome = tally.join(handle);
        finish(&pool);
        outcome
    });
}

#[test]
fn aborting_a_job_in_the_intake_frees_its_place_at_once() {
    model(2, || {
        let (pool, release) = lending(3);
        let tally = Tally::default();
        let handle = pool.submit(tally.job());
        handle.abort();
        assert_eq!(tally.join(handle), Err(ErrorKind::Aborted));
        pool.execute(|| ()).unwrap();
        release();
        assert_eq!(finish(&pool).completed, 4);
    });
}
