//! A pool belongs to no runtime.

use std::sync::{Arc, Barrier, LazyLock};
use std::thread;

use offlane::{Builder, JoinHandle, ThreadPoolExecutor};
use tokio::runtime::{Handle, Id, Runtime};

use crate::support::{Counter, occupy, runtime, wait_until, watchdog};

/// One thread, so that each job follows another runtime's.
static POOL: LazyLock<ThreadPoolExecutor> = LazyLock::new(|| Builder::single().build().unwrap());

fn current_runtime() -> Option<Id> {
    Handle::try_current().ok().map(|handle| handle.id())
}

fn submit_from<T: Send + 'static>(
    runtime: Option<&Runtime>,
    pool: &ThreadPoolExecutor,
    job: fn() -> T,
) -> JoinHandle<T> {
    let _context = runtime.map(Runtime::enter);
    pool.submit(job)
}

#[test]
fn a_static_pool_serves_runtimes_in_turn() {
    watchdog(|| {
        for _ in 0..5 {
            runtime().block_on(async {
                let task = POOL.submit(|| tokio::spawn(async { current_runtime() })).await;
                assert_eq!(task.unwrap().await.unwrap(), current_runtime());
            });
        }
    });
}

#[test]
fn a_static_pool_serves_runtimes_at_once() {
    watchdog(|| {
        let start = Barrier::new(3);
        let submit_many = || {
            runtime().block_on(async {
                start.wait();
                for _ in 0..30 {
                    assert_eq!(POOL.submit(current_runtime).await.unwrap(), current_runtime());
                }
            })
        };
        thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(submit_many)));
    });
}

#[test]
fn back_to_back_jobs_each_get_their_own_runtime_or_none() {
    watchdog(|| {
        let (pool, one, two) = (Builder::single().build().unwrap(), runtime(), runtime());
        let occupied = occupy(&pool, 1);
        let sources = [Some(&one), Some(&one), Some(&two), None, Some(&two), Some(&one), None];
        let handles = sources.map(|source| submit_from(source, &pool, current_runtime));
        drop(occupied);
        assert_eq!(
            handles.map(|handle| handle.blocking_join().unwrap()),
            sources.map(|source| source.map(|runtime| runtime.handle().id()))
        );
    });
}

#[test]
fn a_queued_job_outlives_its_runtime() {
    watchdog(|| {
        let (pool, runtime) = (Builder::single().build().unwrap(), runtime());
        let occupied = occupy(&pool, 1);
        let job = submit_from(Some(&runtime), &pool, || tokio::spawn(async {}));
        runtime.shutdown_background();
        drop(occupied);
        let task = job.blocking_join().unwrap();
        assert!(futures::executor::block_on(task).unwrap_err().is_cancelled());
    });
}

#[test]
fn an_idle_worker_lets_go_of_the_last_runtime() {
    watchdog(|| {
        let (pool, drops) = (Builder::single().build().unwrap(), Counter::new());
        let owned = Arc::new(std::sync::Mutex::new(drops.on_drop()));
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.on_thread_park(move || drop(owned.lock())).build().unwrap();
        drop(builder);
        submit_from(Some(&runtime), &pool, || ()).blocking_join().unwrap();
        drop(runtime);
        wait_until("the runtime's hooks are dropped", || drops.get() == 1);
        assert_eq!(pool.stats().threads, 1);
    });
}

#[test]
fn a_finished_jobs_handles_keep_nothing_of_a_dropped_runtime() {
    watchdog(|| {
        // The runtime's hooks last as long as its file descriptors do.
        let (pool, alive) = (offlane::Builder::single().build().unwrap(), std::sync::Arc::new(()));
        let held = std::sync::Arc::clone(&alive);
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let built = runtime.on_thread_park(move || _ = &held).build().unwrap();
        let handles = built.block_on(async {
            let (unread, mut read) = (pool.submit(|| 1), pool.submit(String::new));
            let aborted = pool.job().delay(std::time::Duration::MAX).submit(|| 2);
            aborted.abort();
            (&mut read).await.unwrap();
            (unread.abort_handle(), unread, read, aborted)
        });
        drop((built, runtime));
        crate::support::terminate(&pool);
        assert_eq!(std::sync::Arc::strong_count(&alive), 1);
        assert_eq!(handles.1.blocking_join().unwrap(), 1);
    });
}
