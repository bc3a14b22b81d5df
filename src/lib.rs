//! A bounded thread pool for async Rust: Java's `ThreadPoolExecutor`, with awaitable handles.
//!
//! tokio's `spawn_blocking` has one pool for everything and a queue without a bound, so overload
//! shows as memory and latency. Here each subsystem gets a pool or a lane with hard limits, and overload
//! comes back as an error that the caller can turn into a 503.
//!
//! # A pool of its own
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // One thread per CPU. It learns how long callers wait, and refuses jobs that would be too late.
//! let pool = offlane::Builder::cpu_bound().name("thumbs").auto_shed(true).build()?;
//!
//! match pool.submit(|| (1..=20_u64).product::<u64>()).await {
//!     Ok(product) => println!("{product}"),
//!     Err(error) if error.is_overloaded() => println!("busy, try again later: {error}"),
//!     Err(error) => return Err(error.into()),
//! }
//! # Ok(()) }
//! ```
//!
//! # In place of tokio's
//!
//! ```
//! use offlane::{JoinError, JoinHandle, spawn_blocking}; // was tokio::task::{…}
//!
//! # #[tokio::main] async fn main() -> Result<(), JoinError> {
//! let handle: JoinHandle<u32> = spawn_blocking(|| 6 * 7);
//! assert_eq!(handle.await?, 42);
//! # Ok(()) }
//! ```
//!
//! # Waiting instead of failing, and options per job
//!
//! ```
//! use std::time::Duration;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let pool = offlane::Builder::cpu_bound().build()?;
//! let report = pool.job().label("report").priority(-1).max_queue_wait(Duration::from_secs(30));
//! assert_eq!(report.submit_wait(|| "done").await?, "done");
//!
//! assert_eq!(pool.map(vec![1, 2, 3], |n| n * n).await?, [1, 4, 9]);
//! println!("{}", pool.stats());
//! # Ok(()) }
//! ```
//!
//! # Where to look
//!
//! | To | See |
//! |---|---|
//! | Size a pool, or hook into it | [`Builder`], [`RejectionPolicy`], [`ThreadPoolExecutor::reconfigure`] |
//! | Set a priority, delay, deadline or label, or repeat a job | [`JobBuilder`] |
//! | Share threads among subsystems and tenants | [`ThreadPoolExecutor::lane`], [`JobBuilder::key`] |
//! | Run many jobs | [`JobSet`], [`ThreadPoolExecutor::map`], [`ThreadPoolExecutor::map_stream`] |
//! | Read and write files | `offlane::fs`, with the feature `fs` |
//! | Stream a blocking iterator or cursor | [`ThreadPoolExecutor::iter`], [`ThreadPoolExecutor::produce`] |
//! | Stop a running job | [`CancellationToken`] |
//! | Keep a connection per thread | [`WorkerLocal`] |
//! | See what a pool is doing | [`Stats`], [`Dump`] |
//! | Exit without losing work | [`ThreadPoolExecutor::shutdown_and_wait`], [`shutdown_together`], [`WaitGuard`] |
//!
//! # Features
//!
//! | Feature | Default | What it adds |
//! |---|---|---|
//! | `tokio` | yes | Jobs run in their submitter's runtime context. Everything else works on any executor, or none. |
//! | `tracing` | yes | Jobs run in their submitter's span, and the pool emits events. |
//! | `fs` | | `offlane::fs` in place of `tokio::fs`, and `reader` and `writer` for any `Read` or `Write`. |
//! | `tower` | | `PoolService` and `PoolLayer`, whose `poll_ready` reserves a slot. |
//! | `metrics` | | Gauges, counters and histograms through the `metrics` facade. |
//! | `serde` | | `PoolConfig`, to build and reload a pool from a file; `Stats` serializes. |
//! | `os-priority` | | `Builder::low_os_priority`, so that a full pool does not delay the event loop. |
//! | `test-util` | | Only turns on tokio's feature of that name. Paused time works without it. |

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

mod adapt;
mod api;
mod base;
mod config;
mod model;
mod runtime;
mod sched;
mod task;

pub use adapt::{
    Batch, InvokeAnyError, JobSet, MapStream, MissedTicks, Periodic, Schedule, SetDefaultPoolError,
    default_pool, set_default_pool, spawn_blocking,
};
pub use adapt::{Iter, PoolStream, Produce, Producer};
#[cfg(feature = "tower")]
pub use adapt::{PoolLayer, PoolService};
#[cfg(feature = "fs")]
pub use adapt::{Reader, Writer, fs};
pub use api::{
    Builder, JobBuilder, Reconfiguration, ShutdownReport, ThreadPoolExecutor, WaitGuard, WeakPool,
    pools, shutdown_together,
};
#[cfg(feature = "serde")]
pub use config::PoolConfig;
pub use model::{
    BuildError, BuildErrorKind, Dump, DumpedJob, DumpedKey, ErrorKind, Growth, JobId, JobInfo,
    JobReport, JoinError, LabelStats, Stats, Timings, TrySubmitError,
};
pub use runtime::{Permit, RejectionHandler, RejectionPolicy, Reserve, WorkerLocal, WorkerThread};
pub use task::{AbortHandle, AbortOnDrop, CancellationToken, JoinHandle, PendingJob};

/// Runs the examples in the README and the manual as doc tests.
#[cfg(all(doctest, feature = "fs", feature = "serde", feature = "tower"))]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/operations.md")]
    struct Operations;
    #[doc = include_str!("../docs/configuration.md")]
    struct Configuration;
    #[doc = include_str!("../docs/config-files.md")]
    struct ConfigFiles;
    #[doc = include_str!("../docs/files.md")]
    struct Files;
    #[doc = include_str!("../docs/futures.md")]
    struct Futures;
    #[doc = include_str!("../docs/jdk.md")]
    struct Jdk;
    #[doc = include_str!("../docs/migration.md")]
    struct Migration;
    #[cfg(feature = "os-priority")]
    #[doc = include_str!("../docs/overload.md")]
    struct Overload;
    #[doc = include_str!("../docs/scheduling.md")]
    struct Scheduling;
    #[doc = include_str!("../docs/sharing.md")]
    struct Sharing;
}
