//! What submits and polls on its user's behalf, in a pool that is refusing.

use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use offlane::{JobSet, Schedule};

use crate::callers::{BOTH, Flood, by_default, if_refused, polled, while_overloaded};
use crate::support::{Counter, runtime, terminate, watchdog};

#[test]
fn streams_and_invoke_all_wait_their_turn() {
    watchdog(|| {
        for builder in BOTH {
            let (_pool, (mapped, invoked)) = while_overloaded(builder, |pool| {
                let mapped = pool.map_stream(stream::iter(0..50), |n| n * 2);
                let mapped = polled(mapped.map(Result::unwrap).collect::<Vec<u32>>().boxed());
                let own = pool.clone();
                let invoked =
                    async move { own.invoke_all((0..50).map(|n| move || n), Duration::MAX).await };
                if_refused(pool.job(), (mapped, polled(invoked.boxed())))
            });
            assert_eq!(runtime().block_on(mapped), Vec::from_iter((0..50).map(|n| n * 2)));
            assert!(runtime().block_on(invoked).into_iter().map(Result::unwrap).eq(0..50));
        }
    });
}

#[cfg(feature = "fs")]
#[test]
fn files_wait_their_turn() {
    watchdog(|| {
        for builder in BOTH {
            let (dir, runtime) = (tempfile::tempdir().unwrap(), runtime());
            let _entered = runtime.enter();
            let (_pool, copy) = while_overloaded(builder, |pool| {
                let (fs, path) = (pool.fs(), dir.path().join("note"));
                let copy = async move {
                    fs.write(&path, "kept").await?;
                    fs.read_to_string(&path).await
                };
                if_refused(pool.job(), polled(copy.boxed()))
            });
            assert_eq!(runtime.block_on(copy).unwrap(), "kept");
        }
    });
}

#[test]
fn a_batch_is_refused_as_a_whole() {
    watchdog(|| {
        for builder in BOTH {
            let (pool, (error, ran)) = while_overloaded(builder, |pool| {
                let ran = Counter::new();
                let counter = ran.clone();
                let batch = pool.map(0..100, move |_| counter.bump());
                Some((batch.now_or_never()?.unwrap_err(), ran))
            });
            terminate(&pool);
            assert!(error.is_overloaded() && ran.get() == 0, "{error}");
        }
    });
}

#[test]
fn by_default_a_series_misses_no_run() {
    watchdog(|| {
        let (pool, (mut series, ran)) = while_overloaded(by_default, |pool| {
            let ran = Counter::new();
            let counter = ran.clone();
            let period = Duration::from_millis(1);
            let mut series =
                pool.job().repeat(Schedule::fixed_delay(period), move || counter.bump()).unwrap();
            _ = polled(series.next());
            if_refused(pool.job(), (series, ran))
        });
        assert!(runtime().block_on(series.next()).unwrap().is_ok() && ran.get() > 0);
        terminate(&pool);
    });
}

#[test]
fn by_default_a_job_set_hears_of_a_refusal_when_it_is_joined_and_loses_nothing_otherwise() {
    watchdog(|| {
        let (pool, (ran, error)) = while_overloaded(by_default, |pool| {
            let ran = Counter::new();
            let mut set = JobSet::from_iter((0..10).map(|_| pool.submit(ran.job())));
            let error = set.join_next().now_or_never()??.unwrap_err();
            set.detach_all();
            Some((ran, error))
        });
        terminate(&pool);
        assert!(error.is_overloaded() && ran.get() == 9, "{error}");
    });
}

#[test]
fn job_sets_that_are_dropped_prove_an_overload() {
    watchdog(|| {
        for builder in BOTH {
            let (pool, flood, refused) =
                (builder().build().unwrap(), Flood::default(), Counter::new());
            let call = || {
                let mut set = JobSet::from_iter([(); 2].map(|()| pool.submit(flood.job())));
                let refused = refused.clone();
                Box::pin(async move {
                    while let Some(result) = set.join_next().await {
                        if result.is_err_and(|error| error.is_overloaded()) {
                            refused.bump();
                        }
                    }
                })
            };
            flood.run(call, || refused.get() >= 20);
        }
    });
}

#[cfg(feature = "tower")]
#[test]
fn a_tower_service_proves_an_overload_and_refuses() {
    use tower::ServiceExt;

    watchdog(|| {
        for builder in BOTH {
            let (pool, flood) = (builder().build().unwrap(), Flood::default());
            let service = offlane::PoolService::new(&pool, |job: Box<dyn FnOnce() + Send>| job());
            let call = || service.clone().oneshot(Box::new(flood.job())).boxed();
            let mut error = None;
            let is_refused = || {
                error = call().now_or_never().and_then(Result::err);
                error.is_some()
            };
            flood.run(call, is_refused);
            let error = error.unwrap();
            assert!(error.is_overloaded() && error.to_string().contains("auto_shed"), "{error}");
        }
    });
}

#[test]
fn futures_of_several_polls_prove_an_overload_and_only_unstarted_ones_are_refused() {
    watchdog(|| {
        for builder in BOTH {
            let (pool, flood) = (builder().build().unwrap(), Flood::default());
            let (started, ended) = (Counter::new(), Counter::new());
            let call = || {
                let (started, ended) = (started.clone(), ended.clone());
                pool.spawn(async move {
                    started.bump();
                    for _ in 0..5 {
                        std::thread::sleep(crate::callers::JOB / 10);
                        tokio::task::yield_now().await;
                    }
                    ended.bump();
                })
            };
            flood.run(call, || pool.stats().rejected >= 20);
            assert!(pool.stats().patience.is_some());
            terminate(&pool);
            assert_eq!(started.get(), ended.get());
        }
    });
}
