//! Stats, dumps and metrics.

mod dump;
mod labels;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "serde")]
mod serialized;
mod timings;
