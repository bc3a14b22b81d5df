//! What users call: the builder, the pool, job options, shutdown and config files.

mod builder;
mod builder_hooks;
mod changes;
mod executor;
#[cfg(feature = "serde")]
mod file;
#[cfg(feature = "serde")]
mod file_apply;
#[cfg(feature = "serde")]
mod file_lane_table;
#[cfg(feature = "serde")]
mod file_lanes;
#[cfg(feature = "serde")]
mod file_reload;
#[cfg(feature = "serde")]
mod file_state;
#[cfg(feature = "serde")]
mod file_table;
#[cfg(feature = "serde")]
mod file_text;
#[cfg(feature = "serde")]
mod file_values;
mod job_builder;
mod lane;
#[cfg(feature = "os-priority")]
mod os_priority;
mod owner;
mod presets;
mod settings;
mod shutdown;
mod submit;
mod together;
mod weak;

pub use builder::Builder;
pub use executor::ThreadPoolExecutor;
#[cfg(feature = "serde")]
pub use file::PoolConfig;
pub use job_builder::JobBuilder;
pub use owner::pools;
pub use settings::Reconfiguration;
pub use shutdown::{ShutdownReport, WaitGuard};
pub use together::shutdown_together;
pub use weak::WeakPool;

use changes::Changes;
#[cfg(feature = "serde")]
use file_state::FileState;
