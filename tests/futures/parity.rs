//! What holds for a task on tokio and for a future on a pool alike.

use std::future::pending;
use std::panic::resume_unwind;
use std::time::Duration;

use futures::executor::block_on;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::coop::consume_budget;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout};

use super::spawner;
use crate::fixtures::{Remote, restless};
use crate::support::{Counter, HOUR, OnDrop, runtime, wait_until, watchdog, watchdog_async};

fn runtimes() -> [Runtime; 2] {
    [runtime(), Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()]
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        yield_now().await;
    }
}

#[test]
fn it_uses_the_timers_and_the_context_of_its_runtime() {
    watchdog_async(async {
        let handle = spawner().spawn(async {
            sleep(Duration::from_millis(1)).await;
            (Handle::current().id(), tokio::spawn(async { 42 }).await.unwrap())
        });
        assert_eq!(handle.await.unwrap(), (Handle::current().id(), 42));
    });
}

#[test]
fn it_runs_to_its_end_without_its_handle() {
    watchdog_async(async {
        let ((go, may_go), (done, is_done)) = (oneshot::channel(), oneshot::channel());
        drop(spawner().spawn(async { done.send(may_go.await.unwrap()) }));
        go.send(7).unwrap();
        assert_eq!(is_done.await, Ok(7));
    });
}

#[test]
fn a_panic_after_an_await_is_the_handles_error() {
    watchdog_async(async {
        let (spawner, drops) = (spawner(), Counter::new());
        let owned = drops.on_drop();
        let handle = spawner.spawn(async move {
            let _owned = owned;
            yield_now().await;
            resume_unwind(Box::new(7_u8))
        });
        assert_eq!(handle.await.unwrap_err().into_panic().downcast_ref(), Some(&7_u8));
        assert_eq!(drops.get(), 1);
        assert_eq!(spawner.spawn(async { 1 }).await.unwrap(), 1);
    });
}

#[test]
fn an_abort_drops_it_before_its_handle_resolves() {
    watchdog_async(async {
        let remote = Remote::default();
        let handle = spawner().spawn(remote.future());
        until(|| remote.polls.get() == 1).await;
        handle.abort();
        assert!(handle.await.unwrap_err().is_cancelled());
        remote.finish();
        assert_eq!((remote.polls.get(), remote.drops.get()), (1, 1));
    });
}

#[test]
fn a_panic_in_the_destructor_of_an_aborted_one_is_the_handles_error() {
    watchdog_async(async {
        let (bomb, remote) = (OnDrop::new(|| resume_unwind(Box::new(()))), Remote::default());
        let waits = remote.future();
        let handle = spawner().spawn(async move { (bomb, waits.await).1 });
        until(|| remote.polls.get() == 1).await;
        handle.abort();
        assert!(handle.await.unwrap_err().is_panic());
    });
}

/// Loops that never wait, and that only tokio's budget or `yield_now` interrupts.
async fn never_waits(kind: usize, turns: Counter) {
    let (permits, (sender, mut receiver)) = (Semaphore::new(1), mpsc::unbounded_channel());
    loop {
        turns.bump();
        match kind {
            0 => yield_now().await,
            1 => consume_budget().await,
            2 => drop(permits.acquire().await),
            3 => drop((sender.send(()), receiver.recv().await)),
            _ => restless(&turns).await,
        }
    }
}

#[test]
fn one_that_never_waits_shares_its_thread_and_can_be_aborted() {
    watchdog_async(async {
        for kind in 0..5 {
            let (spawner, turns) = (spawner(), Counter::new());
            let busy = spawner.spawn(never_waits(kind, turns.clone()));
            until(|| turns.get() > 1000).await;
            assert_eq!(spawner.spawn(async { 42 }).await.unwrap(), 42);
            busy.abort();
            assert!(busy.await.unwrap_err().is_cancelled());
        }
    });
}

#[test]
fn each_poll_has_a_whole_budget() {
    watchdog_async(async {
        let polls = Counter::new();
        let (counted, mut spends) = (
            polls.clone(),
            Box::pin(async {
                for _ in 0..128 * 10 {
                    consume_budget().await;
                }
            }),
        );
        let counting = std::future::poll_fn(move |cx| (counted.bump(), spends.as_mut().poll(cx)).1);
        spawner().spawn(counting).await.unwrap();
        assert!((10..=11).contains(&polls.get()), "{} polls", polls.get());
    });
}

/// Each way to end a runtime, and whether it waits.
const ENDINGS: [(fn(Runtime), bool); 3] = [
    (drop, true),
    (|runtime| runtime.shutdown_timeout(HOUR), true),
    (Runtime::shutdown_background, false),
];

#[test]
fn the_end_of_its_runtime_drops_it_whatever_it_is_doing() {
    watchdog(|| {
        for (end, waits) in ENDINGS {
            for runtime in runtimes() {
                let (spawner, drops, turns) = (spawner(), Counter::new(), Counter::new());
                let entered = runtime.enter();
                let spawn = |kind| {
                    let (owned, turns) = (drops.on_drop(), turns.clone());
                    spawner.spawn(async move {
                        let _owned = owned;
                        match kind {
                            5 => pending().await,
                            6 => sleep(HOUR).await,
                            _ => never_waits(kind, turns).await,
                        }
                    })
                };
                let handles = Vec::from_iter((0..7).map(spawn));
                drop((spawn(5), entered));
                runtime.block_on(until(|| turns.get() > 1000));
                end(runtime);
                assert!(!waits || drops.get() == 8, "{} were dropped", drops.get());
                wait_until("all are dropped", || drops.get() == 8);
                for handle in handles {
                    assert!(block_on(handle).unwrap_err().is_cancelled());
                }
            }
        }
    });
}

#[test]
fn one_that_is_spawned_after_the_end_is_cancelled_unpolled() {
    watchdog(|| {
        for runtime in runtimes() {
            let (handle, remote) = (runtime.handle().clone(), Remote::default());
            drop(runtime);
            let _entered = handle.enter();
            assert!(block_on(spawner().spawn(remote.future())).unwrap_err().is_cancelled());
            assert_eq!((remote.polls.get(), remote.drops.get()), (0, 1));
        }
    });
}

#[test]
fn a_paused_clock_moves_only_while_it_waits() {
    let compute = || std::thread::sleep(Duration::from_millis(2));
    watchdog(move || {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(async {
            let (began, (ping, mut pings)) = (Instant::now(), mpsc::channel(1));
            let handle = spawner().spawn(async move {
                while pings.recv().await.is_some() {
                    compute();
                    yield_now().await;
                    sleep(Duration::from_secs(1)).await;
                    compute();
                }
            });
            let talk = async move {
                for _ in 0..20 {
                    ping.send(()).await.unwrap();
                    sleep(Duration::from_secs(60)).await;
                }
                drop(ping);
                handle.await.unwrap();
            };
            timeout(HOUR, talk).await.unwrap();
            assert_eq!(began.elapsed().as_secs(), 20 * 60);
        });
    });
}
