//! `MAX` and 0 for every number of the builder, in pairs, on pools and on lanes.

use std::time::Duration;

use offlane::{Builder, ErrorKind, Growth, RejectionPolicy, ThreadPoolExecutor};

use crate::support::{balanced_stats, terminate, watchdog};

type Setting = (&'static str, fn(Builder, bool) -> Builder);

fn count(is_max: bool) -> usize {
    if is_max { usize::MAX } else { 0 }
}

fn span(is_max: bool) -> Duration {
    if is_max { Duration::MAX } else { Duration::ZERO }
}

macro_rules! settings {
    ($($name:ident($value:expr),)*) => {
        &[$((stringify!($name), |builder, is_max| builder.$name($value(is_max))),)*]
    };
}

const SETTINGS: &[Setting] = settings! {
    core_threads(count),
    max_threads(count),
    queue_capacity(count),
    max_waiters(count),
    max_futures(count),
    max_labels(count),
    guaranteed_threads(count),
    max_queued_per_key(count),
    max_running_per_key(count),
    max_bytes(count),
    weight(|is_max| if is_max { u32::MAX } else { 0 }),
    keep_alive(span),
    max_queue_wait(span),
    priority_aging(span),
    shed_load(span),
    slow_job_threshold(span),
    keep_delayed_at_shutdown(span),
    // These two are no numbers, but decide which arithmetic is done.
    growth(|is_max| if is_max { Growth::QueueFirst } else { Growth::ThreadsFirst }),
    rejection_policy(|is_max| if is_max { RejectionPolicy::DiscardOldest } else { RejectionPolicy::Abort }),
};

/// Offers jobs with extreme options. Each must run or be refused for want of room.
fn exercise(pool: &ThreadPoolExecutor) {
    let never = pool.job().delay(Duration::MAX).key("never").submit(|| ());
    let jobs = [
        pool.job().label("plain").submit(|| ()),
        pool.job().key(1).priority(i32::MAX).bytes(usize::MAX).submit(|| ()),
        pool.job().key(1).priority(i32::MIN).bytes(usize::MAX).wait_for_room().submit(|| ()),
        pool.job()
            .bytes(usize::MAX)
            .max_queue_wait(Duration::MAX)
            .bypass_queue_limit()
            .submit(|| ()),
    ];
    let (stats, dump) = (balanced_stats(pool), pool.dump());
    assert!((0.0..=1.0).contains(&stats.utilization()), "{stats}\n{dump}");
    assert!(stats.to_string().contains(pool.name()) && dump.to_string().contains(pool.name()));
    never.abort();
    for error in jobs.into_iter().filter_map(|job| job.blocking_join().err()) {
        assert!(matches!(error.kind(), ErrorKind::QueueFull | ErrorKind::Evicted), "{error}");
    }
    assert!(balanced_stats(pool).completed > 0);
}

/// Calls `test` with every pair of settings, each at either end, and counts those that it accepts.
fn accepted_pairs(
    test: impl Fn(&dyn Fn(Builder) -> Builder, &dyn Fn(Builder) -> Builder) -> bool,
) -> usize {
    let ends =
        Vec::from_iter(SETTINGS.iter().flat_map(|setting| [(setting, false), (setting, true)]));
    let pairs = ends.iter().enumerate().flat_map(|(at, a)| ends[at..].iter().map(move |b| (a, b)));
    let accepted = pairs.filter(|&(&((a, set_a), a_is_max), &((b, set_b), b_is_max))| {
        println!("{a} at max: {a_is_max}, {b} at max: {b_is_max}");
        test(&|builder| set_a(builder, a_is_max), &|builder| set_b(builder, b_is_max))
    });
    accepted.count()
}

/// Returns whether the lane could be built.
fn exercise_lane(lane: Builder) -> bool {
    let Ok(lane) = lane.build() else { return false };
    exercise(&lane);
    drop(lane);
    true
}

#[test]
fn on_a_pool_and_on_a_lane_that_inherits_them() {
    watchdog(|| {
        let accepted = accepted_pairs(|first, second| {
            let Ok(pool) = second(first(ThreadPoolExecutor::builder())).build() else {
                return false;
            };
            exercise(&pool);
            assert!(exercise_lane(pool.lane("lane")));
            terminate(&pool);
            true
        });
        assert!(accepted > 250, "{accepted}");
    });
}

#[test]
fn on_a_lane_of_a_pool_with_or_without_a_limit() {
    watchdog(|| {
        for max_threads in [2, usize::MAX] {
            let pool = ThreadPoolExecutor::builder().max_threads(max_threads).build().unwrap();
            let accepted =
                accepted_pairs(|first, second| exercise_lane(second(first(pool.lane("lane")))));
            assert!(accepted > 150, "{accepted}");
            assert_eq!(pool.submit(|| 42).blocking_join().unwrap(), 42);
            terminate(&pool);
        }
    });
}

#[test]
fn one_on_a_pool_and_one_on_its_lane() {
    watchdog(|| {
        let accepted = accepted_pairs(|first, second| {
            let accepted = [(first, second), (second, first)].map(|(of_pool, of_lane)| {
                let Ok(pool) = of_pool(ThreadPoolExecutor::builder()).build() else { return false };
                let is_built = exercise_lane(of_lane(pool.lane("lane")));
                terminate(&pool);
                is_built
            });
            accepted.contains(&true)
        });
        assert!(accepted > 250, "{accepted}");
    });
}

#[test]
fn max_threads_goes_to_no_limit_and_back_under_lanes_with_guarantees() {
    watchdog(|| {
        let pool = ThreadPoolExecutor::builder().max_threads(usize::MAX).build().unwrap();
        let lanes = [usize::MAX - 2, 1]
            .map(|count| pool.lane("lane").guaranteed_threads(count).build().unwrap());
        lanes.iter().chain([&pool]).for_each(exercise);
        assert!(pool.reconfigure(|it| it.max_threads(3)).is_err());
        lanes[0].reconfigure(|it| it.guaranteed_threads(1)).unwrap();
        for max_threads in [3, usize::MAX] {
            pool.reconfigure(|it| it.max_threads(max_threads)).unwrap();
            lanes.iter().chain([&pool]).for_each(exercise);
        }
        terminate(&pool);
    });
}
