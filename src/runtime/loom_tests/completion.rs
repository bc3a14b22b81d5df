//! A job's end against what its handle does (invariant 1).

use std::panic::resume_unwind;
use std::task::Poll;

use super::support::{
    Counter, Tally, block_on, build, finish, model, model_outcomes, outcome, poll_once,
};
use crate::Builder;

#[test]
fn completion_races_the_first_poll() {
    model(3, || {
        let (pool, tally) = (build(Builder::single()), Tally::default());
        assert_eq!(outcome(block_on(pool.submit(tally.job()))), Ok(()));
        tally.assert_settled(true);
        finish(&pool);
    });
}

#[test]
fn completion_wakes_the_latest_waker() {
    model_outcomes(3, &[true, false], || {
        let pool = build(Builder::single());
        let mut job = pool.submit(|| 7);
        // The second poll brings the same waker, and `block_on` another.
        let early = (0..2).map(|_| poll_once(&mut job)).find(Poll::is_ready);
        let was_early = early.is_some();
        match early {
            Some(Poll::Ready(result)) => assert_eq!(result.unwrap(), 7),
            _ => assert_eq!(block_on(job).unwrap(), 7),
        }
        finish(&pool);
        was_early
    });
}

#[test]
fn completion_races_dropping_the_handle() {
    for polled in [false, true] {
        model(3, move || {
            let (pool, tally) = (build(Builder::single()), Tally::default());
            let mut job = pool.submit(tally.job());
            // It keeps the cell alive, so the result must go without the cell's help.
            let _remote = job.abort_handle();
            if polled {
                drop(poll_once(&mut job));
            }
            drop(job);
            assert_eq!(finish(&pool).completed, 1);
            tally.assert_settled(true);
        });
    }
}

#[test]
fn a_panic_that_races_dropping_the_handle_is_reported_once() {
    model(3, || {
        let reports = Counter::default();
        let reported = reports.clone();
        let pool = build(Builder::single().on_unawaited_panic(move |_| _ = reported.add()));
        drop(pool.submit(|| resume_unwind(Box::new("lost"))));
        assert_eq!((finish(&pool).panicked, reports.get()), (1, 1));
    });
}
