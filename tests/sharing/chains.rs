//! Chains of jobs whose drops cause each other, longer than any stack.

use std::any::Any;
use std::panic::resume_unwind;

use offlane::{ErrorKind, ThreadPoolExecutor};

use crate::fixtures::{built, cpu};
use crate::support::{Counter, OnDrop, balanced_stats, error_kind, occupy, watchdog};

const LINKS: u64 = 20_000;

type Link = Box<dyn Any + Send>;

/// Jobs that each own the guard of the one before. Returns the last one's.
fn chain_of_guards(pool: &ThreadPoolExecutor) -> Link {
    (0..LINKS).fold(Box::new(()), |before, _| {
        Box::new(pool.job().wait_for_room().submit(move || drop(before)).abort_on_drop())
    })
}

#[test]
fn a_chain_of_guards_is_aborted_in_the_queue_and_in_the_line() {
    watchdog(|| {
        for capacity in [usize::MAX, 100, 0] {
            let pool = built(cpu(1).queue_capacity(capacity));
            let _busy = occupy(&pool, 1);
            drop(chain_of_guards(&pool));
            let stats = balanced_stats(&pool);
            assert_eq!((stats.aborted, stats.queued, stats.waiters), (LINKS, 0, 0));
        }
    });
}

#[test]
fn a_chain_of_guards_is_dropped_after_shutdown_now_from_either_end() {
    watchdog(|| {
        for order in 0..3 {
            let (pool, dropped) = (built(cpu(1).unbounded_queue()), Counter::new());
            let _busy = occupy(&pool, 1);
            let last = (0..LINKS).fold(Box::new(()) as Link, |before, _| {
                let captures = (before, dropped.on_drop());
                Box::new(pool.submit(move || drop(captures)).abort_on_drop())
            });
            let mut pending = pool.shutdown_now();
            match order {
                0 => drop((last, pending)),
                1 => drop((pending, last)),
                _ => while pending.pop().is_some() {},
            }
            assert_eq!(dropped.get() as u64, LINKS);
        }
    });
}

#[test]
fn a_chain_of_results_or_of_panics_is_dropped() {
    watchdog(|| {
        let ends: [fn(Link) -> Link; 2] = [|link| link, |link| resume_unwind(link)];
        let builders = [cpu(1), cpu(1), cpu(1).on_unawaited_panic(drop)];
        for (builder, end) in builders.into_iter().zip([ends[0], ends[1], ends[1]]) {
            let pool = built(builder.unbounded_queue());
            let dropped = Counter::new();
            let first: Link = Box::new(dropped.on_drop());
            let last =
                (0..LINKS).fold(first, |before, _| Box::new(pool.submit(move || end(before))));
            pool.submit(|| ()).blocking_join().unwrap();
            drop(last);
            assert_eq!(dropped.get(), 1);
        }
    });
}

#[test]
fn a_chain_of_destructors_that_each_offload_the_next_hears_every_refusal() {
    watchdog(|| {
        let (pool, refused) = (built(cpu(1)), Counter::new());
        pool.shutdown();
        drop((0..LINKS).fold(OnDrop::new(|| ()), |next, _| {
            let (pool, refused) = (pool.clone(), refused.clone());
            OnDrop::new(move || _ = pool.execute(next.job()).map_err(|_| refused.bump()))
        }));
        assert_eq!(refused.get() as u64, LINKS);
    });
}

#[test]
fn a_destructor_deep_in_a_chain_may_wait_for_the_job_that_it_aborts() {
    watchdog(|| {
        let (pool, joined) = (built(cpu(1)), Counter::new());
        let _busy = occupy(&pool, 1);
        drop((0..50).fold(OnDrop::new(|| ()), |before, _| {
            let (job, joined) = (pool.submit(before.job()), joined.clone());
            OnDrop::new(move || {
                job.abort();
                assert_eq!(error_kind(job), ErrorKind::Aborted);
                joined.bump();
            })
        }));
        assert_eq!(joined.get(), 50);
    });
}
