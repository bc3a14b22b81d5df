//! Stats, dumps and metrics.

mod dump;
mod labels;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "metrics")]
mod metrics_of_lanes;
#[cfg(feature = "serde")]
mod serialized;
mod timings;
