//! Turning it on and off, and what stats show.

use std::thread;
use std::time::{Duration, Instant};

use offlane::{Builder, ThreadPoolExecutor};

use crate::callers::{builder, polled, refusal, stuck};
use crate::support::{Counter, occupy, terminate, wait_until, watchdog};

/// Dropped handles detach, and nothing is refused.
#[track_caller]
fn assert_off(pool: &ThreadPoolExecutor, ran: &Counter) {
    let before = pool.stats().queued;
    (0..100).for_each(|_| drop(polled(pool.submit(ran.job()))));
    let stats = pool.stats();
    assert_eq!((stats.auto_shed, stats.queued), (false, before + 100));
    assert_eq!((stats.patience, stats.expected_wait), (None, None));
    assert!(!stats.to_string().contains("auto shed"));
}

#[test]
fn it_is_off_by_default_also_in_a_lane_of_a_pool_that_has_it() {
    watchdog(|| {
        let ran = Counter::new();
        let ((plain, held), (pool, also_held)) = (stuck(Builder::fixed(1)), stuck(builder()));
        assert_off(&plain, &ran);
        assert_off(&pool.lane("lane").build().unwrap(), &ran);
        assert!(!offlane::default_pool().stats().auto_shed);
        drop((held, also_held));
        terminate(&plain);
        terminate(&pool);
        assert_eq!(ran.get(), 200);
    });
}

#[test]
fn reconfigure_turns_it_on_and_off_in_a_pool_and_in_a_lane() {
    watchdog(|| {
        let (pool, held) = stuck(Builder::fixed(1));
        let (lane, ran) = (pool.lane("lane").build().unwrap(), Counter::new());
        for group in [&pool, &lane] {
            let earlier = polled(group.submit(ran.job()));
            group.reconfigure(|change| change.auto_shed(true)).unwrap();
            drop(earlier);
            assert_eq!((group.stats().auto_shed, group.stats().queued), (true, 0));
            let later = polled(group.submit(ran.job()));
            refusal(&group.job());
            group.reconfigure(|change| change.auto_shed(false)).unwrap();
            drop(later);
            assert_off(group, &ran);
            group.reconfigure(|change| change.auto_shed(true)).unwrap();
            assert_eq!(group.stats().patience, None);
        }
        drop(held);
        terminate(&pool);
        assert_eq!(ran.get(), 202);
    });
}

#[test]
fn changing_another_setting_keeps_what_was_learnt() {
    watchdog(|| {
        let (pool, _held) = stuck(builder());
        wait_until("the lesson outlasts a change", || {
            refusal(&pool.job());
            pool.reconfigure(|change| change.queue_capacity(2_000)).unwrap();
            pool.stats().patience.is_some()
        });
    });
}

#[test]
fn stats_show_how_long_the_callers_waited() {
    watchdog(|| {
        let (pool, _held) = stuck(builder());
        let (least, start) = (Duration::from_millis(20), Instant::now());
        wait_until("stats show the patience", || {
            let callers =
                Vec::from_iter((0..20).map(|_| polled(pool.job().wait_for_room().submit(|| ()))));
            thread::sleep(least);
            drop(callers);
            let stats = pool.stats();
            let Some(patience) = stats.patience else { return false };
            assert!((least..start.elapsed()).contains(&patience), "{patience:?}");
            assert!(stats.to_string().contains(&format!("callers leave after {patience:.1?}")));
            true
        });
    });
}

#[test]
fn the_expected_wait_is_the_queued_work_over_the_threads() {
    watchdog(|| {
        let pool = builder().build().unwrap();
        let job = Duration::from_millis(2);
        pool.submit(move || thread::sleep(job)).blocking_join().unwrap();
        assert_eq!(pool.stats().expected_wait, Some(Duration::ZERO));
        let _held = occupy(&pool, 1);
        let wait_after = |more: usize| {
            (0..more).for_each(|_| pool.execute(|| ()).unwrap());
            pool.stats().expected_wait.unwrap()
        };
        let one = wait_after(1);
        assert!(one >= job);
        assert_eq!(wait_after(9), one * 10);
    });
}
