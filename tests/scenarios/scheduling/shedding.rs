//! `shed_load`.

use std::time::{Duration, Instant};

use offlane::{ErrorKind, JoinHandle, ThreadPoolExecutor};

use super::{MS, single};
use crate::support::{HOUR, occupy, terminate, wait_until, watchdog};

/// Keeps jobs arriving, since that is when a pool with stuck workers sheds, until `job` is shed.
fn overload_until_finished(pool: &ThreadPoolExecutor, job: &JoinHandle<()>) {
    wait_until("the job is shed", || {
        pool.submit(|| ());
        job.is_finished()
    });
}

#[test]
fn lasting_overload_sheds_late_jobs_but_not_those_with_a_promise() {
    watchdog(|| {
        let pool = single(usize::MAX).shed_load(MS).build().unwrap();
        let busy = occupy(&pool, 1);
        let promised = [
            pool.blocking_reserve().unwrap().submit(|| ()),
            pool.job().bypass_queue_limit().submit(|| ()),
        ];
        let (began, late) = (Instant::now(), pool.submit(|| ()));
        overload_until_finished(&pool, &late);
        assert!(began.elapsed() >= 11 * MS);
        let error = late.blocking_join().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Expired);
        assert_eq!(
            error.to_string(),
            r#"pool "p" is overloaded and shed the job: waits stayed above 1ms"#
        );
        drop(busy);
        promised.into_iter().for_each(|job| job.blocking_join().unwrap());
        // With a thread free, nothing is shed.
        pool.blocking_submit_wait(|| ()).unwrap();
        let stats = terminate(&pool);
        assert_eq!((stats.shed, stats.expired), (stats.submitted - stats.completed, 0));
    });
}

#[test]
fn a_burst_that_drains_in_time_loses_nothing() {
    watchdog(|| {
        let pool = single(200).shed_load(HOUR).build().unwrap();
        let busy = occupy(&pool, 1);
        (0..200).for_each(|_| pool.execute(|| ()).unwrap());
        drop(busy);
        assert_eq!(terminate(&pool).completed, 201);
    });
}

#[test]
fn shedding_is_switched_on_and_off_on_a_live_pool() {
    watchdog(|| {
        let pool = single(usize::MAX).build().unwrap();
        let (busy, late) = (occupy(&pool, 1), pool.submit(|| ()));
        pool.reconfigure(|change| change.shed_load(MS)).unwrap();
        overload_until_finished(&pool, &late);
        pool.reconfigure(|change| change.shed_load(Duration::MAX)).unwrap();
        let shed = pool.stats().shed;
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        std::thread::sleep(2 * MS);
        drop(busy);
        assert_eq!(terminate(&pool).shed, shed);
    });
}
