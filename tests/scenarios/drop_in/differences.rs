//! Where the migration page says that we differ from tokio.

use std::io;
use std::sync::mpsc;

use offlane::{Builder, ErrorKind, JoinError, RejectionPolicy, spawn_blocking};
use tokio::runtime::Handle;

use super::by_hand::Task;
use crate::support::{Counter, OnDrop, occupy, runtime, wait_until, watchdog, watchdog_async};

#[test]
fn a_job_is_not_a_tokio_task() {
    watchdog_async(async {
        assert_eq!(spawn_blocking(tokio::task::try_id).await.unwrap(), None);
        assert!(tokio::task::spawn_blocking(tokio::task::try_id).await.unwrap().is_some());
    });
}

#[test]
fn no_runtime_is_needed() {
    watchdog(|| {
        assert!(spawn_blocking(|| Handle::try_current().is_err()).blocking_join().unwrap())
    });
}

#[test]
fn an_abort_resolves_a_queued_job_before_it_returns() {
    watchdog(|| {
        let (pool, drops) = (Builder::single().name("disk").build().unwrap(), Counter::new());
        let _occupied = occupy(&pool, 1);
        let handle = pool.submit(drops.on_drop().job());
        handle.abort();
        assert_eq!((handle.is_finished(), drops.get()), (true, 1));
        let text = format!(r#"task {} in pool "disk" was cancelled"#, handle.id());
        let error = handle.blocking_join().unwrap_err();
        assert_eq!(format!("{error:?}"), format!("JoinError::Aborted({text})"));

        let error = io::Error::from(error);
        assert_eq!(error.to_string(), text);
        assert_eq!(error.downcast::<JoinError>().unwrap().kind(), ErrorKind::Aborted);
    });
}

#[test]
fn a_result_dropped_outside_the_runtime_still_has_its_context() {
    watchdog(|| {
        let (runtime, (sender, seen)) = (runtime(), mpsc::channel());
        let probe = OnDrop::new(move || sender.send(Handle::current().id()).unwrap());
        let handle = {
            let _context = runtime.enter();
            spawn_blocking(|| probe)
        };
        wait_until("the job is finished", || handle.is_finished());
        drop(handle);
        assert_eq!(seen.try_recv(), Ok(runtime.handle().id()));
        assert!(Handle::try_current().is_err());
    });
}

#[test]
fn tokios_error_converts_into_ours() {
    watchdog_async(async {
        let error = JoinError::from(tokio::spawn(async { panic!("boom") }).await.unwrap_err());
        assert_eq!(error.into_panic().downcast_ref(), Some(&"boom"));

        let task = tokio::spawn(std::future::pending::<()>());
        task.abort();
        let error = JoinError::from(task.await.unwrap_err());
        assert_eq!((error.kind(), error.is_rejected()), (ErrorKind::Aborted, false));
        assert_eq!(
            error.to_string(),
            format!(r#"task {} in pool "tokio" was cancelled"#, error.id())
        );
    });
}

/// Polls finished handles as a foreign `block_on` would, without yielding to the runtime. Returns
/// how many give their result before one is pending with no wake-up.
fn ready_before_a_stall<F: Future + Unpin>(handles: Vec<F>) -> Option<usize> {
    let task = Task::new();
    let stalled = handles.into_iter().position(|mut handle| task.poll(&mut handle).is_pending());
    assert_eq!(task.wakes(), 0);
    stalled
}

#[test]
fn a_foreign_block_on_in_a_task_runs_out_of_budget_as_with_tokios_handles() {
    watchdog_async(async {
        let ours = || {
            let handles = Vec::from_iter((0..200).map(|_| spawn_blocking(|| ())));
            wait_until("they are finished", || handles.iter().all(|job| job.is_finished()));
            handles
        };
        let tokios = Vec::from_iter((0..200).map(|_| tokio::task::spawn_blocking(|| ())));
        wait_until("they are finished", || tokios.iter().all(|job| job.is_finished()));
        let unconstrained = Vec::from_iter(ours().into_iter().map(tokio::task::unconstrained));
        let tasks = [
            tokio::spawn(async move { ready_before_a_stall(ours()) }),
            tokio::spawn(async { ready_before_a_stall(tokios) }),
            tokio::spawn(async { ready_before_a_stall(unconstrained) }),
        ];
        let stalls = futures::future::try_join_all(tasks).await.unwrap();
        assert_eq!(stalls, [Some(128), Some(128), None]);
    });
}

#[test]
fn a_job_run_by_an_async_caller_may_not_block_on_tokio() {
    watchdog_async(async {
        let jobs: [fn(); 3] = [
            || drop(tokio::sync::Mutex::new(()).blocking_lock()),
            || _ = tokio::sync::mpsc::channel::<()>(1).1.blocking_recv().is_some(),
            || Handle::current().block_on(async {}),
        ];
        let pool =
            Builder::cached(1).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        pool.submit(jobs[0]).await.unwrap();
        let _busy = occupy(&pool, 1);
        for job in jobs {
            let error = pool.submit(job).await.unwrap_err();
            assert!(error.to_string().contains("from within a runtime"), "{error}");
        }
    });
}
