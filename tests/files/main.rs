//! The bridges from blocking iterators, readers and writers, and `offlane::fs`.

#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "fs")]
#[path = "../soak/random.rs"]
#[allow(dead_code, reason = "the soak uses the rest")]
mod random;

mod fixtures;
mod iter;
mod produce;

#[cfg(all(feature = "fs", unix))]
mod differential;
#[cfg(feature = "fs")]
mod exit;
#[cfg(feature = "fs")]
mod holds;
#[cfg(feature = "fs")]
mod job_options;
#[cfg(feature = "fs")]
mod lost_writes;
#[cfg(feature = "fs")]
mod parity;
#[cfg(feature = "fs")]
mod pools;
#[cfg(feature = "fs")]
mod reader;
#[cfg(all(feature = "fs", target_os = "linux"))]
mod special_files;
#[cfg(feature = "fs")]
mod walk;
#[cfg(feature = "fs")]
mod writer;
#[cfg(feature = "fs")]
mod writes;
