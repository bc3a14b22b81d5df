//! Lanes, keys, and pools that shut down together.

use std::time::Duration;

use super::support::{Counter, Tally, block_on, build, finish, model, model_outcomes};
use crate::ErrorKind::Aborted;
use crate::{Builder, shutdown_together};

#[test]
fn a_lane_terminates_only_once_its_workers_have_published() {
    model(2, || {
        let pool = build(Builder::fixed(2));
        let lane = pool.lane("lane").build().unwrap();
        let jobs = [lane.submit(|| ()), lane.submit(|| ())];
        lane.shutdown();
        assert!(lane.blocking_await_termination(Duration::MAX).unwrap());
        assert!(jobs.iter().all(|job| job.is_finished()));
        finish(&pool);
    });
}

#[test]
fn a_lanes_shutdown_races_its_last_job_and_the_pool_terminates_after_it() {
    model(3, || {
        let ends = Counter::default();
        let (of_pool, of_lane) = (ends.clone(), ends.clone());
        let pool = build(Builder::single().on_termination(move || _ = of_pool.add()));
        let lane = pool.lane("lane").on_termination(move || _ = of_lane.add()).build().unwrap();
        let job = lane.submit(|| ());
        lane.shutdown();
        assert!(lane.blocking_await_termination(Duration::MAX).unwrap());
        assert_eq!((job.is_finished(), ends.get()), (true, 1));
        finish(&pool);
        assert_eq!(ends.get(), 2);
    });
}

#[test]
fn a_capped_key_hands_over_to_its_next_job_in_order() {
    model(2, || {
        let (pool, steps) = (build(Builder::fixed(2).max_running_per_key(1)), Counter::default());
        let jobs = [(); 2].map(|()| {
            let steps = steps.clone();
            pool.job().key("account").submit(move || {
                let start = steps.add();
                loom::thread::yield_now();
                [start, steps.add()]
            })
        });
        assert_eq!(jobs.map(|job| job.blocking_join().unwrap()), [[0, 1], [2, 3]]);
        assert_eq!(finish(&pool).keys, 0);
    });
}

#[test]
fn aborting_a_capped_keys_job_as_it_starts_lets_the_next_go() {
    model_outcomes(3, &[Ok(()), Err(Aborted)], || {
        let (pool, tally) = (build(Builder::single().max_running_per_key(1)), Tally::default());
        let first = pool.job().key("account").submit(tally.job());
        let second = pool.job().key("account").submit(|| ());
        first.abort();
        second.blocking_join().unwrap();
        let outcome = tally.join(first);
        finish(&pool);
        outcome
    });
}

#[test]
fn a_capped_keys_next_job_gets_a_worker_after_one_that_ran_inline() {
    model(1, || {
        let pool = build(Builder::fixed(2).max_running_per_key(1));
        let inner = pool.clone();
        let outer = pool.submit(move || {
            let (done, second_is_done) = loom::sync::mpsc::channel();
            let first = inner.job().key("account").submit(|| ());
            inner.job().key("account").execute(move || done.send(()).unwrap()).unwrap();
            first.blocking_join().unwrap();
            // Not a join, so only the other worker can end this wait.
            second_is_done.recv().unwrap();
        });
        outer.blocking_join().unwrap();
        assert_eq!(finish(&pool).completed, 3);
    });
}

#[test]
fn pools_that_shut_down_together_lose_no_job_that_they_pass_back_and_forth() {
    model(2, || {
        let (first, second) = (build(Builder::single()), build(Builder::single()));
        let (there, back, tally) = (second.clone(), first.clone(), Tally::default());
        let last = tally.job();
        let hop = move || back.execute(|| drop(last())).unwrap();
        first.execute(move || there.execute(hop).unwrap()).unwrap();
        let report = block_on(shutdown_together([&first, &second], Duration::MAX, Duration::MAX));
        assert!(report.drained && report.terminated);
        tally.assert_settled(true);
        assert_eq!([finish(&first).completed, finish(&second).completed], [2, 1]);
    });
}
