//! Standing in for `spawn_blocking`, and backpressure.

mod blocking_reserve;
mod by_hand;
mod context_hooks;
#[cfg(feature = "tokio")]
mod differences;
mod exit;
mod job_set;
mod own_pool;
#[cfg(feature = "tokio")]
mod parity;
#[cfg(feature = "tokio")]
mod paused_time;
mod reserve;
#[cfg(feature = "tokio")]
mod runtimes;
#[cfg(feature = "tracing")]
mod spans;
mod submit_wait;
#[cfg(feature = "tower")]
mod tower_service;
mod worker_local;
