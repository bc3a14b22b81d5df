//! A batch that runs to its end, beside other jobs.

use std::collections::BTreeSet;
use std::thread;
use std::time::Instant;

use offlane::{Builder, ErrorKind, RejectionPolicy};

use super::{Log, MS, fixed, kind, open_gate, single, thread_name};
use crate::support::{Counter, Gate, occupy, terminate, wait_until, watchdog, watchdog_async};

#[test]
fn results_come_in_the_order_of_the_items() {
    watchdog_async(async {
        let pool = fixed(3);
        // Around the sizes at which a batch gets a second and a third piece.
        for count in [0, 1, 2, 511, 512, 513, 1025, 2047, 2048, 2049, 4097, 20_000] {
            let doubled = pool.map(0..count, |n| n * 2).await.unwrap();
            assert_eq!(doubled, Vec::from_iter((0..count).map(|n| n * 2)));
        }
        let stats = terminate(&pool);
        assert_eq!((stats.queued, stats.running, stats.rejected), (0, 0, 0));
    });
}

#[test]
fn the_items_behind_a_slow_one_are_stolen() {
    watchdog(|| {
        let done = Counter::new();
        let map = move |n: usize| {
            if n == 0 {
                wait_until("all other items have run", || done.get() == 499);
            }
            done.bump()
        };
        assert_eq!(fixed(2).map(0..500, map).blocking_join().unwrap()[0], 499);
    });
}

#[test]
fn slow_items_that_lie_together_run_on_every_thread() {
    watchdog(|| {
        const ITEMS: usize = 50_000;
        for first in [0, 20_001, ITEMS - 4] {
            let (pool, together) = (fixed(4), open_gate());
            let batch = pool.map(0..ITEMS, move |n| {
                if (first..first + 4).contains(&n) {
                    together.wait();
                    together.wait_for_arrivals(4);
                }
                n
            });
            assert_eq!(batch.blocking_join().unwrap(), Vec::from_iter(0..ITEMS));
        }
    });
}

#[test]
fn slow_items_that_lie_together_get_a_new_helper_after_the_others_have_ended() {
    watchdog(|| {
        const ITEMS: usize = 204_800;
        const FIRST_SLOW: usize = ITEMS - 100;
        let pool = fixed(2);
        let (quick, first_slow, last_two) = (Gate::new(), Gate::new(), open_gate());
        let gates = (quick.clone(), first_slow.clone());
        let batch = pool.map(0..ITEMS, move |n| {
            match n {
                ..FIRST_SLOW => gates.0.wait(),
                FIRST_SLOW => gates.1.wait(),
                _ if n < ITEMS - 2 => thread::sleep(MS),
                _ => {
                    last_two.wait();
                    last_two.wait_for_arrivals(2);
                }
            }
            n
        });
        // One of the two runners ends, to give its thread to another job.
        quick.wait_for_arrivals(2);
        let other_job = Gate::new();
        pool.execute(other_job.job()).unwrap();
        wait_until("a runner has ended", || {
            quick.release(1);
            other_job.arrivals() == 1
        });
        quick.open();
        first_slow.wait_for_arrivals(1);
        other_job.open();
        wait_until("the other thread is free", || pool.stats().running == 1);
        first_slow.open();
        assert_eq!(batch.blocking_join().unwrap(), Vec::from_iter(0..ITEMS));
    });
}

#[test]
fn a_batch_of_one_item_takes_on_no_helper() {
    watchdog(|| {
        let pool = fixed(2);
        pool.map([1], |n| n).blocking_join().unwrap();
        assert_eq!(terminate(&pool).submitted, 1);
    });
}

#[test]
fn a_batch_uses_every_free_thread_and_no_more() {
    watchdog(|| {
        for builder in [Builder::fixed(4), Builder::cached(4)] {
            let (pool, gate) = (builder.build().unwrap(), Gate::new());
            let (_busy, held) = (occupy(&pool, 1), gate.clone());
            let batch = pool.map(0..100, move |_| (held.wait(), thread_name()).1);
            gate.wait_for_arrivals(3);
            let stats = pool.stats();
            assert_eq!((stats.threads, stats.running, stats.queued), (4, 4, 0));
            gate.open();
            assert_eq!(BTreeSet::from_iter(batch.blocking_join().unwrap()).len(), 3);
        }
    });
}

#[test]
fn a_batch_does_not_grow_a_queue_first_pool_past_its_core() {
    watchdog(|| {
        let pool = Builder::new().core_threads(2).max_threads(8).build().unwrap();
        pool.map(0..8, |_| thread::sleep(MS)).blocking_join().unwrap();
        assert_eq!(terminate(&pool).largest_threads, 2);
    });
}

#[test]
fn a_batch_takes_on_a_thread_that_comes_free() {
    watchdog(|| {
        let (pool, gate) = (fixed(2), Gate::new());
        let (busy, held) = (occupy(&pool, 1), gate.clone());
        let batch = pool.map(0..3, move |_| (held.wait(), thread::sleep(MS)));
        gate.wait_for_arrivals(1);
        drop(busy);
        wait_until("the other thread is free", || pool.stats().running == 1);
        gate.release(1);
        gate.wait_for_arrivals(3);
        gate.open();
        assert_eq!(batch.blocking_join().unwrap().len(), 3);
    });
}

#[test]
fn a_batch_gives_its_only_thread_to_a_full_queue_and_is_not_evicted() {
    watchdog(|| {
        let pool = single(2).rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let (log, first_item, first_job) = (Log::default(), Gate::new(), Gate::new());
        let (items, held) = (log.clone(), first_item.clone());
        let batch = pool.map([0; 3], move |n| (held.wait(), thread::sleep(MS), items.push(n)));
        first_item.wait_for_arrivals(1);
        pool.execute(first_job.job()).unwrap();
        pool.execute(log.job(1)).unwrap();
        first_item.open();
        first_job.wait_for_arrivals(1);
        assert_eq!((log.entries(), pool.stats().queued), (vec![0], 2));
        // Job 2 evicts job 1. Job 3 evicts job 2, although the batch is older.
        (2..=3).for_each(|n| pool.execute(log.job(n)).unwrap());
        first_job.open();
        batch.blocking_join().unwrap();
        assert_eq!(log.entries(), [0, 0, 3, 0]);
        assert_eq!(terminate(&pool).queue_high_water, 2);
    });
}

#[test]
fn a_batch_does_not_give_way_to_a_lower_priority() {
    watchdog(|| {
        let (pool, log) = (fixed(1), Log::default());
        let (busy, items) = (occupy(&pool, 1), log.clone());
        pool.execute(log.job(1)).unwrap();
        let batch = pool.job().priority(1).map([0; 3], move |n| (thread::sleep(MS), items.push(n)));
        drop(busy);
        batch.blocking_join().unwrap();
        terminate(&pool);
        assert_eq!(log.entries(), [0, 0, 0, 1]);
    });
}

#[test]
fn a_delay_concerns_the_start_of_the_batch() {
    watchdog(|| {
        let (pool, began) = (fixed(2), Instant::now());
        let starts = pool.job().delay(3 * MS).map(0..9, |_| Instant::now()).blocking_join();
        assert!(starts.unwrap().into_iter().all(|started| started >= began + 3 * MS));
    });
}

#[test]
fn every_item_and_result_is_dropped_once() {
    watchdog(|| {
        let (pool, items, results) = (fixed(3), Counter::new(), Counter::new());
        let counter = results.clone();
        let batch = pool.map((0..5000).map(|_| items.on_drop()), move |_| counter.on_drop());
        assert!(format!("{batch:?}").starts_with("Batch { id: "));
        let values = batch.blocking_join().unwrap();
        assert_eq!((items.get(), results.get()), (5000, 0));
        drop(values);
        assert_eq!(results.get(), 5000);
    });
}

#[test]
fn a_full_pool_treats_a_batch_as_one_job() {
    watchdog(|| {
        let here = || Ok(vec![thread_name(); 3]);
        for (policy, expected) in [
            (RejectionPolicy::Abort, Err(ErrorKind::QueueFull)),
            (RejectionPolicy::Discard, Err(ErrorKind::Discarded)),
            (RejectionPolicy::DiscardOldest, Err(ErrorKind::QueueFull)),
            (RejectionPolicy::CallerRuns, here()),
            (RejectionPolicy::custom(|_, _, job| job.run()), here()),
            (RejectionPolicy::custom(|_, _, job| drop(job)), Err(ErrorKind::QueueFull)),
        ] {
            let pool = single(0).rejection_policy(policy).build().unwrap();
            let (_busy, items) = (occupy(&pool, 1), Counter::new());
            let batch = pool.map((0..3).map(|_| items.on_drop()), |_| thread_name());
            assert_eq!(kind(batch.blocking_join()), expected);
            assert_eq!((items.get(), pool.stats().submitted), (3, 2));
        }
    });
}

#[test]
fn a_batch_that_has_not_started_can_expire_or_be_evicted() {
    watchdog(|| {
        let pool = single(1).rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let _busy = occupy(&pool, 1);
        let hasty = pool.job().max_queue_wait(MS).map([1], |n| n);
        assert_eq!(kind(hasty.blocking_join()), Err(ErrorKind::Expired));
        let oldest = pool.map([1], |n| n);
        pool.execute(|| ()).unwrap();
        assert_eq!(kind(oldest.blocking_join()), Err(ErrorKind::Evicted));
    });
}
