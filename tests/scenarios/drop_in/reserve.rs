//! `reserve` and `Permit`, polled by hand.

use std::panic::{AssertUnwindSafe, catch_unwind};

use offlane::{Builder, ErrorKind, Permit, RejectionPolicy, Reserve, ThreadPoolExecutor};

use super::by_hand::{Task, Waiting, at_once};
use crate::support::{Counter, HOUR, balanced_stats, error_kind, occupy, terminate, watchdog};

/// A pool of one slot, and the permit for it.
pub fn one_slot_taken() -> (ThreadPoolExecutor, Permit) {
    let pool = Builder::cached(1).name("db").build().unwrap();
    let permit = at_once(pool.reserve()).unwrap();
    (pool, permit)
}

pub fn reserved_and_waiters(pool: &ThreadPoolExecutor) -> (usize, usize) {
    let stats = balanced_stats(pool);
    (stats.reserved, stats.waiters)
}

fn line_up<const N: usize>(pool: &ThreadPoolExecutor) -> [Waiting<Reserve>; N] {
    std::array::from_fn(|_| Waiting::on(pool.reserve()))
}

#[test]
fn there_is_a_permit_for_each_thread_and_each_place_in_the_queue() {
    watchdog(|| {
        let pool = Builder::fixed(2).queue_capacity(3).build().unwrap();
        let permits = [(); 5].map(|()| at_once(pool.reserve()).unwrap());
        let [sixth] = line_up(&pool);
        assert_eq!((reserved_and_waiters(&pool), pool.stats().threads), ((5, 1), 0));
        assert_eq!(
            pool.execute(|| ()).unwrap_err().to_string(),
            r#"pool "offlane" is full: 0 of 2 threads busy, 0 of 3 jobs queued, 5 slots held by permits"#
        );
        for handle in permits.map(|permit| permit.submit(|| 42)) {
            assert_eq!(handle.blocking_join().unwrap(), 42);
        }
        drop(sixth.finish().unwrap());
        assert_eq!(reserved_and_waiters(&pool), (0, 0));
    });
}

#[test]
fn waiters_are_served_one_at_a_time_in_the_order_of_their_first_poll() {
    watchdog(|| {
        let (pool, permit) = one_slot_taken();
        let made_first = pool.reserve();
        assert_eq!(reserved_and_waiters(&pool), (1, 0));
        let [first, mut second] = line_up(&pool);
        let mut third = Waiting::on(made_first);

        drop(permit);
        assert_eq!([&first, &second, &third].map(|waiter| waiter.task.wakes()), [1, 0, 0]);
        assert!(third.poll().is_pending() && second.poll().is_pending());
        assert_eq!(reserved_and_waiters(&pool), (1, 2));
        drop(first.finish().unwrap());
        assert_eq!([&second, &third].map(|waiter| waiter.task.wakes()), [1, 0]);
        drop(second.finish().unwrap());
        drop(third.finish().unwrap());
        assert_eq!(reserved_and_waiters(&pool), (0, 0));
    });
}

#[test]
fn nobody_takes_the_slot_of_a_waiter_that_has_not_woken_yet() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        let mut occupied = occupy(&pool, 1);
        let [waiter] = line_up(&pool);
        occupied.gate.open();
        occupied.handles.remove(0).blocking_join().unwrap();

        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        assert_eq!(pool.try_submit(|| ()).unwrap_err().kind(), ErrorKind::QueueFull);
        let [latecomer] = line_up(&pool);
        assert_eq!(waiter.finish().unwrap().submit(|| 42).blocking_join().unwrap(), 42);
        assert!(latecomer.finish().is_ok());
    });
}

#[test]
fn a_waiter_that_leaves_gives_up_its_place_and_its_waker() {
    watchdog(|| {
        let (pool, permit) = one_slot_taken();
        let [Waiting { future, task }, stays] = line_up(&pool);
        drop(future);
        assert_eq!((task.wakers_held(), stays.task.wakes()), (0, 0));
        assert_eq!(reserved_and_waiters(&pool), (1, 1));
        drop(permit);
        assert!(stays.finish().is_ok());
        assert_eq!((task.wakes(), pool.stats().submitted), (0, 0));
    });
}

#[test]
fn a_waiter_that_leaves_after_its_wake_up_passes_the_slot_on() {
    watchdog(|| {
        let (pool, permit) = one_slot_taken();
        let [first, second] = line_up(&pool);
        drop(permit);
        drop(first);
        assert_eq!((second.task.wakes(), reserved_and_waiters(&pool)), (1, (1, 0)));
        drop(second);
        assert_eq!(reserved_and_waiters(&pool), (0, 0));
    });
}

#[test]
fn a_waiter_that_moves_to_another_task_is_woken_there() {
    watchdog(|| {
        let (pool, permit) = one_slot_taken();
        let ([mut waiter], other) = (line_up(&pool), Task::new());
        assert!(other.poll(&mut waiter.future).is_pending());
        assert_eq!(waiter.task.wakers_held(), 0);
        drop(permit);
        assert_eq!((waiter.task.wakes(), other.wakes()), (0, 1));
    });
}

#[test]
fn aborting_a_queued_job_serves_a_waiter() {
    watchdog(|| {
        let pool = Builder::single().queue_capacity(1).build().unwrap();
        let (_occupied, queued) = (occupy(&pool, 1), pool.submit(|| ()));
        let [waiter] = line_up(&pool);
        queued.abort();
        assert_eq!(waiter.task.wakes(), 1);
        assert!(waiter.finish().is_ok());
    });
}

#[test]
fn a_larger_queue_or_more_threads_serve_as_many_waiters_as_fit() {
    watchdog(|| {
        let (pool, _permit) = one_slot_taken();
        let line: [Waiting<Reserve>; 4] = line_up(&pool);
        let wakes = || line.each_ref().map(|waiter| waiter.task.wakes());
        pool.reconfigure(|change| change.queue_capacity(2)).unwrap();
        assert_eq!(wakes(), [1, 1, 0, 0]);
        pool.reconfigure(|change| change.max_threads(2)).unwrap();
        assert_eq!((wakes(), reserved_and_waiters(&pool)), ([1, 1, 1, 0], (4, 1)));
    });
}

#[test]
fn a_permit_outlasts_a_smaller_queue_and_its_job_is_not_evicted() {
    watchdog(|| {
        let builder = Builder::single().rejection_policy(RejectionPolicy::DiscardOldest);
        let pool = builder.build().unwrap();
        let (occupied, permit) = (occupy(&pool, 1), at_once(pool.reserve()).unwrap());
        pool.reconfigure(|change| change.queue_capacity(0)).unwrap();
        let job = permit.submit(|| 42);
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        drop(occupied);
        assert_eq!(job.blocking_join().unwrap(), 42);
    });
}

#[test]
fn either_shutdown_wakes_every_waiter_and_voids_permits() {
    watchdog(|| {
        let stops: [fn(&ThreadPoolExecutor); 2] =
            [ThreadPoolExecutor::shutdown, |pool| drop(pool.shutdown_now())];
        for stop in stops {
            let (pool, permit) = one_slot_taken();
            let line: [Waiting<Reserve>; 3] = line_up(&pool);
            pool.reconfigure(|change| change.queue_capacity(1)).unwrap();
            stop(&pool);
            assert_eq!((reserved_and_waiters(&pool), pool.is_terminated()), ((0, 0), true));
            for waiter in line {
                assert_eq!(waiter.finish().unwrap_err().to_string(), r#"pool "db" is shut down"#);
            }
            assert_eq!(error_kind(permit.submit(|| ())), ErrorKind::ShutDown);
            assert_eq!(at_once(pool.reserve()).unwrap_err().kind(), ErrorKind::ShutDown);
            assert_eq!(terminate(&pool).shut_down, 5);
        }
    });
}

#[test]
fn dropping_the_last_pool_handle_wakes_waiters() {
    watchdog(|| {
        let (pool, _permit) = one_slot_taken();
        let [waiter, _dropped_unpolled] = line_up(&pool);
        drop(pool);
        assert_eq!(waiter.finish().unwrap_err().kind(), ErrorKind::ShutDown);
    });
}

#[test]
fn the_line_is_refused_at_max_waiters() {
    watchdog(|| {
        let rejections = Counter::new();
        let counter = rejections.clone();
        let builder = Builder::cached(1).name("db").max_waiters(2);
        let pool = builder.on_rejection(move |_, _| _ = counter.bump()).build().unwrap();
        let _permit = at_once(pool.reserve()).unwrap();
        let [first, _second] = line_up(&pool);

        let error = at_once(pool.reserve()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::QueueFull);
        assert_eq!(error.to_string(), r#"pool "db" is full: 2 of 2 callers waiting for a slot"#);
        assert_eq!((balanced_stats(&pool).rejected, rejections.get()), (1, 1));
        drop(first);
        let [_third] = line_up(&pool);
        assert_eq!(reserved_and_waiters(&pool), (1, 2));
    });
}

#[test]
fn with_no_waiters_allowed_a_free_slot_is_still_given() {
    watchdog(|| {
        let pool = Builder::cached(1).max_waiters(0).build().unwrap();
        let _permit = at_once(pool.reserve()).unwrap();
        assert_eq!(at_once(pool.reserve()).unwrap_err().kind(), ErrorKind::QueueFull);
    });
}

#[test]
fn a_waiter_for_a_delayed_job_holds_up_nobody_who_could_run() {
    watchdog(|| {
        let pool = Builder::single().queue_capacity(1).build().unwrap();
        let parked = pool.job().delay(HOUR).submit(|| ());
        let waiter = Waiting::on(pool.job().delay(HOUR).reserve());
        assert_eq!(pool.blocking_submit_wait(|| 42).unwrap(), 42);
        assert_eq!(waiter.task.wakes(), 0);
        parked.abort();
        waiter.finish().unwrap().submit(|| ());
        assert_eq!((pool.stats().delayed, reserved_and_waiters(&pool)), (1, (0, 0)));
    });
}

#[test]
fn a_hand_off_pool_refuses_to_reserve_for_a_delayed_job() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        let error = at_once(pool.job().delay(HOUR).reserve()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::QueueFull);
    });
}

#[test]
fn debug_names_the_pool_and_a_second_permit_is_never_given() {
    watchdog(|| {
        let (pool, permit) = one_slot_taken();
        let mut reserve = pool.reserve();
        assert_eq!(format!("{permit:?}"), r#"Permit { pool: "db", .. }"#);
        assert_eq!(format!("{reserve:?}"), r#"Reserve { pool: "db", .. }"#);
        drop(permit);
        drop(at_once(&mut reserve).unwrap());
        assert!(catch_unwind(AssertUnwindSafe(|| at_once(reserve))).is_err());
        assert_eq!(reserved_and_waiters(&pool), (0, 0));
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_loop_of_reservations_yields_to_other_tasks() {
    crate::support::watchdog_async(async {
        let (pool, other) = (Builder::single().build().unwrap(), tokio::spawn(async {}));
        for _ in 0..200 {
            drop(pool.reserve().await.unwrap());
        }
        assert!(other.is_finished());
    });
}
