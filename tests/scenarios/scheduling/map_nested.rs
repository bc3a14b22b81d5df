//! A batch that a job of the same pool waits for.

use std::thread;

use super::{MS, fixed};
use crate::support::{Gate, terminate, watchdog};

#[test]
fn batches_nest_on_any_number_of_threads() {
    watchdog(|| {
        for threads in 1..=3 {
            let pool = fixed(threads);
            let inner = pool.clone();
            let row =
                move |row: u32| inner.map(0..50, move |n| row * 50 + n).blocking_join().unwrap();
            let rows = pool.map(0..20, row).blocking_join().unwrap();
            assert_eq!(rows.concat(), Vec::from_iter(0..1000));
            assert!(terminate(&pool).largest_threads <= threads);
        }
    });
}

#[test]
fn a_nested_batch_finishes_on_the_only_thread_while_other_jobs_wait() {
    watchdog(|| {
        let pool = fixed(1);
        let inner = pool.clone();
        let outer = pool.submit(move || {
            inner.execute(|| ()).unwrap();
            inner.map(0..3, |n| (thread::sleep(MS), n).1).blocking_join()
        });
        assert_eq!(outer.blocking_join().unwrap().unwrap(), [0, 1, 2]);
    });
}

#[test]
fn a_joining_job_takes_over_a_lane_that_gave_way() {
    watchdog(|| {
        let (pool, items, joiner) = (fixed(2), Gate::new(), Gate::new());
        let (held, (send_batch, batch)) = (items.clone(), std::sync::mpsc::channel());
        let started = joiner.clone();
        let joins_batch = pool.submit(move || {
            started.wait();
            offlane::Batch::blocking_join(batch.recv().unwrap())
        });
        joiner.wait_for_arrivals(1);
        send_batch
            .send(pool.map(0..2, move |n| (held.wait(), thread::sleep(5 * MS), n).2))
            .unwrap();
        items.wait_for_arrivals(1);
        // The lane gives its thread to this job, which leaves only the joiner to run the lane.
        let joins_joiner = pool.submit(move || joins_batch.blocking_join());
        joiner.open();
        items.open();
        assert_eq!(joins_joiner.blocking_join().unwrap().unwrap().unwrap(), [0, 1]);
    });
}
