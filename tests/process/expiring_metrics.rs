//! A global recorder that comes late, or forgets idle series.

use std::time::Duration;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use metrics_util::MetricKindMask;
use offlane::Builder;

use crate::in_own_process;
use crate::support::{occupy, terminate, wait_until};

fn exporter() -> PrometheusHandle {
    let idle = Some(Duration::from_millis(50));
    PrometheusBuilder::new().idle_timeout(MetricKindMask::ALL, idle).install_recorder().unwrap()
}

/// One scrape. A series expires only in a later scrape than the one that first shows its value.
fn scrape<const N: usize>(exporter: &PrometheusHandle, series: [&str; N]) -> [Option<f64>; N] {
    let text = exporter.render();
    series.map(|name| {
        let labels = if name.contains('{') { "" } else { r#"{pool="db"}"# };
        let prefix = format!("offlane_{name}{labels} ");
        text.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
    })
}

fn let_everything_expire(exporter: &PrometheusHandle) {
    wait_until("every series has expired", || !exporter.render().contains("offlane_"));
}

#[test]
fn expired_counters_and_histograms_come_back() {
    in_own_process(|| {
        let exporter = exporter();
        let pool = Builder::single().name("db").build().unwrap();
        pool.submit(|| ()).blocking_join().unwrap();
        let_everything_expire(&exporter);
        (0..1000).for_each(|_| pool.submit(|| ()).blocking_join().unwrap());
        terminate(&pool);
        // Samples that the exporter drains are not piling up behind a forgotten handle.
        let series = [
            "jobs_submitted_total",
            r#"jobs_finished_total{pool="db",outcome="completed"}"#,
            "queue_wait_seconds_count",
            "run_time_seconds_count",
        ];
        assert_eq!(scrape(&exporter, series), [Some(1000.); 4]);
    });
}

#[test]
fn expired_gauges_come_back_with_the_sum_of_all_namesakes() {
    in_own_process(|| {
        let exporter = exporter();
        let pools =
            [(); 2].map(|()| Builder::fixed(2).name("db").queue_capacity(5).build().unwrap());
        let _busy = pools.each_ref().map(|pool| occupy(pool, 2));
        pools[0].execute(|| ()).unwrap();
        let_everything_expire(&exporter);
        pools[1].execute(|| ()).unwrap();
        let gauges = ["threads", "running_jobs", "queued_jobs", "queue_capacity", "waiters"];
        assert_eq!(scrape(&exporter, gauges), [4., 4., 2., 10., 0.].map(Some));
    });
}

#[test]
fn a_pool_with_a_local_recorder_never_moves_to_the_global_one() {
    in_own_process(|| {
        let (global, local) = (exporter(), PrometheusBuilder::new().build_recorder());
        let build = || Builder::single().name("db").build().unwrap();
        let pool = metrics::with_local_recorder(&local, build);
        pool.job().delay(Duration::from_millis(50)).submit(|| ()).blocking_join().unwrap();
        terminate(&pool);
        assert_eq!(scrape(&local.handle(), ["run_time_seconds_count"]), [Some(1.)]);
        assert_eq!(global.render(), "");
    });
}

#[test]
fn a_pool_that_was_used_before_the_recorder_came_exports_with_its_namesakes() {
    in_own_process(|| {
        let build = || Builder::single().name("db").build().unwrap();
        let [early, other] = [build(), Builder::single().name("other").build().unwrap()];
        [&early, &other].iter().for_each(|pool| pool.submit(|| ()).blocking_join().unwrap());
        let exporter = exporter();
        let late = build();
        [&late, &early, &other].iter().for_each(|pool| pool.submit(|| ()).blocking_join().unwrap());
        let series = ["threads", "jobs_submitted_total", r#"threads{pool="other"}"#];
        assert_eq!(scrape(&exporter, series), [Some(2.), Some(2.), Some(1.)]);
    });
}
