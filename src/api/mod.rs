//! What users call: the builder, the pool, job options, shutdown and config files.

mod builder;
mod builder_hooks;
mod executor;
mod guard;
mod job_builder;
mod lane;
mod owner;
mod presets;
#[cfg(feature = "serde")]
mod reload;
mod setters;
mod shutdown;
mod submit;
mod together;
mod weak;

pub use builder::Builder;
pub use executor::{ThreadPoolExecutor, pools};
pub use guard::WaitGuard;
pub use job_builder::JobBuilder;
pub use setters::Reconfiguration;
pub use shutdown::ShutdownReport;
pub use together::shutdown_together;
pub use weak::WeakPool;
