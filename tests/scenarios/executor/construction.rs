//! Defaults, presets, and settings that are refused.

use std::thread::available_parallelism;
use std::time::Duration;

use offlane::{Builder, ErrorKind};

use super::fixtures::{Log, builder, busy, join, levels};
use crate::support::{HOUR, error_kind, occupy, terminate, watchdog};

fn cpus() -> usize {
    available_parallelism().unwrap().get()
}

/// Core, max and queue capacity.
fn sizes(builder: Builder) -> (usize, usize, usize) {
    let stats = builder.build().unwrap().stats();
    (stats.core_threads, stats.max_threads, stats.queue_capacity)
}

#[test]
fn a_new_pool_has_no_threads_and_zero_counters() {
    watchdog(|| {
        let pool = Builder::fixed(4).build().unwrap();
        let stats = pool.stats();
        assert_eq!(levels(&pool), (0, 0, 0));
        assert_eq!((stats.idle, stats.largest_threads, stats.queue_high_water), (0, 0, 0));
        assert_eq!((stats.submitted, stats.finished(), stats.thread_spawn_failures), (0, 0, 0));
        assert_eq!((pool.name(), stats.name.as_str()), ("offlane", "offlane"));
        assert!(!pool.is_shutdown() && !pool.is_terminated());
    });
}

#[test]
fn max_defaults_to_the_core_size_or_else_the_cpus() {
    assert_eq!(sizes(builder()), (0, cpus().max(2), 1024));
    assert_eq!(sizes(builder().core_threads(0)), (0, cpus().max(2), 1024));
    assert_eq!(sizes(builder().core_threads(1)), (1, 1, 1024));
    assert_eq!(sizes(builder().core_threads(300)), (300, 300, 1024));
    assert_eq!(sizes(builder().max_threads(7)), (0, 7, 1024));
}

#[test]
fn the_default_queue_takes_1024_jobs_and_then_aborts() {
    watchdog(|| {
        let (pool, _stuck) = busy(builder().max_threads(1));
        (0..1024).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
    });
}

#[test]
fn every_preset_is_bounded() {
    assert_eq!(sizes(Builder::cpu_bound()), (cpus(), cpus(), 1024));
    assert_eq!(sizes(Builder::io_bound()), (0, 64, 1024));
    assert_eq!(sizes(Builder::fixed(5)), (5, 5, 1024));
    assert_eq!(sizes(Builder::single()), (1, 1, 1024));
    assert_eq!(sizes(Builder::cached(9)), (0, 9, 0));
    assert_eq!(sizes(Builder::fixed(5).max_threads(6).queue_capacity(7)), (6, 6, 7));
}

#[test]
fn the_mixed_preset_rounds_its_formula_up_and_caps_it() {
    let (nanos, cap) = (Duration::from_nanos, cpus().max(512));
    let threads = |wait: Duration, compute: Duration| sizes(Builder::mixed(wait, compute)).1;
    assert_eq!(sizes(Builder::mixed(nanos(0), nanos(5))), (0, cpus(), 1024));
    assert_eq!(threads(nanos(30), nanos(10)), (4 * cpus()).min(cap));
    assert_eq!(threads(nanos(1), HOUR), (cpus() + 1).min(cap));
    assert_eq!(threads(Duration::MAX, nanos(1)), cap);
}

#[test]
fn the_cpu_preset_reuses_an_idle_thread_before_it_starts_another() {
    watchdog(|| {
        let pool = Builder::cpu_bound().build().unwrap();
        (0..4).for_each(|_| join(pool.submit(|| ())));
        assert_eq!(levels(&pool), (1, 0, 0));
    });
}

#[test]
fn the_single_preset_runs_jobs_in_order_of_submission() {
    watchdog(|| {
        let (pool, log) = (Builder::single().build().unwrap(), Log::new());
        (0..200).for_each(|number| pool.execute(log.job(number)).unwrap());
        terminate(&pool);
        assert_eq!(log.take(), Vec::from_iter(0..200));
    });
}

#[test]
fn a_refused_setting_is_named_with_its_fix() {
    let zero_max = "max_threads is 0, so no job could run; set it to 1 or more";
    let zero_keep_alive =
        "allow_core_timeout needs a keep_alive above zero; set one, or turn allow_core_timeout off";
    let cases = [
        (builder().max_threads(0), zero_max),
        (Builder::fixed(0), zero_max),
        (Builder::cached(0), zero_max),
        (
            builder().core_threads(3).max_threads(2),
            "core_threads (3) is above max_threads (2); lower core_threads or raise max_threads",
        ),
        (builder().allow_core_timeout(true).keep_alive(Duration::ZERO), zero_keep_alive),
        (builder().keep_alive(Duration::ZERO).allow_core_timeout(true), zero_keep_alive),
        (
            Builder::mixed(HOUR, Duration::ZERO),
            "mixed got a compute time of zero; give one above zero, or use io_bound",
        ),
    ];
    for (builder, problem) in cases {
        let error = builder.name("p").build().unwrap_err();
        assert_eq!(error.to_string(), format!("pool \"p\": {problem}"));
    }
    assert_eq!(
        builder().name("a\0b").build().unwrap_err().to_string(),
        r#"pool "a\0b": name contains a NUL, which a thread's name cannot; remove it"#
    );
}

#[test]
fn a_stack_too_small_to_be_meant_is_refused_and_the_smallest_runs_a_job_that_panics() {
    watchdog(|| {
        for bytes in [0, 512, 8192, (64 << 10) - 1] {
            let error = builder().stack_size(bytes).build().unwrap_err().to_string();
            assert!(error.contains(&format!("stack_size is {bytes} bytes")), "{error}");
            assert!(error.contains(r#""512 KiB""#), "{error}");
        }
        let pool = builder().stack_size(64 << 10).build().unwrap();
        let job = pool.submit(|| std::panic::resume_unwind(Box::new(format!("{:?}", 0.1))));
        assert_eq!(error_kind::<()>(job), ErrorKind::Panicked);
    });
}

#[test]
fn the_largest_values_mean_no_limit() {
    watchdog(|| {
        for core in [0, 1, 1 << 29, usize::MAX] {
            let unlimited = builder().max_threads(usize::MAX).queue_capacity(usize::MAX);
            let settings = unlimited.core_threads(core).keep_alive(Duration::MAX);
            let pool = settings.allow_core_timeout(true).build().unwrap();
            let stuck = occupy(&pool, 1);
            let second = pool.submit(|| 2);
            drop(stuck);
            assert_eq!(join(second), 2);
            pool.shutdown();
            assert!(pool.blocking_await_termination(Duration::MAX).unwrap());
        }
    });
}

#[test]
fn debug_output_shows_the_pool_and_the_builder() {
    watchdog(|| {
        let settings = Builder::fixed(2).name("p");
        let text = format!("{settings:?}");
        assert!(text.starts_with("Builder {") && text.contains("max_threads: Some(2)"), "{text}");
        let (pool, _stuck) = busy(settings);
        pool.execute(|| ()).unwrap();
        assert_eq!(
            format!("{pool:?}"),
            r#"ThreadPoolExecutor { name: "p", phase: Running, threads: 2, running: 2, queued: 1, .. }"#
        );
        assert_eq!(format!("{:?}", pool.downgrade()), "WeakPool { .. }");
    });
}
