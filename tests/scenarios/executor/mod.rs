//! Admission, threads, policies, hooks and shutdown.

mod admission;
mod cancellation;
mod construction;
mod counters;
mod custom_handler;
mod errors;
mod fixtures;
mod handles;
mod hooks;
mod host_sizes;
mod jdk_traces;
mod keep_alive;
mod large_values;
mod lifecycle;
mod policies;
mod refused_threads;
mod resizing;
mod runtimes;
mod threads;
