//! Bridges from blocking iterators, readers and writers to async code.

#[cfg(feature = "fs")]
mod buffer;
mod channel;
#[cfg(feature = "fs")]
mod exit_hold;
mod inner;
mod iter;
mod must_run;
mod produce;
#[cfg(feature = "fs")]
mod reader;
#[cfg(feature = "fs")]
mod write_behind;
#[cfg(feature = "fs")]
mod write_queue;
#[cfg(feature = "fs")]
mod writer;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use iter::Iter;
pub use produce::{Produce, Producer};
#[cfg(feature = "fs")]
pub(super) use {
    buffer::{Buffer, before_unread, seek_while_busy},
    exit_hold::ExitHold,
    write_behind::{Limits, WriteBehind},
    write_queue::Sink,
};
#[cfg(feature = "fs")]
pub use {reader::Reader, writer::Writer};

use crate::api::{JobBuilder, ThreadPoolExecutor};

/// A job that has run this long takes on no more work, so that other jobs get their turn.
pub(super) const TIME_SLICE: Duration = Duration::from_micros(500);

/// The start of every submission. Half a file is of no use, so these jobs wait and never expire.
#[track_caller]
pub(super) fn job(pool: &ThreadPoolExecutor) -> JobBuilder<'_> {
    pool.job().past_waiter_limit().max_queue_wait(Duration::MAX)
}

/// No user code runs under these locks, so poison says nothing about the state.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
