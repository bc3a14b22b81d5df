//! Plain values: ids, limits, job options, outcomes, errors and stats.

mod build_error;
mod cause;
mod dump;
mod error;
mod error_kind;
mod id;
mod job_info;
mod labels;
mod lack;
mod ledger;
mod limits;
mod name;
mod options;
mod outcome;
mod stats;
mod stats_display;
mod timings;

pub use build_error::{BuildError, BuildErrorKind};
pub use dump::{Dump, DumpedJob, DumpedKey};
pub use error::{JoinError, TrySubmitError};
pub use error_kind::ErrorKind;
pub use id::JobId;
pub use job_info::{JobInfo, JobReport};
pub use labels::LabelStats;
pub use limits::Growth;
pub use stats::Stats;
pub use timings::Timings;

pub(crate) use cause::Cause;
pub(crate) use labels::{Label, LabelRow, LabelTable};
pub(crate) use lack::{Lack, Load};
pub(crate) use ledger::{Ledger, Levels};
pub(crate) use limits::{Limits, PolicyKind, Shedding, StaticSettings, cpu_count};
pub(crate) use name::Name;
pub(crate) use options::{Admission, Key, NO_KEY, Options, Origin, Room, Start, hash_key};
pub(crate) use outcome::Outcome;
