//! An HTTP service that gives each kind of blocking work a pool or a lane of its own, and each user
//! a key, so that neither one kind of work nor one user can hold up the others.

mod args;
mod caller;
mod database;
mod error;
mod files;
mod notes;
mod observe;
mod pools;
mod reports;
mod users;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, ensure};
use axum::Router;
use axum::routing::{get, post};
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tracing::{error, info, warn};

use crate::args::Args;
use crate::database::Database;
use crate::pools::Pools;

/// What the handlers share.
struct App {
    pools: Pools,
    database: Database,
    files: PathBuf,
    metrics: PrometheusHandle,
}

fn main() -> ExitCode {
    let args = Args::parse_or_exit();
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    match run_on_tokio(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run_on_tokio(args: &Args) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(run(args));
    if result.is_err() {
        // Dropping the runtime would wait for the very job that the drain gave up on.
        runtime.shutdown_background();
    }
    result
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let metrics = observe::install_recorder()?;
    let pools = Pools::load(&args.config)?;
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await.with_context(|| {
            format!("cannot listen on 127.0.0.1:{} (--port chooses another)", args.port)
        })?;

    let files = args.data.join("files");
    std::fs::create_dir_all(&files)
        .with_context(|| format!("cannot create {}", files.display()))?;
    let database_file = args.data.join("service.db");
    // This connection closes after the workers', and so folds the write-ahead log into the file.
    let _last_connection = database::create(&database_file)
        .with_context(|| format!("cannot open {}", database_file.display()))?;
    let database = database::per_thread(database_file);

    serve(listener, Arc::new(App { pools, database, files, metrics }), args).await
}

fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/users", post(users::sign_up))
        .route("/login", post(users::log_in))
        .route("/notes", post(notes::add))
        .route("/notes/{id}", get(notes::read))
        .route("/files/{name}", get(files::download).put(files::upload))
        .route("/reports/{rows}", get(reports::download))
        // These use no pool, so they answer when every pool is full.
        .route("/health", get("ok\n"))
        .route("/metrics", get(observe::metrics))
        .route("/debug/pools", get(observe::dump))
        .route("/debug/stats", get(observe::stats))
        .with_state(app)
}

/// Serves until SIGTERM or Ctrl-C, then drains.
async fn serve(listener: TcpListener, app: Arc<App>, args: &Args) -> anyhow::Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    info!(pid = std::process::id(), "started");
    println!("listening on http://{}", listener.local_addr()?);

    let (stop_accepting, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, router(Arc::clone(&app)))
        .with_graceful_shutdown(async { _ = stopped.await });
    let server = tokio::spawn(server.into_future());

    loop {
        tokio::select! {
            // Reading the file blocks only the main thread, which serves no requests.
            _ = hangup.recv() => match app.pools.reload(&args.config) {
                Ok(()) => info!("reloaded {}", args.config.display()),
                Err(error) => error!("reload refused, no pool changed: {error:#}"),
            },
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        }
    }

    // Requests finish first, while the pools are open: a sign-up that is hashing now still has to
    // submit its write.
    drop(stop_accepting);
    info!("draining for up to {:?}", args.drain);
    let began = Instant::now();
    if tokio::time::timeout(args.drain, server).await.is_err() {
        warn!("some requests are still open");
    }
    info!("shutting the pools down");
    let drained = app.pools.drain(args.drain.saturating_sub(began.elapsed())).await;
    ensure!(drained, "jobs were still unfinished after {:?}", args.drain);
    info!("drained");
    Ok(())
}
