//! Values that live on workers, and the threads that the hold itself uses.

use std::cell::OnceCell;
use std::convert::Infallible;

use offlane::{Builder, WorkerLocal, default_pool, spawn_blocking};
use tokio::runtime::Runtime;

use super::{at_thread_exit, runtimes, slow};
use crate::in_own_process;
use crate::support::{Counter, OnDrop, occupy, runtime, watchdog};

/// A job that leaves one value of each kind on its worker.
pub fn open_two_values(closed: &Counter) -> impl FnOnce() + Send + use<> {
    let (counter, close) = (closed.clone(), slow(closed));
    let local = WorkerLocal::new(move || Ok::<_, Infallible>(OnDrop::new(slow(&counter))));
    move || {
        local.with(|_| ()).unwrap();
        at_thread_exit(move || (drop(local), close()).1);
    }
}

#[test]
fn a_pool_that_is_dropped_or_shut_down_in_a_runtime_closes_them_before_it_ends() {
    watchdog(|| {
        for way in 0..3 {
            for runtime in runtimes() {
                let (pool, closed) = (Builder::single().build().unwrap(), Counter::new());
                let kept = (way > 0).then(|| pool.clone());
                runtime.block_on(async {
                    pool.execute(open_two_values(&closed)).unwrap();
                    match way {
                        0 => drop(pool),
                        1 => pool.shutdown(),
                        _ => drop(pool.shutdown_now()),
                    }
                });
                drop(runtime);
                assert_eq!(closed.get(), 2, "way {way}");
                drop(kept);
            }
        }
    });
}

#[test]
fn an_open_pool_keeps_its_workers_and_a_busy_worker_is_not_waited_for() {
    watchdog(|| {
        for runtime in runtimes() {
            let (open, closed) = (Builder::single().build().unwrap(), Counter::new());
            let busy = Builder::single().build().unwrap();
            let _foreign = occupy(&busy, 1);
            runtime.block_on(async {
                open.submit(open_two_values(&closed)).await.unwrap();
                drop(busy);
            });
            drop(runtime);
            assert_eq!((closed.get(), open.stats().threads), (0, 1));
        }
    });
}

#[test]
fn the_default_pool_closes_them_with_the_last_runtime_that_used_it() {
    in_own_process(|| {
        let (closed, mut both, _bystander) =
            (Counter::new(), Vec::from_iter(runtimes()), runtime());
        for runtime in &both {
            runtime.block_on(async { spawn_blocking(|| ()).await }).unwrap();
        }
        spawn_blocking(open_two_values(&closed)).blocking_join().unwrap();
        drop(both.pop());
        assert_eq!(closed.get(), 0);
        drop(both.pop());
        assert_eq!((closed.get(), default_pool().stats().threads), (2, 0));
        assert_eq!(spawn_blocking(|| 7).blocking_join().unwrap(), 7);
    });
}

#[test]
fn a_runtime_in_a_workers_thread_local_does_not_wait_for_that_worker() {
    thread_local!(static OWN: OnceCell<Runtime> = const { OnceCell::new() });
    in_own_process(|| {
        let nested = || {
            OWN.with(|own| own.get_or_init(runtime).block_on(async { spawn_blocking(|| ()).await }))
        };
        let closed = Counter::new();
        let (before, after) = (slow(&closed), slow(&closed));
        // One of these is dropped after the runtime, whichever order the platform has.
        let job = move || {
            thread_local!(static LAST: OnceCell<OnDrop> = const { OnceCell::new() });
            at_thread_exit(before);
            nested().unwrap();
            LAST.with(|last| _ = last.set(OnDrop::new(after)));
        };
        spawn_blocking(job).blocking_join().unwrap();
        drop(default_pool().wait_on_drop(std::time::Duration::from_secs(25)));
        assert_eq!(closed.get(), 2);
    });
}

#[test]
fn an_idle_runtime_keeps_no_thread_for_the_hold() {
    use std::time::Duration;

    use crate::support::wait_until;

    in_own_process(|| {
        for mut builder in super::flavours() {
            let (started, stopped) = (Counter::new(), Counter::new());
            let (on_start, on_stop) = (started.clone(), stopped.clone());
            builder.thread_name_fn(move || on_start.bump().to_string());
            builder.on_thread_stop(move || _ = on_stop.bump());
            let runtime = builder.thread_keep_alive(Duration::from_millis(1)).build().unwrap();
            let workers = started.get();
            runtime.block_on(async { spawn_blocking(|| ()).await }).unwrap();
            assert!(started.get() > workers);
            wait_until("its threads have left", || started.get() - stopped.get() == workers);
        }
    });
}

#[cfg(all(feature = "os-priority", target_os = "linux"))]
#[test]
fn a_low_job_leaves_no_low_thread_in_tokios_pool() {
    use std::sync::mpsc;

    in_own_process(|| {
        let niceness = || rustix::process::getpriority_process(None).unwrap();
        let low = Builder::single().low_os_priority(true).daemon(true).build().unwrap();
        for mut builder in super::flavours() {
            let (sender, started) = mpsc::channel();
            let runtime =
                builder.on_thread_start(move || _ = sender.send(niceness())).build().unwrap();
            // A daemon's job has no hold, so the one that it submits brings the first placeholder.
            let first_hold = || spawn_blocking(|| ()).blocking_join().unwrap();
            runtime.block_on(async { low.submit(first_hold).await }).unwrap();
            drop(runtime);
            let seen = Vec::from_iter(started.try_iter());
            assert!(!seen.is_empty() && seen.iter().all(|it| *it == niceness()), "{seen:?}");
        }
    });
}

#[test]
fn a_job_that_outlives_its_runtime_does_not_keep_later_ones_from_closing_them() {
    in_own_process(|| {
        for (first, second) in runtimes().zip(runtimes()) {
            let delayed = || default_pool().job().delay(std::time::Duration::from_millis(100));
            let late = {
                let _entered = first.enter();
                delayed().submit(|| ())
            };
            drop(first);
            late.blocking_join().unwrap();
            let closed = Counter::new();
            second.block_on(async { spawn_blocking(open_two_values(&closed)).await.unwrap() });
            drop(second);
            assert_eq!(closed.get(), 2);
        }
    });
}

#[test]
fn a_pool_that_lives_in_a_task_closes_them_whichever_task_an_idle_runtime_drops_first() {
    watchdog(|| {
        for _ in 0..8 {
            let runtime =
                tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
            let (pool, closed) = (Builder::single().build().unwrap(), Counter::new());
            runtime.block_on(async { pool.submit(open_two_values(&closed)).await.unwrap() });
            runtime.spawn(async move {
                let _pool = pool;
                std::future::pending::<()>().await;
            });
            // Longer than the placeholder lingers. No test needs that in order to pass.
            (0..5).for_each(|_| super::dawdle());
            drop(runtime);
            assert_eq!(closed.get(), 2);
        }
    });
}
