//! Carries out what `sched` decides: the lock, workers, timer, waiters, hooks, events and metrics.

mod closing;
mod current;
mod deadlock;
mod effects;
mod events;
mod hooks;
mod inspect;
mod intake;
mod join;
mod launch;
mod metrics;
mod open_values;
#[cfg(feature = "os-priority")]
mod os_priority;
mod permit;
mod policy;
mod pool;
#[cfg(feature = "tower")]
mod readiness;
mod reconfigure;
mod registry;
mod run;
mod running;
mod shared;
mod shedding;
mod shutdown;
mod submit;
mod timer;
mod watch;
mod worker;
mod worker_local;
mod worker_slot;
mod worker_thread;

#[cfg(all(test, offlane_loom))]
mod loom_tests;

pub use permit::{Permit, Reserve};
pub use policy::{RejectionHandler, RejectionPolicy};
pub use worker_local::WorkerLocal;
pub use worker_thread::WorkerThread;

pub(crate) use events::Events;
pub(crate) use hooks::Hooks;
pub(crate) use pool::{Blueprint, Pool};
#[cfg(feature = "tower")]
pub(crate) use readiness::Readiness;
pub(crate) use reconfigure::{Update, reconfigure};
pub(crate) use watch::Watch;

use shared::Shared;
