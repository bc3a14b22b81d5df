//! Who takes part.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Contender {
    /// offlane with only `max_threads` set
    Offlane,
    /// offlane with `spin(false)`
    OfflaneNospin,
    /// The default pool, behind `offlane::spawn_blocking`
    OfflaneDropIn,
    /// `Builder::cpu_bound()`
    OfflaneCpuBound,
    /// `Builder::cpu_bound()` with `low_os_priority(true)`
    OfflaneLow,
    /// The same with `spin(false)`
    OfflaneLowNospin,
    /// offlane with a queue sized for the jobs and the callers (in `overload`)
    OfflaneSized,
    /// offlane with its default queue and `shed_load` of 5 ms (in `overload`)
    OfflaneShed,
    /// offlane with its default queue and `auto_shed(true)` (in `overload`)
    OfflaneAuto,
    /// offlane with its jobs spread over 8 lanes (in `sharing`)
    OfflaneLanes,
    /// offlane with its jobs spread over 1,000 keys (in `sharing`)
    OfflaneKeys,
    /// `spawn_blocking` as it comes
    Tokio,
    /// `spawn_blocking` with `max_blocking_threads`
    TokioCapped,
    /// `spawn_blocking` behind a waiting semaphore with one permit per thread
    TokioSemaphore,
    /// `spawn_blocking` with `max_blocking_threads`, behind `try_acquire` (in `overload` and `rejection`)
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
    /// The rows of a speed table.
    pub const STANDARD: [Self; 11] = [
        Self::Offlane,
        Self::OfflaneNospin,
        Self::OfflaneDropIn,
        Self::Tokio,
        Self::TokioCapped,
        Self::TokioSemaphore,
        Self::Blocking,
        Self::Rayon,
        Self::Threadpool,
        Self::Affinitypool,
        Self::Qubit,
    ];

    pub fn is_peer(self) -> bool {
        matches!(
            self,
            Self::Tokio
                | Self::TokioCapped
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
