//! Declared bytes, and `max_bytes`.

use std::time::Duration;

use offlane::{ErrorKind, RejectionPolicy};

use crate::fixtures::{
    Order, built, cpu, failure, finish, gated, hold, join_all, poll_once, refusal, soon,
};
use crate::support::{HOUR, occupy, terminate, watchdog};

#[test]
fn the_bound_covers_running_queued_and_delayed_jobs_and_permits() {
    watchdog(|| {
        let pool = built(cpu(1).max_bytes(100));
        let _running = hold(pool.job().bytes(40));
        pool.job().bytes(30).execute(|| ()).unwrap();
        pool.job().bytes(15).delay(HOUR).execute(|| ()).unwrap();
        let _permit = pool.job().bytes(5).blocking_reserve().unwrap();
        assert_eq!(
            refusal(pool.job().bytes(11)),
            r#"pool "cpu" is full: 90 of 100 bytes held (max_bytes), and the job declares 11"#
        );
        pool.job().bytes(10).execute(|| ()).unwrap();
        pool.execute(|| ()).unwrap();
        assert_eq!((pool.stats().bytes, pool.stats().max_bytes), (100, 100));
        assert!(pool.stats().to_string().contains("bytes       100 of 100"));
    });
}

#[test]
fn each_lane_has_its_own_bound() {
    watchdog(|| {
        let pool = built(cpu(2).max_bytes(10));
        let lane = built(pool.lane("uploads").max_bytes(20));
        let _held = (hold(pool.job().bytes(10)), hold(lane.job().bytes(15)));
        assert!(
            refusal(lane.job().bytes(6))
                .starts_with(r#"lane "uploads" of pool "cpu" is full: 15 of 20"#)
        );
        assert_eq!((pool.stats().bytes, lane.stats().bytes), (10, 15));
    });
}

#[test]
fn bytes_are_back_before_the_handle_resolves_however_the_job_ends() {
    watchdog(|| {
        let pool = built(cpu(1).max_bytes(10));
        let job = || pool.job().bytes(10);
        let ends = |handle: offlane::JoinHandle<()>| {
            let end = handle.blocking_join().err().map(|error| error.kind());
            assert_eq!(pool.stats().bytes, 0, "after {end:?}");
            end
        };
        for _ in 0..1000 {
            assert_eq!(ends(job().submit(|| ())), None);
        }
        let panics = || std::panic::resume_unwind(Box::new(()));
        assert_eq!(ends(job().submit(panics)), Some(ErrorKind::Panicked));
        assert_eq!(ends(job().blocking_reserve().unwrap().submit(|| ())), None);
        drop(job().blocking_reserve().unwrap());
        let inner = pool.clone();
        let joins = move || inner.job().bytes(10).submit(|| ()).blocking_join().unwrap();
        assert_eq!(ends(pool.submit(joins)), None);

        let busy = occupy(&pool, 1);
        let aborted = job().submit(|| ());
        aborted.abort();
        assert_eq!(ends(aborted), Some(ErrorKind::Aborted));
        let tiny = Duration::from_nanos(1);
        assert_eq!(ends(job().max_queue_wait(tiny).submit(|| ())), Some(ErrorKind::Expired));
        assert_eq!(ends(job().deadline(soon()).submit(|| ())), Some(ErrorKind::Expired));

        pool.reconfigure(|change| change.auto_shed(true)).unwrap();
        assert!(poll_once(&mut job().submit(|| ())).is_pending());
        assert_eq!(pool.stats().bytes, 0, "after its caller has left");

        pool.reconfigure(|it| {
            it.queue_capacity(1).rejection_policy(RejectionPolicy::DiscardOldest)
        })
        .unwrap();
        let (evicted, newcomer) = (job().submit(|| ()), pool.submit(|| ()));
        assert_eq!(ends(evicted), Some(ErrorKind::Evicted));
        newcomer.abort();
        pool.reconfigure(|change| change.queue_capacity(9).shed_load(tiny)).unwrap();
        let shed = job().submit(|| ());
        while !shed.is_finished() {
            drop(pool.submit(|| ()).abort_on_drop());
        }
        assert_eq!(ends(shed), Some(ErrorKind::Expired));

        pool.reconfigure(|change| change.shed_load(Duration::MAX)).unwrap();
        let _permit = pool.job().bytes(3).blocking_reserve().unwrap();
        let (delayed, drained) =
            (pool.job().bytes(3).delay(HOUR).submit(|| ()), pool.job().bytes(3).submit(|| ()));
        pool.shutdown();
        assert_eq!((failure(delayed).0, pool.stats().bytes), (ErrorKind::ShutDown, 3));
        pool.shutdown_now();
        assert_eq!(ends(drained), Some(ErrorKind::ShutDown));
        drop(busy);
        assert_eq!(terminate(&pool).bytes, 0);
    });
}

#[test]
fn past_the_bound_the_policy_applies() {
    watchdog(|| {
        let pool = built(cpu(2).max_bytes(10));
        let _running = hold(pool.job().bytes(10));
        let under = |policy| {
            pool.reconfigure(|change| change.rejection_policy(policy)).unwrap();
            let job = pool.job().bytes(1).submit(|| ());
            assert!(job.is_finished() && pool.stats().bytes == 10);
            job.blocking_join().err().map(|error| error.kind())
        };
        assert_eq!(under(RejectionPolicy::Discard), Some(ErrorKind::Discarded));
        assert_eq!(under(RejectionPolicy::DiscardOldest), Some(ErrorKind::QueueFull));
        assert_eq!(under(RejectionPolicy::CallerRuns), None);
        assert_eq!(under(RejectionPolicy::custom(|_, _, job| job.run())), None);
        pool.job().bytes(5).bypass_queue_limit().submit(|| ()).blocking_join().unwrap();
    });
}

#[test]
fn eviction_frees_just_enough_bytes_or_none() {
    watchdog(|| {
        let pool = built(cpu(1).max_bytes(100).rejection_policy(RejectionPolicy::DiscardOldest));
        let _running = hold(pool.job().bytes(40));
        let queued = [0, 20, 20, 20].map(|bytes| pool.job().bytes(bytes).submit(|| ()));
        let evicted = || queued.each_ref().map(|job| job.is_finished());
        assert!(refusal(pool.job().bytes(61)).contains("100 of 100 bytes held"));
        assert_eq!(evicted(), [false; 4]);
        pool.job().bytes(30).execute(|| ()).unwrap();
        assert_eq!((evicted(), pool.stats().bytes), ([false, true, true, false], 90));
    });
}

#[test]
fn a_job_waits_for_bytes_and_those_without_any_pass_it() {
    watchdog(|| {
        let pool = built(cpu(2).max_bytes(10));
        let running = hold(pool.job().bytes(8));
        let waiting = pool.job().bytes(5).wait_for_room().submit(|| ());
        assert_eq!((pool.stats().waiters, pool.stats().bytes), (1, 8));
        pool.submit(|| ()).blocking_join().unwrap();
        pool.job().key("a").wait_for_room().submit(|| ()).blocking_join().unwrap();
        drop(running);
        waiting.blocking_join().unwrap();
    });
}

#[test]
fn a_raised_bound_lets_a_waiting_job_in_and_a_lowered_one_keeps_what_is_accepted() {
    watchdog(|| {
        let pool = built(cpu(1).max_bytes(10));
        let running = hold(pool.job().bytes(8));
        let waiting = pool.job().bytes(5).wait_for_room().submit(|| ());
        pool.reconfigure(|change| change.max_bytes(13)).unwrap();
        pool.reconfigure(|change| change.max_bytes(1)).unwrap();
        assert!(refusal(pool.job().bytes(1)).contains("13 of 1 bytes held"));
        drop(running);
        waiting.blocking_join().unwrap();
    });
}

#[test]
fn a_job_above_the_bound_is_admitted_when_no_other_holds_bytes() {
    watchdog(|| {
        let pool = built(cpu(3).max_bytes(10));
        let (_without_bytes, small) = (occupy(&pool, 1), hold(pool.job().bytes(1)));
        assert!(refusal(pool.job().bytes(usize::MAX)).contains("1 of 10 bytes held"));
        finish(small);
        let huge = hold(pool.job().bytes(usize::MAX));
        let forced = gated(pool.job().bytes(usize::MAX).bypass_queue_limit());
        assert_eq!(pool.stats().bytes, usize::MAX);
        refusal(pool.job().bytes(1));
        [huge, forced].into_iter().for_each(finish);
        assert_eq!(pool.stats().bytes, 0);
    });
}

#[test]
fn small_jobs_do_not_starve_a_large_one() {
    watchdog(|| {
        for (large_key, small_key) in
            [(None, None), (Some(1), None), (None, Some(2)), (Some(1), Some(2))]
        {
            let (pool, order) = (built(cpu(2).max_bytes(10)), Order::default());
            let job = |key: Option<u8>| key.into_iter().fold(pool.job(), |job, key| job.key(key));
            let running = hold(job(small_key).bytes(1));
            let large = job(large_key).bytes(50).wait_for_room().submit(order.job("large"));
            assert_eq!(
                refusal(job(small_key).bytes(1)),
                r#"pool "cpu" is full: an earlier job is waiting for room within max_bytes of 10"#
            );
            let small = job(small_key).bytes(1).wait_for_room().submit(order.job("small"));
            drop(running);
            join_all([large, small]);
            assert_eq!(order.names(), ["large", "small"]);
        }
    });
}

#[test]
fn when_a_large_job_leaves_the_line_those_behind_it_go() {
    watchdog(|| {
        let pool = built(cpu(2).max_bytes(10));
        let _running = hold(pool.job().bytes(1));
        let waiting = |bytes| pool.job().bytes(bytes).wait_for_room();
        let (aborted, expires) =
            (waiting(50).submit(|| ()), waiting(50).deadline(soon()).submit(|| ()));
        let small = waiting(1).submit(|| ());
        aborted.abort();
        small.blocking_join().unwrap();
        assert!(expires.blocking_join().is_err());
    });
}

#[test]
fn a_job_that_waits_for_bytes_keeps_its_place_among_those_of_its_key() {
    watchdog(|| {
        let (pool, order) = (built(cpu(2).max_bytes(10).max_running_per_key(1)), Order::default());
        let running = hold(pool.job().bytes(8));
        let jobs = [("first", 5), ("second", 0)].map(|(name, bytes)| {
            pool.job().key("a").bytes(bytes).wait_for_room().submit(order.job(name))
        });
        assert_eq!(pool.stats().waiters, 2);
        drop(running);
        join_all(jobs);
        assert_eq!(order.names(), ["first", "second"]);
    });
}
