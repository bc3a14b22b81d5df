//! What holds for tokio's `spawn_blocking` and for ours.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use super::{allow_one_thread, spawn_blocking};
use crate::exit::{at_thread_exit, dawdle, flavours, runtimes, slow};
use crate::in_own_process;
use crate::support::{Counter, Gate, HOUR, OnDrop};

/// Returns once `job` is running, since tokio may cancel one that is not.
fn start(job: impl FnOnce() + Send + 'static) {
    let (started, has_started) = mpsc::channel();
    spawn_blocking(move || (started.send(()), job()));
    has_started.recv().unwrap();
}

#[test]
fn dropping_the_runtime_waits_for_a_running_job() {
    in_own_process(|| {
        for runtime in runtimes() {
            let runs = Counter::new();
            runtime.block_on(async { start(slow(&runs)) });
            drop(runtime);
            assert_eq!(runs.get(), 1);
        }
    });
}

#[test]
fn a_job_may_wait_for_a_task_to_be_dropped() {
    in_own_process(|| {
        for runtime in runtimes() {
            let (runs, (in_task, dropped)) = (Counter::new(), mpsc::channel::<()>());
            let finish = slow(&runs);
            runtime.block_on(async { start(move || (dropped.recv(), finish()).1) });
            runtime.spawn(async { (std::future::pending::<()>().await, in_task) });
            drop(runtime);
            assert_eq!(runs.get(), 1);
        }
    });
}

#[test]
fn shutdown_timeout_waits_for_a_job_but_only_until_the_limit() {
    in_own_process(|| {
        for runtime in runtimes() {
            let runs = Counter::new();
            runtime.block_on(async { start(slow(&runs)) });
            runtime.shutdown_timeout(HOUR);
            assert_eq!(runs.get(), 1);
        }
        for runtime in runtimes() {
            runtime.block_on(async { start(Gate::new().job()) });
            runtime.shutdown_timeout(Duration::from_millis(5));
        }
    });
}

#[test]
fn shutdown_background_waits_for_no_job_and_no_destructor() {
    in_own_process(|| {
        for runtime in runtimes() {
            let stuck_at_exit = || at_thread_exit(Gate::new().job());
            runtime.block_on(async { spawn_blocking(stuck_at_exit).await }).unwrap();
            runtime.shutdown_background();
        }
        for runtime in runtimes() {
            runtime.block_on(async { start(Gate::new().job()) });
            runtime.shutdown_background();
        }
    });
}

#[test]
fn thread_locals_are_closed_however_long_ago_the_last_job_was() {
    in_own_process(|| {
        for idle in [Duration::ZERO, Duration::from_millis(200)] {
            for runtime in runtimes() {
                let closed = Counter::new();
                let close = slow(&closed);
                runtime.block_on(async { spawn_blocking(|| at_thread_exit(close)).await }).unwrap();
                thread::sleep(idle);
                drop(runtime);
                assert_eq!(closed.get(), 1, "after {idle:?}");
            }
        }
    });
}

#[test]
fn a_queued_job_can_be_aborted_under_a_lock_that_its_destructor_takes() {
    in_own_process(|| {
        allow_one_thread();
        for mut builder in flavours() {
            builder.max_blocking_threads(1).build().unwrap().block_on(async {
                let (gate, drops) = (Gate::new(), Arc::new(Mutex::new(0)));
                start(gate.job());
                let in_job = Arc::clone(&drops);
                let job = spawn_blocking(OnDrop::new(move || *in_job.lock().unwrap() += 1).job());
                {
                    let _locked = drops.lock().unwrap();
                    job.abort();
                    gate.open();
                    dawdle();
                }
                assert!(job.await.unwrap_err().is_cancelled());
                assert_eq!(*drops.lock().unwrap(), 1);
            });
        }
    });
}

#[test]
fn one_runtimes_jobs_cannot_take_the_threads_of_another() {
    in_own_process(|| {
        let (gate, both) = (Gate::new(), Vec::from_iter(runtimes()));
        both[0].block_on(async { (0..512).for_each(|_| drop(spawn_blocking(gate.job()))) });
        gate.wait_for_arrivals(512);
        both[1].block_on(async { spawn_blocking(move || gate.open()).await }).unwrap();
    });
}
