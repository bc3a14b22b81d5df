//! A pool that copes refuses nobody, whatever its callers do.

use std::thread;
use std::time::Duration;

use offlane::{Builder, ThreadPoolExecutor};

use crate::callers::{BOTH, JOB, by_default, poll, polled, stuck};
use crate::support::{Counter, occupy, terminate, wait_until, watchdog};

fn pool_of(threads: usize, builder: Builder) -> ThreadPoolExecutor {
    builder.core_threads(threads).max_threads(threads).build().unwrap()
}

/// Queues a long burst behind held threads, and checks that all of it is answered.
#[track_caller]
fn assert_serves_a_burst(pool: &ThreadPoolExecutor) {
    let held = occupy(pool, pool.stats().max_threads);
    let burst = Vec::from_iter((0..200).map(|_| polled(pool.submit(|| ()))));
    (0..200).for_each(|_| pool.execute(|| ()).unwrap());
    drop(held);
    burst.into_iter().for_each(|handle| handle.blocking_join().unwrap());
    let stats = pool.stats();
    assert_eq!((stats.patience, stats.rejected, stats.shed), (None, 0, 0));
}

#[test]
fn one_fan_out_that_is_dropped_teaches_nothing() {
    watchdog(|| {
        for builder in BOTH {
            let pool = pool_of(2, builder());
            let mut fan_out = Vec::from_iter((0..25).map(|_| pool.submit(|| thread::sleep(JOB))));
            fan_out.retain_mut(|handle| poll(handle).is_pending());
            thread::sleep(2 * JOB);
            drop(fan_out);
            assert_serves_a_burst(&pool);
        }
    });
}

#[test]
fn selects_that_are_lost_teach_nothing() {
    watchdog(|| {
        for builder in BOTH {
            let pool = pool_of(4, builder());
            for _ in 0..20 {
                let mut handle = pool.submit(|| thread::sleep(JOB));
                _ = poll(&mut handle);
                let remote = handle.abort_handle();
                drop(handle);
                wait_until("the job has ended", || remote.is_finished());
            }
            assert_serves_a_burst(&pool);
        }
    });
}

#[test]
fn a_client_that_hangs_up_costs_a_patient_key_nothing() {
    watchdog(|| {
        for builder in BOTH {
            let pool = pool_of(4, builder());
            let submit = |key: &str| pool.job().key(key).submit(|| thread::sleep(JOB));
            for _ in 0..3 {
                let mut patient = Vec::from_iter((0..40).map(|_| submit("patient")));
                while !patient.is_empty() {
                    let mut hasty = submit("hasty");
                    _ = poll(&mut hasty);
                    thread::sleep(Duration::from_millis(2));
                    drop(hasty);
                    patient.retain_mut(|handle| poll(handle).map(Result::unwrap).is_pending());
                    thread::sleep(Duration::from_millis(18));
                }
            }
        }
    });
}

#[test]
fn a_burst_from_patient_callers_loses_nothing() {
    watchdog(|| {
        for builder in BOTH {
            let (pool, held) = stuck(builder());
            let burst = Vec::from_iter((0..1_024).map(|_| polled(pool.submit(|| ()))));
            drop(held);
            burst.into_iter().for_each(|handle| handle.blocking_join().unwrap());
            assert_eq!(pool.stats().patience, None);
        }
    });
}

#[test]
fn callers_who_leave_a_stuck_pool_prove_no_waste() {
    watchdog(|| {
        let (pool, held) = stuck(by_default());
        let ran = Counter::new();
        for _ in 0..10 {
            let callers = Vec::from_iter((0..50).map(|_| polled(pool.submit(ran.job()))));
            thread::sleep(2 * JOB);
            drop(callers);
        }
        assert_eq!(pool.stats().patience, None);
        drop(held);
        assert_eq!((terminate(&pool).rejected, ran.get()), (0, 500));
    });
}

#[test]
fn callers_who_race_two_jobs_and_take_the_first_answer_are_not_late() {
    watchdog(|| {
        let pool = crate::callers::by_default().build().unwrap();
        let job = || pool.submit(|| std::thread::sleep(crate::callers::JOB));
        let racer = || async {
            for _ in 0..15 {
                futures::future::select(job(), job()).await.factor_first().0.unwrap();
            }
        };
        futures::executor::block_on(futures::future::join_all([(); 8].map(|()| racer())));
        assert_eq!(pool.stats().patience, None);
    });
}
