//! What a job can do with its submitter's runtime.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::{Handle, Id};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::io::SyncIoBridge;

use super::super::{on_both_flavours, with_one_blocking_thread};
use super::{one_thread, spawn_blocking};
use crate::support::{Gate, OnDrop, runtime};

/// A value that tells in which runtime's context it was dropped.
fn context_probe() -> (OnDrop, oneshot::Receiver<Option<Id>>) {
    let (sender, seen) = oneshot::channel();
    (OnDrop::new(|| _ = sender.send(Handle::try_current().ok().map(|handle| handle.id()))), seen)
}

#[test]
fn a_job_sees_its_submitters_runtime_and_spawns_on_it() {
    on_both_flavours(|| async {
        let job = spawn_blocking(|| (Handle::current().id(), tokio::spawn(async { 42 })));
        let (runtime, task) = job.await.unwrap();
        assert_eq!((runtime, task.await.unwrap()), (Handle::current().id(), 42));
    });
}

#[test]
fn a_job_blocks_on_timers_and_files() {
    on_both_flavours(|| async {
        let job = spawn_blocking(|| {
            Handle::current().block_on(async {
                tokio::time::sleep(Duration::from_millis(1)).await;
                tokio::fs::metadata(".").await.unwrap().is_dir()
            })
        });
        assert!(job.await.unwrap());
    });
}

#[test]
fn a_job_runs_and_drops_a_runtime_of_its_own() {
    on_both_flavours(|| async {
        let job = spawn_blocking(|| {
            let own = runtime();
            let inner = own.block_on(async { spawn_blocking(|| Handle::current().id()).await });
            assert_eq!(inner.unwrap(), own.handle().id());
            drop(own);
            Handle::current().id()
        });
        assert_eq!(job.await.unwrap(), Handle::current().id());
    });
}

#[test]
fn a_job_uses_the_blocking_ends_of_channels() {
    on_both_flavours(|| async {
        let ((ask, mut questions), (answer, mut answers)) = (mpsc::channel(1), mpsc::channel(1));
        let job = spawn_blocking(move || {
            while let Some(n) = questions.blocking_recv() {
                answer.blocking_send(n * 2).unwrap();
            }
        });
        for n in 1..=3_u32 {
            ask.send(n).await.unwrap();
            assert_eq!(answers.recv().await, Some(n * 2));
        }
        drop(ask);
        job.await.unwrap();
    });
}

#[test]
fn a_job_waits_for_an_async_mutex() {
    on_both_flavours(|| async {
        let mutex = Arc::new(Mutex::new(1));
        let mut held = Arc::clone(&mutex).lock_owned().await;
        let job = spawn_blocking(move || *mutex.blocking_lock());
        *held = 2;
        drop(held);
        assert_eq!(job.await.unwrap(), 2);
    });
}

#[test]
fn a_job_calls_block_in_place() {
    on_both_flavours(|| async {
        let job = || tokio::task::block_in_place(|| Handle::current().block_on(async { 42 }));
        assert_eq!(spawn_blocking(job).await.unwrap(), 42);
    });
}

#[test]
fn a_job_reads_and_writes_through_a_sync_io_bridge() {
    on_both_flavours(|| async {
        let (mut near, far) = tokio::io::duplex(2);
        let job = spawn_blocking(move || {
            let (mut bridge, mut text) = (SyncIoBridge::new(far), String::new());
            bridge.read_to_string(&mut text).unwrap();
            bridge.write_all(text.to_uppercase().as_bytes()).unwrap();
        });
        near.write_all(b"hello").await.unwrap();
        near.shutdown().await.unwrap();
        let mut reply = String::new();
        near.read_to_string(&mut reply).await.unwrap();
        assert_eq!(reply, "HELLO");
        job.await.unwrap();
    });
}

#[test]
fn nested_jobs_inherit_the_runtime() {
    fn descend(levels: u32) -> Id {
        match levels {
            0 => Handle::current().id(),
            _ => Handle::current().block_on(spawn_blocking(move || descend(levels - 1))).unwrap(),
        }
    }
    on_both_flavours(|| async {
        assert_eq!(spawn_blocking(|| descend(4)).await.unwrap(), Handle::current().id());
    });
}

#[test]
fn a_job_has_no_budget_to_run_out_of() {
    on_both_flavours(|| async {
        let job = spawn_blocking(|| {
            futures::executor::block_on(async {
                for _ in 0..300 {
                    tokio::task::coop::consume_budget().await;
                    assert!(tokio::task::coop::has_budget_remaining());
                }
            })
        });
        job.await.unwrap();
    });
}

#[test]
fn a_task_local_does_not_follow_the_job() {
    tokio::task_local!(static TENANT: u32);
    on_both_flavours(|| {
        TENANT.scope(7, async {
            assert!(spawn_blocking(|| TENANT.try_get().is_err()).await.unwrap());
        })
    });
}

#[test]
fn an_unrun_closure_is_dropped_in_the_runtimes_context() {
    with_one_blocking_thread(|| async {
        let (pool, gate, (probe, seen)) = (one_thread(), Gate::new(), context_probe());
        pool.submit(gate.job());
        let handle = pool.submit(probe.job());
        let remote = handle.abort_handle();
        std::thread::spawn(move || remote.abort()).join().unwrap();
        gate.open();
        assert!(handle.await.unwrap_err().is_cancelled());
        assert_eq!(seen.await, Ok(Some(Handle::current().id())));
    });
}

#[test]
fn an_unclaimed_result_is_dropped_in_the_runtimes_context() {
    on_both_flavours(|| async {
        let (gate, (probe, seen)) = (Gate::new(), context_probe());
        let wait = gate.job();
        drop(spawn_blocking(move || (wait(), probe)));
        gate.open();
        assert_eq!(seen.await, Ok(Some(Handle::current().id())));
    });
}
