//! The series of lanes, and the gauges for keys, bytes and `auto_shed`.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use offlane::{Builder, JoinHandle, ThreadPoolExecutor};

use super::metrics::Exporter;
use crate::support::{Gate, occupy, terminate, wait_until, watchdog};

fn of_lane(exporter: &Exporter, lane: &str, name: &str) -> f64 {
    exporter.value(&format!(r#"offlane_{name}{{pool="db",lane="{lane}"}}"#))
}

#[track_caller]
fn assert_all_zero(exporter: &Exporter, label: &str) {
    let mut gauges = exporter.all_gauges();
    gauges.retain(|(series, _)| series.contains(label));
    assert!(gauges.len() >= 12 && gauges.iter().all(|gauge| gauge.1 == 0.), "{gauges:?}");
}

#[test]
fn a_lane_has_series_of_its_own_and_a_pools_sum_counts_each_thread_once() {
    watchdog(|| {
        let exporter = Exporter::new();
        let pool = exporter.build(Builder::fixed(3).name("db"));
        let reads = exporter.build(pool.lane("reads"));
        let writes = exporter.build(pool.lane("writes").max_threads(1).queue_capacity(1));
        let busy = [occupy(&reads, 2), occupy(&writes, 1)];
        writes.execute(|| ()).unwrap();
        writes.execute(|| ()).unwrap_err();

        let sum = |name: &str| -> f64 {
            let prefix = format!(r#"offlane_{name}{{pool="db""#);
            exporter.all_gauges().iter().filter(|it| it.0.starts_with(&prefix)).map(|it| it.1).sum()
        };
        let names = ["threads", "idle_threads", "core_threads", "max_threads", "running_jobs"];
        assert_eq!(names.map(sum), [3., 0., 3., 3., 3.]);
        let names = ["lane_max_threads", "running_jobs", "queued_jobs", "jobs_submitted_total"];
        let lane = |lane: &str| names.map(|name| of_lane(&exporter, lane, name));
        assert_eq!([lane("reads"), lane("writes")], [[3., 2., 0., 2.], [1., 1., 1., 3.]]);
        assert_eq!(exporter.of_db("jobs_submitted_total"), 0.);
        let refused = r#"offlane_jobs_finished_total{pool="db",lane="writes",outcome="rejected"}"#;
        assert_eq!(exporter.value(refused), 1.);

        pool.reconfigure(|change| change.max_threads(5)).unwrap();
        assert_eq!(of_lane(&exporter, "reads", "lane_max_threads"), 5.);

        drop(busy);
        terminate(&pool);
        assert_eq!(of_lane(&exporter, "writes", "run_time_seconds_count"), 2.);
        assert_all_zero(&exporter, "db");
    });
}

#[test]
fn lanes_add_up_only_with_those_of_the_same_name_in_a_pool_of_the_same_name() {
    watchdog(|| {
        let exporter = Exporter::new();
        let [db, other] = ["db", "a"].map(|name| exporter.build(Builder::single().name(name)));
        let lanes = [(&db, "a", 1), (&db, "a", 2), (&other, "a", 4), (&db, "b\"} 9\n", 8)];
        let [first, ..] = &lanes
            .map(|(pool, name, places)| exporter.build(pool.lane(name).queue_capacity(places)));
        assert_eq!(of_lane(&exporter, "a", "queue_capacity"), 3.);
        assert_eq!(of_lane(&exporter, r#"b\"} 9\n"#, "queue_capacity"), 8.);
        assert_eq!(exporter.value(r#"offlane_queue_capacity{pool="a",lane="a"}"#), 4.);
        assert_eq!(exporter.value(r#"offlane_queue_capacity{pool="a"}"#), 1024.);

        terminate(first);
        assert_eq!(of_lane(&exporter, "a", "queue_capacity"), 2.);
    });
}

#[cfg(target_pointer_width = "64")]
#[test]
fn bytes_and_keys_follow_the_jobs_at_any_size() {
    const TIB: usize = 1 << 40;
    watchdog(|| {
        let exporter = Exporter::new();
        let pool = exporter.build(Builder::single().name("db"));
        let lane = exporter.build(pool.lane("a").max_bytes(8 * TIB));
        let gauges = || ["held_bytes", "max_bytes", "keys"].map(|it| of_lane(&exporter, "a", it));
        let gate = Gate::new();
        lane.job().key(1).bytes(3 * TIB).execute(gate.job()).unwrap();
        gate.wait_for_arrivals(1);
        let queued = lane.job().key(2).bytes(5).submit(|| ());
        assert_eq!(gauges(), [3 * TIB + 5, 8 * TIB, 2].map(|it| it as f64));
        queued.abort();
        assert_eq!(gauges(), [3 * TIB, 8 * TIB, 1].map(|it| it as f64));
        assert_eq!(["held_bytes", "max_bytes"].map(|it| exporter.of_db(it)), [0., -1.]);

        let _permit = lane.job().key(3).bytes(7).blocking_reserve().unwrap();
        lane.shutdown();
        gate.open();
        terminate(&pool);
        assert_all_zero(&exporter, "db");
    });
}

#[test]
fn limits_on_bytes_add_up_unless_one_is_unbounded() {
    let exporter = Exporter::new();
    let db = || Builder::single().name("db");
    let _bounded = [30, 30, 4].map(|bytes| exporter.build(db().max_bytes(bytes)));
    assert_eq!(exporter.of_db("max_bytes"), 64.);
    let [one, two] = [(); 2].map(|()| exporter.build(db()));
    drop(one);
    assert_eq!(exporter.of_db("max_bytes"), -1.);
    two.reconfigure(|change| change.max_bytes(6)).unwrap();
    assert_eq!(exporter.of_db("max_bytes"), 70.);
}

fn poll(handle: &mut JoinHandle<()>) {
    _ = Pin::new(handle).poll(&mut Context::from_waker(Waker::noop()));
}

/// Has callers leave the queue of a busy pool until `has_learnt`. A slow machine may need several
/// rounds, if what one taught fades before it is looked at.
fn teach(pool: &ThreadPoolExecutor, mut has_learnt: impl FnMut() -> bool) {
    wait_until("the patience is learnt", || {
        for _ in 0..30 {
            poll(&mut pool.submit(|| ()));
        }
        has_learnt()
    });
}

#[test]
fn the_patience_shows_and_then_fades_with_nothing_else_going_on() {
    watchdog(|| {
        let exporter = Exporter::new();
        let pool = exporter.build(Builder::fixed(2).name("db").auto_shed(true));
        let lane = exporter.build(pool.lane("a").auto_shed(true));
        let _busy = [occupy(&pool, 1), occupy(&lane, 1)];
        let labels = [r#"{pool="db"}"#, r#"{pool="db",lane="a"}"#];
        for (group, labels) in [&pool, &lane].into_iter().zip(labels).cycle().take(3) {
            let shown = || exporter.value(&format!("offlane_patience_seconds{labels}"));
            teach(group, || group.stats().patience.is_some_and(|it| it.as_secs_f64() == shown()));
            wait_until("it has faded", || shown() == 0.);
            assert_eq!(group.stats().patience, None);
        }
    });
}

#[test]
fn the_patience_goes_with_its_lane_and_with_the_setting() {
    watchdog(|| {
        let exporter = Exporter::new();
        let pool = exporter.build(Builder::single().name("db"));
        let lane = exporter.build(pool.lane("a").auto_shed(true));
        let _busy = occupy(&pool, 1);
        let shown = || of_lane(&exporter, "a", "patience_seconds");
        teach(&lane, || shown() > 0.);
        lane.reconfigure(|change| change.auto_shed(false)).unwrap();
        assert_eq!(shown(), 0.);

        lane.reconfigure(|change| change.auto_shed(true)).unwrap();
        teach(&lane, || shown() > 0.);
        terminate(&lane);
        assert_all_zero(&exporter, "lane=");
    });
}

#[test]
fn namesakes_show_the_longest_expected_wait() {
    watchdog(|| {
        let exporter = Exporter::new();
        let [short, long] = [1, 50].map(|backlog| {
            let pool = exporter.build(Builder::single().name("db").auto_shed(true));
            pool.submit(|| std::thread::sleep(Duration::from_millis(1))).blocking_join().unwrap();
            let busy = occupy(&pool, 1);
            (0..backlog).for_each(|_| pool.execute(|| ()).unwrap());
            (pool.stats().expected_wait.unwrap().as_secs_f64(), pool, busy)
        });
        assert!(short.0 > 0. && long.0 > 0.);
        assert_eq!(exporter.of_db("expected_wait_seconds"), short.0.max(long.0));
        long.1.shutdown_now();
        assert_eq!(exporter.of_db("expected_wait_seconds"), short.0);
        short.1.shutdown_now();
        assert_eq!(exporter.of_db("expected_wait_seconds"), 0.);
    });
}
