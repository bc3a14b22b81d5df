//! Who takes part.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Contender {
    /// offlane with only `max_threads` set
    Offlane,
    /// offlane with `spin(false)`
    OfflaneNospin,
    /// `offlane::spawn_blocking`
    OfflaneDropIn,
    /// `Builder::cpu_bound()`
    OfflaneCpuBound,
    /// `Builder::cpu_bound()` with `low_os_priority(true)`
    OfflaneLow,
    /// `Builder::cpu_bound()` with a queue sized for the jobs and the callers (in `overload`)
    OfflaneSized,
    /// `Builder::cpu_bound()` with `shed_load` of 5 ms (in `overload`)
    OfflaneShed,
    /// `Builder::cpu_bound()` with `auto_shed(true)` (in `overload`)
    OfflaneAuto,
    /// offlane with its jobs spread over 8 lanes (in `sharing`)
    OfflaneLanes,
    /// offlane with its jobs spread over 1,000 keys (in `sharing`)
    OfflaneKeys,
    /// offlane with one key, on every 64th job (in `sharing`)
    OfflaneOneKey,
    /// `spawn_blocking` as it comes
    Tokio,
    /// `spawn_blocking` with `max_blocking_threads`
    TokioCapped,
    /// The same with tokio's unstable sharded queue
    TokioSharded,
    /// `spawn_blocking` behind a waiting semaphore with one permit per thread
    TokioSemaphore,
    /// `spawn_blocking` with `max_blocking_threads`, behind `try_acquire` (in `overload` and `refusal`)
    TokioTry,
    /// `blocking::unblock` with `set_max_blocking_threads`
    Blocking,
    /// A rayon pool through `tokio-rayon`
    Rayon,
    /// `threadpool` with a tokio oneshot
    Threadpool,
    /// `affinitypool` with its default shards
    Affinitypool,
    /// The `FixedThreadPool` of `qubit-thread-pool`, with a bounded queue
    Qubit,
}

impl Contender {
    /// Who runs each workload of `jobs`.
    pub const STANDARD: [Self; 11] = [
        Self::Offlane,
        Self::OfflaneDropIn,
        Self::Tokio,
        Self::TokioCapped,
        Self::TokioSharded,
        Self::TokioSemaphore,
        Self::Blocking,
        Self::Rayon,
        Self::Threadpool,
        Self::Affinitypool,
        Self::Qubit,
    ];

    /// offlane, and the peers that are the fastest on most workloads.
    pub const QUICK: [Self; 5] =
        [Self::Offlane, Self::Blocking, Self::Rayon, Self::Threadpool, Self::Affinitypool];

    pub fn is_peer(self) -> bool {
        matches!(
            self,
            Self::Tokio
                | Self::TokioCapped
                | Self::TokioSharded
                | Self::TokioSemaphore
                | Self::TokioTry
                | Self::Blocking
                | Self::Rayon
                | Self::Threadpool
                | Self::Affinitypool
                | Self::Qubit
        )
    }
}
