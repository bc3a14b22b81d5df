//! Settings: the builder, live changes, policies, presets and validation.

mod builder;
mod builder_hooks;
mod error;
#[cfg(feature = "serde")]
mod file;
#[cfg(feature = "serde")]
mod file_values;
mod limits;
mod policy;
mod presets;
mod settings;

pub use builder::Builder;
pub use error::BuildError;
#[cfg(feature = "serde")]
pub use file::PoolConfig;
pub use policy::{Growth, RejectionHandler, RejectionPolicy};
pub use settings::Reconfiguration;

pub(crate) use limits::{Changes, Fixed, Limits, cpu_count};
pub(crate) use policy::PolicyKind;
