//! Jobs and handles with tokio's runtimes, and with none.

use futures::executor::block_on;
use offlane::Builder;
use tokio::runtime::Handle;

use super::fixtures::join;
use crate::support::{HOUR, runtime, watchdog};

fn runtime_id() -> Option<tokio::runtime::Id> {
    Handle::try_current().ok().map(|handle| handle.id())
}

#[test]
fn a_pool_needs_no_runtime() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        assert_eq!(block_on(pool.submit(runtime_id)).unwrap(), None);
        assert!(block_on(pool.shutdown_and_wait(HOUR, HOUR)).drained);
    });
}

#[test]
fn a_pool_and_its_handles_outlive_a_runtime() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let [job] = runtime().block_on(async { [pool.submit(|| 1)] });
        assert_eq!(join(job) + runtime().block_on(async { pool.submit(|| 2).await }).unwrap(), 3);
    });
}

#[cfg(not(feature = "tokio"))]
#[test]
fn without_the_feature_a_job_has_no_runtime_context() {
    crate::support::watchdog_async(async {
        assert_eq!(Builder::single().build().unwrap().submit(runtime_id).await.unwrap(), None);
    });
}

#[cfg(feature = "tokio")]
mod with_tokio {
    use std::time::Duration;

    use futures::FutureExt;

    use super::super::fixtures::busy;
    use super::*;
    use crate::support::{Counter, OnDrop, terminate, watchdog_async};

    #[test]
    fn each_job_runs_in_its_own_submitters_runtime_or_in_none() {
        watchdog(|| {
            let runtimes = [runtime(), runtime()];
            let (pool, stuck) = busy(Builder::single());
            let jobs = [Some(0), Some(0), Some(1), None, Some(1), Some(0), None].map(|index| {
                let _entered = index.map(|index: usize| runtimes[index].enter());
                (pool.submit(runtime_id), runtime_id())
            });
            drop(stuck);
            for (job, expected) in jobs {
                assert_eq!(join(job), expected);
            }
        });
    }

    #[test]
    fn a_job_can_spawn_tasks_and_block_on_timers() {
        watchdog_async(async {
            let job = Builder::single().build().unwrap().submit(|| {
                Handle::current().block_on(tokio::time::sleep(Duration::from_millis(1)));
                [tokio::spawn(async { 1 }), tokio::task::spawn_blocking(|| 2)]
            });
            let [task, blocking] = job.await.unwrap();
            assert_eq!(task.await.unwrap() + blocking.await.unwrap(), 3);
        });
    }

    #[test]
    fn a_returned_job_is_run_or_dropped_in_its_submitters_runtime() {
        watchdog(|| {
            let runtime = runtime();
            let (pool, _stuck) = busy(Builder::single());
            let (seen, ids) = std::sync::mpsc::channel();
            for seen in [seen.clone(), seen] {
                let _entered = runtime.enter();
                pool.submit(OnDrop::new(move || seen.send(runtime_id()).unwrap()).job());
            }
            pool.shutdown_now().remove(0).run();
            assert_eq!(Vec::from_iter(ids), [Some(runtime.handle().id()); 2]);
            assert_eq!(runtime_id(), None);
        });
    }

    #[test]
    fn awaiting_many_ready_handles_lets_other_tasks_run() {
        watchdog_async(async {
            let (pool, turns) = (Builder::single().build().unwrap(), Counter::new());
            pool.shutdown();
            let jobs = [(); 300].map(|()| pool.submit(|| ()));
            let take_a_turn = turns.job();
            tokio::spawn(async { take_a_turn() });
            for job in jobs {
                assert!(job.await.is_err());
            }
            assert_eq!(turns.get(), 1);
        });
    }

    #[test]
    fn polling_a_handle_that_is_not_ready_spends_no_budget() {
        watchdog_async(async {
            let (pool, stuck) = busy(Builder::single());
            let mut job = pool.submit(|| ());
            (0..300).for_each(|_| assert!((&mut job).now_or_never().is_none()));
            assert!(tokio::task::coop::has_budget_remaining());
            drop(stuck);
            terminate(&pool);
        });
    }
}
