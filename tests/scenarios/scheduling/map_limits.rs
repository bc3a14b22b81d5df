//! A batch is counted, limited and slowed by failures as plain jobs are.

use std::thread;
use std::time::Instant;

use offlane::Builder;

use super::{MS, fixed};
use crate::support::{Counter, Gate, terminate, wait_until, watchdog};

#[test]
fn batches_that_succeed_abort_nothing() {
    watchdog(|| {
        let pool = fixed(4);
        for _ in 0..2000 {
            assert_eq!(pool.map(0..8, |n| n).blocking_join().unwrap().len(), 8);
        }
        let stats = terminate(&pool);
        assert_eq!((stats.aborted, stats.completed), (0, stats.submitted));
    });
}

#[test]
fn a_helper_that_is_about_to_start_when_the_batch_succeeds_is_not_aborted() {
    watchdog(|| {
        // The helper has left the queue, and waits in the context hook until every item has run.
        let (jobs, helper, ran) = (Counter::new(), Gate::new(), Counter::new());
        let held = helper.clone();
        let builder = Builder::fixed(2).propagate_context(
            move || jobs.bump(),
            move |&number, job| {
                (number == 1).then(|| held.wait());
                job();
            },
        );
        let (pool, arrived, counter) = (builder.build().unwrap(), helper.clone(), ran.clone());
        let batch = pool.map(0..2, move |_| (arrived.wait_for_arrivals(1), counter.bump()));
        wait_until("the first runner is done", || pool.stats().completed == 1);
        helper.open();
        batch.blocking_join().unwrap();
        let stats = terminate(&pool);
        assert_eq!((ran.get(), stats.aborted, stats.completed), (2, 0, 2));
    });
}

#[test]
fn helpers_that_fail_to_start_are_offered_ever_more_rarely() {
    watchdog(|| {
        let turns = Counter::new();
        let builder = Builder::fixed(2).before_job(move |_| assert_eq!(turns.bump(), 0, "broken"));
        let (pool, began) = (builder.build().unwrap(), Instant::now());
        assert_eq!(pool.map(0..200, |_| thread::sleep(MS)).blocking_join().unwrap().len(), 200);
        let (elapsed, failures) = (began.elapsed(), terminate(&pool).panicked);
        let doublings = u64::from(elapsed.as_millis().ilog2()) + 2 + elapsed.as_secs();
        assert!((1..=doublings).contains(&failures), "{failures} in {elapsed:?}");
    });
}
