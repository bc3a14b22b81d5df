//! Thread spawners that break their contract.

use std::sync::{Mutex, mpsc};
use std::{io, thread};

use offlane::{Builder, ErrorKind, JoinHandle, ThreadPoolExecutor, WorkerThread};

use crate::support::{Counter, Gate, error_kind, terminate, watchdog};

type Spawned = io::Result<thread::JoinHandle<()>>;

/// A pool of one thread whose spawner behaves from the second call on.
fn pool_with(first: impl FnOnce(WorkerThread) -> Spawned + Send + 'static) -> ThreadPoolExecutor {
    let first = Mutex::new(Some(first));
    let builder = Builder::single().name("odd").thread_spawner(move |worker| {
        let first = first.lock().unwrap().take();
        match first {
            Some(first) => first(worker),
            None => thread::Builder::new().spawn(|| worker.run()),
        }
    });
    builder.build().unwrap()
}

fn idle_thread() -> Spawned {
    thread::Builder::new().spawn(|| ())
}

#[track_caller]
fn assert_recovers(pool: &ThreadPoolExecutor, spawn_failed: u64) {
    assert_eq!(pool.stats().threads, 0);
    let thread = pool.submit(thread::current).blocking_join().unwrap();
    assert_ne!(thread.id(), thread::current().id());
    let stats = terminate(pool);
    let counters = (stats.spawn_failed, stats.thread_spawn_failures, stats.completed);
    assert_eq!(counters, (spawn_failed, 1, 1));
}

#[track_caller]
fn assert_never_ran(job: JoinHandle<()>) {
    assert_eq!(
        job.blocking_join().unwrap_err().to_string(),
        "pool \"odd\" could not start a thread: \
         the thread spawner did not run its worker on a new thread"
    );
}

#[test]
fn a_spawner_that_runs_its_worker_inline_has_refused_the_thread() {
    watchdog(|| {
        let pool = pool_with(|worker| {
            worker.run();
            idle_thread()
        });
        let ran = Counter::new();
        assert_never_ran(pool.submit(ran.job()));
        assert_recovers(&pool, 1);
        assert_eq!(ran.get(), 0);
    });
}

#[test]
fn a_spawner_that_drops_its_worker_and_reports_success_has_refused_the_thread() {
    watchdog(|| {
        let pool = pool_with(|_| idle_thread());
        assert_never_ran(pool.submit(|| ()));
        assert_recovers(&pool, 1);
    });
}

#[test]
fn a_worker_dropped_after_the_spawner_returned_fails_every_job_that_relied_on_it() {
    watchdog(|| {
        let (sender, workers) = mpsc::channel();
        let pool = pool_with(move |worker| {
            sender.send(worker).unwrap();
            idle_thread()
        });
        let jobs = [(); 2].map(|()| pool.submit(|| ()));
        assert!(!jobs.iter().any(JoinHandle::is_finished));
        drop(workers);
        jobs.into_iter().for_each(assert_never_ran);
        assert_recovers(&pool, 2);
    });
}

#[test]
fn a_worker_that_is_run_after_its_spawner_gave_an_error_does_not_serve() {
    watchdog(|| {
        let (sender, workers) = mpsc::channel();
        let pool = pool_with(move |worker| {
            sender.send(worker).unwrap();
            Err(io::Error::other("no threads"))
        });
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::SpawnFailed);
        workers.recv().unwrap().run();
        assert_recovers(&pool, 1);
    });
}

#[test]
fn a_worker_that_already_runs_outweighs_its_spawners_error() {
    watchdog(|| {
        let started = Gate::new();
        let has_started = started.clone();
        let pool = pool_with(move |worker| {
            thread::spawn(|| worker.run());
            has_started.wait();
            Err(io::Error::other("no threads"))
        });
        pool.submit(move || started.open()).blocking_join().unwrap();
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.thread_spawn_failures), (1, 0));
    });
}

#[test]
fn a_job_that_queues_behind_a_failing_spawn_is_not_stranded() {
    watchdog(|| {
        let spawning = Gate::new();
        let held = spawning.clone();
        let pool = pool_with(move |_| {
            held.wait();
            Err(io::Error::other("no threads"))
        });
        let same = pool.clone();
        let first = thread::spawn(move || same.submit(|| ()));
        spawning.wait_for_arrivals(1);
        let second = pool.submit(|| ());
        spawning.open();
        assert_eq!([first.join().unwrap(), second].map(error_kind), [ErrorKind::SpawnFailed; 2]);
        assert_recovers(&pool, 2);
    });
}
