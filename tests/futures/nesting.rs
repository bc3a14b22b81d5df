//! Futures and jobs of one pool that wait for each other, on one thread.

use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use offlane::{Builder, ThreadPoolExecutor};

use crate::fixtures::{Remote, close, single, yield_once};
use crate::support::{Counter, wait_until, watchdog, watchdog_async};

#[test]
fn futures_that_fill_the_pool_can_use_its_jobs() {
    watchdog_async(async {
        let pool = Builder::single().queue_capacity(1).max_futures(50).build().unwrap();
        let spawn = |number: usize| {
            let inner = pool.clone();
            pool.job().wait_for_room().spawn(async move {
                #[cfg(feature = "fs")]
                assert!(inner.fs().metadata(".").await.unwrap().is_dir());
                let ones = inner.iter(0..3).count().await;
                inner.submit_wait(move || number + ones).await.unwrap()
            })
        };
        let numbers = futures::future::try_join_all((0..200).map(spawn)).await.unwrap();
        assert!(numbers.into_iter().eq(3..203));
        close(&pool);
    });
}

#[test]
fn a_future_awaits_futures_and_streams_of_its_own_pool() {
    fn depth(pool: ThreadPoolExecutor, left: usize) -> BoxFuture<'static, usize> {
        async move {
            match left {
                0 => pool.stream(stream::iter(0..100)).count().await,
                _ => 1 + pool.spawn(depth(pool.clone(), left - 1)).await.unwrap(),
            }
        }
        .boxed()
    }
    watchdog(|| {
        let pool = single();
        assert_eq!(pool.spawn(depth(pool.clone(), 5000)).blocking_join().unwrap(), 5100);
    });
}

#[test]
fn a_job_joins_a_future_that_waits_for_the_outside() {
    watchdog(|| {
        let (pool, remote) = (single(), Remote::default());
        let (inner, waits) = (pool.clone(), remote.future());
        let future = async { (yield_once().await, waits.await, 42).2 };
        let outer = pool.submit(move || inner.spawn(future).blocking_join());
        wait_until("it is polled", || remote.polls.get() == 1);
        remote.finish();
        assert_eq!(outer.blocking_join().unwrap().unwrap(), 42);
        close(&pool);
    });
}

#[test]
fn a_job_that_joins_a_future_runs_what_that_awaits_and_nothing_else() {
    watchdog(|| {
        let (pool, others) = (single(), Counter::new());
        let (inner, lane) = (pool.clone(), pool.lane("inner").build().unwrap());
        let (other, seen) = (others.job(), others.clone());
        let outer = pool.submit(move || {
            inner.execute(other).unwrap();
            let earlier = inner.submit(|| 1);
            let nested = inner.spawn(lane.submit_wait(|| 2));
            let many = futures::future::try_join_all((0..100).map(|_| inner.submit(|| 1)));
            let items = inner.stream(stream::iter(0..30));
            let future = inner.spawn(async move {
                #[cfg(feature = "fs")]
                lane.fs().metadata(".").await.unwrap();
                let sum = earlier.await.unwrap() + nested.await.unwrap().unwrap();
                sum + many.await.unwrap().len() + items.count().await
            });
            (future.blocking_join().unwrap(), seen.get())
        });
        assert_eq!(outer.blocking_join().unwrap(), (133, 0));
        close(&pool);
    });
}

#[test]
fn a_poll_joins_a_job_that_blocks_on_tokio() {
    watchdog_async(async {
        let pool = single();
        let (inner, (sender, mut receiver)) =
            (pool.clone(), tokio::sync::mpsc::unbounded_channel());
        (0..1000).for_each(|number| sender.send(number).unwrap());
        drop(sender);
        let job = move || {
            let first = receiver.blocking_recv();
            let rest =
                futures::executor::block_on_stream(stream::poll_fn(|cx| receiver.poll_recv(cx)));
            (first, rest.count())
        };
        let outer = pool.spawn(async move { inner.submit(job).blocking_join() });
        assert_eq!(outer.await.unwrap().unwrap(), (Some(0), 999));
    });
}

#[test]
fn a_long_chain_of_futures_that_abort_each_other_needs_little_stack() {
    watchdog(|| {
        let pool = Builder::single().queue_capacity(10_000).build().unwrap();
        let mut head = pool.spawn(std::future::pending::<()>()).abort_on_drop();
        for _ in 1..10_000 {
            head = pool.spawn(head.map(drop)).abort_on_drop();
        }
        crate::fixtures::wait_for_suspended(&pool, 10_000);
        drop(head);
        assert_eq!(close(&pool).aborted, 10_000);
    });
}

#[test]
fn a_job_may_join_a_future_that_awaits_a_set_of_earlier_jobs() {
    watchdog(|| {
        let pool = single();
        let inner = pool.clone();
        let outer = pool.submit(move || {
            let set = offlane::JobSet::from_iter((0..200).map(|n| inner.submit(move || n)));
            inner.spawn(set.join_all()).blocking_join()
        });
        assert_eq!(outer.blocking_join().unwrap().unwrap().unwrap().len(), 200);
    });
}

#[test]
fn futures_that_are_always_due_share_a_pool_that_has_no_queue_with_those_who_wait() {
    watchdog_async(async {
        let pool = Builder::cached(1).build().unwrap();
        for group in [pool.clone(), pool.lane("lane").queue_capacity(0).build().unwrap()] {
            let polls = Counter::new();
            let restless = || group.job().wait_for_room().spawn(crate::fixtures::restless(&polls));
            let futures = [(); 3].map(|()| restless().abort_on_drop());
            assert_eq!(group.submit_wait(|| 1).await.unwrap(), 1);
            assert_eq!(group.reserve().await.unwrap().submit(|| 2).await.unwrap(), 2);
            let before = polls.get();
            wait_until("the futures go on", || polls.get() > before + 3);
            drop(futures);
        }
    });
}
