//! Threads' priority with the OS, and starting threads that do not inherit a low one.

#[cfg(feature = "os-priority")]
mod starter;
#[cfg(feature = "os-priority")]
mod system;

#[cfg(feature = "os-priority")]
pub(crate) use starter::{Starter, at_normal_priority};
#[cfg(feature = "os-priority")]
pub(crate) use system::lower_this_thread;

/// Without the feature, no pool lowers a thread's priority.
#[cfg(not(feature = "os-priority"))]
pub(crate) fn at_normal_priority<T>(
    spawn: impl FnOnce() -> std::io::Result<T>,
) -> std::io::Result<T> {
    spawn()
}
