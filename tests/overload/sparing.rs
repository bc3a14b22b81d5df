//! What must not be refused or dropped.

use std::thread;
use std::time::Duration;

use offlane::{ErrorKind, JoinError, JoinHandle};

use crate::callers::{builder, polled, refusal, stuck};
use crate::support::{
    Counter, balanced_stats, occupy, runtime, terminate, wait_until, watchdog, watchdog_async,
};

#[test]
fn a_burst_from_patient_callers_loses_nothing() {
    watchdog(|| {
        let (pool, held) = stuck(builder().queue_capacity(10_000));
        let burst = Vec::from_iter((0..10_000).map(|_| polled(pool.submit(|| ()))));
        drop(held);
        burst.into_iter().for_each(|handle| handle.blocking_join().unwrap());
        assert_eq!(pool.stats().patience, None);
    });
}

#[test]
fn a_few_hasty_callers_cost_the_others_nothing() {
    watchdog(|| {
        for (together, waits) in [(false, false), (true, false), (true, true)] {
            let (pool, held) = stuck(builder());
            let job = if waits { pool.job().wait_for_room() } else { pool.job() };
            let (mut patient, mut hasty) = (Vec::new(), Vec::new());
            for caller in 1..=900 {
                let callers = if caller % 11 == 0 { &mut hasty } else { &mut patient };
                callers.push(polled(job.clone().submit(|| ())));
                if !together {
                    hasty.clear();
                }
            }
            drop(hasty);
            patient.push(pool.submit(|| ()));
            assert_eq!(pool.stats().patience, None);
            drop(held);
            patient.into_iter().for_each(|handle| handle.blocking_join().unwrap());
        }
    });
}

#[test]
fn jobs_that_wait_for_room_have_a_permit_or_bypass_the_limit_get_in() {
    watchdog_async(async {
        let (pool, held) = stuck(builder());
        refusal(&pool.job());
        let waited = polled(Box::pin(pool.submit_wait(|| ())));
        let handles = [
            pool.job().wait_for_room().submit(|| ()),
            pool.reserve().await.unwrap().submit(|| ()),
            pool.job().bypass_queue_limit().submit(|| ()),
        ];
        drop(held);
        waited.await.unwrap();
        handles.into_iter().for_each(|handle| handle.blocking_join().unwrap());
    });
}

#[test]
fn a_job_is_never_refused_while_a_thread_is_free() {
    watchdog(|| {
        let (pool, _held) = stuck(builder());
        refusal(&pool.job());
        pool.reconfigure(|change| change.core_threads(3).max_threads(3)).unwrap();
        pool.submit(|| ()).blocking_join().unwrap();
    });
}

#[test]
fn what_was_learnt_fades() {
    watchdog(|| {
        let (pool, held) = stuck(builder());
        refusal(&pool.job());
        drop(held);
        wait_until("the lesson has faded", || pool.stats().patience.is_none());
        let held = occupy(&pool, 1);
        (0..500).for_each(|_| pool.execute(|| ()).unwrap());
        drop(held);
        assert_eq!(terminate(&pool).rejected, 1);
    });
}

/// Queues jobs of every kind beside callers who leave after `patience`, then lets the thread go.
/// Returns the error of the one job that may be dropped, unless the machine stalled meanwhile.
fn drop_late_jobs(patience: Duration) -> Option<JoinError> {
    // The lane's own jobs are short, so its callers have time to spare.
    let (pool, held) = stuck(builder());
    let lane = pool.lane("lane").auto_shed(true).build().unwrap();
    let ran = Counter::new();
    lane.execute(ran.job()).unwrap();
    let unpolled = lane.submit(ran.job());
    let waited_for_room = polled(lane.job().wait_for_room().submit(ran.job()));
    let joined = lane.submit(ran.job());
    let joiner = thread::spawn(move || joined.blocking_join());
    let awaited = polled(lane.submit(|| ()));
    lane.execute(ran.job()).unwrap();
    let leavers: [JoinHandle<()>; 20] = std::array::from_fn(|_| polled(lane.submit(|| ())));
    thread::sleep(patience);
    drop(leavers);
    (0..3).for_each(|_| drop(lane.execute(|| ())));
    drop(held);
    let error = runtime().block_on(awaited).err();
    joiner.join().unwrap().unwrap();
    terminate(&pool);
    assert_eq!((ran.get(), balanced_stats(&lane).shed), (5, u64::from(error.is_some())));
    drop((unpolled, waited_for_room));
    error
}

#[test]
fn only_a_job_whose_caller_could_leave_is_dropped_as_too_late() {
    watchdog(|| {
        let mut errors = std::iter::repeat(Duration::from_millis(100)).filter_map(drop_late_jobs);
        let error = errors.next().unwrap();
        assert_eq!(error.kind(), ErrorKind::Expired);
        assert!(error.is_overloaded() && error.to_string().contains("too late"), "{error}");
    });
}
