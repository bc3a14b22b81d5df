//! What an operator sees: Prometheus metrics, stats, and who holds each pool.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use offlane::{Stats, ThreadPoolExecutor};

use crate::App;

/// In seconds. Without buckets the exporter gives summaries, which do not add up across instances.
const BUCKETS: &[f64] =
    &[0.0001, 0.0005, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

pub fn install_recorder() -> anyhow::Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new().set_buckets(BUCKETS)?.install_recorder()?;
    // Histogram samples pile up in memory until a scrape or an upkeep sorts them into buckets.
    let upkeep = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            upkeep.run_upkeep();
        }
    });
    Ok(handle)
}

pub async fn metrics(State(app): State<Arc<App>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], app.metrics.render())
}

pub async fn dump(State(app): State<Arc<App>>) -> String {
    app.pools.all().map(|pool| format!("{}\n{}\n", pool.stats(), pool.dump())).join("\n")
}

pub async fn stats(State(app): State<Arc<App>>) -> Json<[Stats; 5]> {
    Json(app.pools.all().map(ThreadPoolExecutor::stats))
}
