//! Each adapter on a lane, and with keys, bytes, deadlines and `auto_shed`.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use offlane::{Builder, ErrorKind, JobBuilder, JobSet, JoinError, Schedule};

use super::{MS, fixed, kind, poll_once};
use crate::support::{Counter, HOUR, occupy, terminate, watchdog};

const ITEMS: usize = 12;

type Work = Arc<dyn Fn() + Send + Sync>;
type Outcome = LocalBoxFuture<'static, Result<(), JoinError>>;
type Adapter = fn(JobBuilder<'_>, Work) -> Outcome;

/// Each calls the work `ITEMS` times, or for a series at least that often, and gives the first error.
fn adapters() -> Vec<(&'static str, Adapter)> {
    fn jobs(work: Work) -> Vec<impl FnOnce() + Send> {
        Vec::from_iter(vec![work; ITEMS].into_iter().map(|work| move || work()))
    }
    fn drain(results: impl futures::Stream<Item = Result<(), JoinError>> + 'static) -> Outcome {
        results.try_collect().boxed_local()
    }
    vec![
        ("batch", |job, work| {
            job.map(jobs(work), |job| job()).map(|all| all.map(drop)).boxed_local()
        }),
        ("ordered", |job, work| drain(job.map_stream(stream::iter(jobs(work)), |job| job()))),
        ("unordered", |job, work| {
            drain(job.map_stream(stream::iter(jobs(work)), |job| job()).unordered())
        }),
        ("invoke", |job, work| {
            drain(job.invoke_all(jobs(work), HOUR).map(stream::iter).flatten_stream())
        }),
        ("set", |job, work| {
            let handles = jobs(work).into_iter().map(|it| job.clone().wait_for_room().submit(it));
            drain(JobSet::from_iter(handles))
        }),
        #[cfg(feature = "tower")]
        ("tower", |job, work| {
            use tower::{Layer, ServiceExt};
            let service = job.into_layer().layer(move |()| work());
            drain(stream::FuturesUnordered::from_iter(
                (0..ITEMS).map(|_| service.clone().oneshot(())),
            ))
        }),
        ("series", |job, work| {
            let schedule = Schedule::fixed_delay(Duration::from_micros(10));
            let series = job.wait_for_room().repeat(schedule, move || work()).unwrap();
            let remote = series.abort_handle();
            drain(series.take(ITEMS)).inspect(move |_| remote.abort()).boxed_local()
        }),
    ]
}

/// Work that fails if more than `limit` calls overlap.
fn at_most(limit: usize, runs: &Counter) -> Work {
    let (running, runs) = (AtomicUsize::new(0), runs.clone());
    Arc::new(move || {
        assert!(running.fetch_add(1, SeqCst) < limit, "too many at once");
        thread::sleep(MS / 4);
        runs.bump();
        running.fetch_sub(1, SeqCst);
    })
}

#[test]
fn each_keeps_to_a_lanes_cap_and_to_a_keys_cap() {
    watchdog(|| {
        for ((name, adapter), capacity) in adapters().into_iter().flat_map(|it| [(it, 0), (it, 4)])
        {
            let pool = fixed(4);
            let capped =
                pool.lane("capped").max_threads(2).queue_capacity(capacity).build().unwrap();
            let keyed =
                pool.lane("keyed").max_running_per_key(1).queue_capacity(capacity).build().unwrap();
            for (lane, limit) in [(capped, 2), (keyed, 1)] {
                let runs = Counter::new();
                assert_eq!(
                    kind(block_on(adapter(lane.job().key("k"), at_most(limit, &runs)))),
                    Ok(()),
                    "{name}"
                );
                let stats = terminate(&lane);
                assert!(runs.get() >= ITEMS && stats.completed > 0, "{name}");
                assert!(stats.queue_high_water <= capacity, "{name}: {stats}");
            }
        }
    });
}

#[test]
fn each_job_holds_its_bytes() {
    watchdog(|| {
        // A batch's bytes are for all of its items.
        for (name, adapter) in adapters().into_iter().filter(|it| it.0 != "batch") {
            let (pool, runs) = (Builder::fixed(4).max_bytes(100).build().unwrap(), Counter::new());
            assert_eq!(
                kind(block_on(adapter(pool.job().bytes(40), at_most(2, &runs)))),
                Ok(()),
                "{name}"
            );
            assert_eq!((runs.get() >= ITEMS, terminate(&pool).bytes), (true, 0), "{name}");
        }
    });
}

#[test]
fn each_expires_at_its_deadline_in_the_queue_or_in_the_line() {
    watchdog(|| {
        for ((name, adapter), capacity) in adapters().into_iter().flat_map(|it| [(it, 0), (it, 2)])
        {
            let (pool, runs) = (super::single(capacity).build().unwrap(), Counter::new());
            let (busy, deadline) = (occupy(&pool, 1), Instant::now() + 5 * MS);
            let outcome = adapter(pool.job().wait_for_room().deadline(deadline), at_most(1, &runs));
            assert_eq!(kind(block_on(outcome)), Err(ErrorKind::Expired), "{name}");
            assert!(Instant::now() >= deadline);
            drop(busy);
            assert_eq!((terminate(&pool).completed, runs.get()), (1, 0), "{name}");
        }
    });
}

#[test]
fn each_ends_when_its_lane_is_stopped_though_the_pool_is_busy() {
    watchdog(|| {
        for (name, adapter) in adapters() {
            let pool = fixed(1);
            let (lane, _busy) =
                (pool.lane("l").queue_capacity(0).build().unwrap(), occupy(&pool, 1));
            let mut outcome = adapter(lane.job().wait_for_room(), Arc::new(|| ()));
            assert!(poll_once(&mut outcome).is_pending());
            lane.shutdown_now();
            assert_eq!(kind(block_on(outcome)), Err(ErrorKind::ShutDown), "{name}");
        }
    });
}

/// Whether `auto_shed` learns a patience from many callers who each `start` and are then dropped.
fn teaches_patience(start: impl Fn(JobBuilder<'_>) -> Box<dyn Any>) -> bool {
    let pool = Builder::single().unbounded_queue().auto_shed(true).build().unwrap();
    let _busy = occupy(&pool, 1);
    // Far enough apart not to pass for one caller.
    let has_learnt = (0..12).any(|_| {
        let caller = start(pool.job());
        thread::sleep(15 * MS);
        drop(caller);
        pool.stats().patience.is_some()
    });
    assert_eq!((pool.stats().queued, pool.stats().waiters), (0, 0));
    has_learnt
}

#[test]
fn one_that_is_dropped_counts_as_a_caller_who_left_only_if_it_was_awaited() {
    watchdog(|| {
        for (name, adapter) in adapters().into_iter().filter(|it| it.0 != "series") {
            let start = |job: JobBuilder<'_>, is_polled: bool| -> Box<dyn Any> {
                let mut outcome = adapter(job, Arc::new(|| ()));
                assert!(!is_polled || poll_once(&mut outcome).is_pending());
                Box::new(outcome)
            };
            assert!(teaches_patience(|job| start(job, true)), "{name}");
            assert!(!teaches_patience(|job| start(job, false)), "{name}");
        }
    });
}

#[test]
fn detach_all_leaves_the_jobs_of_an_awaited_set_in_the_queue() {
    watchdog(|| {
        let (pool, runs) = (Builder::single().auto_shed(true).build().unwrap(), Counter::new());
        let (busy, mut polled) = (occupy(&pool, 1), pool.submit(runs.job()));
        assert!(poll_once(&mut polled).is_pending());
        let mut set = JobSet::from_iter([polled, pool.submit(runs.job())]);
        assert!(poll_once(&mut set.next()).is_pending());
        set.detach_all();
        drop((set, busy));
        assert_eq!((terminate(&pool).aborted, runs.get()), (0, 2));
    });
}
