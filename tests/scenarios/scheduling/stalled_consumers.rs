//! No room is held by a stream or an invocation that nobody polls (invariant 11).

use futures::executor::block_on;
use futures::{StreamExt, future, stream};
use offlane::{Builder, ThreadPoolExecutor};

use super::poll_once;
use crate::support::{Gate, HOUR, occupy, terminate, watchdog, watchdog_async};

fn small_pools() -> [ThreadPoolExecutor; 3] {
    [Builder::cached(1), Builder::single().queue_capacity(1), Builder::fixed(2).queue_capacity(4)]
        .map(|builder| builder.build().unwrap())
}

#[test]
fn the_consumer_of_two_stages_can_wait_for_the_same_pool() {
    watchdog_async(async {
        for pool in small_pools() {
            let first = pool.map_stream(stream::iter(0..200), |n| n + 1);
            let (mut second, mut sum) = (pool.map_stream(first, |n| n.unwrap() * 2), 0);
            while let Some(item) = second.next().await {
                sum += pool.submit_wait(move || item.unwrap()).await.unwrap();
            }
            assert_eq!(sum, 200 * 201);
        }
    });
}

#[test]
fn the_consumer_of_merged_streams_can_wait_for_the_same_pool() {
    watchdog_async(async {
        for pool in small_pools() {
            let streams = (0..8).map(|_| pool.map_stream(stream::iter(0..25), |n| n).unordered());
            let (mut merged, mut sum) = (stream::select_all(streams).ready_chunks(3), 0);
            while let Some(items) = merged.next().await {
                let add = move || items.into_iter().flatten().sum::<u32>();
                sum += pool.submit_wait(add).await.unwrap();
            }
            assert_eq!(sum, 8 * 300);
        }
    });
}

#[test]
fn streams_and_invocations_that_were_polled_once_hold_nothing() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        let busy = occupy(&pool, 1);
        let mut mapped = pool.map_stream(stream::iter(0..9), |n| n);
        let mut all = Box::pin(pool.invoke_all((0..9).map(|n| move || n), HOUR));
        let mut any = Box::pin(pool.invoke_any([|| Ok::<u32, ()>(1); 9], HOUR));
        assert!(poll_once(&mut mapped.next()).is_pending());
        assert!(poll_once(&mut all).is_pending() && poll_once(&mut any).is_pending());
        assert_eq!(pool.stats().waiters, 3);
        drop(busy);
        pool.blocking_submit_wait(|| ()).unwrap();
        let stats = pool.stats();
        assert_eq!((stats.completed, stats.reserved, stats.waiters), (5, 0, 0));
        let (count, all, any) = block_on(future::join3(mapped.count(), all, any));
        assert_eq!((count, all.into_iter().flatten().count(), any.unwrap()), (9, 9, 1));
    });
}

#[test]
fn jobs_that_wait_for_each_other_all_start_once_there_is_room() {
    watchdog(|| {
        for streamed in [true, false] {
            let (pool, all_three) = (Builder::cached(3).build().unwrap(), Gate::new());
            let busy = occupy(&pool, 3);
            all_three.open();
            let meet = move || (all_three.wait(), all_three.wait_for_arrivals(3)).1;
            let (waiting, driver) = (pool.clone(), pool.clone());
            let consumer = std::thread::spawn(move || match streamed {
                true => block_on(driver.map_stream(stream::iter(0..3), move |_| meet()).count()),
                false => block_on(driver.invoke_all(vec![meet; 3], HOUR)).len(),
            });
            crate::support::wait_until("one is in line", || waiting.stats().waiters == 1);
            drop(busy);
            assert_eq!((consumer.join().unwrap(), terminate(&pool).completed), (3, 6));
        }
    });
}
