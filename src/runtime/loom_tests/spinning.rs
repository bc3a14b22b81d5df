//! Workers and handles that wait awake (invariants 5 and 6).

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use super::support::{
    Counter, Tally, advance, beside, block_on, finish, model, model_outcomes, run_one,
};
use crate::{Builder, ThreadPoolExecutor};

/// A pool whose worker spins after each job. The jobs that teach it to are not explored.
fn spinning(builder: Builder) -> ThreadPoolExecutor {
    loom::stop_exploring();
    let pool = builder.build().unwrap();
    (0..3).for_each(|_| run_one(&pool).unwrap());
    loom::explore();
    pool
}

struct Wakes(Counter);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.add();
    }
}

#[test]
fn submit_reaches_a_worker_that_is_spinning_or_has_just_stopped() {
    model(3, || {
        let pool = spinning(Builder::cached(1));
        assert_eq!([run_one(&pool), run_one(&pool)], [Ok(()); 2]);
        assert_eq!(finish(&pool).completed, 5);
    });
}

#[test]
fn shutdown_and_a_submitter_race_for_a_spinning_worker() {
    model_outcomes(2, &[Ok(()), Err(crate::ErrorKind::ShutDown)], || {
        let pool = spinning(Builder::single());
        let submitter = beside(&pool, run_one);
        finish(&pool);
        submitter.join().unwrap()
    });
}

#[test]
fn a_handle_that_waits_awake_has_its_result_or_wakes_its_task() {
    model_outcomes(3, &[true, false], || {
        let (pool, tally, wakes) =
            (spinning(Builder::single()), Tally::default(), Counter::default());
        let (mut job, waker) =
            (pool.submit(tally.job()), Waker::from(Arc::new(Wakes(wakes.clone()))));
        let is_ready = Pin::new(&mut job).poll(&mut Context::from_waker(&waker)).is_ready();
        if !is_ready {
            assert_eq!(wakes.get(), 1);
            // Past the time for which it stays runnable, it must leave its waker instead.
            advance(&pool, Duration::from_millis(1));
            block_on(job).unwrap();
        }
        assert_eq!(pool.stats().completed, 4);
        tally.assert_settled(true);
        finish(&pool);
        is_ready
    });
}
