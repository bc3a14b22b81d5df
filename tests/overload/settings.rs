//! Turning it on and off, and what stats show.

use std::thread;
use std::time::{Duration, Instant};

use offlane::ThreadPoolExecutor;

use crate::callers::{
    BOTH, Flood, JOB, by_default, if_refused, polled, stuck, while_overloaded, with_auto_shed,
};
use crate::support::{Counter, occupy, terminate, watchdog};

/// Whether `auto_shed` is on, and whether the expected wait is known.
fn shown(pool: &ThreadPoolExecutor) -> (bool, bool) {
    (pool.stats().auto_shed, pool.stats().expected_wait.is_some())
}

#[test]
fn stats_show_the_setting() {
    let pools = [
        by_default(),
        with_auto_shed(),
        by_default().auto_shed(false),
        by_default().queue_capacity(8),
    ];
    let shown_by = pools.map(|builder| shown(&builder.build().unwrap()));
    assert_eq!(shown_by, [(false, false), (true, true), (false, false), (false, false)]);
    assert_eq!(shown(offlane::default_pool()), (false, false));
}

#[test]
fn reconfigure_turns_it_on_in_a_pool_and_in_a_lane() {
    watchdog(|| {
        let (pool, _held) = stuck(by_default().auto_shed(false));
        for group in [&pool.lane("lane").build().unwrap(), &pool] {
            let earlier = polled(group.submit(|| ()));
            group.reconfigure(|change| change.auto_shed(true)).unwrap();
            drop(earlier);
            assert_eq!((shown(group), group.stats().queued), ((true, true), 0));
        }
    });
}

#[test]
fn turning_it_off_ends_the_refusals_at_once() {
    watchdog(|| {
        for builder in BOTH {
            let (pool, ran) = (builder().build().unwrap(), Counter::new());
            let flood = Flood::overload(&pool, || pool.job());
            let earlier = pool.job().priority(1).submit(ran.job());
            pool.reconfigure(|change| change.auto_shed(false)).unwrap();
            drop(polled(earlier));
            (0..100).for_each(|_| drop(polled(pool.submit(ran.job()))));
            assert_eq!((shown(&pool), pool.stats().patience), ((false, false), None));
            drop(flood);
            terminate(&pool);
            assert_eq!(ran.get(), 101);
        }
    });
}

#[test]
fn changing_another_setting_keeps_what_was_learnt() {
    watchdog(|| {
        for builder in BOTH {
            while_overloaded(builder, |pool| {
                pool.reconfigure(|change| change.max_waiters(2_000)).unwrap();
                if_refused(pool.job(), ())
            });
        }
    });
}

#[test]
fn stats_show_how_long_the_callers_waited() {
    watchdog(|| {
        let start = Instant::now();
        let (_, (stats, patience)) = while_overloaded(by_default, |pool| {
            let stats = pool.stats();
            stats.patience.map(|patience| (stats, patience))
        });
        assert!((JOB..start.elapsed()).contains(&patience), "{patience:?}");
        assert!(stats.to_string().contains(&format!("callers leave after {patience:.1?}")));
    });
}

#[test]
fn the_expected_wait_is_the_queued_work_over_the_threads() {
    watchdog(|| {
        let pool = with_auto_shed().build().unwrap();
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
