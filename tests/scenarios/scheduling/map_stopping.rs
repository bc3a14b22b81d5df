//! A batch that meets a panic, an abort or shutdown.

use std::sync::{Mutex, mpsc};
use std::thread;

use offlane::{Batch, Builder, ErrorKind, RejectionPolicy, ThreadPoolExecutor};

use super::{MS, fixed, kind, open_gate, poll_once, run_until_cancelled, thread_name};
use crate::support::{Counter, Gate, OnDrop, occupy, terminate, wait_until, watchdog};

/// Enough for several pieces.
const ITEMS: usize = 5000;

/// A batch whose first 100 items return, after which each of two threads is stuck in one.
struct Stuck {
    pool: ThreadPoolExecutor,
    calls: Counter,
    items: Counter,
    results: Counter,
}

impl Stuck {
    fn start() -> (Self, Batch<OnDrop>) {
        let [calls, items, results] = [(); 3].map(|()| Counter::new());
        let (pool, started) = (fixed(2), open_gate());
        let (gate, called, returned) = (started.clone(), calls.clone(), results.clone());
        let batch = pool.map((0..ITEMS).map(|_| items.on_drop()), move |_item| {
            if called.bump() >= 100 {
                run_until_cancelled(&gate);
            }
            returned.on_drop()
        });
        started.wait_for_arrivals(2);
        (Self { pool, calls, items, results }, batch)
    }

    #[track_caller]
    fn assert_stopped_and_all_dropped(&self) {
        assert_eq!((self.calls.get(), self.items.get(), self.results.get()), (102, ITEMS, 102));
    }
}

#[test]
fn abort_signals_the_running_items_and_starts_no_more() {
    watchdog(|| {
        let (stuck, batch) = Stuck::start();
        batch.abort();
        assert_eq!(kind(batch.blocking_join()).err(), Some(ErrorKind::Aborted));
        stuck.assert_stopped_and_all_dropped();
    });
}

#[test]
fn dropping_a_batch_aborts_it() {
    watchdog(|| {
        let (stuck, batch) = Stuck::start();
        drop(batch);
        terminate(&stuck.pool);
        stuck.assert_stopped_and_all_dropped();
    });
}

#[test]
fn an_unstarted_item_whose_destructor_panics_leaks_no_other() {
    watchdog(|| {
        let (pool, started, dropped) = (fixed(1), open_gate(), Counter::new());
        let item = |n| if n == 1 { OnDrop::new(|| panic!("broken")) } else { dropped.on_drop() };
        let gate = started.clone();
        let batch = pool.map((0..ITEMS).map(item), move |_item| run_until_cancelled(&gate));
        started.wait_for_arrivals(1);
        batch.abort();
        assert_eq!(kind(batch.blocking_join()), Err(ErrorKind::Aborted));
        assert_eq!(dropped.get(), ITEMS - 1);
    });
}

#[test]
fn shutdown_now_stops_a_batch() {
    watchdog(|| {
        let (stuck, batch) = Stuck::start();
        assert_eq!(stuck.pool.shutdown_now().len(), 0);
        assert_eq!(kind(batch.blocking_join()).err(), Some(ErrorKind::ShutDown));
        stuck.assert_stopped_and_all_dropped();
    });
}

#[test]
fn a_panic_stops_the_batch_which_resolves_when_no_item_is_running() {
    watchdog(|| {
        let (pool, calls, items) = (fixed(2), Counter::new(), Counter::new());
        let (started, lingering) = (open_gate(), Gate::new());
        let (called, held) = (calls.clone(), lingering.clone());
        let mut batch = pool.map((0..ITEMS).map(|_| items.on_drop()), move |_item| {
            if called.bump() == 0 {
                started.wait_for_arrivals(1);
                panic!("broken");
            }
            run_until_cancelled(&started);
            held.wait();
        });
        lingering.wait_for_arrivals(1);
        wait_until("the panic is counted", || pool.stats().panicked == 1);
        assert!(poll_once(&mut batch).is_pending());
        batch.abort();
        lingering.open();
        let panic = batch.blocking_join().unwrap_err().into_panic();
        assert_eq!(panic.downcast_ref(), Some(&"broken"));
        assert_eq!((calls.get(), items.get()), (2, ITEMS));
    });
}

#[test]
fn a_panic_in_a_helper_stops_the_items_that_the_caller_runs() {
    watchdog(|| {
        let builder = Builder::cached(1).rejection_policy(RejectionPolicy::CallerRuns);
        let (pool, started) = (builder.build().unwrap(), open_gate());
        let (busy, caller, watched) =
            (Mutex::new(Some(occupy(&pool, 1))), thread_name(), pool.clone());
        let batch = pool.map(0..100, move |_| {
            if thread_name() != caller {
                started.wait_for_arrivals(1);
                panic!("broken");
            }
            let Some(busy) = busy.lock().unwrap().take() else {
                return run_until_cancelled(&started);
            };
            // Frees the thread and uses up the time slice, so that the batch takes on a helper.
            drop(busy);
            wait_until("the thread is free", || watched.stats().running == 0);
            thread::sleep(MS);
        });
        assert_eq!(kind(batch.blocking_join()), Err(ErrorKind::Panicked));
    });
}

#[test]
fn an_aborted_batch_does_not_queue_again_behind_other_jobs() {
    watchdog(|| {
        let (pool, started, other_job) = (fixed(1), open_gate(), Gate::new());
        let gate = started.clone();
        let batch = pool.map(0..ITEMS, move |_| (run_until_cancelled(&gate), thread::sleep(MS)));
        started.wait_for_arrivals(1);
        pool.execute(other_job.job()).unwrap();
        batch.abort();
        assert_eq!(kind(batch.blocking_join()), Err(ErrorKind::Aborted));
        other_job.open();
    });
}

#[test]
fn aborting_a_queued_batch_frees_its_slot_and_its_items_at_once() {
    watchdog(|| {
        let (pool, items) = (fixed(1), Counter::new());
        let (_busy, batch) = (occupy(&pool, 1), pool.map([items.on_drop()], drop));
        batch.abort();
        assert_eq!((items.get(), pool.stats().queued, pool.stats().aborted), (1, 0, 1));
        assert_eq!(kind(batch.blocking_join()), Err(ErrorKind::Aborted));
    });
}

#[test]
fn an_abort_after_the_last_item_loses_no_results() {
    watchdog(|| {
        let pool = fixed(1);
        let batch = pool.map([1, 2], |n| n);
        terminate(&pool);
        batch.abort();
        assert_eq!(batch.blocking_join().unwrap(), [1, 2]);
    });
}

#[test]
fn shutdown_lets_accepted_batches_finish_and_refuses_new_ones() {
    watchdog(|| {
        let pool = fixed(1);
        let busy = occupy(&pool, 1);
        // They give way to each other, and so queue again after the shutdown.
        let accepted = [(); 2].map(|()| pool.map(0..3, |n| (thread::sleep(MS), n).1));
        pool.shutdown();
        assert_eq!(kind(pool.map([1], |n| n).blocking_join()), Err(ErrorKind::ShutDown));
        drop(busy);
        for batch in accepted {
            assert_eq!(batch.blocking_join().unwrap(), [0, 1, 2]);
        }
        assert_eq!(terminate(&pool).completed, 3);
    });
}

#[test]
fn shutdown_now_hands_back_a_batch_that_gave_way() {
    watchdog(|| {
        for (resume, expected) in [(true, Ok(vec![0, 1])), (false, Err(ErrorKind::ShutDown))] {
            let (pool, other_job, (sender, ran)) = (fixed(1), Gate::new(), mpsc::channel());
            let busy = occupy(&pool, 1);
            let batch = pool.map(0..2, move |n| (thread::sleep(MS), sender.send(n), n).2);
            pool.execute(other_job.job()).unwrap();
            drop(busy);
            other_job.wait_for_arrivals(1);
            pool.shutdown_now().into_iter().filter(|_| resume).for_each(offlane::PendingJob::run);
            assert_eq!(kind(batch.blocking_join()), expected);
            assert_eq!(ran.iter().count(), 1 + usize::from(resume));
            other_job.open();
        }
    });
}
