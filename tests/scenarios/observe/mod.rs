//! Stats, dumps, metrics and config files.

#[cfg(feature = "serde")]
mod config_file;
mod dump;
mod labels;
#[cfg(feature = "metrics")]
mod metrics;
mod timings;
