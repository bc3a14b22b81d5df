//! Each wake-up is followed by a poll, and no more polls come than that needs.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures::channel::{mpsc, oneshot};
use futures::{SinkExt, StreamExt};
use offlane::{Builder, ErrorKind};

use crate::fixtures::{Remote, close, single, suspended, wait_for_suspended};
use crate::support::{Gate, OnDrop, error_kind, occupy, wait_until, watchdog};

#[test]
fn a_future_holds_a_thread_only_during_a_poll() {
    watchdog(|| {
        let pool = single();
        let (remote, handle) = suspended(&pool, pool.job());
        pool.submit(|| ()).blocking_join().unwrap();
        assert_eq!(remote.polls.get(), 1);
        remote.finish();
        handle.blocking_join().unwrap();
        assert_eq!((remote.polls.get(), remote.drops.get(), close(&pool).completed), (2, 1, 2));
    });
}

#[test]
fn many_wake_ups_give_one_poll() {
    watchdog(|| {
        let pool = single();
        let (remote, _handle) = suspended(&pool, pool.job());
        let busy = occupy(&pool, 1);
        (0..1000).for_each(|_| remote.waker().wake());
        drop(busy);
        wait_for_suspended(&pool, 1);
        assert_eq!(remote.polls.get(), 2);
    });
}

#[test]
fn wake_ups_during_a_poll_give_one_more_though_threads_are_free() {
    watchdog(|| {
        let (pool, remote, gate) =
            (Builder::fixed(4).build().unwrap(), Remote::default(), Gate::new());
        let in_poll = gate.clone();
        let _handle = pool.spawn(remote.future_calling(move || in_poll.wait()));
        gate.wait_for_arrivals(1);
        (0..1000).for_each(|_| remote.waker().wake());
        assert_eq!((pool.stats().running, remote.polls.get()), (1, 1));
        gate.open();
        wait_for_suspended(&pool, 1);
        assert_eq!(remote.polls.get(), 2);
    });
}

#[test]
fn a_wake_up_is_not_refused_by_a_full_or_shut_down_pool() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        let (remote, handle) = suspended(&pool, pool.job());
        let busy = occupy(&pool, 1);
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        pool.shutdown();
        remote.finish();
        drop(busy);
        handle.blocking_join().unwrap();
        close(&pool);
    });
}

#[test]
fn a_wake_up_starts_a_thread_if_all_have_retired() {
    watchdog(|| {
        let pool = Builder::cached(1).keep_alive(Duration::from_millis(1)).build().unwrap();
        let (remote, handle) = suspended(&pool, pool.job());
        wait_until("the thread retires", || pool.stats().threads == 0);
        remote.finish();
        handle.blocking_join().unwrap();
    });
}

#[test]
fn a_destructor_may_wake_its_own_future_and_others() {
    watchdog(|| {
        for is_aborted in [false, true] {
            let (pool, own) = (single(), Remote::default());
            let (other, other_handle) = suspended(&pool, pool.job());
            let (waits, in_drop) = (own.future(), own.clone());
            let wakes = OnDrop::new(move || (in_drop.waker().wake(), other.finish()).1);
            let handle = pool.spawn(async move { (wakes, waits.await).1 });
            wait_for_suspended(&pool, 2);
            if is_aborted {
                handle.abort()
            } else {
                own.finish()
            }
            assert_eq!(handle.blocking_join().is_err(), is_aborted);
            other_handle.blocking_join().unwrap();
            close(&pool);
            assert_eq!(own.polls.get(), if is_aborted { 1 } else { 2 });
        }
    });
}

#[test]
fn a_waker_that_outlives_its_future_keeps_neither_the_output_nor_the_pool() {
    watchdog(|| {
        let (of_pool, output) = (Arc::new(()), Arc::new(()));
        let (in_hook, in_future) = (Arc::clone(&of_pool), Arc::clone(&output));
        let pool = Builder::single().on_unawaited_panic(move |_| _ = &in_hook).build().unwrap();
        let remote = Remote::default();
        let waits = remote.future();
        drop(pool.spawn(async move { (waits.await, in_future) }));
        remote.finish();
        close(&pool);
        drop(pool);
        assert_eq!((Arc::strong_count(&of_pool), Arc::strong_count(&output)), (1, 1));
        remote.waker().wake();
    });
}

#[test]
fn no_wake_up_is_lost_among_threads_and_futures() {
    watchdog(|| {
        let pool = Builder::fixed(3).build().unwrap();
        let (mut first, mut last) = mpsc::channel::<u32>(0);
        for _ in 0..8 {
            let (sender, receiver) = mpsc::channel(0);
            pool.spawn(std::mem::replace(&mut last, receiver).map(|n| Ok(n + 1)).forward(sender));
        }
        let feed = async move { first.send_all(&mut futures::stream::iter(0..5000).map(Ok)).await };
        let feeder = thread::spawn(|| futures::executor::block_on(feed));
        assert!(futures::executor::block_on_stream(last).eq(8..5008));
        feeder.join().unwrap().unwrap();
        close(&pool);
    });
}

#[test]
fn a_large_future_with_a_large_output_fits_a_small_stack() {
    watchdog(|| {
        let pool = Builder::single().stack_size(256 << 10).build().unwrap();
        let (sender, receiver) = oneshot::channel::<usize>();
        let table = [7_u8; 300 << 10];
        let handle = pool.spawn(async move { [(receiver.await.unwrap(), &table).1[9]; 8 << 10] });
        sender.send(0).unwrap();
        assert_eq!(handle.blocking_join().unwrap(), [7; 8 << 10]);
    });
}
