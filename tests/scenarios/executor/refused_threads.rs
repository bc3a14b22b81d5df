//! When the OS, or a spawner, gives the pool no thread.

use std::error::Error;
use std::{io, thread};

use offlane::{Builder, ErrorKind, ThreadPoolExecutor};

use super::fixtures::{Log, builder, error_of, join, levels};
use crate::support::{Counter, Gate, error_kind, occupy, terminate, watchdog};

/// Refuses each attempt, counted from 0, that `allow` says no to.
fn rationed(
    builder: Builder,
    allow: impl Fn(usize) -> bool + Send + Sync + 'static,
) -> ThreadPoolExecutor {
    let attempts = Counter::new();
    let builder = builder.name("p").thread_spawner(move |worker| {
        if allow(attempts.bump()) {
            thread::Builder::new().spawn(|| worker.run())
        } else {
            Err(io::Error::new(io::ErrorKind::WouldBlock, "no more threads"))
        }
    });
    builder.build().unwrap()
}

#[test]
fn with_no_thread_every_way_to_submit_fails_at_once_with_the_os_error() {
    watchdog(|| {
        let (pool, runs) = (rationed(builder(), |_| false), Counter::new());
        let job = pool.submit(runs.job());
        assert!(job.is_finished());
        let refusal = pool.try_submit(runs.job()).unwrap_err();
        assert_eq!(refusal.source().unwrap().to_string(), "no more threads");
        let errors = [
            error_of(job),
            refusal.into(),
            pool.execute(runs.job()).unwrap_err(),
            pool.blocking_submit_wait(runs.job()).unwrap_err(),
        ];
        for error in errors {
            assert_eq!(error.kind(), ErrorKind::SpawnFailed);
            assert_eq!(error.to_string(), r#"pool "p" could not start a thread: no more threads"#);
            let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
            assert_eq!(source.kind(), io::ErrorKind::WouldBlock);
        }
        let stats = terminate(&pool);
        assert_eq!((stats.spawn_failed, stats.thread_spawn_failures), (4, 4));
        assert_eq!((runs.get(), stats.largest_threads), (0, 0));
    });
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn a_stack_that_the_os_cannot_give_is_a_refused_thread() {
    watchdog(|| {
        for bytes in [1 << 60, usize::MAX] {
            let pool = builder().stack_size(bytes).build().unwrap();
            assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::SpawnFailed);
            assert_eq!(terminate(&pool).threads, 0);
        }
    });
}

#[test]
fn the_pool_recovers_when_threads_can_be_had_again() {
    watchdog(|| {
        let pool = rationed(Builder::fixed(2), |attempt| attempt >= 1);
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::SpawnFailed);
        let _stuck = occupy(&pool, 2);
        assert_eq!(levels(&pool), (2, 2, 0));
    });
}

#[test]
fn one_live_worker_runs_everything_when_no_other_can_start() {
    watchdog(|| {
        let pool = rationed(Builder::fixed(100), |attempt| attempt == 0);
        let stuck = occupy(&pool, 1);
        (0..99).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(levels(&pool), (1, 1, 99));
        drop(stuck);
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.spawn_failed), (100, 0));
        assert_eq!((stats.thread_spawn_failures, stats.largest_threads), (99, 1));
    });
}

#[test]
fn the_next_job_starts_the_threads_that_the_backlog_missed() {
    watchdog(|| {
        let pool = rationed(builder().max_threads(3), |attempt| attempt != 1);
        let stuck = occupy(&pool, 1);
        pool.execute(stuck.gate.job()).unwrap();
        assert_eq!(levels(&pool), (1, 1, 1));
        pool.execute(stuck.gate.job()).unwrap();
        assert_eq!(levels(&pool), (3, 3, 0));
        stuck.gate.wait_for_arrivals(3);
    });
}

#[test]
fn a_refused_thread_does_not_stretch_the_queue() {
    watchdog(|| {
        let pool = rationed(builder().max_threads(4).queue_capacity(1), |attempt| attempt == 0);
        let stuck = occupy(&pool, 1);
        let queued = pool.submit(|| 7);
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::SpawnFailed);
        assert_eq!((levels(&pool), pool.stats().queue_high_water), ((1, 1, 1), 1));
        drop(stuck);
        assert_eq!(join(queued), 7);
    });
}

#[test]
fn a_job_that_relied_on_anothers_failed_thread_is_not_stranded() {
    watchdog(|| {
        let (spawning, reasons) = (Gate::new(), Log::new());
        let (gate, write) = (spawning.clone(), reasons.writer());
        let settings = Builder::single().on_rejection(move |_, reason| write(reason));
        let pool = rationed(settings, move |_| {
            gate.wait();
            false
        });
        thread::scope(|scope| {
            let first = scope.spawn(|| pool.submit(|| ()));
            spawning.wait_for_arrivals(1);
            let second = pool.submit(|| ());
            spawning.open();
            let kinds = [first.join().unwrap(), second].map(error_kind);
            assert_eq!(kinds, [ErrorKind::SpawnFailed; 2]);
        });
        assert_eq!(reasons.take(), [ErrorKind::SpawnFailed; 2]);
    });
}

#[test]
fn prestart_counts_only_the_threads_that_started() {
    watchdog(|| {
        let pool = rationed(Builder::fixed(5), |attempt| attempt != 2);
        assert_eq!((pool.prestart_core_threads(), levels(&pool)), (2, (2, 0, 0)));
        assert_eq!(pool.prestart_core_threads(), 3);
    });
}

#[test]
fn a_spawner_that_drops_its_worker_or_runs_it_inline_gives_no_thread() {
    watchdog(|| {
        let shapes = [
            builder().thread_spawner(|_| thread::Builder::new().spawn(|| ())),
            builder().thread_spawner(|worker| thread::Builder::new().spawn(|| drop(worker))),
            builder().thread_spawner(|worker| {
                worker.run();
                thread::Builder::new().spawn(|| ())
            }),
        ];
        for pool in shapes.map(|shape| shape.build().unwrap()) {
            assert_eq!(
                error_of(pool.submit(|| ())).source().unwrap().to_string(),
                "the thread spawner did not run its worker on a new thread"
            );
            assert_eq!(terminate(&pool).thread_spawn_failures, 1);
        }
    });
}
