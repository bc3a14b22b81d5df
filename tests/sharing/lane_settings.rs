//! What `build` and `reconfigure` accept for a lane, and what they say when they do not.

use std::time::Duration;

use offlane::BuildErrorKind::{self, Conflict, InvalidValue, NotAllowed, ShutDown};
use offlane::{BuildError, Builder, Growth, Reconfiguration};

use crate::fixtures::{built, cpu};
use crate::support::{terminate, watchdog};

#[track_caller]
fn assert_refused<T>(result: Result<T, BuildError>, kind: BuildErrorKind, start: &str) {
    let error = result.err().expect("the settings were accepted");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().starts_with(start), "{error}");
}

type Setting<T> = (&'static str, fn(T) -> T);

/// The same setter for a builder and for a reconfiguration.
macro_rules! both {
    ($($name:ident($value:expr)),* $(,)?) => {
        [$((
            stringify!($name),
            (|it| it.$name($value)) as fn(Builder) -> Builder,
            (|it| it.$name($value)) as fn(Reconfiguration) -> Reconfiguration,
        )),*]
    };
}

#[test]
fn a_lane_starts_from_its_pools_settings_and_may_use_all_of_its_pools_threads() {
    let pool = built(cpu(3).queue_capacity(7).max_bytes(9).max_running_per_key(1).auto_shed(true));
    let lane = built(pool.lane("thumbs"));
    let stats = lane.stats();
    assert_eq!((lane.name(), stats.lane_of.as_deref()), ("thumbs", Some("cpu")));
    assert_eq!((stats.max_threads, stats.queue_capacity), (3, 7));
    assert_eq!((stats.weight, stats.guaranteed_threads, stats.auto_shed), (1, 0, true));
    assert_eq!((stats.max_bytes, stats.max_running_per_key), (9, 1));
    assert_eq!((pool.stats().weight, pool.stats().lane_of), (1, None));
    pool.reconfigure(|change| change.max_threads(5)).unwrap();
    assert_eq!(lane.stats().max_threads, 5);
}

#[test]
fn a_zero_weight_or_cap_is_refused_by_name() {
    let pool = built(cpu(2));
    let lane = built(pool.lane("thumbs"));
    for (name, build, change) in
        both![weight(0), max_threads(0), max_running_per_key(0), max_bytes(0), max_futures(0)]
    {
        let start = format!(r#"lane "thumbs" of pool "cpu": {name} is 0"#);
        assert_refused(build(pool.lane("thumbs")).build(), InvalidValue, &start);
        assert_refused(lane.reconfigure(change), InvalidValue, &start);
    }
    assert_refused(cpu(1).max_bytes(0).build(), InvalidValue, r#"pool "cpu": max_bytes is 0"#);
}

#[test]
fn settings_of_the_threads_are_refused_by_name() {
    let pool = built(cpu(2));
    let lane = built(pool.lane("thumbs"));
    let start = |name| format!(r#"lane "thumbs" of pool "cpu": {name} belongs to the threads"#);
    for (name, build, change) in both![
        core_threads(1),
        keep_alive(Duration::from_secs(1)),
        allow_core_timeout(true),
        growth(Growth::ThreadsFirst),
        spin(false),
    ] {
        assert_refused(build(pool.lane("thumbs")).build(), NotAllowed, &start(name));
        assert_refused(lane.reconfigure(change), NotAllowed, &start(name));
    }
    let lasting: &[Setting<Builder>] = &[
        ("stack_size", |lane| lane.stack_size(1 << 20)),
        ("daemon", |lane| lane.daemon(true)),
        ("on_thread_start", |lane| lane.on_thread_start(|_| ())),
        ("on_thread_stop", |lane| lane.on_thread_stop(|_| ())),
        ("thread_spawner", |lane| lane.thread_spawner(|_| unreachable!())),
        #[cfg(feature = "os-priority")]
        ("low_os_priority", |lane| lane.low_os_priority(true)),
    ];
    for &(name, build) in lasting {
        assert_refused(build(pool.lane("thumbs")).build(), NotAllowed, &start(name));
    }
}

#[test]
fn settings_of_a_lane_are_refused_on_a_pool() {
    let pool = built(cpu(2));
    for (name, build, change) in both![weight(2), guaranteed_threads(1)] {
        let start = format!(r#"pool "cpu": {name} is for lanes"#);
        assert_refused(build(cpu(2)).build(), NotAllowed, &start);
        assert_refused(pool.reconfigure(change), NotAllowed, &start);
    }
}

#[test]
fn there_is_one_level() {
    let lane = built(built(cpu(2)).lane("thumbs"));
    let start = r#"lane "thumbs" of pool "cpu": a lane has no lanes; add "small" to the pool"#;
    assert_refused(lane.lane("small").build(), NotAllowed, start);
}

#[test]
fn a_pool_that_has_shut_down_gets_no_lane() {
    let pool = built(cpu(2));
    let begun_earlier = pool.lane("late");
    pool.shutdown();
    for lane in [begun_earlier, pool.lane("late")] {
        assert_refused(
            lane.build(),
            ShutDown,
            r#"lane "late" of pool "cpu": the pool is shut down"#,
        );
    }
    assert!(pool.is_terminated());
}

#[test]
fn guarantees_must_fit_in_the_pool_and_in_the_lanes_own_cap() {
    let pool = built(cpu(3).core_threads(0));
    let login = built(pool.lane("login").guaranteed_threads(2));
    let sum = |total, threads| {
        format!(
            "the lanes' guaranteed_threads add up to {total}, above the pool's max_threads ({threads})"
        )
    };
    let too_many = pool.lane("mail").guaranteed_threads(2).build();
    assert_refused(too_many, Conflict, &format!(r#"lane "mail" of pool "cpu": {}"#, sum(4, 3)));
    let mail = built(pool.lane("mail").guaranteed_threads(1));
    let raised = mail.reconfigure(|change| change.guaranteed_threads(2).weight(9));
    assert_refused(raised, Conflict, &format!(r#"lane "mail" of pool "cpu": {}"#, sum(4, 3)));
    let shrunk = pool.reconfigure(|change| change.max_threads(2));
    assert_refused(shrunk, Conflict, &format!(r#"pool "cpu": {}"#, sum(3, 2)));
    let capped = login.reconfigure(|change| change.max_threads(1));
    let above_cap =
        r#"lane "login" of pool "cpu": guaranteed_threads (2) is above max_threads (1)"#;
    assert_refused(capped, Conflict, above_cap);
    assert_eq!((mail.stats().weight, mail.stats().guaranteed_threads), (1, 1));
    assert_eq!((pool.stats().max_threads, login.stats().max_threads), (3, 3));

    let huge = pool.lane("huge").guaranteed_threads(usize::MAX).build();
    assert_eq!(huge.unwrap_err().kind(), Conflict);
}

#[test]
fn a_lane_that_has_ended_has_no_guarantee() {
    watchdog(|| {
        let pool = built(cpu(2));
        let old = built(pool.lane("old").guaranteed_threads(2));
        terminate(&old);
        let new = built(pool.lane("new").guaranteed_threads(2));
        old.reconfigure(|change| change.queue_capacity(1)).unwrap();
        new.shutdown();
        pool.submit(|| ()).blocking_join().unwrap();
    });
}

#[test]
fn reconfiguring_a_lane_changes_that_lane_alone() {
    let pool = built(cpu(4));
    let (changed, other) = (built(pool.lane("changed")), built(pool.lane("other")));
    changed
        .reconfigure(|change| {
            let change = change.max_threads(2).queue_capacity(5).weight(3).guaranteed_threads(1);
            change.max_queued_per_key(6).max_running_per_key(7).max_bytes(8).auto_shed(true)
        })
        .unwrap();
    let settings = |stats: offlane::Stats| {
        let share =
            (stats.max_threads, stats.queue_capacity, stats.weight, stats.guaranteed_threads);
        (
            share,
            stats.max_queued_per_key,
            stats.max_running_per_key,
            stats.max_bytes,
            stats.auto_shed,
        )
    };
    assert_eq!(settings(changed.stats()), ((2, 5, 3, 1), Some(6), 7, 8, true));
    for unchanged in [pool, other] {
        assert_eq!(
            settings(unchanged.stats()),
            ((4, 1024, 1, 0), None, usize::MAX, usize::MAX, false)
        );
    }
}
