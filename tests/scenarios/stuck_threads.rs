//! Threads that user code holds up in unusual places.

use std::cell::RefCell;
use std::sync::mpsc;
use std::time::Duration;

use crate::support::{Counter, Gate, HOUR, OnDrop, terminate, wait_until, watchdog};
use offlane::{Builder, CancellationToken, RejectionPolicy};

thread_local!(static AT_THREAD_EXIT: RefCell<Option<OnDrop>> = const { RefCell::new(None) });

#[test]
fn a_stuck_thread_local_destructor_holds_up_one_more_thread_at_most() {
    watchdog(|| {
        let pool = Builder::cached(1).keep_alive(Duration::ZERO).build().unwrap();
        let at_exit = |action: OnDrop| {
            pool.submit(|| AT_THREAD_EXIT.set(Some(action))).blocking_join().unwrap();
        };
        let (stuck, exited) = (Gate::new(), Counter::new());
        at_exit(OnDrop::new(stuck.job()));
        stuck.wait_for_arrivals(1);
        (0..20).for_each(|_| at_exit(exited.on_drop()));
        wait_until("the others have exited", || exited.get() >= 19);

        stuck.open();
        terminate(&pool);
        assert_eq!(exited.get(), 20);
    });
}

#[test]
fn shutdown_now_reaches_a_job_that_a_worker_runs_as_its_caller() {
    watchdog(|| {
        let pool =
            Builder::cached(1).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let (inner, (started, has_started)) = (pool.clone(), mpsc::channel());
        let nap = move || {
            started.send(()).unwrap();
            CancellationToken::current().sleep(HOUR)
        };
        let outer = pool.submit(move || inner.submit(nap).blocking_join().unwrap());
        has_started.recv().unwrap();
        assert_eq!(pool.dump().running.len(), 2);
        pool.shutdown_now();
        assert!(!outer.blocking_join().unwrap());
    });
}
