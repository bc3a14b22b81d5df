use std::iter;
use std::sync::mpsc;
use std::thread;

use futures::stream::FusedStream;
use futures::{StreamExt, TryStreamExt};
use offlane::ErrorKind;

use crate::fixtures::{cancel, fill, narrow_pool, wait_until_idle};
use crate::support::{Counter, Gate, OnDrop, terminate, watchdog, watchdog_async};

#[test]
fn fast_items_come_in_order_and_in_chunks() {
    watchdog_async(async {
        let pool = narrow_pool();
        let items: Vec<u32> = pool.iter(0..100_000).try_collect().await.unwrap();
        assert!(items.into_iter().eq(0..100_000));
        let stats = terminate(&pool);
        assert!(stats.submitted < 10_000, "{stats}");
    });
}

#[test]
fn a_slow_item_is_handed_over_before_the_next_exists() {
    watchdog_async(async {
        let (sender, receiver) = mpsc::channel();
        let mut items = narrow_pool().iter(receiver);
        for number in 0..100 {
            sender.send(number).unwrap();
            assert_eq!(items.try_next().await.unwrap(), Some(number));
        }
        drop(sender);
        assert!(items.next().await.is_none() && items.is_terminated());
    });
}

#[test]
fn a_consumer_that_pauses_holds_no_thread_and_few_items() {
    watchdog_async(async {
        let (pool, made) = (narrow_pool(), Counter::new());
        let counter = made.clone();
        let mut items = pool.iter(iter::repeat_with(move || counter.bump()));
        assert_eq!(pool.stats().submitted, 0);
        items.next().await;
        wait_until_idle(&pool);
        assert!(made.get() <= 512, "{} items were made", made.get());
    });
}

#[test]
fn fifty_streams_in_step_finish_on_one_thread() {
    watchdog_async(async {
        let pool = narrow_pool();
        let mut streams: Vec<_> = (0..50).map(|_| pool.iter(0..2000)).collect();
        for expected in 0..2000 {
            let items = futures::future::join_all(streams.iter_mut().map(StreamExt::next)).await;
            assert!(items.into_iter().all(|item| item.unwrap().unwrap() == expected));
        }
    });
}

#[test]
fn a_cancelled_wait_loses_no_item() {
    watchdog_async(async {
        let (sender, receiver) = mpsc::channel();
        let mut items = narrow_pool().iter(receiver);
        for number in 0..100 {
            cancel(items.next()).await;
            sender.send(number).unwrap();
            assert_eq!(items.try_next().await.unwrap(), Some(number));
        }
    });
}

#[test]
fn a_panic_comes_after_the_items_before_it() {
    watchdog_async(async {
        let mut items = narrow_pool().iter((0..).inspect(|&number| assert!(number < 3, "boom")));
        for number in 0..3 {
            assert_eq!(items.try_next().await.unwrap(), Some(number));
        }
        assert!(items.try_next().await.unwrap_err().is_panic());
        assert!(items.next().await.is_none());
        assert!(items.into_inner().await.is_none());
    });
}

#[test]
fn a_shutdown_is_an_error_and_leaves_the_rest_to_take_back() {
    watchdog_async(async {
        let pool = narrow_pool();
        let mut items = pool.iter(0..10_000);
        let mut seen = vec![items.try_next().await.unwrap().unwrap()];
        pool.shutdown_now();
        let error = loop {
            match items.next().await.expect("the stream ended silently") {
                Ok(item) => seen.push(item),
                Err(error) => break error,
            }
        };
        assert_eq!(error.kind(), ErrorKind::ShutDown);
        let (rest, taken) = items.into_inner().await.unwrap();
        assert!(seen.into_iter().chain(taken).chain(rest).eq(0..10_000));
    });
}

#[test]
fn an_iterator_that_heeds_its_token_does_not_end_silently() {
    watchdog_async(async {
        let (pool, gate) = (narrow_pool(), Gate::new());
        let in_job = gate.clone();
        let mut items = pool.iter(iter::from_fn(move || {
            in_job.wait();
            (!offlane::CancellationToken::current().is_cancelled()).then_some(())
        }));
        cancel(items.next()).await;
        gate.wait_for_arrivals(1);
        pool.shutdown_now();
        gate.open();
        assert_eq!(items.try_next().await.unwrap_err().kind(), ErrorKind::ShutDown);
    });
}

#[test]
fn into_inner_does_not_wait_for_a_thread() {
    watchdog_async(async {
        let pool = narrow_pool();
        let _busy = fill(&pool);
        let mut items = pool.iter(0..3);
        cancel(items.next()).await;
        assert_eq!(items.into_inner().await, Some((0..3, vec![])));
    });
}

#[test]
fn the_iterator_is_dropped_on_another_thread_also_after_a_shutdown() {
    watchdog(|| {
        for shut_down in [false, true] {
            let (pool, (sender, dropped_on)) = (narrow_pool(), mpsc::channel());
            let guard = OnDrop::new(move || sender.send(thread::current().id()).unwrap());
            let items = pool.iter(iter::once(guard));
            if shut_down {
                pool.shutdown();
            }
            drop(items);
            assert_ne!(dropped_on.recv().unwrap(), thread::current().id());
        }
    });
}
