//! What a pool tells about itself: stats, dumps, hooks, events and metrics.

mod dump;
mod events;
mod hooks;
mod labels;
mod ledger;
#[cfg(feature = "metrics")]
mod metrics;
mod stats;
mod stats_display;
mod timings;

pub use dump::{Dump, DumpedJob};
pub use hooks::{JobInfo, JobReport};
pub use labels::LabelStats;
pub use stats::Stats;
pub use timings::Timings;

pub(crate) use events::Events;
pub(crate) use hooks::{CallerHooks, WorkerHooks};
pub(crate) use labels::{Label, LabelTable};
pub(crate) use ledger::{Fate, Ledger, Levels};
#[cfg(feature = "metrics")]
pub(crate) use metrics::{Meters, Reading};

/// Serializes a duration as seconds, the unit that monitoring tools expect.
#[cfg(feature = "serde")]
fn seconds<S: serde::Serializer>(
    span: &std::time::Duration,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(span.as_secs_f64())
}
