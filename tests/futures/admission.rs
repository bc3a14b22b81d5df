//! `max_futures`, the policies, shedding, and futures that leave the pool unpolled.

use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use futures::executor::{block_on, block_on_stream};
use futures::task::{Spawn, SpawnExt};
use futures::{FutureExt, stream};
use offlane::{Builder, ErrorKind, PendingJob, RejectionPolicy};

use crate::fixtures::{Remote, close, single, suspended, wait_for_suspended, yield_once};
use crate::support::{error_kind, occupy, wait_until, watchdog};

#[test]
fn max_futures_limits_futures_and_streams_and_no_other_job() {
    watchdog(|| {
        assert_eq!(single().stats().max_futures, 10_000);
        assert!(Builder::single().max_futures(0).build().is_err());
        let pool = Builder::single().name("cpu").max_futures(1).build().unwrap();
        let (remote, first) = suspended(&pool, pool.job());
        let error = pool.spawn(async {}).blocking_join().unwrap_err();
        assert!(error.is_overloaded());
        assert_eq!(
            error.to_string(),
            r#"pool "cpu" is full: 1 of 1 futures unfinished (max_futures)"#
        );
        let items = Vec::from_iter(block_on_stream(pool.stream(stream::iter([1]))));
        assert!(matches!(&items[..], [Err(error)] if error.kind() == ErrorKind::QueueFull));
        pool.submit(|| ()).blocking_join().unwrap();
        remote.finish();
        first.blocking_join().unwrap();
        pool.spawn(async {}).blocking_join().unwrap();
        assert_eq!(close(&pool).rejected, 2);
    });
}

#[test]
fn one_that_waits_for_room_starts_when_the_limit_rises_and_holds_no_closure_up() {
    watchdog(|| {
        let pool = Builder::single().max_futures(1).build().unwrap();
        let (remote, first) = suspended(&pool, pool.job());
        let second = pool.job().wait_for_room().spawn(async { 2 });
        pool.submit(|| ()).blocking_join().unwrap();
        block_on(pool.submit_wait(|| ())).unwrap();
        assert_eq!(pool.stats().waiters, 1);
        pool.reconfigure(|change| change.max_futures(2)).unwrap();
        assert_eq!((second.blocking_join().unwrap(), pool.stats().max_futures), (2, 2));
        remote.finish();
        first.blocking_join().unwrap();
        close(&pool);
    });
}

#[cfg(feature = "serde")]
#[test]
fn a_config_file_sets_the_limit() {
    let config: offlane::PoolConfig = toml::from_str("max_futures = 7").unwrap();
    assert_eq!(Builder::new().config(&config).build().unwrap().stats().max_futures, 7);
}

#[test]
fn one_that_has_been_polled_takes_no_place_and_is_neither_evicted_nor_expired() {
    watchdog(|| {
        let pool = Builder::single().queue_capacity(1);
        let pool = pool.rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let limit = Duration::from_millis(200);
        let (remote, handle) = suspended(&pool, pool.job().max_queue_wait(limit));
        let busy = occupy(&pool, 1);
        remote.finish();
        let unpolled = pool.spawn(async {});
        let last = pool.job().max_queue_wait(limit).spawn(async {});
        assert_eq!([unpolled, last].map(error_kind), [ErrorKind::Evicted, ErrorKind::Expired]);
        drop(busy);
        handle.blocking_join().unwrap();
    });
}

#[test]
fn caller_runs_refuses_it() {
    watchdog(|| {
        let pool =
            Builder::cached(1).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let (_busy, remote) = (occupy(&pool, 1), Remote::default());
        assert_eq!(error_kind(pool.spawn(remote.future())), ErrorKind::QueueFull);
        assert_eq!((remote.polls.get(), remote.drops.get()), (0, 1));
    });
}

#[test]
fn auto_shed_keeps_one_that_has_started_when_its_caller_leaves() {
    watchdog(|| {
        let pool = Builder::single().auto_shed(true).build().unwrap();
        let (remote, mut handle) = suspended(&pool, pool.job());
        let busy = occupy(&pool, 1);
        remote.finish();
        assert!(handle.poll_unpin(&mut Context::from_waker(Waker::noop())).is_pending());
        drop((handle, busy));
        assert_eq!((close(&pool).completed, remote.polls.get()), (2, 2));
    });
}

/// Has `shutdown_now` give back what `spawn` spawns.
fn given_back<T>(spawn: impl FnOnce(&offlane::ThreadPoolExecutor) -> T) -> (PendingJob, T) {
    let pool = single();
    let (_busy, handle) = (occupy(&pool, 1), spawn(&pool));
    (pool.shutdown_now().pop().unwrap(), handle)
}

#[test]
fn one_that_was_given_back_is_woken_in_its_new_pool() {
    watchdog(|| {
        let (remote, other) = (Remote::default(), single());
        let (pending, handle) = given_back(|pool| pool.spawn(remote.future()));
        pending.submit_to(&other).unwrap();
        wait_for_suspended(&other, 1);
        remote.finish();
        handle.blocking_join().unwrap();
        assert_eq!(close(&other).completed, 1);
    });
}

#[test]
fn running_one_that_was_given_back_blocks_until_it_ends_or_is_aborted() {
    watchdog(|| {
        for is_aborted in [false, true] {
            let remote = Remote::default();
            let (pending, handle) = given_back(|pool| {
                pool.spawn(yield_once().then({
                    let waits = remote.future();
                    |()| waits
                }))
            });
            let runner = thread::spawn(|| pending.run());
            wait_until("it is polled", || remote.polls.get() == 1);
            if is_aborted {
                handle.abort()
            } else {
                remote.finish()
            }
            runner.join().unwrap();
            assert!(handle.is_finished());
            assert_eq!((handle.blocking_join().is_err(), remote.drops.get()), (is_aborted, 1));
        }
    });
}

#[test]
fn shutdown_now_stops_one_that_a_job_is_running() {
    watchdog(|| {
        let (remote, host) = (Remote::default(), single());
        let (pending, handle) = given_back(|pool| pool.spawn(remote.future()));
        host.execute(move || pending.run()).unwrap();
        wait_until("it is polled", || remote.polls.get() == 1);
        host.shutdown_now();
        assert_eq!(error_kind(handle), ErrorKind::ShutDown);
        close(&host);
    });
}

#[test]
fn a_handler_that_runs_its_job_does_not_block_on_a_stream_or_in_async_code() {
    watchdog(|| {
        let policy = RejectionPolicy::custom(|_, _, job| job.run());
        let pool = Builder::cached(1).rejection_policy(policy).build().unwrap();
        let _busy = occupy(&pool, 1);
        let last = block_on_stream(pool.stream(stream::repeat(0))).last().unwrap();
        assert_eq!(last.unwrap_err().kind(), ErrorKind::WouldDeadlock);
        #[cfg(feature = "tokio")]
        crate::support::runtime().block_on(async {
            pool.spawn(yield_once()).await.unwrap();
            let error = pool.spawn(tokio::time::sleep(crate::support::HOUR)).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::WouldDeadlock);
            assert!(error.to_string().contains("PendingJob::run"), "{error}");
        });
    });
}

#[test]
fn as_a_spawner_it_waits_for_room_and_fails_past_the_waiters_or_when_shut_down() {
    watchdog(|| {
        let pool = Builder::single().max_futures(1).max_waiters(1).build().unwrap();
        let (spawner, inner): (&dyn Spawn, _) = (&pool, pool.clone());
        let (remote, _first) = suspended(&pool, pool.job());
        let second = spawner.spawn_with_handle(async move { inner.is_current() }).unwrap();
        assert!(spawner.spawn(async {}).is_err() && spawner.status().is_ok());
        remote.finish();
        assert!(block_on(second));
        close(&pool);
        assert!(spawner.spawn(async {}).is_err() && spawner.status().is_err());
    });
}
