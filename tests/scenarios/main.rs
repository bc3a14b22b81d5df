//! Behaviour as users see it, by scenario. One binary, so that it links once.

#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "serde")]
mod config;
mod corners;
mod drop_in;
mod executor;
mod faults;
mod observe;
mod scheduling;
mod stuck_threads;
