//! Waiting for a slot.

use super::support::{
    beside, block_on, build, finish, model, model_outcomes, occupy, outcome, poll_once,
};
use crate::ErrorKind::ShutDown;
use crate::{Builder, Reserve, ThreadPoolExecutor};

fn join_line(pool: &ThreadPoolExecutor) -> Reserve {
    let mut waiter = pool.reserve();
    assert!(poll_once(&mut waiter).is_pending());
    waiter
}

#[test]
fn joining_the_line_races_the_end_of_a_job() {
    model(3, || {
        let pool = build(Builder::cached(1));
        pool.execute(|| ()).unwrap();
        assert_eq!(block_on(pool.submit_wait(|| 7)).unwrap(), 7);
        assert_eq!(finish(&pool).completed, 2);
    });
}

#[test]
fn a_cancelled_waiter_passes_on_the_slot_that_a_job_frees() {
    model(3, || {
        let pool = build(Builder::cached(1));
        let release = occupy(&pool);
        let (first, second) = (join_line(&pool), join_line(&pool));
        let canceller = loom::thread::spawn(|| drop(first));
        release();
        let permit = block_on(second).unwrap();
        canceller.join().unwrap();
        assert_eq!((pool.stats().reserved, pool.stats().waiters), (1, 0));
        drop(permit);
        finish(&pool);
    });
}

#[test]
fn a_cancelled_waiter_passes_on_the_slot_of_a_dropped_permit() {
    model(3, || {
        let pool = build(Builder::cached(1));
        let held = pool.blocking_reserve().unwrap();
        let (first, second) = (join_line(&pool), join_line(&pool));
        let others = [loom::thread::spawn(|| drop(first)), loom::thread::spawn(|| drop(held))];
        drop(block_on(second).unwrap());
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!((pool.stats().reserved, pool.stats().waiters), (0, 0));
    });
}

#[test]
fn a_waiter_races_shutdown_for_a_freed_slot() {
    model_outcomes(3, &[Ok(()), Err(ShutDown)], || {
        let pool = build(Builder::cached(1));
        let held = pool.blocking_reserve().unwrap();
        let waiter = beside(&pool, |pool| outcome(pool.blocking_submit_wait(|| ())));
        drop(held);
        assert_eq!(finish(&pool).reserved, 0);
        waiter.join().unwrap()
    });
}
