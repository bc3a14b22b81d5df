//! A stream keeps its order, works a little ahead, and stops when it is dropped.

use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use futures::executor::{block_on, block_on_stream};
use futures::stream::{self, FusedStream};
use futures::{FutureExt, Stream, StreamExt};
use offlane::{Builder, ErrorKind};

use crate::fixtures::{close, single, wait_for_suspended, yield_once};
use crate::support::{Counter, Gate, OnDrop, occupy, watchdog};

/// Counts up for ever, and is always ready.
fn endless(made: &Counter, drops: &Counter) -> impl Stream<Item = usize> + Send + use<> {
    let (made, owned) = (made.clone(), drops.on_drop());
    stream::repeat_with(move || (&owned, made.bump()).1)
}

#[test]
fn it_gives_every_item_in_order_and_then_stays_ended() {
    watchdog(|| {
        let pool = Builder::fixed(4).build().unwrap();
        let inner = pool.clone();
        let items = stream::iter(0..20_000).then(|number| async move {
            if number % 13 == 0 {
                yield_once().await;
            }
            number
        });
        let mut items = pool.stream(items.inspect(move |_| assert!(inner.is_current())));
        assert!(block_on_stream(&mut items).map(Result::unwrap).eq(0..20_000));
        assert!(items.is_terminated() && block_on(items.next()).is_none());
        assert_eq!(close(&pool).completed, 1);
    });
}

#[test]
fn it_works_eight_items_ahead_and_then_holds_no_thread() {
    watchdog(|| {
        let (pool, made) = (single(), Counter::new());
        let mut items = block_on_stream(pool.stream(endless(&made, &Counter::new())));
        for (take, expected) in [(0, 8), (3, 8), (1, 12), (4, 16)] {
            assert_eq!(items.by_ref().take(take).count(), take);
            wait_for_suspended(&pool, 1);
            assert_eq!(made.get(), expected);
        }
    });
}

#[test]
fn an_item_is_handed_over_before_the_next_is_made() {
    watchdog(|| {
        let (pool, gate) = (single(), Gate::new());
        let in_poll = gate.clone();
        let items = stream::iter(0..3).inspect(move |_| in_poll.wait());
        let mut items = pool.stream(items);
        for number in 0..3 {
            assert!(items.next().now_or_never().is_none());
            gate.release(1);
            assert_eq!(block_on(items.next()).unwrap().unwrap(), number);
        }
    });
}

#[test]
fn dropping_it_drops_the_stream_whether_queued_or_suspended() {
    watchdog(|| {
        let (pool, made, drops) = (single(), Counter::new(), Counter::new());
        let behind = pool.stream(endless(&made, &drops));
        wait_for_suspended(&pool, 1);
        let busy = occupy(&pool, 1);
        drop((behind, pool.stream(endless(&made, &drops))));
        assert_eq!((drops.get(), made.get()), (2, 8));
        drop(busy);
        assert_eq!(close(&pool).aborted, 2);
    });
}

#[test]
fn one_that_is_always_ready_shares_its_thread_with_a_consumer_that_keeps_up() {
    watchdog(|| {
        for (pause, most) in [(Duration::ZERO, 8), (Duration::from_micros(200), 1)] {
            let (pool, made, (report, reports)) =
                (single(), Counter::new(), std::sync::mpsc::channel());
            let (inner, seen) = (pool.clone(), made.clone());
            let items = endless(&made, &Counter::new()).inspect(move |&number| {
                std::thread::sleep(pause);
                let (report, seen) = (report.clone(), seen.clone());
                inner.execute(move || _ = report.send(seen.get() - number)).unwrap();
            });
            assert_eq!(block_on_stream(pool.stream(items)).take(300).count(), 300);
            let longest_turn = reports.into_iter().max().unwrap();
            assert!(longest_turn <= most, "a job waited for {longest_turn} items");
            close(&pool);
        }
    });
}

#[test]
fn a_failure_is_one_error_after_the_items_before_it() {
    watchdog(|| {
        for kind in [ErrorKind::Panicked, ErrorKind::ShutDown, ErrorKind::Expired] {
            let pool = single();
            let rest = async move {
                assert!(kind != ErrorKind::Panicked || resume_unwind(Box::new(())));
                std::future::pending().await
            };
            let job = match kind {
                ErrorKind::Expired => {
                    pool.job().deadline(Instant::now() + Duration::from_millis(300))
                }
                _ => pool.job(),
            };
            let items = job.stream(stream::iter([1, 2]).chain(rest.into_stream()));
            if kind == ErrorKind::ShutDown {
                wait_for_suspended(&pool, 1);
                pool.shutdown_now();
            }
            close(&pool);
            let items = block_on_stream(items).map(|item| item.map_err(|error| error.kind()));
            assert_eq!(Vec::from_iter(items), [Ok(1), Ok(2), Err(kind)]);
        }
    });
}

#[test]
fn a_graceful_shutdown_lets_its_consumer_read_to_the_end() {
    watchdog(|| {
        let pool = single();
        let items = pool.lane("brief").build().unwrap().stream(stream::iter(0..100));
        pool.shutdown();
        assert!(block_on_stream(items).map(Result::unwrap).eq(0..100));
        close(&pool);
    });
}

#[test]
fn unread_items_are_dropped_even_if_each_panics() {
    watchdog(|| {
        let (pool, drops) = (single(), Counter::new());
        let counted = drops.clone();
        let items = pool.stream(stream::repeat_with(move || {
            let drops = counted.clone();
            OnDrop::new(move || resume_unwind(Box::new(drops.bump())))
        }));
        wait_for_suspended(&pool, 1);
        drop(items);
        assert_eq!(drops.get(), 8);
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_consumer_that_always_finds_an_item_still_yields() {
    crate::support::watchdog_async(async {
        let pool = single();
        let mut items = pool.stream(stream::repeat(()));
        let other = tokio::spawn(async {});
        while !other.is_finished() {
            wait_for_suspended(&pool, 1);
            items.next().await;
        }
    });
}
