//! Which of a pool's jobs hold a runtime. A wrong hold shows as a hang.

use std::thread;
use std::time::{Duration, Instant};

use futures::StreamExt;
use offlane::{Builder, ErrorKind, Schedule, default_pool, spawn_blocking};
use tokio::time::{advance, timeout};

use super::{dawdle, flavours, outside, runtimes, slow};
use crate::in_own_process;
use crate::support::{Counter, Gate, HOUR, OnDrop, occupy, runtime, watchdog, watchdog_async};

#[test]
fn queued_waiting_and_nested_jobs_are_waited_for_on_any_pool_or_lane() {
    watchdog(|| {
        let pool = Builder::single().queue_capacity(1).build().unwrap();
        let lane = Builder::single().build().unwrap().lane("lane").build().unwrap();
        for runtime in runtimes() {
            let (runs, lane) = (Counter::new(), lane.clone());
            let nested = slow(&runs);
            runtime.block_on(async {
                pool.execute(slow(&runs)).unwrap();
                pool.job().start_at(Instant::now()).wait_for_room().execute(slow(&runs)).unwrap();
                pool.job().wait_for_room().submit(move || lane.execute(nested));
            });
            drop(runtime);
            assert_eq!(runs.get(), 3);
        }
    });
}

#[test]
fn a_delayed_job_is_waited_for_once_it_runs() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        for runtime in runtimes() {
            let (runs, gate) = (Counter::new(), Gate::new());
            let (arrive, finish) = (gate.job(), slow(&runs));
            let delayed = pool.job().delay(Duration::from_millis(1));
            runtime.block_on(async { drop(delayed.submit(|| (arrive(), finish()))) });
            gate.wait_for_arrivals(1);
            gate.open();
            drop(runtime);
            assert_eq!(runs.get(), 1);
        }
    });
}

#[test]
fn a_job_from_a_dying_task_is_waited_for_beside_another() {
    watchdog(|| {
        let pool = Builder::fixed(2).build().unwrap();
        for runtime in runtimes() {
            let (runs, gate, in_task) = (Counter::new(), Gate::new(), pool.clone());
            runtime.block_on(async { pool.execute(gate.job()).unwrap() });
            let last = slow(&runs);
            let flush = OnDrop::new(move || (in_task.execute(last), gate.open()).1);
            runtime.spawn(async { (std::future::pending::<()>().await, flush) });
            drop(runtime);
            assert_eq!(runs.get(), 1);
        }
    });
}

#[test]
fn what_has_not_been_submitted_or_is_not_due_or_has_ended_holds_nothing() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        for runtime in runtimes() {
            let entered = runtime.enter();
            let (delayed, unpolled) =
                (pool.job().delay(HOUR).submit(|| ()), pool.submit_wait(|| ()));
            let (permit, unread) = (pool.blocking_reserve(), pool.submit(String::new));
            let panicked = pool.submit(|| panic!("boom"));
            drop(entered);
            drop(runtime);
            assert!(!delayed.is_finished() && unread.is_finished() && panicked.is_finished());
            drop((unpolled, permit));
        }
    });
}

#[test]
fn other_runtimes_jobs_and_daemon_pools_are_not_waited_for() {
    watchdog(|| {
        let (pool, other) = (Builder::fixed(3).build().unwrap(), runtime());
        let _foreign = (other.block_on(async { occupy(&pool, 1) }), occupy(&pool, 1));
        for runtime in runtimes() {
            let daemon = Builder::fixed(2).daemon(true).build().unwrap();
            let lane = daemon.lane("lane").build().unwrap();
            let _stuck = runtime.block_on(async {
                pool.submit(|| ()).await.unwrap();
                (occupy(&daemon, 1), occupy(&lane, 1), daemon.shutdown())
            });
            drop(runtime);
            assert_eq!(pool.stats().running, 2);
        }
    });
}

#[test]
fn a_series_later_run_is_not_waited_for_though_it_follows_one_that_was() {
    watchdog(|| {
        for runtime in runtimes() {
            let (pool, gate) = (Builder::single().build().unwrap(), Gate::new());
            let in_run = gate.clone();
            let mut series = runtime.block_on(async {
                pool.job()
                    .repeat(Schedule::fixed_delay(Duration::from_nanos(1)), move || in_run.wait())
                    .unwrap()
            });
            gate.release(1);
            runtime.block_on(series.next()).unwrap().unwrap();
            gate.wait_for_arrivals(2);
            drop(runtime);
            pool.shutdown();
            gate.open();
        }
    });
}

#[test]
fn a_job_may_need_tokios_only_blocking_thread() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        for mut builder in flavours() {
            let runtime = builder.max_blocking_threads(1).build().unwrap();
            let runs = Counter::new();
            let job = || futures::executor::block_on(tokio::task::spawn_blocking(|| 7)).unwrap();
            runtime.block_on(async {
                for _ in 0..20 {
                    assert_eq!(pool.submit(job).await.unwrap(), 7);
                }
                pool.execute(slow(&runs)).unwrap();
            });
            drop(runtime);
            assert_eq!(runs.get(), 1);
        }
    });
}

#[test]
fn a_placeholder_that_is_still_queued_at_the_end_waits_too() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        for mut builder in flavours() {
            let (runtime, runs) =
                (builder.max_blocking_threads(1).build().unwrap(), Counter::new());
            runtime.spawn_blocking(dawdle);
            let finish = slow(&runs);
            runtime.block_on(async { drop(pool.submit(|| (dawdle(), finish()))) });
            drop(runtime);
            assert_eq!(runs.get(), 1);
        }
    });
}

#[test]
fn ten_thousand_jobs_share_a_few_of_tokios_threads() {
    watchdog(|| {
        let pool = Builder::single().queue_capacity(10_000).build().unwrap();
        for mut builder in flavours() {
            let (started, runs) = (Counter::new(), Counter::new());
            let counter = started.clone();
            let runtime =
                builder.thread_name_fn(move || counter.bump().to_string()).build().unwrap();
            let (before, occupied) = (started.get(), outside(|| occupy(&pool, 1)));
            runtime.block_on(async { (0..10_000).for_each(|_| pool.execute(runs.job()).unwrap()) });
            drop((occupied, runtime));
            // Two or three, unless new threads are slow to start.
            assert!((1..64).contains(&(started.get() - before)));
            assert_eq!(runs.get(), 10_000);
        }
    });
}

/// The pauses put the last job on each side of a placeholder's leaving.
#[test]
fn no_job_is_lost_when_many_runtimes_end_at_once() {
    watchdog(|| {
        let pool = Builder::fixed(3).build().unwrap();
        let rounds = |seed: u64| {
            for round in seed..seed + 40 {
                for runtime in runtimes() {
                    let runs = Counter::new();
                    runtime.block_on(async {
                        pool.submit(runs.job()).await.unwrap();
                        thread::sleep(Duration::from_micros(round * 170 % 7000));
                        let (inner, count) = (pool.clone(), runs.job());
                        pool.submit(move || inner.execute(|| (thread::yield_now(), count()).1));
                    });
                    drop(runtime);
                    assert_eq!(runs.get(), 2);
                }
            }
        };
        thread::scope(|scope| (0..4).for_each(|seed| _ = scope.spawn(move || rounds(seed * 10))));
    });
}

#[test]
fn the_default_pool_keeps_a_thread_limit_that_the_user_has_set() {
    in_own_process(|| {
        let use_it = |runtime: &tokio::runtime::Runtime| {
            runtime.block_on(async { spawn_blocking(|| ()).await }).unwrap();
            default_pool().stats().max_threads
        };
        assert_eq!(Vec::from_iter(runtimes().map(|runtime| use_it(&runtime))), [512, 512]);
        let together = [runtime(), runtime(), runtime()];
        assert_eq!([use_it(&together[0]), use_it(&together[1])], [512, 1024]);
        default_pool().reconfigure(|change| change.max_threads(8)).unwrap();
        assert_eq!(use_it(&together[2]), 8);
    });
}

#[test]
fn a_deadline_is_measured_from_the_clock_that_it_came_from() {
    watchdog_async(async {
        let pool = Builder::single().build().unwrap();
        let minute = Duration::from_secs(60);
        tokio::time::pause();
        // The real clock passes this moment, which is still ahead on tokio's.
        let ahead = Duration::from_millis(20);
        dawdle();
        let before = Instant::now();
        let job = pool.job().deadline(tokio::time::Instant::now() + ahead);
        _ = job.submit(|| offlane::CancellationToken::current().sleep(Duration::MAX)).await;
        assert!(before.elapsed() >= ahead);

        advance(HOUR).await;
        let late = pool.job().deadline(tokio::time::Instant::now() - minute).submit(|| ());
        assert_eq!(late.await.unwrap_err().kind(), ErrorKind::Expired);
        let job = pool.job().deadline(Instant::now() + minute).submit(dawdle);
        timeout(HOUR, job).await.unwrap().unwrap();
    });
}
