//! How many threads a lane gets: caps, guarantees and growth.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{io, thread};

use offlane::{Builder, ErrorKind, Growth};

use crate::fixtures::{Peak, built, cpu, finish, gated, join_all, refusal};
use crate::support::{Gate, error_kind, occupy, terminate, watchdog};

#[test]
fn a_lane_alone_gets_every_thread() {
    watchdog(|| {
        let pool = built(cpu(4));
        let (light, _heavy) = (built(pool.lane("light")), built(pool.lane("heavy").weight(100)));
        let _busy = occupy(&light, 4);
        assert_eq!((light.stats().running, pool.stats().idle), (4, 0));
    });
}

#[test]
fn lanes_keep_to_their_caps_and_together_to_the_pools_threads() {
    watchdog(|| {
        let (pool, overall) = (built(cpu(3)), Peak::default());
        let lane = |cap| (cap, built(pool.lane("lane").max_threads(cap)), Peak::default());
        let lanes = [1, 2, 2, 3, 9].map(lane);
        let jobs = lanes.iter().cycle().take(1000).map(|(_, lane, peak)| {
            let (overall, peak) = (overall.clone(), peak.clone());
            lane.submit(move || overall.during(|| peak.during(thread::yield_now)))
        });
        join_all(Vec::from_iter(jobs));
        assert!(lanes.iter().all(|(cap, _, peak)| peak.get() <= *cap));
        assert!(overall.get() <= 3 && terminate(&pool).largest_threads <= 3);
    });
}

#[test]
fn a_job_that_may_start_passes_those_of_a_lane_at_its_cap() {
    watchdog(|| {
        let pool = built(cpu(2));
        let (capped, free) = (built(pool.lane("capped").max_threads(1)), built(pool.lane("free")));
        let (_stuck, busy) = (occupy(&capped, 1), occupy(&free, 1));
        (0..10).for_each(|_| capped.execute(|| ()).unwrap());
        let last = free.submit(|| ());
        drop(busy);
        last.blocking_join().unwrap();
        assert_eq!((capped.stats().running, capped.stats().queued), (1, 10));
    });
}

#[test]
fn a_new_cap_applies_to_the_jobs_that_are_queued() {
    watchdog(|| {
        let (pool, gate) = (built(cpu(3)), Gate::new());
        let lane = built(pool.lane("thumbs").max_threads(1));
        let jobs = Vec::from_iter((0..5).map(|_| lane.submit(gate.job())));
        lane.reconfigure(|change| change.max_threads(3)).unwrap();
        gate.wait_for_arrivals(3);
        lane.reconfigure(|change| change.max_threads(1)).unwrap();
        gate.release(2);
        let _freed = occupy(&pool, 2);
        assert_eq!((lane.stats().running, lane.stats().queued), (1, 2));
        gate.open();
        join_all(jobs);
    });
}

#[test]
fn a_guaranteed_thread_is_never_lent() {
    watchdog(|| {
        let pool = built(cpu(3));
        let (login, flood) =
            (built(pool.lane("login").guaranteed_threads(1)), built(pool.lane("flood")));
        let _busy = occupy(&flood, 2);
        let queued = [flood.submit(|| ()), pool.submit(|| ())];
        for _ in 0..3 {
            login.submit(|| ()).blocking_join().unwrap();
            assert_eq!((flood.stats().queued, pool.stats().queued), (1, 1));
        }
        login.reconfigure(|change| change.guaranteed_threads(0)).unwrap();
        join_all(queued);
    });
}

#[test]
fn a_lane_may_go_past_its_guarantee() {
    watchdog(|| {
        let login = built(built(cpu(3)).lane("login").guaranteed_threads(1));
        let _busy = occupy(&login, 3);
        assert_eq!(login.stats().running, 3);
    });
}

#[test]
fn guaranteed_threads_start_whatever_the_growth_order() {
    watchdog(|| {
        let pool = built(cpu(4).core_threads(1).growth(Growth::QueueFirst));
        let (login, plain) =
            (built(pool.lane("login").guaranteed_threads(2)), built(pool.lane("plain")));
        let _busy = occupy(&plain, 1);
        let _queued = plain.submit(|| ());
        let _guaranteed = occupy(&login, 2);
        let _queued = login.submit(|| ());
        assert_eq!((pool.stats().threads, login.stats().queued, plain.stats().queued), (3, 1, 1));
    });
}

#[test]
fn a_lanes_full_queue_grows_the_pool() {
    watchdog(|| {
        let pool = built(cpu(2).core_threads(1));
        let lane = built(pool.lane("thumbs").queue_capacity(1));
        let _busy = occupy(&pool, 1);
        let first = lane.submit(|| ());
        assert_eq!((pool.stats().threads, lane.stats().queued), (1, 1));
        join_all([lane.submit(|| ()), first]);
        assert_eq!(pool.stats().largest_threads, 2);
    });
}

#[test]
fn a_new_guarantee_gets_the_next_thread_that_comes_free() {
    watchdog(|| {
        let pool = built(cpu(2));
        let busy = occupy(&pool, 2);
        let backlog = gated(pool.job());
        let login = built(pool.lane("login").guaranteed_threads(1));
        let job = login.submit(|| ());
        busy.gate.release(1);
        job.blocking_join().unwrap();
        assert_eq!((backlog.gate.arrivals(), pool.stats().queued), (0, 1));
    });
}

#[test]
fn with_every_thread_guaranteed_others_refuse_new_jobs_and_finish_accepted_ones() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(1));
        let busy = occupy(&pool, 1);
        let accepted = [pool.submit(|| ()), pool.job().wait_for_room().submit(|| ())];
        let _login = built(pool.lane("login").guaranteed_threads(1));
        let text = r#"pool "cpu" is full: every thread is guaranteed to another lane"#;
        assert_eq!([refusal(pool.job()), refusal(pool.job().wait_for_room())], [text; 2]);
        finish(busy);
        join_all(accepted);
    });
}

#[test]
fn a_guarantee_ends_with_its_lane() {
    watchdog(|| {
        let pool = built(cpu(2));
        let login = built(pool.lane("login").guaranteed_threads(1));
        let _busy = occupy(&pool, 1);
        let queued = pool.submit(|| ());
        drop(login);
        queued.blocking_join().unwrap();
    });
}

#[test]
fn a_lanes_job_hears_that_no_thread_could_start_and_the_next_tries_again() {
    watchdog(|| {
        let refuses = Arc::new(AtomicBool::new(true));
        let refusing = Arc::clone(&refuses);
        let pool =
            built(Builder::cached(2).thread_spawner(move |worker| match refusing.load(SeqCst) {
                true => Err(io::Error::other("no threads")),
                false => thread::Builder::new().spawn(|| worker.run()),
            }));
        let lane = built(pool.lane("thumbs").guaranteed_threads(1).max_bytes(10));
        assert_eq!(error_kind(lane.job().key(1).bytes(10).submit(|| ())), ErrorKind::SpawnFailed);
        refuses.store(false, SeqCst);
        lane.job().key(1).bytes(10).submit(|| ()).blocking_join().unwrap();
        let stats = terminate(&lane);
        assert_eq!((stats.spawn_failed, stats.completed, stats.keys, stats.bytes), (1, 1, 0, 0));
    });
}
