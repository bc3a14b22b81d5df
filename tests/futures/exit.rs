//! The end of a runtime, where a pool differs from tokio in having threads of its own.

use std::thread;
use std::time::Duration;

use futures::executor::block_on_stream;
use offlane::{Builder, ErrorKind};
use tokio::runtime::Runtime;
use tokio::time::sleep;

use crate::fixtures::{Remote, close, single, suspended, wait_for_suspended};
use crate::support::{Counter, Gate, HOUR, error_kind, occupy, runtime, wait_until, watchdog};

fn runtimes() -> [Runtime; 2] {
    let many = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    [runtime(), many.unwrap()]
}

/// Waits at `gate` in its first poll, and then polls a timer, which panics if that is dead.
async fn meets_a_timer(gate: Gate, survivals: Counter) {
    gate.wait();
    let mut timer = Box::pin(sleep(HOUR));
    assert!(futures::poll!(&mut timer).is_pending());
    survivals.bump();
    timer.await;
}

#[test]
fn timers_outlast_a_poll_that_is_under_way() {
    watchdog(|| {
        for runtime in runtimes() {
            let (pool, gate, survivals) = (single(), Gate::new(), Counter::new());
            let entered = runtime.enter();
            let (witness, _handle) = suspended(&pool, pool.job());
            let handle = pool.spawn(meets_a_timer(gate.clone(), survivals.clone()));
            drop(entered);
            gate.wait_for_arrivals(1);
            let end = thread::spawn(|| drop(runtime));
            wait_until("the end has begun", || witness.drops.get() == 1);
            // Lets an end that does not wait come first.
            thread::sleep(Duration::from_millis(100));
            gate.open();
            end.join().unwrap();
            assert_eq!((survivals.get(), error_kind(handle)), (1, ErrorKind::Aborted));
            close(&pool);
        }
    });
}

#[test]
fn a_poll_that_the_end_does_not_wait_for_is_cancelled_and_has_not_panicked() {
    watchdog(|| {
        let [one, many] = runtimes();
        let ends: [(_, _, fn(Runtime)); 3] = [
            (one, true, drop),
            (many, true, drop),
            (runtime(), false, Runtime::shutdown_background),
        ];
        for (runtime, is_daemon, end) in ends {
            let (pool, gate) = (Builder::single().daemon(is_daemon).build().unwrap(), Gate::new());
            let entered = runtime.enter();
            let handle = pool.spawn(meets_a_timer(gate.clone(), Counter::new()));
            drop(entered);
            gate.wait_for_arrivals(1);
            end(runtime);
            gate.open();
            assert_eq!((error_kind(handle), close(&pool).panicked), (ErrorKind::Aborted, 0));
        }
    });
}

#[test]
fn it_drops_those_that_are_queued_delayed_waiting_or_given_back_though_the_pool_is_stuck() {
    watchdog(|| {
        for runtime in runtimes() {
            let (pool, other) = (Builder::single().queue_capacity(2).build().unwrap(), single());
            let (_busy, remote) = (occupy(&pool, 1), Remote::default());
            let entered = runtime.enter();
            let jobs = [
                pool.job(),
                pool.job().delay(HOUR),
                pool.job().wait_for_room(),
                other.job().delay(HOUR),
            ];
            let handles = jobs.map(|job| job.spawn(remote.future()));
            let _given_back = other.shutdown_now();
            drop(entered);
            drop(runtime);
            assert_eq!((remote.polls.get(), remote.drops.get()), (0, 4));
            assert_eq!(handles.map(error_kind), [ErrorKind::Aborted; 4]);
        }
    });
}

#[test]
fn a_stream_that_outlives_its_runtime_ends_with_an_error() {
    watchdog(|| {
        for runtime in runtimes() {
            let pool = single();
            let entered = runtime.enter();
            let items = pool.stream(futures::stream::repeat(()));
            drop(entered);
            wait_for_suspended(&pool, 1);
            drop(runtime);
            let items = Vec::from_iter(block_on_stream(items).map(|it| it.map_err(|it| it.kind())));
            assert_eq!(items, [&[Ok(()); 8][..], &[Err(ErrorKind::Aborted)]].concat());
        }
    });
}

#[test]
fn the_futures_of_another_runtime_or_of_none_go_on() {
    watchdog(|| {
        let ([ends, stays], pool, remotes) =
            (runtimes(), single(), [(); 3].map(|()| Remote::default()));
        let handles = [(0, Some(&ends)), (1, Some(&stays)), (2, None)].map(|(at, runtime)| {
            let _entered = runtime.map(Runtime::enter);
            pool.spawn(remotes[at].future())
        });
        wait_for_suspended(&pool, 3);
        drop(ends);
        remotes.iter().for_each(Remote::finish);
        assert_eq!(handles.map(|handle| handle.blocking_join().is_ok()), [false, true, true]);
    });
}

#[test]
fn futures_that_keep_sleeping_and_spawning_never_meet_a_dead_timer() {
    watchdog(|| {
        let pool = Builder::fixed(2).build().unwrap();
        for runtime in (0..30).flat_map(|_| runtimes()) {
            runtime.block_on(async {
                for _ in 0..8 {
                    let inner = pool.clone();
                    pool.spawn(async move {
                        loop {
                            _ = futures::poll!(Box::pin(sleep(HOUR)));
                            _ = inner.spawn(sleep(Duration::ZERO)).await;
                        }
                    });
                }
                sleep(Duration::from_millis(2)).await;
            });
            drop(runtime);
            wait_until("none is left", || pool.stats().futures == 0);
        }
        assert_eq!(close(&pool).panicked, 0);
    });
}

#[test]
fn a_paused_clock_stands_still_from_a_wake_up_to_its_poll() {
    watchdog(|| {
        let (pool, remote) = (single(), Remote::default());
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let runtime = runtime.unwrap();
        let entered = runtime.enter();
        let handle = pool.spawn(remote.future());
        drop(entered);
        // It moves while the future is suspended.
        runtime.block_on(async { sleep(HOUR).await });
        wait_for_suspended(&pool, 1);
        let busy = occupy(&pool, 1);
        remote.finish();
        thread::spawn(|| (thread::sleep(Duration::from_millis(50)), drop(busy)));
        runtime.block_on(async { tokio::time::timeout(HOUR, handle).await }).unwrap().unwrap();
    });
}
