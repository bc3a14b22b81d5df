use std::sync::mpsc;
use std::time::Duration;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use offlane::{Builder, ThreadPoolExecutor};

use crate::support::{HOUR, occupy, terminate, wait_until, watchdog};

/// The real exporter, for the pools that one test builds.
pub struct Exporter(&'static metrics_exporter_prometheus::PrometheusRecorder, PrometheusHandle);

impl Exporter {
    pub fn new() -> Self {
        let recorder = PrometheusBuilder::new().build_recorder();
        let handle = recorder.handle();
        // Leaked, so that no later test's recorder has its address while its pools wind down.
        Self(Box::leak(Box::new(recorder)), handle)
    }

    pub fn build(&self, builder: Builder) -> ThreadPoolExecutor {
        metrics::with_local_recorder(self.0, || builder.build().unwrap())
    }

    pub fn value(&self, series: &str) -> f64 {
        let text = self.1.render();
        let line = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        line.unwrap_or_else(|| panic!("no {series} in:\n{text}")).parse().unwrap()
    }

    /// Every gauge's name, labels and value.
    pub fn all_gauges(&self) -> Vec<(String, f64)> {
        let text = self.1.render();
        let is_gauge = |series: &str| {
            text.contains(&format!("# TYPE {} gauge", series.split('{').next().unwrap()))
        };
        let lines = text.lines().filter(|line| line.starts_with("offlane_") && is_gauge(line));
        let pairs = lines.map(|line| line.rsplit_once(' ').unwrap());
        pairs.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
    }

    pub fn of_db(&self, name: &str) -> f64 {
        self.value(&format!(r#"offlane_{name}{{pool="db"}}"#))
    }

    fn gauges(&self) -> [f64; 10] {
        [
            "threads",
            "idle_threads",
            "running_jobs",
            "queued_jobs",
            "delayed_jobs",
            "reserved_slots",
            "waiters",
            "core_threads",
            "max_threads",
            "queue_capacity",
        ]
        .map(|name| self.of_db(name))
    }
}

#[test]
fn gauges_counters_and_histograms_follow_the_pool() {
    watchdog(|| {
        let exporter = Exporter::new();
        let pool = exporter.build(Builder::fixed(2).name("db").queue_capacity(3));
        assert_eq!(exporter.gauges(), [0., 0., 0., 0., 0., 0., 0., 2., 2., 3.]);

        let busy = occupy(&pool, 2);
        pool.execute(|| ()).unwrap();
        pool.job().delay(HOUR).execute(|| ()).unwrap();
        let _permit = pool.blocking_reserve().unwrap();
        pool.execute(|| ()).unwrap_err();
        assert_eq!(exporter.gauges(), [2., 0., 2., 2., 1., 1., 0., 2., 2., 3.]);
        pool.reconfigure(|change| change.unbounded_queue()).unwrap();
        assert_eq!(exporter.of_db("queue_capacity"), -1.);

        drop(busy);
        terminate(&pool);
        let finished = |outcome: &str| {
            exporter
                .value(&format!(r#"offlane_jobs_finished_total{{pool="db",outcome="{outcome}"}}"#))
        };
        assert_eq!(
            ["completed", "rejected", "shut_down", "panicked"].map(finished),
            [3., 1., 1., 0.]
        );
        let totals = ["jobs_submitted_total", "queue_wait_seconds_count", "run_time_seconds_count"];
        assert_eq!(totals.map(|name| exporter.of_db(name)), [5., 3., 3.]);
        let run_time = pool.stats().run_time.total().as_secs_f64();
        assert!((exporter.of_db("run_time_seconds_sum") - run_time).abs() < 1e-6);
    });
}

#[test]
fn a_dropped_pool_leaves_no_stale_gauges_and_spares_its_namesake() {
    watchdog(|| {
        let exporter = Exporter::new();
        let old = exporter.build(Builder::fixed(2).name("db"));
        let busy = occupy(&old, 2);
        old.execute(|| ()).unwrap();
        let new = exporter.build(Builder::cached(5).name("db"));
        assert_eq!(exporter.of_db("max_threads"), 7.);

        drop((old, busy));
        let only_new = [0., 0., 0., 0., 0., 0., 0., 0., 5., 0.];
        wait_until("the old pool is gone", || exporter.gauges() == only_new);
        drop(new);
        assert_eq!(exporter.gauges(), [0.; 10]);
    });
}

#[test]
fn slow_jobs_and_refused_threads_are_counted() {
    watchdog(|| {
        let exporter = Exporter::new();
        let (sender, reports) = mpsc::channel();
        let builder = Builder::single().name("db").slow_job_threshold(Duration::from_millis(1));
        let pool = exporter.build(builder.on_slow_job(move |_| sender.send(()).unwrap()));
        let _stuck = occupy(&pool, 1);
        reports.recv().unwrap();
        assert_eq!(exporter.of_db("slow_jobs_total"), 1.);

        let builder =
            Builder::single().name("db").thread_spawner(|_| Err(std::io::Error::other("no")));
        exporter.build(builder).execute(|| ()).unwrap_err();
        assert_eq!(exporter.of_db("thread_spawn_failures_total"), 1.);
    });
}

#[test]
fn a_pools_name_stays_one_label_value() {
    let exporter = Exporter::new();
    let _pool = exporter.build(Builder::single().name("a\"} 9\nforged 1"));
    assert_eq!(exporter.value(r#"offlane_max_threads{pool="a\"} 9\nforged 1"}"#), 1.);
}

#[test]
fn namesakes_are_unbounded_while_any_of_them_is() {
    watchdog(|| {
        let exporter = Exporter::new();
        let db = || Builder::single().name("db");
        let _bounded = exporter.build(db().queue_capacity(64));
        let [one, two] = [(); 2].map(|()| exporter.build(db().unbounded_queue()));
        assert_eq!(exporter.of_db("queue_capacity"), -1.);
        drop(one);
        assert_eq!(exporter.of_db("queue_capacity"), -1.);
        two.reconfigure(|change| change.queue_capacity(6)).unwrap();
        assert_eq!(exporter.of_db("queue_capacity"), 70.);

        let elsewhere = Exporter::new();
        let _pool = elsewhere.build(db().queue_capacity(1));
        assert_eq!([&exporter, &elsewhere].map(|one| one.of_db("queue_capacity")), [70., 1.]);
    });
}

#[test]
fn gauges_are_right_after_threads_have_raced_to_set_them() {
    watchdog(|| {
        let exporter = Exporter::new();
        let pools =
            [(); 2].map(|()| exporter.build(Builder::fixed(2).name("db").queue_capacity(8)));
        std::thread::scope(|scope| {
            for pool in pools.iter().chain(&pools) {
                scope.spawn(|| (0..2000).for_each(|_| pool.blocking_submit_wait(|| ()).unwrap()));
            }
        });
        wait_until("they are idle", || {
            exporter.gauges() == [4., 4., 0., 0., 0., 0., 0., 4., 4., 16.]
        });
        assert_eq!(exporter.of_db("jobs_submitted_total"), 8000.);
    });
}
