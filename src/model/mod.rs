//! Plain values: ids, limits, job options, outcomes, errors and stats.

mod build_error;
mod cause;
mod dump;
mod error;
mod id;
mod job_info;
mod labels;
mod ledger;
mod limits;
mod options;
mod stats;
mod stats_display;
mod timings;

pub use build_error::{BuildError, BuildErrorKind};
pub use dump::{Dump, DumpedJob};
pub use error::{ErrorKind, JoinError, TrySubmitError};
pub use id::JobId;
pub use job_info::{JobInfo, JobReport};
pub use labels::LabelStats;
pub use limits::Growth;
pub use stats::Stats;
pub use timings::Timings;

pub(crate) use cause::{Cause, Load};
pub(crate) use labels::{Label, LabelRow, LabelTable};
pub(crate) use ledger::{Ledger, Levels};
pub(crate) use limits::{HostSizes, Limits, PolicyKind, StaticSettings, cpu_count};
pub(crate) use options::{Options, Origin, Start};
pub(crate) use stats::Outcome;
