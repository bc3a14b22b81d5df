//! Threads that user code holds up in unusual places.

use std::cell::RefCell;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::support::{Counter, Gate, HOUR, OnDrop, occupy, terminate, wait_until, watchdog};
use offlane::{Builder, CancellationToken, RejectionPolicy, Schedule};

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

#[test]
fn a_destructor_that_is_stuck_on_the_timer_thread_holds_up_termination_and_no_timed_wait() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let (busy, stuck) = (occupy(&pool, 1), Gate::new());
        let soon = Duration::from_millis(1);
        let destructor = OnDrop::new(stuck.job());
        let expiring = pool.job().max_queue_wait(soon).submit(destructor.job());
        stuck.wait_for_arrivals(1);
        pool.shutdown();
        drop(busy);
        wait_until("the worker has left", || pool.stats().threads == 0);
        assert!(!pool.blocking_await_termination(soon).unwrap());

        stuck.open();
        terminate(&pool);
        assert!(expiring.is_finished());
    });
}

#[test]
fn a_periodic_result_that_nobody_reads_is_dropped_while_its_worker_counts_as_busy() {
    watchdog(|| {
        let pool = Builder::fixed(2).build().unwrap();
        let (running, stuck) = (Gate::new(), Gate::new());
        let gates = (running.clone(), stuck.clone());
        let run = move || {
            gates.0.wait();
            OnDrop::new(gates.1.job())
        };
        drop(pool.job().repeat(Schedule::fixed_delay(HOUR), run).unwrap());
        running.open();
        stuck.wait_for_arrivals(1);
        assert_eq!(pool.stats().running, 1);
        stuck.open();
    });
}

#[test]
fn a_batch_that_has_every_thread_of_a_hand_off_pool_gives_one_to_a_waiting_caller() {
    watchdog(|| {
        let pool = Builder::cached(2).build().unwrap();
        let (both_lanes, served) = (Gate::new(), Counter::new());
        let (gate, has_served) = (both_lanes.clone(), served.clone());
        // Too long to finish within the watchdog's patience, unless the caller is served.
        let batch = pool.map(0..20_000, move |item: u32| {
            if has_served.get() == 0 {
                gate.wait();
                thread::sleep(Duration::from_millis(20));
            }
            item
        });
        both_lanes.wait_for_arrivals(2);
        both_lanes.open();
        pool.blocking_submit_wait(served.job()).unwrap();
        assert!(batch.blocking_join().unwrap().into_iter().eq(0..20_000));
    });
}
