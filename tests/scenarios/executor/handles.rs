//! Polling, joining and dropping a job's handle.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use futures::FutureExt;
use futures::future::FusedFuture;
use offlane::{
    AbortHandle, AbortOnDrop, Builder, CancellationToken, JoinHandle, ThreadPoolExecutor,
};

use super::fixtures::{MOMENT, builder, busy, join};
use crate::support::{Counter, terminate, watchdog, watchdog_async};

#[derive(Default)]
struct Wakes(Counter);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

/// Polls a job that is not done with a new waker.
fn watch<T>(job: &mut JoinHandle<T>) -> Arc<Wakes> {
    let wakes = Arc::new(Wakes::default());
    let waker = Waker::from(Arc::clone(&wakes));
    assert!(job.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
    wakes
}

/// Checked by the compiler.
const _: fn() = || {
    fn portable<T: Send + Sync + Unpin + Debug + UnwindSafe + RefUnwindSafe>() {}
    type SendOnly = (Cell<Box<dyn Send>>, std::marker::PhantomPinned);
    portable::<(JoinHandle<SendOnly>, AbortOnDrop<SendOnly>)>();
    portable::<(AbortHandle, CancellationToken, ThreadPoolExecutor)>();
};

#[test]
fn only_the_latest_waker_is_woken_and_only_once() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::single());
        let mut job = pool.submit(|| 7);
        let (stale, latest) = (watch(&mut job), watch(&mut job));
        assert_eq!(Arc::strong_count(&stale), 1);
        drop(stuck);
        terminate(&pool);
        assert_eq!((stale.0.get(), latest.0.get(), join(job)), (0, 1, 7));
    });
}

#[test]
fn an_abort_wakes_the_waiting_task() {
    watchdog(|| {
        let (pool, _stuck) = busy(Builder::single());
        let mut job = pool.submit(|| ());
        let (wakes, remote) = (watch(&mut job), job.abort_handle());
        assert!(!remote.is_finished());
        remote.abort();
        assert_eq!((wakes.0.get(), remote.is_finished()), (1, true));
    });
}

#[test]
fn dropping_a_handle_releases_its_waker_and_detaches_the_job() {
    watchdog(|| {
        let ((pool, stuck), drops) = (busy(Builder::single()), Counter::new());
        let result = drops.on_drop();
        let mut job = pool.submit(|| result);
        let (wakes, _remote) = (watch(&mut job), job.abort_handle());
        drop(job);
        assert_eq!((Arc::strong_count(&wakes), drops.get()), (1, 0));
        drop(stuck);
        assert_eq!((terminate(&pool).completed, drops.get(), wakes.0.get()), (2, 1, 0));
    });
}

#[test]
fn an_unread_result_is_dropped_with_its_handle() {
    watchdog(|| {
        let (pool, drops) = (builder().build().unwrap(), Counter::new());
        let result = drops.on_drop();
        let job = pool.submit(|| result);
        let _remote = job.abort_handle();
        terminate(&pool);
        assert_eq!(drops.get(), 0);
        drop(job);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_wait_that_times_out_loses_nothing() {
    watchdog_async(async {
        let (pool, stuck) = busy(Builder::single());
        let mut job = pool.submit(|| 7);
        assert!(tokio::time::timeout(MOMENT, &mut job).await.is_err());
        assert!(!job.is_finished() && !job.is_terminated());
        drop(stuck);
        assert_eq!((&mut job).await.unwrap(), 7);
        assert!(job.is_finished() && job.is_terminated());
    });
}

#[test]
#[should_panic = "JoinHandle polled after completion"]
fn polling_after_the_result_was_taken_panics_clearly() {
    watchdog_async(async {
        let mut job = builder().build().unwrap().submit(|| ());
        (&mut job).await.unwrap();
        let _ = job.await;
    });
}

#[test]
fn ids_are_unique_across_pools_and_threads() {
    watchdog(|| {
        let ids_of_a_thread = || {
            let pool = builder().build().unwrap();
            pool.shutdown();
            // More than a thread takes at a time.
            Vec::from_iter((0..4200).map(|_| pool.submit(|| ()).id()))
        };
        let threads = [(); 2].map(|()| std::thread::spawn(ids_of_a_thread));
        let ids: HashSet<_> = threads.into_iter().flat_map(|ids| ids.join().unwrap()).collect();
        assert_eq!(ids.len(), 8400);
    });
}

#[test]
fn every_kind_of_handle_shows_the_jobs_id() {
    watchdog(|| {
        let job = builder().build().unwrap().submit(|| ());
        let (id, remote, guarded) = (job.id(), job.abort_handle(), job.abort_on_drop());
        assert_eq!([remote.id(), guarded.id()], [id; 2]);
        assert_eq!(format!("{remote:?}"), format!("AbortHandle {{ id: JobId({id}) }}"));
        assert_eq!(format!("{guarded:?}"), format!("AbortOnDrop(JoinHandle {{ id: {id:?} }})"));
    });
}
