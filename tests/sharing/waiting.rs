//! Jobs that wait for room, and what permits hold.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use offlane::{Builder, ErrorKind, RejectionPolicy};

use crate::fixtures::{
    Order, built, cpu, failure, finish, gated, hold, join_all, poll_once, refusal,
};
use crate::support::{
    Counter, HOUR, balanced_stats, occupy, terminate, wait_until, watchdog, watchdog_async,
};

#[test]
fn waiting_jobs_run_in_order_though_nobody_polls_them() {
    watchdog(|| {
        for capacity in [0, 1, 4] {
            let (pool, ran) = (built(cpu(1).queue_capacity(capacity)), Counter::new());
            let busy = occupy(&pool, 1);
            let submit = |_| {
                let ran = ran.clone();
                pool.job().wait_for_room().submit(move || ran.bump())
            };
            let jobs = Vec::from_iter((0..50).map(submit));
            let stats = balanced_stats(&pool);
            assert_eq!((stats.queued, stats.waiters, stats.reserved), (capacity, 50 - capacity, 0));
            drop(busy);
            wait_until("all have run", || ran.get() == 50);
            assert_eq!(join_all(jobs), Vec::from_iter(0..50));
            assert_eq!(terminate(&pool).queue_high_water, capacity);
        }
    });
}

#[test]
fn the_step_that_frees_room_gives_it_to_the_waiting_job() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(1));
        let busy = occupy(&pool, 1);
        let queued = pool.submit(|| ());
        let waiting = [1, 2].map(|n| pool.job().wait_for_room().submit(move || n));
        let levels = || (pool.stats().queued, pool.stats().waiters);
        queued.abort();
        assert_eq!(levels(), (1, 1));
        assert!(pool.try_submit(|| ()).is_err(), "a newcomer passed the line");
        pool.reconfigure(|change| change.queue_capacity(2)).unwrap();
        assert_eq!(levels(), (2, 0));
        drop(busy);
        assert_eq!(join_all(waiting), [1, 2]);
    });
}

#[test]
fn abort_takes_a_job_out_of_the_line_and_drops_it_at_once() {
    watchdog(|| {
        let (pool, dropped) = (built(cpu(1).queue_capacity(0)), Counter::new());
        let busy = occupy(&pool, 1);
        let first = pool.job().wait_for_room().submit(dropped.on_drop().job());
        let second = pool.job().wait_for_room().submit(|| 2);
        first.abort();
        assert_eq!((dropped.get(), pool.stats().waiters), (1, 1));
        assert_eq!(failure(first).0, ErrorKind::Aborted);
        drop(busy);
        assert_eq!(second.blocking_join().unwrap(), 2);
        let stats = terminate(&pool);
        assert_eq!((stats.submitted, stats.aborted, stats.completed), (3, 1, 2));
    });
}

#[test]
fn past_max_waiters_a_job_gets_queue_full_whatever_the_policy() {
    watchdog(|| {
        for policy in [RejectionPolicy::Abort, RejectionPolicy::CallerRuns] {
            let pool = built(cpu(1).queue_capacity(0).max_waiters(2).rejection_policy(policy));
            let _busy = occupy(&pool, 1);
            let job = pool.job().wait_for_room().submit(|| ());
            let mut permit = pool.reserve();
            assert!(poll_once(&mut permit).is_pending());
            assert_eq!(
                refusal(pool.job().wait_for_room()),
                r#"pool "cpu" is full: 2 of 2 callers waiting for a slot"#
            );
            job.abort();
            assert!(!pool.job().wait_for_room().submit(|| ()).is_finished());
        }
    });
}

#[test]
fn a_waiting_job_meets_no_policy_and_is_not_evicted() {
    watchdog(|| {
        use RejectionPolicy::{Abort, CallerRuns, Discard, DiscardOldest};
        let custom = RejectionPolicy::custom(|_, _, job| drop(job));
        for policy in [Abort, CallerRuns, Discard, DiscardOldest, custom] {
            let pool = built(cpu(1).queue_capacity(1).rejection_policy(policy));
            let busy = occupy(&pool, 1);
            let jobs = [1, 2].map(|n| pool.job().wait_for_room().submit(move || n));
            assert!(pool.submit(|| ()).is_finished());
            assert!(!jobs.iter().any(|job| job.is_finished()));
            drop(busy);
            assert_eq!(join_all(jobs), [1, 2]);
        }
    });
}

#[test]
fn execute_and_a_dropped_handle_leave_the_job_in_the_line_and_try_submit_never_waits() {
    watchdog(|| {
        let (pool, ran) = (built(cpu(1).queue_capacity(0)), Counter::new());
        let busy = occupy(&pool, 1);
        pool.job().wait_for_room().execute(ran.job()).unwrap();
        let mut polled = pool.job().wait_for_room().submit(ran.job());
        assert!(poll_once(&mut polled).is_pending());
        drop(polled);
        assert!(pool.job().wait_for_room().try_submit(ran.job()).is_err());
        drop(busy);
        wait_until("both have run", || ran.get() == 2);
        assert_eq!(terminate(&pool).completed, 3);
    });
}

#[test]
fn dropping_submit_wait_drops_a_job_with_no_room_and_detaches_one_that_has_it() {
    watchdog(|| {
        let (pool, order) = (built(cpu(1).queue_capacity(1)), Order::default());
        let busy = occupy(&pool, 1);
        let mut futures = ["queued", "waiting"].map(|it| Box::pin(pool.submit_wait(order.job(it))));
        assert!(futures.iter_mut().all(|future| poll_once(future).is_pending()));
        assert_eq!(pool.stats().waiters, 1);
        drop((futures, pool.submit_wait(order.job("unpolled"))));
        assert_eq!(pool.stats().waiters, 0);
        drop(busy);
        assert_eq!(terminate(&pool).submitted, 2);
        assert_eq!(order.names(), ["queued"]);
    });
}

#[test]
fn buffered_futures_hold_no_room_while_the_loop_body_waits_for_it() {
    watchdog_async(async {
        let (roomy, hand_off) = (built(cpu(2).queue_capacity(4)), built(Builder::cached(1)));
        for pool in [built(roomy.lane("lane").queue_capacity(4)), roomy, hand_off] {
            let slowly = |n| move || (std::thread::sleep(Duration::from_micros(200)), n).1;
            let results = stream::iter(0..40).map(|n| pool.submit_wait(slowly(n)));
            let (mut results, mut sum) = (results.buffered(16), 0);
            while let Some(n) = results.next().await {
                sum += pool.submit_wait(slowly(n.unwrap())).await.unwrap();
                assert_eq!(pool.stats().reserved, 0);
            }
            assert_eq!(sum, 780);
        }
    });
}

#[test]
fn shutdown_runs_a_waiting_job_and_shutdown_now_gives_it_back() {
    watchdog(|| {
        for at_once in [false, true] {
            let (pool, ran) = (built(cpu(1).queue_capacity(0)), Counter::new());
            let busy = occupy(&pool, 1);
            let job = pool.job().wait_for_room().submit(ran.job());
            if at_once {
                assert_eq!(pool.shutdown_now().len(), 1)
            } else {
                pool.shutdown()
            }
            drop(busy);
            let error = job.blocking_join().err().map(|error| error.kind());
            assert_eq!(error, at_once.then_some(ErrorKind::ShutDown));
            assert_eq!((terminate(&pool).drained, ran.get()), (at_once.into(), (!at_once).into()));
        }
    });
}

#[test]
fn the_line_goes_by_arrival_and_the_queue_by_priority() {
    watchdog(|| {
        let (pool, order) = (built(cpu(1).queue_capacity(2)), Order::default());
        let busy = occupy(&pool, 1);
        let jobs = [("a", 0), ("b", 0), ("low", -1), ("high", 5), ("c", 0)].map(|(name, level)| {
            pool.job().priority(level).wait_for_room().submit(order.job(name))
        });
        drop(busy);
        join_all(jobs);
        let at = |name| order.names().iter().position(|ran| *ran == name).unwrap();
        assert!(at("a") < at("high") && at("high") < at("low"), "{:?}", order.names());
    });
}

#[test]
fn a_delayed_job_in_the_line_holds_nobody_up_and_takes_a_thread_once_it_is_due() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(1));
        let _fills_the_queue = pool.job().delay(HOUR).submit(|| ());
        let far_off = pool.job().delay(HOUR).wait_for_room().submit(|| ());
        let busy = occupy(&pool, 1);
        let due_now = gated(pool.job().wait_for_room());
        finish(busy);
        finish(due_now);
        let due = Instant::now() + Duration::from_millis(10);
        let started = pool.job().start_at(due).wait_for_room().submit(Instant::now);
        assert!(started.blocking_join().unwrap() >= due);
        assert!(!far_off.is_finished());
    });
}

#[test]
fn a_delayed_job_does_not_wait_for_a_queue_that_has_no_places() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(0));
        assert!(refusal(pool.job().delay(HOUR).wait_for_room()).contains("0 of 0 jobs queued"));
    });
}

#[test]
fn the_wait_for_room_does_not_count_towards_max_queue_wait() {
    watchdog(|| {
        let limit = Duration::from_millis(5);
        let pool = built(cpu(1).queue_capacity(0).max_queue_wait(limit));
        let _busy = hold(pool.job().max_queue_wait(Duration::MAX));
        let waiting = pool.job().wait_for_room().submit(|| ());
        let later = pool.job().wait_for_room().deadline(Instant::now() + limit * 4).submit(|| ());
        assert!(later.blocking_join().is_err());
        assert!(!waiting.is_finished());
    });
}

#[test]
fn a_refusal_says_that_permits_hold_the_room() {
    watchdog(|| {
        let pool = built(cpu(2).queue_capacity(4));
        let _permits = Vec::from_iter((0..6).map(|_| pool.blocking_reserve().unwrap()));
        assert_eq!(
            refusal(pool.job()),
            r#"pool "cpu" is full: 0 of 2 threads busy, 0 of 4 jobs queued, 6 slots held by permits"#
        );
    });
}

#[test]
fn a_reserve_that_is_not_polled_again_holds_its_slot_until_it_is_dropped() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(0));
        let busy = occupy(&pool, 1);
        let mut reserve = pool.reserve();
        assert!(poll_once(&mut reserve).is_pending());
        let behind = pool.job().wait_for_room().submit(|| ());
        finish(busy);
        assert_eq!((pool.stats().reserved, pool.stats().waiters), (1, 1));
        drop(reserve);
        behind.blocking_join().unwrap();
    });
}
