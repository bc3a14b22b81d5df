//! `JobSet`.

use std::future::poll_fn;
use std::sync::mpsc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use offlane::{Builder, CancellationToken, ErrorKind, JobSet, JoinHandle, ThreadPoolExecutor};

use super::by_hand::{Task, Waiting, at_once};
use crate::support::{
    Counter, Gate, HOUR, occupy, terminate, wait_until, watchdog, watchdog_async,
};

const _: () = {
    const fn portable<T: Send + Sync + Unpin + Default>() {}
    portable::<JobSet<(std::cell::Cell<u8>, std::marker::PhantomPinned)>>();
};

fn gated(pool: &ThreadPoolExecutor, gate: &Gate, value: usize) -> JoinHandle<usize> {
    let wait = gate.job();
    pool.submit(move || (wait(), value).1)
}

/// Returns once the job is running. It ends when it is aborted.
fn until_aborted(pool: &ThreadPoolExecutor) -> JoinHandle<()> {
    let (started, has_started) = mpsc::channel();
    let handle = pool.submit(move || {
        started.send(()).unwrap();
        CancellationToken::current().sleep(Duration::MAX);
    });
    has_started.recv().unwrap();
    handle
}

#[test]
fn results_come_in_the_order_of_completion() {
    watchdog_async(async {
        let pool = Builder::single().build().unwrap();
        let occupied = occupy(&pool, 1);
        let set = JobSet::from_iter([1, 3, 0, 2].map(|n| pool.job().priority(n).submit(move || n)));
        assert_eq!((set.len(), set.is_empty(), set.size_hint()), (4, false, (4, Some(4))));
        assert_eq!(format!("{set:?}"), "JobSet { len: 4 }");
        drop(occupied);
        terminate(&pool);
        assert_eq!(set.map(Result::unwrap).collect::<Vec<i32>>().await, [3, 2, 1, 0]);
    });
}

#[test]
fn a_slow_job_holds_up_no_other_pools_result() {
    watchdog(|| {
        let (slow, fast) = (Gate::new(), Gate::new());
        let pools = [(); 2].map(|()| Builder::single().build().unwrap());
        let mut set = JobSet::from_iter([gated(&pools[0], &slow, 1), gated(&pools[1], &fast, 2)]);
        for (gate, value) in [(fast, 2), (slow, 1)] {
            assert!(set.try_join_next().is_none());
            let next = Waiting::on(set.join_next());
            gate.open();
            assert_eq!(next.finish().unwrap().unwrap(), value);
        }
        assert!(set.is_empty() && at_once(set.join_next()).is_none());
    });
}

#[test]
fn a_cancelled_join_loses_nothing_and_only_the_latest_waker_is_woken() {
    watchdog(|| {
        let (pool, gate) = (Builder::single().build().unwrap(), Gate::new());
        let (mut set, earlier) = (JobSet::from_iter([gated(&pool, &gate, 42)]), Task::new());
        assert!(earlier.enter(|cx| set.poll_join_next(cx)).is_pending());
        let later = Waiting::on(set.join_next());
        gate.open();
        wait_until("the later waker is woken", || later.task.wakes() == 1);
        drop(later);
        assert_eq!((earlier.wakes(), set.try_join_next().unwrap().unwrap()), (0, 42));
    });
}

#[test]
fn values_and_errors_come_with_their_ids() {
    watchdog_async(async {
        let (pool, mut set) = (Builder::single().build().unwrap(), JobSet::new());
        let id = set.spawn_blocking(|| 1).id();
        assert_eq!(set.join_next_with_id().await.unwrap().unwrap(), (id, 1));
        let id = set.spawn_blocking(|| panic!("boom")).id();
        assert_eq!(set.join_next_with_id().await.unwrap().unwrap_err().id(), id);
        let id = set.spawn_blocking(|| 4).id();
        let polled = std::future::poll_fn(|cx| set.poll_join_next_with_id(cx)).await;
        assert_eq!(polled.unwrap().unwrap(), (id, 4));

        let finished = pool.submit(|| 2);
        terminate(&pool);
        let ids = [finished, pool.submit(|| 3)].map(|handle| set.insert(handle).id());
        assert_eq!(set.try_join_next_with_id().unwrap().unwrap(), (ids[0], 2));
        let error = set.try_join_next_with_id().unwrap().unwrap_err();
        assert_eq!((error.id(), error.kind()), (ids[1], ErrorKind::ShutDown));
    });
}

#[test]
fn dropping_the_set_aborts_the_queued_jobs_before_it_frees_a_thread() {
    watchdog(|| {
        let (pool, runs) = (Builder::single().build().unwrap(), Counter::new());
        let mut set = JobSet::from_iter([until_aborted(&pool)]);
        set.extend((0..100).map(|_| pool.submit(runs.job())));
        drop(set);
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.aborted, runs.get()), (1, 100, 0));
    });
}

#[test]
fn aborted_jobs_stay_to_be_joined() {
    watchdog(|| {
        let (pool, mut set) = (Builder::single().build().unwrap(), JobSet::new());
        let [first, second] = [(); 2].map(|()| set.insert(pool.job().delay(HOUR).submit(|| ())));
        second.abort();
        assert!(!first.is_finished());
        set.abort_all();
        assert_eq!(set.len(), 2);
        for job in [second, first] {
            let error = set.try_join_next().unwrap().unwrap_err();
            assert_eq!((error.id(), error.kind()), (job.id(), ErrorKind::Aborted));
        }
    });
}

#[test]
fn detached_jobs_run_on_and_the_set_can_be_used_again() {
    watchdog_async(async {
        let (pool, gate) = (Builder::single().build().unwrap(), Gate::new());
        let mut set = JobSet::from_iter([gated(&pool, &gate, 1), gated(&pool, &gate, 2)]);
        set.detach_all();
        set.insert(gated(&pool, &gate, 3));
        gate.open();
        assert_eq!(set.join_all().await.unwrap(), [3]);
        assert_eq!(terminate(&pool).completed, 3);
    });
}

#[test]
fn join_all_stops_at_the_first_error_and_aborts_the_rest() {
    watchdog_async(async {
        let pool = Builder::single().build().unwrap();
        let set =
            JobSet::from_iter([pool.job().delay(HOUR).submit(|| ()), pool.submit(|| panic!())]);
        assert!(set.join_all().await.unwrap_err().is_panic());
        assert_eq!(pool.stats().aborted, 1);
    });
}

#[test]
fn shutdown_waits_for_running_jobs_and_reports_their_panics() {
    watchdog(|| {
        let (gate, panics) = (Gate::new(), Counter::new());
        let (wait, counter) = (gate.job(), panics.clone());
        let pool =
            Builder::single().on_unawaited_panic(move |_| _ = counter.bump()).build().unwrap();
        let running = pool.submit(|| {
            wait();
            panic!("boom");
        });
        let mut set = JobSet::from_iter([running, pool.submit(|| ())]);
        gate.wait_for_arrivals(1);
        let shutdown = Waiting::on(set.shutdown());
        gate.open();
        shutdown.finish();
        assert_eq!((set.len(), pool.stats().aborted, panics.get()), (0, 1, 1));
    });
}

#[test]
fn no_wake_up_is_lost_when_jobs_finish_during_a_poll() {
    watchdog_async(async {
        let (pool, mut set) = (Builder::fixed(2).build().unwrap(), JobSet::new());
        for n in 0..200 {
            set.insert(pool.submit(move || n));
            assert_eq!(poll_fn(|cx| set.poll_join_next(cx)).await.unwrap().unwrap(), n);
        }
    });
}

#[cfg(feature = "tokio")]
#[test]
fn draining_finished_jobs_yields_to_other_tasks() {
    watchdog_async(async {
        let (pool, other) = (Builder::single().build().unwrap(), tokio::spawn(async {}));
        let set = JobSet::from_iter((0..200).map(|n| pool.submit(move || n)));
        terminate(&pool);
        assert_eq!(set.join_all().await.unwrap(), Vec::from_iter(0..200));
        assert!(other.is_finished());
    });
}
