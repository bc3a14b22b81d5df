//! Makes the end of a tokio runtime wait for the jobs that were submitted from it.
//!
//! A job's one reference to its runtime is a *hold*. While a runtime has any, one placeholder task
//! waits on its blocking pool. So dropping the runtime waits, `shutdown_timeout` bounds that wait,
//! `shutdown_background` skips it, and a paused clock stands still, all as for tokio's own jobs.

#[cfg(feature = "tokio")]
mod clock;
#[cfg(feature = "tokio")]
mod clock_hold;
mod closer;
#[cfg(feature = "tokio")]
mod exit_state;
#[cfg(not(feature = "tokio"))]
mod no_runtime;
pub(crate) mod on_thread;
#[cfg(feature = "tokio")]
mod placeholder;
#[cfg(feature = "tokio")]
mod runtime;

#[cfg(feature = "tokio")]
pub(crate) use clock_hold::ClockHold;
pub(crate) use closer::Closer;
#[cfg(not(feature = "tokio"))]
pub(crate) use no_runtime::{ClockHold, EndWatch, Runtime, RuntimeId};
#[cfg(feature = "tokio")]
pub(crate) use runtime::{EndWatch, Runtime, RuntimeId};
