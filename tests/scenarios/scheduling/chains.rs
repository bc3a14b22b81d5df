//! Long chains, in which each link's closure owns what stops the link before it (invariant 13).

use std::any::Any;
use std::time::Duration;

use futures::{StreamExt, stream};
use offlane::{Builder, JobSet, Schedule, ThreadPoolExecutor};

use super::poll_once;
use crate::support::{Counter, HOUR, OnDrop, balanced_stats, occupy, watchdog};

const LINKS: usize = 10_000;

type Link = Box<dyn Any + Send>;

/// Makes each link from the one before, drops the last, and expects all to be gone.
fn collapses(builder: Builder, link: fn(&ThreadPoolExecutor, Link) -> Link) {
    watchdog(move || {
        let (pool, drops) = (builder.build().unwrap(), Counter::new());
        let _busy = occupy(&pool, 1);
        let first: Link = Box::new(drops.on_drop());
        let last = (0..LINKS).fold(first, |before, _| link(&pool, before));
        assert_eq!(drops.get(), 0);
        drop(last);
        assert_eq!((drops.get(), balanced_stats(&pool).queued), (1, 0));
    });
}

fn roomy() -> Builder {
    Builder::single().unbounded_queue()
}

#[test]
fn a_chain_of_job_sets() {
    collapses(roomy(), |pool, before| Box::new(JobSet::from_iter([pool.submit(|| drop(before))])));
}

#[test]
fn a_chain_of_batches() {
    collapses(roomy(), |pool, before| Box::new(pool.map([before], drop)));
}

#[test]
fn a_chain_of_streams() {
    collapses(roomy(), |pool, before| {
        let mut mapped = pool.map_stream(stream::iter([before]), drop);
        assert!(poll_once(&mut mapped.next()).is_pending());
        Box::new(mapped)
    });
}

#[test]
fn a_chain_of_invocations() {
    collapses(roomy(), |pool, before| {
        let mut all = Box::pin(pool.invoke_all([|| drop(before)], Duration::MAX));
        assert!(poll_once(&mut all).is_pending());
        Box::new(all)
    });
}

#[test]
fn a_chain_of_series_in_the_queue_or_outside_it() {
    for builder in [roomy(), Builder::cached(1)] {
        collapses(builder, |pool, before| {
            let job = move || _ = &before;
            let series = pool.job().delay(HOUR).repeat(Schedule::fixed_delay(HOUR), job).unwrap();
            Box::new(OnDrop::new(move || series.abort()))
        });
    }
}
