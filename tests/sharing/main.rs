//! Lanes, keys, bytes, waiting for room, deadlines and many pools, on real threads.

#[path = "../support/mod.rs"]
mod support;

mod accepted;
mod bridges;
mod bytes;
mod chains;
mod deadlines;
#[cfg(feature = "tracing")]
mod events;
mod extremes;
mod fixtures;
mod inheritance;
mod inline;
mod joins;
mod key_limits;
mod keys;
mod lane_settings;
mod lane_shutdown;
mod lane_threads;
mod lanes;
mod listing;
mod many_lanes;
mod pending;
mod reports;
mod scale;
mod starved_lanes;
mod thread_time;
mod together;
mod waiting;
