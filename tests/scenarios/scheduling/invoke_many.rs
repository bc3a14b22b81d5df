//! `invoke_all` and `invoke_any` with far more jobs than one poll should handle.

use std::time::Duration;

use futures::executor::block_on;
use offlane::{Builder, ThreadPoolExecutor};

use super::poll_once;
use crate::support::{Counter, HOUR, occupy, terminate, wait_until, watchdog, watchdog_async};

const JOBS: usize = 300_000;

fn unbounded() -> ThreadPoolExecutor {
    Builder::single().unbounded_queue().build().unwrap()
}

#[test]
fn one_poll_submits_a_few_jobs_and_many_polls_a_bounded_number() {
    watchdog(|| {
        let pool = unbounded();
        let _busy = occupy(&pool, 1);
        let mut all = Box::pin(pool.invoke_all((0..JOBS).map(|_| || ()), HOUR));
        assert!(poll_once(&mut all).is_pending());
        assert_eq!(pool.stats().queued, 128);
        (0..100).for_each(|_| assert!(poll_once(&mut all).is_pending()));
        assert_eq!(pool.stats().queued, 1 + 4096);
    });
}

#[test]
fn delayed_jobs_are_not_held_back() {
    watchdog(|| {
        let pool = unbounded();
        let mut all = Box::pin(pool.job().delay(HOUR).invoke_all((0..5000).map(|_| || ()), HOUR));
        (0..100).for_each(|_| assert!(poll_once(&mut all).is_pending()));
        assert_eq!(pool.stats().delayed, 5000);
    });
}

#[test]
fn other_tasks_run_while_every_job_is_refused_at_once() {
    watchdog_async(async {
        let (pool, turns) = (unbounded(), Counter::new());
        pool.shutdown();
        let mut all = Box::pin(pool.invoke_all((0..12_800).map(|_| || ()), HOUR));
        let counted = std::future::poll_fn(|cx| (turns.bump(), all.as_mut().poll(cx)).1);
        assert!(counted.await.iter().all(Result::is_err));
        assert!(turns.get() >= 100, "{} polls", turns.get());
    });
}

#[test]
fn every_result_comes_past_the_bound() {
    watchdog(|| {
        let results = block_on(unbounded().invoke_all((0..10_000).map(|n| move || n), HOUR));
        assert!(results.into_iter().map(Result::unwrap).eq(0..10_000));
    });
}

#[test]
fn no_job_starts_after_a_success_though_nobody_polls() {
    watchdog(|| {
        let (pool, runs) = (unbounded(), Counter::new());
        let busy = occupy(&pool, 1);
        let jobs = (0..JOBS)
            .map(|_| runs.clone())
            .map(|runs| move || if runs.bump() == 200 { Ok("found") } else { Err("not here") });
        let mut any = Box::pin(pool.invoke_any(jobs, Duration::MAX));
        (0..100).for_each(|_| assert!(poll_once(&mut any).is_pending()));
        drop(busy);
        wait_until("the pool is idle", || pool.stats().running + pool.stats().queued == 0);
        assert_eq!(block_on(any).unwrap(), "found");
        assert_eq!((runs.get(), terminate(&pool).submitted), (201, 1 + 1 + 4096));
    });
}
