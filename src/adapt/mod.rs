//! Ways to use a pool that are built on submitting, reserving and handles.

mod batch;
mod default_pool;
mod feeder;
#[cfg(feature = "fs")]
pub mod fs;
mod futures;
mod invocation;
mod invoke;
mod io;
mod job_set;
mod periodic;
mod stream;
mod thread_allowance;
#[cfg(feature = "tower")]
mod tower;

pub use batch::Batch;
pub use default_pool::{SetDefaultPoolError, default_pool, set_default_pool, spawn_blocking};
pub use futures::PoolStream;
pub use invoke::InvokeAnyError;
pub use io::{Iter, Produce, Producer};
#[cfg(feature = "fs")]
pub use io::{Reader, Writer};
pub use job_set::JobSet;
pub use periodic::{MissedTicks, Periodic, Schedule};
pub use stream::MapStream;
#[cfg(feature = "tower")]
pub use tower::{PoolLayer, PoolService};
