//! Submitting while workers fall asleep, wake and retire (invariants 5 and 6).

use std::time::Duration;

use loom::sync::mpsc;

use super::support::{
    MINUTE, advance, beside, build, finish, model, model_outcomes, occupy, run_one,
};
use crate::{Builder, ThreadPoolExecutor};

/// The first job ends only once the second has run, so they need a thread each.
fn run_jobs_that_need_each_other(pool: &ThreadPoolExecutor) {
    let (sender, receiver) = mpsc::channel();
    let first = pool.submit(move || receiver.recv().unwrap());
    pool.execute(move || sender.send(7).unwrap()).unwrap();
    assert_eq!(first.blocking_join().unwrap(), 7);
}

#[test]
fn submit_reaches_a_worker_that_is_falling_asleep() {
    model(3, || {
        let pool = build(Builder::single());
        pool.prestart_core_threads();
        assert_eq!([run_one(&pool), run_one(&pool)], [Ok(()); 2]);
        assert_eq!(finish(&pool).completed, 2);
    });
}

#[test]
fn two_submitters_share_one_worker() {
    model(2, || {
        let pool = build(Builder::single());
        let other = beside(&pool, run_one);
        assert_eq!([run_one(&pool), other.join().unwrap()], [Ok(()); 2]);
        assert_eq!(finish(&pool).largest_threads, 1);
    });
}

#[test]
fn submit_await_submit_is_never_refused_by_a_hand_off_pool() {
    model(3, || {
        let pool = build(Builder::cached(1));
        for completed in 1..=2 {
            assert_eq!(run_one(&pool), Ok(()));
            assert_eq!(pool.stats().completed, completed);
        }
        finish(&pool);
    });
}

#[test]
fn submit_races_the_keep_alive_of_the_only_worker() {
    model(2, || {
        let pool = build(Builder::cached(1).keep_alive(MINUTE));
        assert_eq!(run_one(&pool), Ok(()));
        advance(&pool, MINUTE);
        // The third job would meet any wake-up or idle count that the race left behind.
        assert_eq!([run_one(&pool), run_one(&pool)], [Ok(()); 2]);
        assert_eq!(finish(&pool).largest_threads, 1);
    });
}

#[test]
fn submit_races_a_worker_that_retires_at_once() {
    model(3, || {
        let pool = build(Builder::new().max_threads(1).keep_alive(Duration::ZERO));
        pool.execute(|| ()).unwrap();
        assert_eq!(run_one(&pool), Ok(()));
        assert_eq!(finish(&pool).completed, 2);
    });
}

#[test]
fn the_wake_chain_reaches_jobs_that_need_each_other() {
    model(2, || {
        let pool = build(Builder::fixed(2));
        pool.prestart_core_threads();
        run_jobs_that_need_each_other(&pool);
        assert_eq!(finish(&pool).completed, 2);
    });
}

#[test]
fn one_idle_worker_is_not_promised_to_two_jobs() {
    model(2, || {
        let pool = build(Builder::new().max_threads(2));
        assert_eq!(run_one(&pool), Ok(()));
        run_jobs_that_need_each_other(&pool);
        assert_eq!(finish(&pool).largest_threads, 2);
    });
}

#[test]
fn a_worker_above_a_lowered_max_passes_its_wake_up_on() {
    model(2, || {
        let pool = build(Builder::fixed(2));
        pool.prestart_core_threads();
        pool.reconfigure(|change| change.core_threads(1).max_threads(1)).unwrap();
        assert_eq!(run_one(&pool), Ok(()));
        finish(&pool);
    });
}

#[test]
fn a_nested_join_races_another_worker_for_the_job() {
    model_outcomes(2, &[true, false], || {
        let pool = build(Builder::fixed(2));
        // A worker that is free gets the job, so this one is just finishing.
        let (inner, release) = (pool.clone(), occupy(&pool));
        let here = || loom::thread::current().id();
        let outer = pool.submit(move || {
            let job = inner.submit(here);
            release();
            job.blocking_join().unwrap() == here()
        });
        let ran_inline = outer.blocking_join().unwrap();
        assert_eq!(finish(&pool).completed, 3);
        ran_inline
    });
}
