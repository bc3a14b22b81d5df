//! Jobs that are due later, and what shutdown does with them.

use std::time::{Duration, Instant};

use offlane::{Builder, ErrorKind, RejectionPolicy};

use super::{Log, MS, fixed, poll_once, single, thread_name};
use crate::support::{
    Counter, Gate, HOUR, balanced_stats, error_kind, occupy, terminate, wait_until, watchdog,
};

#[test]
fn nothing_starts_early() {
    watchdog(|| {
        let (pool, began) = (fixed(2), Instant::now());
        let delayed = [9, 3, 6].map(|n| (n * MS, pool.job().delay(n * MS).submit(Instant::now)));
        let timed =
            [8, 2].map(|n| (n * MS, pool.job().start_at(began + n * MS).submit(Instant::now)));
        for (delay, job) in delayed.into_iter().chain(timed) {
            assert!(job.blocking_join().unwrap() >= began + delay);
        }
    });
}

#[test]
fn a_moment_that_has_passed_and_a_zero_delay_mean_now() {
    watchdog(|| {
        let past = Instant::now();
        // A hand-off pool would refuse a job that is not due.
        let pool = Builder::cached(1).build().unwrap();
        assert_eq!(pool.job().delay(HOUR).start_at(past).submit(|| 1).blocking_join().unwrap(), 1);
        assert_eq!(pool.job().delay(Duration::ZERO).submit(|| 2).blocking_join().unwrap(), 2);
    });
}

#[test]
fn jobs_due_together_start_by_priority_and_then_as_submitted() {
    watchdog(|| {
        let pool = single(8).build().unwrap();
        let (busy, log, due) = (occupy(&pool, 1), Log::default(), Instant::now() + 5 * MS);
        for (position, priority) in (0..).zip([0, 0, 1, 0]) {
            pool.job().priority(priority).start_at(due).execute(log.job(position)).unwrap();
        }
        // A job submitted after the moment may overtake those that the timer has yet to move.
        let all_were_early = Instant::now() < due;
        wait_until("all are due", || pool.stats().delayed == 0);
        drop(busy);
        terminate(&pool);
        let order = log.entries();
        assert!(order == [2, 0, 1, 3] || (!all_were_early && order[0] == 2), "{order:?}");
    });
}

#[test]
fn jobs_due_together_get_a_thread_each() {
    watchdog(|| {
        let pool = Builder::io_bound().build().unwrap();
        let (gate, due) = (Gate::new(), Instant::now() + 3 * MS);
        (0..3).for_each(|_| pool.job().start_at(due).execute(gate.job()).unwrap());
        gate.wait_for_arrivals(3);
        gate.open();
        assert_eq!(terminate(&pool).largest_threads, 3);
    });
}

#[test]
fn delayed_jobs_fill_the_queue_and_start_no_thread() {
    watchdog(|| {
        let pool = single(2).core_threads(1).max_threads(4).build().unwrap();
        (0..2).for_each(|_| pool.job().delay(HOUR).execute(|| ()).unwrap());
        let refusal = pool.job().delay(HOUR).execute(|| ()).unwrap_err();
        assert_eq!(
            refusal.to_string(),
            r#"pool "p" is full: 0 of 4 threads busy, 2 of 2 jobs queued"#
        );
        let stats = balanced_stats(&pool);
        assert_eq!((stats.queued, stats.delayed, stats.threads), (2, 2, 0));
    });
}

#[test]
fn a_queue_full_of_delayed_jobs_holds_up_no_job_that_has_a_thread() {
    watchdog(|| {
        let pool = single(1).build().unwrap();
        pool.job().priority(9).delay(HOUR).execute(|| ()).unwrap();
        assert_eq!(pool.submit(|| 1).blocking_join().unwrap(), 1);
        let _busy = occupy(&pool, 1);
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
    });
}

#[test]
fn far_off_jobs_do_not_hold_up_a_nearer_one() {
    watchdog(|| {
        let pool = fixed(1);
        let far = [Duration::MAX, HOUR].map(|delay| pool.job().delay(delay).submit(|| ()));
        for _ in 0..2 {
            pool.job().delay(MS).submit(|| ()).blocking_join().unwrap();
        }
        assert!(!far[0].is_finished() && !far[1].is_finished());
    });
}

#[test]
fn abort_frees_the_slot_and_the_closure_at_once() {
    watchdog(|| {
        let (pool, drops) = (single(1).build().unwrap(), Counter::new());
        for (round, delay) in (1..).zip([HOUR, Duration::MAX, HOUR]) {
            let job = pool.job().delay(delay).submit(drops.on_drop().job());
            job.abort();
            assert_eq!((drops.get(), pool.stats().queued), (round, 0));
            assert_eq!(error_kind(job), ErrorKind::Aborted);
        }
    });
}

#[test]
fn a_permit_for_a_delayed_job_waits_for_a_place_in_the_queue() {
    watchdog(|| {
        let pool = single(1).build().unwrap();
        let far = pool.job().delay(HOUR).submit(|| ());
        let mut reserve = pool.job().delay(3 * MS).reserve();
        assert!(poll_once(&mut reserve).is_pending());
        // That waiter is in nobody's way who could use the free thread.
        assert_eq!(pool.blocking_submit_wait(|| 1).unwrap(), 1);
        far.abort();
        let permit = futures::executor::block_on(reserve).unwrap();
        assert!(pool.job().delay(HOUR).try_submit(|| ()).is_err());
        let submitted = Instant::now();
        assert!(permit.submit(Instant::now).blocking_join().unwrap() >= submitted + 3 * MS);
    });
}

#[test]
fn a_hand_off_pool_refuses_a_delayed_job_and_its_permit() {
    watchdog(|| {
        let pool = Builder::cached(1).build().unwrap();
        assert_eq!(error_kind(pool.job().delay(HOUR).submit(|| ())), ErrorKind::QueueFull);
        let refusal = pool.job().delay(HOUR).blocking_reserve().unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::QueueFull);
    });
}

#[test]
fn no_policy_runs_a_delayed_job_early_or_evicts_for_it() {
    watchdog(|| {
        for (policy, expected) in [
            (RejectionPolicy::Abort, ErrorKind::QueueFull),
            (RejectionPolicy::CallerRuns, ErrorKind::QueueFull),
            (RejectionPolicy::Discard, ErrorKind::Discarded),
            (RejectionPolicy::DiscardOldest, ErrorKind::QueueFull),
        ] {
            let pool = single(1).rejection_policy(policy).build().unwrap();
            let (busy, queued) = (occupy(&pool, 1), pool.submit(|| ()));
            assert_eq!(error_kind(pool.job().delay(HOUR).submit(|| ())), expected);
            drop(busy);
            queued.blocking_join().unwrap();
        }
    });
}

#[test]
fn a_delayed_job_is_never_evicted() {
    watchdog(|| {
        let pool = single(1).rejection_policy(RejectionPolicy::DiscardOldest).build().unwrap();
        let (_busy, delayed) = (occupy(&pool, 1), pool.job().delay(HOUR).submit(|| ()));
        assert_eq!(error_kind(pool.job().priority(1).submit(|| ())), ErrorKind::QueueFull);
        assert!(!delayed.is_finished());
    });
}

#[test]
fn a_job_that_a_handler_passes_on_keeps_its_delay() {
    watchdog(|| {
        let backup = Builder::single().name("backup").build().unwrap();
        let spill = RejectionPolicy::custom(move |_, _, job| job.submit_to(&backup).unwrap());
        let (pool, began) = (single(0).rejection_policy(spill).build().unwrap(), Instant::now());
        let job = pool.job().delay(5 * MS).submit(|| (Instant::now(), thread_name()));
        let (started, thread) = job.blocking_join().unwrap();
        assert!(started >= began + 5 * MS);
        assert_eq!(thread, "backup-0");
    });
}

#[test]
fn the_only_worker_joins_a_delayed_job_and_runs_it_when_due() {
    watchdog(|| {
        let (pool, began) = (fixed(1), Instant::now());
        let inner = pool.clone();
        let outer =
            pool.submit(move || inner.job().delay(5 * MS).submit(Instant::now).blocking_join());
        assert!(outer.blocking_join().unwrap().unwrap() >= began + 5 * MS);
        assert_eq!(terminate(&pool).completed, 2);
    });
}

#[test]
fn by_default_shutdown_drops_delayed_jobs_and_runs_due_ones() {
    watchdog(|| {
        let pool = fixed(1);
        let busy = occupy(&pool, 1);
        let (far, due) = (pool.job().delay(HOUR).submit(|| ()), pool.submit(|| ()));
        pool.shutdown();
        assert_eq!(error_kind(far), ErrorKind::ShutDown);
        drop(busy);
        due.blocking_join().unwrap();
        assert_eq!(terminate(&pool).shut_down, 1);
    });
}

#[test]
fn shutdown_keeps_the_jobs_that_fall_due_within_the_grace() {
    watchdog(|| {
        let pool = single(8).keep_delayed_at_shutdown(HOUR).build().unwrap();
        let began = Instant::now();
        let [near, far] =
            [10 * MS, 2 * HOUR].map(|delay| pool.job().delay(delay).submit(Instant::now));
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.shut_down), (1, 1));
        assert!(near.blocking_join().unwrap() >= began + 10 * MS);
        assert_eq!(error_kind(far), ErrorKind::ShutDown);
    });
}

#[test]
fn a_kept_job_holds_up_termination_until_it_is_aborted() {
    watchdog(|| {
        let pool = fixed(1);
        let [kept, never] =
            [HOUR, Duration::MAX].map(|delay| pool.job().delay(delay).submit(|| ()));
        pool.reconfigure(|change| change.keep_delayed_at_shutdown(Duration::MAX)).unwrap();
        pool.shutdown();
        assert_eq!(error_kind(never), ErrorKind::ShutDown);
        assert!(!pool.blocking_await_termination(MS).unwrap());
        kept.abort();
        assert_eq!(terminate(&pool).aborted, 1);
    });
}

#[test]
fn shutdown_now_returns_a_kept_job() {
    watchdog(|| {
        let pool = single(8).keep_delayed_at_shutdown(Duration::MAX).build().unwrap();
        let kept = pool.job().delay(HOUR).submit(|| ());
        pool.shutdown();
        assert_eq!(Vec::from_iter(pool.shutdown_now().iter().map(|job| job.id())), [kept.id()]);
        assert_eq!(terminate(&pool).drained, 1);
    });
}
