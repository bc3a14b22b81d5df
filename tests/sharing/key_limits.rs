//! `max_queued_per_key` and `max_running_per_key`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use offlane::{ErrorKind, RejectionPolicy};

use crate::fixtures::{Order, Peak, built, cpu, finish, gated, hold, join_all, refusal, soon};
use crate::support::{Gate, HOUR, error_kind, occupy, terminate, watchdog};

#[test]
fn max_queued_per_key_replaces_the_rule_of_half() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(8).max_queued_per_key(7));
        let _busy = occupy(&pool, 1);
        (0..7).for_each(|_| pool.job().key("a").execute(|| ()).unwrap());
        assert_eq!(
            refusal(pool.job().key("a")),
            r#"pool "cpu" is full: the job's key has reached its max_queued_per_key of 7"#
        );
        let _waiting = pool.job().key("a").wait_for_room().submit(|| ());
        pool.reconfigure(|change| change.max_queued_per_key(8)).unwrap();
        assert_eq!((pool.stats().queued, pool.stats().waiters), (8, 0));
        assert!(pool.stats().to_string().contains("1 in use, each up to 8 queued"));
    });
}

#[test]
fn with_no_jobs_queued_per_key_a_keys_job_starts_now_or_not_at_all() {
    watchdog(|| {
        let pool = built(cpu(2).core_threads(1).max_queued_per_key(0));
        let _busy = [(); 2].map(|()| hold(pool.job().key("a")));
        assert!(refusal(pool.job().key("b")).ends_with("max_queued_per_key of 0"));
        pool.execute(|| ()).unwrap();
    });
}

#[test]
fn a_keyed_waiter_that_may_not_queue_holds_up_none_that_may() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(1).max_queued_per_key(0));
        let busy = occupy(&pool, 1);
        let queued = pool.submit(|| ());
        let waiting =
            [pool.job().key("a"), pool.job()].map(|job| job.wait_for_room().submit(|| ()));
        queued.abort();
        assert_eq!((pool.stats().queued, pool.stats().waiters), (1, 1));
        drop(busy);
        join_all(waiting);
    });
}

#[test]
fn a_stuck_key_holds_one_thread_while_other_keys_use_the_rest() {
    watchdog(|| {
        let pool = built(cpu(3).max_running_per_key(1));
        let stuck = hold(pool.job().key("stuck"));
        let behind =
            Vec::from_iter((0..10).map(|_| pool.job().key("stuck").priority(9).submit(|| ())));
        let others = ["a", "b"].map(|key| hold(pool.job().key(key)));
        assert_eq!((pool.stats().running, pool.stats().queued), (3, 10));
        others.into_iter().for_each(finish);
        assert_eq!((pool.stats().running, pool.stats().queued), (1, 10));
        drop(stuck);
        join_all(behind);
    });
}

#[test]
fn with_a_cap_of_one_a_keys_jobs_run_one_at_a_time_and_in_order() {
    watchdog(|| {
        for capacity in [0, 3, 1024] {
            let pool = built(cpu(4).queue_capacity(capacity).max_running_per_key(1));
            let keys = [(); 5].map(|()| (Peak::default(), Arc::new(Mutex::new(Vec::new()))));
            let jobs = (0..1000).map(|n| {
                let (peak, ran) = keys[n % 5].clone();
                let job = move || {
                    peak.during(|| (std::thread::yield_now(), ran.lock().unwrap().push(n)).1)
                };
                pool.job().key(n % 5).wait_for_room().submit(job)
            });
            join_all(Vec::from_iter(jobs));
            for (peak, ran) in keys {
                assert!(peak.get() == 1 && ran.lock().unwrap().is_sorted(), "queue of {capacity}");
            }
            assert_eq!(terminate(&pool).keys, 0);
        }
    });
}

#[test]
fn aborting_or_expiring_a_job_lets_the_next_of_its_key_go() {
    watchdog(|| {
        let (pool, order) = (built(cpu(2).max_running_per_key(1)), Order::default());
        let job = || pool.job().key("a");
        let running = job().submit(|| offlane::CancellationToken::current().sleep(HOUR));
        let aborted = job().submit(order.job("aborted"));
        let expired = job().max_queue_wait(Duration::from_millis(1)).submit(order.job("expired"));
        let late = job().deadline(soon()).submit(order.job("late"));
        let last = job().submit(order.job("last"));
        aborted.abort();
        assert_eq!([expired, late].map(error_kind), [ErrorKind::Expired; 2]);
        assert!(order.names().is_empty());
        running.abort();
        last.blocking_join().unwrap();
        assert_eq!(order.names(), ["last"]);
    });
}

#[test]
fn a_panic_or_a_delay_holds_up_no_job_of_the_key() {
    watchdog(|| {
        let pool = built(cpu(2).max_running_per_key(1));
        let _far_off = pool.job().key("a").delay(HOUR).submit(|| ());
        let _panics = pool.job().key("a").submit(|| std::panic::resume_unwind(Box::new(())));
        pool.job().key("a").submit(|| ()).blocking_join().unwrap();
    });
}

#[test]
fn a_key_at_its_cap_needs_a_place_in_the_queue_though_a_thread_is_free() {
    watchdog(|| {
        let pool = built(cpu(2).queue_capacity(0).max_running_per_key(1));
        let busy = hold(pool.job().key("a"));
        assert_eq!(
            refusal(pool.job().key("a")),
            r#"pool "cpu" is full: the job's key has reached its max_running_per_key of 1, and the queue has no free place"#
        );
        let waiting = pool.job().key("a").wait_for_room().submit(|| ());
        let other_busy = hold(pool.job().key("b"));
        let behind = pool.job().key("c").wait_for_room().submit(|| ());
        drop(other_busy);
        behind.blocking_join().unwrap();
        drop(busy);
        waiting.blocking_join().unwrap();
    });
}

#[test]
fn neither_the_caller_nor_a_bypass_runs_a_job_beside_its_capped_key() {
    watchdog(|| {
        let pool = cpu(2).queue_capacity(0).max_running_per_key(1);
        let pool = built(pool.rejection_policy(RejectionPolicy::CallerRuns));
        let busy = hold(pool.job().key("a"));
        assert!(refusal(pool.job().key("a")).contains("max_running_per_key"));
        let forced = pool.job().key("a").bypass_queue_limit().submit(|| ());
        assert_eq!((pool.stats().running, pool.stats().queued), (1, 1));
        drop(busy);
        forced.blocking_join().unwrap();
    });
}

#[test]
fn a_new_cap_applies_to_the_keys_that_have_jobs() {
    watchdog(|| {
        let (pool, gate) = (built(cpu(3).max_running_per_key(1)), Gate::new());
        let jobs = Vec::from_iter((0..5).map(|_| pool.job().key("a").submit(gate.job())));
        pool.reconfigure(|change| change.max_running_per_key(3)).unwrap();
        gate.wait_for_arrivals(3);
        pool.reconfigure(|change| change.max_running_per_key(1)).unwrap();
        gate.release(2);
        let _freed = occupy(&pool, 2);
        assert_eq!((pool.stats().running, pool.stats().queued), (3, 2));
        gate.open();
        join_all(jobs);
    });
}

#[test]
fn shutdown_runs_the_jobs_that_wait_for_their_key() {
    watchdog(|| {
        let pool = built(cpu(3).max_running_per_key(1));
        let busy = hold(pool.job().key("a"));
        let behind = [(); 3].map(|()| gated(pool.job().key("a")));
        pool.shutdown();
        drop((busy, behind));
        assert_eq!(terminate(&pool).completed, 4);
    });
}

#[test]
fn shutdown_now_gives_back_the_jobs_that_wait_for_their_key_in_order() {
    watchdog(|| {
        let pool = built(cpu(3).max_running_per_key(1));
        let _busy = hold(pool.job().key("a"));
        let behind = [(); 3].map(|()| pool.job().key("a").submit(|| ()));
        let given_back = Vec::from_iter(pool.shutdown_now().iter().map(|job| job.id()));
        assert_eq!(given_back, behind.map(|job| job.id()));
    });
}
