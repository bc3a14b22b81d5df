//! `shutdown_together`.

use std::time::{Duration, Instant};

use futures::executor::block_on;
use offlane::{
    CancellationToken, ErrorKind, MissedTicks, Schedule, ShutdownReport, ThreadPoolExecutor,
    shutdown_together,
};

use crate::fixtures::{built, cpu, failure, poll_once, soon};
use crate::support::{
    Counter, Gate, HOUR, balanced_stats, occupy, terminate, wait_until, watchdog,
};

fn parts(report: ShutdownReport) -> (bool, usize, bool, usize) {
    (report.drained, report.dropped_jobs, report.terminated, report.still_running)
}

const DRAINED: (bool, usize, bool, usize) = (true, 0, true, 0);

/// Submits a job that submits the next to the following pool, `hops` in all.
fn relay(mut pools: Vec<ThreadPoolExecutor>, hops: usize, ran: Counter) {
    let pool = pools[0].clone();
    pools.rotate_left(1);
    drop(pool.job().wait_for_room().submit(move || {
        ran.bump();
        if hops > 1 {
            relay(pools, hops - 1, ran);
        }
    }));
}

/// Two pools; two lanes of one pool; and a pool, its lane and another pool.
fn rings() -> [Vec<ThreadPoolExecutor>; 3] {
    let (shared, pool) = (built(cpu(2)), built(cpu(1).queue_capacity(0)));
    [
        vec![built(cpu(1)), built(cpu(2).queue_capacity(1))],
        vec![built(shared.lane("a").max_threads(1)), built(shared.lane("b").queue_capacity(0))],
        vec![built(pool.lane("lane")), pool, built(cpu(1))],
    ]
}

#[test]
fn pools_that_feed_each_other_lose_nothing() {
    watchdog(|| {
        for pools in rings() {
            let (ran, busy) = (Counter::new(), occupy(&pools[0], 1));
            (0..8).for_each(|_| relay(pools.clone(), 100, ran.clone()));
            let mut ending = Box::pin(shutdown_together(&pools, HOUR, HOUR));
            assert!(poll_once(&mut ending).is_pending());
            drop(busy);
            assert_eq!((parts(block_on(ending)), ran.get()), (DRAINED, 800));
            assert!(
                pools
                    .iter()
                    .all(|pool| pool.is_terminated() && balanced_stats(pool).shut_down == 0)
            );
        }
    });
}

#[test]
fn one_job_that_hops_between_pools_is_never_taken_for_idleness() {
    watchdog(|| {
        for _ in 0..100 {
            let (pools, ran) = (vec![built(cpu(1)), built(cpu(1)), built(cpu(1))], Counter::new());
            relay(pools.clone(), 30, ran.clone());
            let report = block_on(shutdown_together(pools.into_iter().rev(), HOUR, HOUR));
            assert_eq!((parts(report), ran.get()), (DRAINED, 30));
        }
    });
}

#[test]
fn pools_that_feed_each_other_for_ever_end_when_the_drain_does() {
    watchdog(|| {
        for pools in rings() {
            (0..4).for_each(|_| relay(pools.clone(), usize::MAX, Counter::new()));
            let (began, drain) = (Instant::now(), Duration::from_millis(30));
            let report = block_on(shutdown_together(&pools, drain, HOUR));
            assert!(began.elapsed() >= drain && !report.drained && report.terminated, "{report:?}");
            assert!(pools.iter().all(ThreadPoolExecutor::is_terminated));
        }
    });
}

#[test]
fn outside_work_is_refused_from_the_first_poll() {
    watchdog(|| {
        let (pool, idle, outsider) = (built(cpu(1)), built(cpu(1)), built(cpu(1)));
        let (lane, busy) = (built(idle.lane("unlisted")), occupy(&pool, 1));
        let mut ending = Box::pin(shutdown_together([&pool, &idle], HOUR, HOUR));
        idle.submit(|| ()).blocking_join().unwrap();
        assert!(poll_once(&mut ending).is_pending());
        for closed in [&pool, &idle, &lane] {
            assert!(closed.is_shutdown() && !closed.is_terminated());
            for job in
                [closed.job(), closed.job().wait_for_room(), closed.job().bypass_queue_limit()]
            {
                assert_eq!(failure(job.clone().submit(|| ())).0, ErrorKind::ShutDown);
                assert_eq!(job.blocking_reserve().unwrap_err().kind(), ErrorKind::ShutDown);
            }
            let closed = closed.clone();
            let refusal = outsider.submit(move || closed.execute(|| ())).blocking_join().unwrap();
            assert_eq!(refusal.unwrap_err().kind(), ErrorKind::ShutDown);
        }
        assert!(idle.lane("late").build().is_err());
        drop(busy);
        assert_eq!(parts(block_on(ending)), DRAINED);
        assert!(lane.is_terminated() && !outsider.is_shutdown());
    });
}

#[test]
fn their_own_jobs_may_submit_in_every_way() {
    watchdog(|| {
        let (pool, next, gate) = (built(cpu(1)), built(cpu(1)), Gate::new());
        let (lane, target, begun) = (built(pool.lane("unlisted")), next.clone(), gate.clone());
        let job = lane.submit(move || {
            begun.wait();
            target.try_submit(|| ()).unwrap().blocking_join().unwrap();
            target.blocking_submit_wait(|| ()).unwrap();
            target.job().key(1).start_at(soon()).submit(|| ()).blocking_join().unwrap();
            for job in [target.job(), target.job().bypass_queue_limit()] {
                job.blocking_reserve().unwrap().submit(|| ()).blocking_join().unwrap();
            }
            target.map(0..100, |n| n).blocking_join().unwrap().len()
        });
        let mut ending = Box::pin(shutdown_together([pool, next], HOUR, HOUR));
        assert!(poll_once(&mut ending).is_pending());
        gate.open();
        assert_eq!((parts(block_on(ending)), job.blocking_join().unwrap()), (DRAINED, 100));
    });
}

#[test]
fn a_delayed_job_that_shutdown_would_keep_may_still_submit() {
    watchdog(|| {
        let (pool, next) = (built(cpu(1).keep_delayed_at_shutdown(HOUR)), built(cpu(1)));
        let target = next.clone();
        let kept = pool.job().start_at(soon()).submit(move || target.execute(|| ()));
        let far_off =
            [pool.job().delay(HOUR * 2).submit(|| ()), next.job().delay(HOUR).submit(|| ())];
        assert_eq!(
            parts(block_on(shutdown_together([&pool, &next], HOUR, HOUR))),
            (true, 2, true, 0)
        );
        kept.blocking_join().unwrap().unwrap();
        assert_eq!(far_off.map(|job| failure(job).0), [ErrorKind::ShutDown; 2]);
    });
}

#[test]
fn a_job_that_waits_behind_a_permit_is_not_lost_and_a_forgotten_permit_holds_nothing_up() {
    watchdog(|| {
        let (pool, other) = (built(cpu(1).queue_capacity(0)), built(cpu(1)));
        let (permit, _forgotten) = (pool.blocking_reserve().unwrap(), other.blocking_reserve());
        let waiting = pool.job().wait_for_room().submit(|| ());
        let mut ending = Box::pin(shutdown_together([&pool, &other], HOUR, HOUR));
        assert!(poll_once(&mut ending).is_pending());
        assert_eq!(failure(permit.submit(|| ())).0, ErrorKind::ShutDown);
        assert_eq!(parts(block_on(ending)), DRAINED);
        waiting.blocking_join().unwrap();
    });
}

#[test]
fn a_job_of_theirs_may_reserve_past_the_queue_limit() {
    watchdog(|| {
        let (pool, gate) = (built(cpu(1).queue_capacity(0)), Gate::new());
        let (own, begun) = (pool.clone(), gate.clone());
        let job = pool.submit(move || {
            begun.wait();
            own.job().bypass_queue_limit().blocking_reserve().unwrap().submit(|| 42)
        });
        let mut ending = Box::pin(shutdown_together([pool], HOUR, HOUR));
        assert!(poll_once(&mut ending).is_pending());
        gate.open();
        assert_eq!(parts(block_on(ending)), DRAINED);
        assert_eq!(job.blocking_join().unwrap().blocking_join().unwrap(), 42);
    });
}

#[test]
fn a_series_does_not_keep_them_from_draining() {
    watchdog(|| {
        let period = Duration::from_micros(100);
        let schedules =
            [Schedule::fixed_delay(period), Schedule::fixed_rate(period, MissedTicks::CatchUp)];
        for (grace, capacity) in [(Duration::ZERO, 8), (HOUR, 8), (HOUR, 0)] {
            let pool = built(cpu(2).keep_delayed_at_shutdown(grace).queue_capacity(capacity));
            let overruns = move || std::thread::sleep(period * 2);
            let _series = schedules.map(|schedule| pool.job().repeat(schedule, overruns).unwrap());
            wait_until("they are under way", || pool.stats().completed > 4);
            assert_eq!(parts(block_on(shutdown_together([pool], HOUR, HOUR))), DRAINED);
        }
    });
}

#[test]
fn lanes_shut_down_together_and_leave_their_pool_open() {
    watchdog(|| {
        let pool = built(cpu(2));
        let lanes = ["a", "b"].map(|name| built(pool.lane(name)));
        let _busy = occupy(&pool, 1);
        assert_eq!(parts(block_on(shutdown_together(&lanes, HOUR, HOUR))), DRAINED);
        pool.submit(|| ()).blocking_join().unwrap();
    });
}

#[test]
fn after_the_drain_they_are_stopped_and_the_report_counts_each_job_once() {
    watchdog(|| {
        let (pool, other) = (built(cpu(1)), built(cpu(1)));
        let lane = built(pool.lane("lane"));
        let _stuck = occupy(&lane, 1);
        let cancelled = other.submit(|| CancellationToken::current().sleep(HOUR));
        let _queued = [&pool, &lane, &other].map(|it| it.submit(|| ()));
        let all = [&other, &lane, &pool, &pool];
        let report = block_on(shutdown_together(all, Duration::from_millis(5), Duration::ZERO));
        assert!(!cancelled.blocking_join().unwrap());
        assert_eq!((report.drained, report.dropped_jobs, report.terminated), (false, 3, false));
        terminate(&other);
        let report = block_on(shutdown_together(all, Duration::ZERO, Duration::ZERO));
        assert_eq!(parts(report), (false, 0, false, 1));
    });
}

#[test]
fn no_pools_or_idle_ones_are_drained_at_once() {
    watchdog(|| {
        let (fresh, ended) = (built(cpu(1)), built(cpu(1)));
        ended.shutdown();
        for pools in [vec![], vec![fresh, ended]] {
            let ending =
                poll_once(&mut Box::pin(shutdown_together(pools, Duration::ZERO, Duration::MAX)));
            assert_eq!(ending.map(parts), DRAINED.into());
        }
    });
}

#[test]
fn dropping_the_future_leaves_a_graceful_shutdown_if_it_was_polled() {
    watchdog(|| {
        let pool = built(cpu(1));
        drop(shutdown_together([&pool], HOUR, HOUR));
        let (busy, queued) = (occupy(&pool, 1), pool.submit(|| ()));
        assert!(poll_once(&mut Box::pin(shutdown_together([&pool], HOUR, HOUR))).is_pending());
        drop(busy);
        assert!(pool.blocking_await_termination(HOUR).unwrap());
        queued.blocking_join().unwrap();
    });
}

#[test]
fn on_one_of_their_own_threads_it_does_not_wait_for_itself() {
    watchdog(|| {
        let pools = [built(cpu(1)), built(cpu(1))];
        let ending = shutdown_together(pools.clone(), HOUR, HOUR);
        let report = pools[0].submit(|| block_on(ending)).blocking_join().unwrap();
        assert_eq!(parts(report), (false, 0, false, 1));
    });
}
