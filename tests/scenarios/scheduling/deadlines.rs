//! `max_queue_wait`. No test here has a tokio runtime.

use std::time::{Duration, Instant};

use offlane::ErrorKind;

use super::{MS, fixed, single};
use crate::support::{Counter, HOUR, balanced_stats, error_kind, occupy, terminate, watchdog};

#[test]
fn a_job_expires_while_every_worker_is_stuck() {
    watchdog(|| {
        let pool = fixed(2);
        let (busy, drops, runs) = (occupy(&pool, 2), Counter::new(), Counter::new());
        pool.reconfigure(|change| change.max_queue_wait(3 * MS)).unwrap();
        let (began, captured, run) = (Instant::now(), drops.on_drop(), runs.job());
        let error = pool.submit(move || (captured, run())).blocking_join().err().unwrap();
        assert!(began.elapsed() >= 3 * MS);
        assert_eq!(
            error.to_string(),
            r#"pool "p" did not start the job within its max_queue_wait of 3ms"#
        );
        let stats = balanced_stats(&pool);
        assert_eq!((stats.expired, stats.queued, drops.get()), (1, 0, 1));
        drop(busy);
        terminate(&pool);
        assert_eq!(runs.get(), 0);
    });
}

#[test]
fn a_job_can_shorten_the_limit_of_its_pool() {
    watchdog(|| {
        let pool = single(8).max_queue_wait(HOUR).build().unwrap();
        let (busy, patient) = (occupy(&pool, 1), pool.submit(|| ()));
        for limit in [MS, Duration::ZERO] {
            let hasty = pool.job().max_queue_wait(limit).submit(|| ());
            assert_eq!(error_kind(hasty), ErrorKind::Expired);
        }
        drop(busy);
        patient.blocking_join().unwrap();
    });
}

#[test]
fn the_limit_of_the_pool_spares_earlier_jobs_and_those_with_their_own() {
    watchdog(|| {
        let pool = fixed(1);
        let (busy, earlier) = (occupy(&pool, 1), pool.submit(|| ()));
        pool.reconfigure(|change| change.max_queue_wait(MS)).unwrap();
        let spared = [
            earlier,
            pool.job().max_queue_wait(HOUR).submit(|| ()),
            pool.job().max_queue_wait(Duration::MAX).submit(|| ()),
            pool.job().bypass_queue_limit().submit(|| ()),
        ];
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::Expired);
        drop(busy);
        spared.into_iter().for_each(|job| job.blocking_join().unwrap());
    });
}

#[test]
fn the_wait_of_a_delayed_job_counts_from_when_it_is_due() {
    watchdog(|| {
        let pool = fixed(1);
        let (_busy, began) = (occupy(&pool, 1), Instant::now());
        let job = pool.job().delay(6 * MS).max_queue_wait(2 * MS).submit(|| ());
        assert_eq!(error_kind(job), ErrorKind::Expired);
        assert!(began.elapsed() >= 8 * MS);
    });
}

#[test]
fn an_expired_job_passes_its_slot_to_a_waiter_whose_job_can_expire_too() {
    watchdog(|| {
        let pool = single(1).build().unwrap();
        let _busy = occupy(&pool, 1);
        let hasty = pool.job().max_queue_wait(2 * MS);
        hasty.clone().submit(|| ());
        assert_eq!(error_kind(hasty.blocking_reserve().unwrap().submit(|| ())), ErrorKind::Expired);
        assert_eq!(pool.stats().expired, 2);
    });
}

#[test]
fn jobs_still_expire_after_shutdown() {
    watchdog(|| {
        let pool = fixed(1);
        let _busy = occupy(&pool, 1);
        let job = pool.job().max_queue_wait(3 * MS).submit(|| ());
        pool.shutdown();
        assert_eq!(error_kind(job), ErrorKind::Expired);
    });
}
