//! Batches, streams, series and invocations.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_core::Stream;

use super::support::{
    Counter, MINUTE, Outcome, Tally, advance, beside, block_on, build, finish, model,
    model_outcomes, occupy, outcome,
};
use crate::ErrorKind::{Aborted, ShutDown};
use crate::{Builder, JoinError, Schedule};

pub(super) struct Items(pub(super) std::ops::Range<u32>);

impl Stream for Items {
    type Item = u32;

    fn poll_next(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<u32>> {
        Poll::Ready(self.0.next())
    }
}

pub(super) fn read_all<T>(
    mut results: impl Stream<Item = Result<T, JoinError>> + Unpin,
) -> Vec<Outcome> {
    let mut next = || block_on(poll_fn(|cx| Pin::new(&mut results).poll_next(cx)));
    std::iter::from_fn(&mut next).map(outcome).collect()
}

#[test]
fn a_batch_and_its_helper_finish_without_an_abort() {
    model(2, || {
        let pool = build(Builder::fixed(2));
        assert_eq!(block_on(pool.map([1, 2], |n| n * 2)).unwrap(), [2, 4]);
        let stats = finish(&pool);
        assert_eq!(stats.completed, stats.submitted);
    });
}

#[test]
fn abort_races_a_batch_and_its_helper() {
    model_outcomes(2, &[Ok(()), Err(Aborted)], || {
        let (pool, tallies) = (build(Builder::fixed(2)), [Tally::default(), Tally::default()]);
        let batch = pool.map(tallies.iter().map(Tally::job), |job| job());
        batch.abort();
        let result = outcome(block_on(batch));
        finish(&pool);
        tallies.iter().for_each(|tally| tally.assert_settled(result.is_ok() || tally.has_run()));
        result
    });
}

#[test]
fn a_batch_that_shutdown_now_stops_is_rejected_only_if_no_item_ran() {
    model_outcomes(2, &[Ok(()), Err(ShutDown)], || {
        let (pool, runs) = (build(Builder::single()), Counter::default());
        let counter = runs.clone();
        let batch = pool.map([(); 2], move |()| counter.add());
        drop(pool.shutdown_now());
        let result = block_on(batch);
        assert!(runs.get() == 0 || !result.as_ref().is_err_and(JoinError::is_rejected));
        finish(&pool);
        outcome(result)
    });
}

#[test]
fn abort_or_shutdown_now_races_a_batch_that_gives_way() {
    for (aborts, error) in [(true, Aborted), (false, ShutDown)] {
        model_outcomes(2, &[Ok(()), Err(error)], move || {
            let pool = build(Builder::single());
            let inner = pool.clone();
            let batch = pool.map([true, false], move |is_first| {
                if is_first {
                    _ = inner.execute(|| ());
                    advance(&inner, MINUTE);
                }
            });
            if aborts {
                batch.abort()
            } else {
                drop(pool.shutdown_now())
            }
            let result = outcome(block_on(batch));
            finish(&pool);
            result
        });
    }
}

#[test]
fn a_run_in_the_line_races_its_next_tick_for_the_room() {
    model(2, || {
        let pool = build(Builder::cached(1));
        let held = pool.blocking_reserve().unwrap();
        let _waiter = pool.job().wait_for_room().submit(|| ());
        let mut series = pool.job().repeat(Schedule::fixed_delay(MINUTE), || ()).unwrap();
        advance(&pool, MINUTE);
        drop(held);
        while block_on(series.join_next()).unwrap().is_err() {}
        series.abort();
        finish(&pool);
    });
}

#[test]
fn a_stream_gets_each_item_through_a_hand_off() {
    for ordered in [true, false] {
        model(2, move || {
            let pool = build(Builder::cached(1));
            let mapped = pool.map_stream(Items(0..3), |n| n);
            assert_eq!(read_all(if ordered { mapped } else { mapped.unordered() }), [Ok(()); 3]);
            assert_eq!(finish(&pool).completed, 3);
        });
    }
}

#[test]
fn a_stream_that_is_not_polled_again_or_is_dropped_keeps_nobody_waiting() {
    for is_dropped in [true, false] {
        model(2, move || {
            let pool = build(Builder::cached(1));
            let (release, mut mapped) = (occupy(&pool), pool.map_stream(Items(0..2), |n| n));
            let polled = Pin::new(&mut mapped).poll_next(&mut Context::from_waker(Waker::noop()));
            assert!(polled.is_pending());
            release();
            let _kept = Some(mapped).filter(|_| !is_dropped);
            block_on(pool.submit_wait(|| ())).unwrap();
            assert_eq!((pool.stats().reserved, finish(&pool).waiters), (0, 0));
        });
    }
}

#[test]
fn invoke_any_races_its_winner_to_submit_the_loser() {
    model(2, || {
        let pool = build(Builder::single());
        let jobs = [1, 2].map(|n| move || Ok::<u32, ()>(n));
        assert_eq!(block_on(pool.invoke_any(jobs, Duration::MAX)).unwrap(), 1);
        finish(&pool);
    });
}

/// One whose next run waits in the queue, and one where it waits outside.
fn pools_for_a_series() -> [fn() -> Builder; 2] {
    [Builder::single, || Builder::cached(1)]
}

#[test]
fn abort_races_a_series_as_it_arranges_its_next_run() {
    for builder in pools_for_a_series() {
        model_outcomes(2, &[vec![], vec![Ok(())]], move || {
            let pool = build(builder());
            let series = pool.job().repeat(Schedule::fixed_delay(MINUTE), || ()).unwrap();
            let remote = series.abort_handle();
            remote.abort();
            let runs = read_all(series);
            assert!(remote.is_finished());
            finish(&pool);
            runs
        });
    }
}

#[test]
fn shutdown_races_a_series_as_it_arranges_its_next_run() {
    for builder in pools_for_a_series() {
        model(2, move || {
            let pool = build(builder());
            let series = pool.job().repeat(Schedule::fixed_delay(MINUTE), || ()).unwrap();
            pool.shutdown();
            assert_eq!(read_all(series), [Ok(()), Err(ShutDown)]);
            finish(&pool);
        });
    }
}

#[test]
fn shutdown_races_the_due_time_of_a_series_outside_the_queue() {
    model_outcomes(2, &[vec![Err(ShutDown)], vec![Ok(()), Err(ShutDown)]], || {
        let pool = build(Builder::cached(1));
        let series = pool.job().delay(MINUTE).repeat(Schedule::fixed_delay(MINUTE), || ()).unwrap();
        advance(&pool, MINUTE);
        pool.shutdown();
        let runs = read_all(series);
        finish(&pool);
        runs
    });
}

#[cfg(feature = "tower")]
#[test]
fn a_service_gets_the_room_that_an_idle_clone_was_told_of() {
    use tower_service::Service;

    model(2, || {
        let pool = build(Builder::cached(1));
        let (release, mut idle) = (occupy(&pool), crate::PoolService::new(&pool, |n: u32| n));
        let mut service = idle.clone();
        assert!(idle.poll_ready(&mut Context::from_waker(Waker::noop())).is_pending());
        release();
        block_on(poll_fn(|cx| service.poll_ready(cx))).unwrap();
        assert_eq!(block_on(service.call(7)).unwrap(), 7);
        assert_eq!(pool.stats().reserved, 0);
        finish(&pool);
    });
}

#[cfg(feature = "tower")]
#[test]
fn a_service_races_a_waiting_job_for_a_freed_slot() {
    use tower_service::Service;

    model(2, || {
        let pool = build(Builder::cached(1));
        let held = pool.blocking_reserve().unwrap();
        let mut service = crate::PoolService::new(&pool, |n: u32| n);
        let waiting = pool.job().wait_for_room().submit(|| ());
        let releaser = beside(&pool, |_| drop(held));
        block_on(poll_fn(|cx| service.poll_ready(cx))).unwrap();
        assert_eq!(block_on(service.call(7)).unwrap(), 7);
        waiting.blocking_join().unwrap();
        releaser.join().unwrap();
        assert_eq!(finish(&pool).completed, 2);
    });
}
