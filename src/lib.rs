//! A bounded thread pool for async Rust: Java's `ThreadPoolExecutor`, with awaitable handles.
//!
//! tokio's `spawn_blocking` has one pool for everything and a queue without a bound, so overload
//! shows as memory and latency. Here each subsystem gets a pool or a lane with hard limits, and overload
//! comes back as an error that the caller can turn into a 503.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // One thread per CPU. If callers begin to time out, it refuses the jobs that would be too late.
//! let pool = offlane::Builder::cpu_bound().name("thumbs").build()?;
//!
//! match pool.submit(|| (1..=20_u64).product::<u64>()).await {
//!     Ok(product) => println!("{product}"),
//!     Err(error) if error.is_overloaded() => println!("busy, try again later: {error}"),
//!     Err(error) => return Err(error.into()),
//! }
//! # Ok(()) }
//! ```
//!
//! # What most programs need
//!
//! | To | Use |
//! |---|---|
//! | Replace tokio's function by changing an import | [`spawn_blocking`] |
//! | Make a pool for work that computes | [`Builder::cpu_bound`] |
//! | Make a pool for work that waits | [`Builder::io_bound`] |
//! | Run a closure, or be refused | [`submit`](ThreadPoolExecutor::submit) |
//! | Turn a refusal into a 503 | [`JoinError::is_overloaded`] |
//! | Wait for room instead | [`submit_wait`](ThreadPoolExecutor::submit_wait) |
//! | Run a CPU-heavy future or stream | [`spawn`](ThreadPoolExecutor::spawn), [`stream`](ThreadPoolExecutor::stream) |
//! | Give a job a tenant's key, a priority or a deadline | [`job`](ThreadPoolExecutor::job) |
//! | Give a subsystem its own limits on shared threads | [`lane`](ThreadPoolExecutor::lane) |
//! | Keep a connection for each thread | [`WorkerLocal`] |
//! | See what a pool is doing | [`stats`](ThreadPoolExecutor::stats) |
//! | Stop within a time limit | [`shutdown_and_wait`](ThreadPoolExecutor::shutdown_and_wait) |
//!
//! `docs/recipes.md` in the repository puts these together as whole programs.
//!
//! # When you need more
//!
//! - Many jobs: [`JobSet`], [`map`](ThreadPoolExecutor::map), [`map_stream`](ThreadPoolExecutor::map_stream),
//!   [`repeat`](JobBuilder::repeat).
//! - Blocking sources: `offlane::fs`, [`iter`](ThreadPoolExecutor::iter), [`produce`](ThreadPoolExecutor::produce).
//! - Ending work: [`JoinHandle::abort_on_drop`], [`CancellationToken`], [`shutdown_together`], [`WaitGuard`].
//! - A live pool: [`reconfigure`](ThreadPoolExecutor::reconfigure), [`dump`](ThreadPoolExecutor::dump).
//!
//! # The JDK's other forms
//!
//! These serve a port from Java, or a need for its exact behaviour. A new program can do without them.
//!
//! - Sizes: [`core_threads`](Builder::core_threads), [`Growth`], [`Builder::cached`],
//!   [`prestart_core_threads`](ThreadPoolExecutor::prestart_core_threads).
//! - A full pool: [`RejectionPolicy`], [`PendingJob`].
//! - Submitting: [`execute`](ThreadPoolExecutor::execute), [`invoke_all`](ThreadPoolExecutor::invoke_all),
//!   [`invoke_any`](ThreadPoolExecutor::invoke_any).
//! - Stopping in steps: [`shutdown`](ThreadPoolExecutor::shutdown), [`shutdown_now`](ThreadPoolExecutor::shutdown_now),
//!   [`await_termination`](ThreadPoolExecutor::await_termination).
//!
//! # Features
//!
//! | Feature | Default | What it adds |
//! |---|---|---|
//! | `tokio` | yes | Jobs run in their submitter's runtime, whose end waits for them. Everything else works on any executor, or none. |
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

/// Runs the examples in the README and the manual as doc tests. `examples/service` runs the recipes.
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
    #[doc = include_str!("../docs/stopping.md")]
    struct Stopping;
    #[doc = include_str!("../docs/submitting.md")]
    struct Submitting;
}
