//! `submit_wait`.

use offlane::{Builder, ErrorKind, RejectionPolicy};

use super::by_hand::{Waiting, at_once};
use super::reserve::{one_slot_taken, reserved_and_waiters};
use crate::support::{Counter, occupy, terminate, watchdog, watchdog_async};

#[test]
fn a_job_is_submitted_only_once_it_has_a_slot() {
    watchdog(|| {
        let (pool, permit) = one_slot_taken();
        let waiting = Waiting::on(pool.job().label("import").submit_wait(|| 42));
        assert_eq!((pool.stats().submitted, reserved_and_waiters(&pool)), (0, (1, 1)));
        drop(permit);
        assert_eq!(waiting.finish().unwrap(), 42);
        assert_eq!(pool.stats().labels[0].submitted, 1);
    });
}

#[test]
fn giving_up_before_the_slot_drops_the_closure_unrun() {
    watchdog(|| {
        let ((pool, permit), drops) = (one_slot_taken(), Counter::new());
        let submit = || pool.submit_wait(drops.on_drop().job());
        drop((submit(), Waiting::on(submit()), Waiting::on(submit())));
        drop(permit);
        assert_eq!((drops.get(), reserved_and_waiters(&pool)), (3, (0, 0)));
        assert_eq!(terminate(&pool).submitted, 0);
    });
}

#[test]
fn giving_up_after_the_slot_detaches_the_job() {
    watchdog(|| {
        let (pool, runs) = (Builder::single().build().unwrap(), Counter::new());
        let occupied = occupy(&pool, 1);
        drop(Waiting::on(pool.submit_wait(runs.job())));
        drop(occupied);
        assert_eq!((terminate(&pool).aborted, runs.get()), (0, 1));
    });
}

#[test]
fn a_refusal_drops_the_closure_and_no_policy_applies() {
    watchdog(|| {
        let builder = Builder::cached(1).max_waiters(1);
        let pool = builder.rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let (_permit, drops) = (pool.blocking_reserve(), Counter::new());
        let waiting = Waiting::on(pool.submit_wait(drops.on_drop().job()));
        let one_too_many = at_once(pool.submit_wait(drops.on_drop().job()));
        assert_eq!((one_too_many.unwrap_err().kind(), drops.get()), (ErrorKind::QueueFull, 1));
        pool.shutdown();
        assert_eq!((waiting.finish().unwrap_err().kind(), drops.get()), (ErrorKind::ShutDown, 2));
        let stats = terminate(&pool);
        assert_eq!((stats.submitted, stats.rejected, stats.shut_down), (2, 1, 1));
    });
}

#[test]
fn many_tasks_get_through_a_small_pool_in_order_with_no_refusal() {
    watchdog_async(async {
        // One slot: two tasks that hold a slot each may submit in either order.
        let (pool, turns) = (Builder::cached(1).build().unwrap(), Counter::new());
        let tasks = Vec::from_iter((0..50).map(|_| {
            let turns = turns.clone();
            tokio::spawn(pool.submit_wait(move || turns.bump()))
        }));
        for (position, task) in tasks.into_iter().enumerate() {
            assert_eq!(task.await.unwrap().unwrap(), position);
        }
        let stats = terminate(&pool);
        assert_eq!((stats.submitted, stats.completed, stats.queue_high_water), (50, 50, 0));
    });
}
