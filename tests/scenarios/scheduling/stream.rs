//! `map_stream`.

use futures::executor::{block_on, block_on_stream};
use futures::stream::{self, FusedStream, Stream, StreamExt};
use offlane::{Builder, ErrorKind, JoinError, RejectionPolicy};

use super::{fixed, kind, open_gate, poll_once, run_until_cancelled, single};
use crate::support::{
    Counter, Gate, error_kind, occupy, terminate, wait_until, watchdog, watchdog_async,
};

fn results<T>(stream: impl Stream<Item = Result<T, JoinError>>) -> Vec<Result<T, ErrorKind>> {
    block_on(stream.map(kind).collect())
}

/// An endless source that counts what is taken from it.
fn counted(taken: &Counter) -> impl Stream<Item = usize> + Unpin + use<> {
    let taken = taken.clone();
    stream::repeat_with(move || taken.bump())
}

/// Returns its item, and holds item 0 at `gate` first.
fn slow_first(gate: &Gate) -> impl Fn(u32) -> u32 + Send + Sync + use<> {
    let gate = gate.clone();
    move |n| ((n == 0).then(|| gate.wait()), n).1
}

#[test]
fn ordered_results_wait_for_a_slow_item() {
    watchdog(|| {
        let (pool, gate) = (fixed(2), Gate::new());
        let mut mapped = pool.map_stream(stream::iter(0..4), slow_first(&gate));
        assert!(poll_once(&mut mapped.next()).is_pending());
        wait_until("the others are done", || pool.stats().completed == 3);
        assert!(poll_once(&mut mapped.next()).is_pending());
        assert!(!mapped.is_terminated());
        gate.open();
        assert_eq!(results(&mut mapped), [Ok(0), Ok(1), Ok(2), Ok(3)]);
        assert!(mapped.is_terminated());
        assert_eq!(results(&mut mapped), []);
    });
}

#[test]
fn unordered_results_pass_a_slow_item() {
    watchdog(|| {
        let (pool, gate) = (fixed(2), Gate::new());
        let mut mapped = pool.map_stream(stream::iter(0..50), slow_first(&gate)).unordered();
        let mut early = Vec::from_iter(results(mapped.by_ref().take(49)).into_iter().flatten());
        early.sort_unstable();
        assert_eq!(early, Vec::from_iter(1..50));
        gate.open();
        assert_eq!(results(mapped), [Ok(0)]);
    });
}

#[test]
fn a_quiet_source_holds_no_slot_and_holds_back_no_result() {
    watchdog(|| {
        let (pool, (sender, source)) = (fixed(1), futures::channel::mpsc::unbounded());
        let mut mapped = pool.map_stream(source, |n: u32| n + 1);
        assert!(poll_once(&mut mapped.next()).is_pending());
        assert!(!mapped.is_terminated());
        assert_eq!(pool.stats().reserved, 0);
        sender.unbounded_send(1).unwrap();
        assert_eq!(results(mapped.by_ref().take(1)), [Ok(2)]);
        drop(sender);
        assert_eq!(results(mapped), []);
    });
}

#[test]
fn a_full_pool_holds_the_source_back() {
    watchdog(|| {
        let pool = single(2).build().unwrap();
        let _busy = occupy(&pool, 1);
        let taken = Counter::new();
        let mut mapped = pool.map_stream(counted(&taken).take(10), |n| n);
        assert!(poll_once(&mut mapped.next()).is_pending());
        let stats = pool.stats();
        assert_eq!((taken.get(), stats.queued, stats.waiters), (3, 2, 1));
        assert_eq!(mapped.size_hint(), (10, Some(10)));
        assert_eq!(format!("{mapped:?}"), "MapStream { in_flight: 2, .. }");
    });
}

#[test]
fn a_slow_consumer_holds_the_source_back() {
    watchdog(|| {
        for (limit, expected) in [(None, 8), (Some(1), 1), (Some(20), 20)] {
            let (pool, taken) = (fixed(2), Counter::new());
            let mut mapped = pool.map_stream(counted(&taken), |n| n);
            if let Some(limit) = limit {
                mapped = mapped.max_in_flight(limit);
            }
            for (yielded, result) in block_on_stream(mapped).take(3).enumerate() {
                assert_eq!((result.unwrap(), taken.get()), (yielded, expected + yielded));
            }
        }
    });
}

#[test]
fn the_default_limit_on_items_in_flight_is_capped() {
    watchdog(|| {
        let pool = Builder::new()
            .core_threads(1)
            .max_threads(usize::MAX)
            .unbounded_queue()
            .build()
            .unwrap();
        let (_busy, taken) = (occupy(&pool, 1), Counter::new());
        assert!(poll_once(&mut pool.map_stream(counted(&taken), |n| n).next()).is_pending());
        assert_eq!(taken.get(), 4096);
    });
}

#[test]
#[should_panic(expected = "max_in_flight is 0, so no item could run; set it to 1 or more")]
fn no_items_in_flight_is_refused() {
    drop(fixed(1).map_stream(stream::iter([1]), |n| n).max_in_flight(0));
}

#[test]
fn no_item_is_refused_for_lack_of_room() {
    watchdog_async(async {
        for builder in [single(1), single(0), single(1).max_waiters(0), Builder::cached(2)] {
            let pool = builder.build().unwrap();
            let mapped = || pool.map_stream(stream::iter(0..200), |n| n);
            let (ordered, unordered): (Vec<_>, Vec<_>) =
                tokio::join!(mapped().map(kind).collect(), mapped().unordered().collect());
            assert_eq!(ordered, Vec::from_iter((0..200).map(Ok)));
            assert_eq!(unordered.into_iter().flatten().sum::<u32>(), 19_900);
            assert_eq!(terminate(&pool).submitted, 400);
        }
    });
}

#[test]
fn discard_oldest_neither_evicts_an_item_nor_evicts_for_one() {
    watchdog(|| {
        let pool = single(2).rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let (busy, earlier) = (occupy(&pool, 1), pool.submit(|| ()));
        let mut mapped = pool.map_stream(stream::iter(0..3), |n| n);
        assert!(poll_once(&mut mapped.next()).is_pending());
        assert!(!earlier.is_finished());
        earlier.abort();
        assert!(poll_once(&mut mapped.next()).is_pending());
        assert_eq!(error_kind(pool.job().priority(1).submit(|| ())), ErrorKind::QueueFull);
        drop(busy);
        assert_eq!(results(mapped), [Ok(0), Ok(1), Ok(2)]);
    });
}

#[test]
fn dropping_the_stream_aborts_what_is_queued_and_signals_what_runs() {
    watchdog(|| {
        for ordered in [true, false] {
            let (pool, started, items) = (single(2).build().unwrap(), open_gate(), Counter::new());
            let (source, gate) = (stream::repeat_with(|| items.on_drop()), started.clone());
            let mapped = pool.map_stream(source, move |_item| run_until_cancelled(&gate));
            let mut mapped = if ordered { mapped } else { mapped.unordered() };
            assert!(poll_once(&mut mapped.next()).is_pending());
            started.wait_for_arrivals(1);
            drop(mapped);
            let stats = pool.stats();
            assert_eq!((stats.aborted, stats.queued, stats.waiters, stats.reserved), (2, 0, 0, 0));
            terminate(&pool);
            assert_eq!((started.arrivals(), items.get()), (1, 4));
        }
    });
}

#[test]
fn a_panic_costs_one_item() {
    watchdog(|| {
        let mapped = fixed(2).map_stream(stream::iter(0..3), |n| assert_ne!(n, 1));
        assert_eq!(results(mapped), [Ok(()), Err(ErrorKind::Panicked), Ok(())]);
    });
}

#[test]
fn after_shutdown_each_further_item_gives_an_error() {
    watchdog(|| {
        let pool = single(1).build().unwrap();
        let (busy, mut mapped) = (occupy(&pool, 1), pool.map_stream(stream::iter(0..3), |n| n));
        assert!(poll_once(&mut mapped.next()).is_pending());
        pool.shutdown();
        drop(busy);
        assert_eq!(results(mapped), [Ok(0), Ok(1), Err(ErrorKind::ShutDown)]);
    });
}

#[test]
fn the_consumer_can_wait_for_the_same_pool() {
    watchdog_async(async {
        let pool = Builder::cached(1).build().unwrap();
        let mut mapped = pool.map_stream(stream::iter(0..100), |n| n);
        let mut sum = 0;
        while let Some(item) = mapped.next().await {
            sum += pool.submit_wait(move || item.unwrap()).await.unwrap();
        }
        assert_eq!(sum, 4950);
    });
}

#[test]
fn two_stages_share_one_slot() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        let first = pool.map_stream(stream::iter(0..200), |n| n + 1);
        let second = pool.map_stream(first, |n| n.unwrap() * 2);
        assert_eq!(results(second), Vec::from_iter((1..=200).map(|n| Ok(n * 2))));
    });
}

#[test]
fn one_poll_submits_a_bounded_number_of_items_whatever_the_limit() {
    watchdog(|| {
        let pool = Builder::single().unbounded_queue().build().unwrap();
        let (_busy, taken) = (occupy(&pool, 1), Counter::new());
        let mut mapped = pool.map_stream(counted(&taken), |n| n).max_in_flight(usize::MAX);
        for polls in 1..=2 {
            assert!(poll_once(&mut mapped.next()).is_pending());
            assert_eq!(taken.get(), polls * 4096);
        }
    });
}

#[test]
fn a_delayed_item_waits_in_line_on_a_hand_off_pool() {
    watchdog(|| {
        let (pool, began) = (single(0).build().unwrap(), std::time::Instant::now());
        let mapped = pool.job().delay(2 * super::MS).map_stream(stream::iter(0..2), |n| n);
        assert_eq!(results(mapped), [Ok(0), Ok(1)]);
        assert!(began.elapsed() >= 2 * super::MS);
    });
}
