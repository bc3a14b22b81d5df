//! Every graceful way to stop runs the jobs whose submission has returned, and reports the others.

use std::task::Poll;

use futures::executor::block_on;
use offlane::{ErrorKind, ShutdownReport, ThreadPoolExecutor, shutdown_together};

use crate::fixtures::{built, cpu, poll_once};
use crate::support::{Counter, HOUR, OnDrop, occupy, patience, terminate, wait_until, watchdog};

const JOBS: usize = 3_000;

/// It is given the pool's last handle. All but the first two return only when the pool has ended.
type Stop = fn(ThreadPoolExecutor) -> Option<ShutdownReport>;

const WAYS: [Stop; 6] = [
    |pool| {
        drop(pool);
        None
    },
    |pool| {
        pool.shutdown();
        None
    },
    |pool| {
        pool.shutdown();
        drop(pool.wait_on_drop(patience()));
        None
    },
    |pool| pool.blocking_shutdown_and_wait(patience(), patience()).ok(),
    |pool| Some(block_on(pool.shutdown_and_wait(patience(), patience()))),
    |pool| Some(block_on(shutdown_together([pool], patience(), patience()))),
];

#[test]
fn jobs_that_wait_for_room_run_however_the_pool_or_the_lane_is_stopped() {
    watchdog(|| {
        for (way, stop) in WAYS.into_iter().enumerate() {
            for in_lane in [false, true] {
                let (pool, ran) = (built(cpu(1).queue_capacity(1_024)), Counter::new());
                let (busy, parent) = (occupy(&pool, 1), in_lane.then(|| pool.clone()));
                let target = if in_lane { built(pool.lane("lane")) } else { pool };
                (0..JOBS).for_each(|_| target.job().wait_for_room().execute(ran.job()).unwrap());
                assert_eq!(target.stats().waiters, JOBS - 1_024);
                let watched = (way > 0).then(|| target.clone());
                let stopping = std::thread::spawn(move || stop(target));
                let has_begun =
                    || watched.as_ref().map_or(stopping.is_finished(), |it| it.is_shutdown());
                wait_until("the shutdown has begun", has_begun);
                drop(busy);
                if let Some(report) = stopping.join().unwrap() {
                    assert_eq!((report.drained, report.dropped_jobs), (true, 0));
                }
                if way < 2 {
                    wait_until("all have run", || ran.get() == JOBS);
                }
                assert_eq!(ran.get(), JOBS, "way {way}, in a lane: {in_lane}");
                parent.as_ref().map(terminate);
            }
        }
    });
}

#[test]
fn the_report_counts_delayed_jobs_in_the_queue_in_the_line_and_in_lanes() {
    watchdog(|| {
        for stop in &WAYS[3..] {
            let pool = built(cpu(1).queue_capacity(2));
            let lane = built(pool.lane("lane"));
            for target in [&pool, &lane].repeat(3) {
                target.job().delay(HOUR).wait_for_room().execute(|| ()).unwrap();
            }
            let report = stop(pool).unwrap();
            assert_eq!((report.terminated, report.dropped_jobs), (true, 6));
        }
    });
}

#[test]
fn the_report_counts_the_waiting_jobs_that_the_drain_did_not_reach() {
    watchdog(|| {
        let (pool, ran) = (built(cpu(1).queue_capacity(1_024)), Counter::new());
        let busy = occupy(&pool, 1);
        (0..JOBS).for_each(|_| pool.job().wait_for_room().execute(ran.job()).unwrap());
        pool.job().wait_for_room().execute(OnDrop::new(|| drop(busy)).job()).unwrap();
        let report =
            pool.blocking_shutdown_and_wait(std::time::Duration::ZERO, patience()).unwrap();
        assert_eq!((report.drained, report.dropped_jobs, ran.get()), (false, JOBS + 1, 0));
    });
}

#[test]
fn a_caller_who_still_waits_hears_shut_down_and_is_no_dropped_job() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(0));
        let busy = occupy(&pool, 1);
        let (mut submit, mut reserve) = (Box::pin(pool.submit_wait(|| ())), pool.reserve());
        assert!(poll_once(&mut submit).is_pending() && poll_once(&mut reserve).is_pending());
        pool.shutdown();
        assert_eq!(block_on(submit).unwrap_err().kind(), ErrorKind::ShutDown);
        assert!(
            matches!(poll_once(&mut reserve), Poll::Ready(Err(it)) if it.kind() == ErrorKind::ShutDown)
        );
        drop(busy);
        assert_eq!(
            pool.blocking_shutdown_and_wait(patience(), patience()).unwrap().dropped_jobs,
            0
        );
    });
}

#[test]
fn submit_wait_and_reserve_keep_a_temporary_lane_open() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(0));
        let busy = occupy(&pool, 1);
        let mut submit = Box::pin(built(pool.lane("first")).submit_wait(|| 1));
        let mut reserve = built(pool.lane("second")).reserve();
        assert!(poll_once(&mut submit).is_pending() && poll_once(&mut reserve).is_pending());
        drop(busy);
        let reserving = std::thread::spawn(|| block_on(reserve)?.submit(|| 2).blocking_join());
        assert_eq!([block_on(submit), reserving.join().unwrap()].map(Result::unwrap), [1, 2]);
        terminate(&pool);
    });
}
