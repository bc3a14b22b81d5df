//! What an overloaded pool must not refuse.

use std::thread;
use std::time::Duration;

use crate::callers::{BOTH, Flood, by_default, if_refused, polled, while_overloaded};
use crate::support::{Counter, HOUR, occupy, runtime, terminate, wait_until, watchdog};

#[test]
fn by_default_a_job_that_no_task_awaits_is_never_refused() {
    watchdog(|| {
        let (pool, (ran, kept, joiner)) = while_overloaded(by_default, |pool| {
            let ran = Counter::new();
            for _ in 0..100 {
                pool.execute(ran.job()).unwrap();
                drop(pool.submit(ran.job()));
                drop(pool.try_submit(ran.job()).unwrap());
            }
            let (kept, joined) = (pool.submit(ran.job()), pool.submit(ran.job()));
            let joiner = thread::spawn(move || joined.blocking_join());
            if_refused(pool.job(), (ran, kept, joiner))
        });
        joiner.join().unwrap().unwrap();
        terminate(&pool);
        runtime().block_on(kept).unwrap();
        assert_eq!(ran.get(), 302);
    });
}

#[test]
fn jobs_that_wait_for_room_have_a_permit_or_bypass_the_limit_get_in() {
    watchdog(|| {
        for builder in BOTH {
            let (_pool, (waited, handles)) = while_overloaded(builder, |pool| {
                let own = pool.clone();
                let waited = polled(Box::pin(async move { own.submit_wait(|| ()).await }));
                let handles = [
                    pool.job().wait_for_room().submit(|| ()),
                    pool.blocking_reserve().unwrap().submit(|| ()),
                    pool.job().bypass_queue_limit().submit(|| ()),
                ];
                if_refused(pool.job(), (waited, handles.map(polled)))
            });
            runtime().block_on(waited).unwrap();
            handles.into_iter().for_each(|handle| handle.blocking_join().unwrap());
        }
    });
}

#[test]
fn a_delayed_job_is_not_judged_by_the_queue_of_today() {
    watchdog(|| {
        for builder in BOTH {
            let (_pool, delayed) = while_overloaded(builder, |pool| {
                let delayed = polled(pool.job().delay(HOUR).submit(|| ()));
                if_refused(pool.job(), delayed)
            });
            delayed.abort();
        }
    });
}

#[test]
fn a_job_is_never_refused_while_a_thread_is_free() {
    watchdog(|| {
        for builder in BOTH {
            let pool = builder().build().unwrap();
            let _flood = Flood::overload(&pool, || pool.job());
            pool.reconfigure(|change| change.core_threads(2_000).max_threads(2_000)).unwrap();
            runtime().block_on(pool.submit(|| ())).unwrap();
        }
    });
}

#[test]
fn idle_threads_end_the_overload() {
    watchdog(|| {
        for builder in BOTH {
            let (pool, ()) = while_overloaded(builder, |pool| if_refused(pool.job(), ()));
            wait_until("the patience is forgotten", || pool.stats().patience.is_none());
            let held = occupy(&pool, 1);
            let burst = Vec::from_iter((0..500).map(|_| polled(pool.submit(|| ()))));
            drop(held);
            burst.into_iter().for_each(|handle| handle.blocking_join().unwrap());
        }
    });
}

#[test]
fn patient_callers_get_in_a_second_after_the_overload_though_the_queue_stays_long() {
    watchdog(|| {
        let pools = BOTH.map(|builder| builder().build().unwrap());
        let floods = pools.each_ref().map(|pool| Flood::overload(pool, || pool.job()));
        // Callers whom a stalled machine has kept waiting are given as long again.
        let patiences = pools.iter().filter_map(|pool| pool.stats().patience);
        thread::sleep(patiences.fold(Duration::from_secs(1), Duration::max));
        let calls = pools.iter().cycle().take(200).map(|pool| polled(pool.submit(|| ())));
        let calls = Vec::from_iter(calls);
        drop(floods);
        calls.into_iter().for_each(|handle| handle.blocking_join().unwrap());
    });
}
