//! Which limit left no room for a job.

use std::fmt;

use crate::base::clock::{Tick, duration};

/// How full a pool was when it turned a job away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) busy: u32,
    pub(crate) max_threads: u32,
    pub(crate) queued: u32,
    pub(crate) capacity: u32,
    /// Threads and places in the queue that are held without a job.
    pub(crate) permits: u32,
    /// Threads within `max_threads` that other lanes use or are guaranteed.
    pub(crate) other_lanes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lack {
    /// Neither a thread nor a place in the queue.
    Room(Load),
    /// The job's key has its `max_queued_per_key`.
    KeyLimit {
        limit: usize,
    },
    /// The job's key has as many jobs queued as the queue has free places.
    KeyShare {
        queued: usize,
        free: usize,
    },
    /// The job's key has its `max_running_per_key`, and there is no place to wait in.
    KeyRunning {
        limit: usize,
    },
    Bytes {
        wanted: usize,
        held: usize,
        limit: usize,
    },
    /// An earlier job waits for bytes, and would starve if this one went first.
    BytesAwaited {
        limit: usize,
    },
    Futures {
        limit: usize,
    },
    /// From `auto_shed`.
    Time {
        expected_wait: Tick,
        patience: Tick,
        /// The user has not asked for it.
        is_default: bool,
    },
    /// Every thread is guaranteed to another lane.
    Threads,
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Room(load) => load.fmt(f),
            Self::KeyLimit { limit } => {
                write!(f, "the job's key has reached its max_queued_per_key of {limit}")
            }
            Self::KeyShare { queued, free: 0 } => {
                write!(f, "the job's key has {queued} jobs queued, and the queue has no free place")
            }
            Self::KeyShare { queued, free } => {
                write!(f, "the job's key has {queued} jobs queued, ")?;
                write!(f, "and the {free} free places are kept for other keys")
            }
            Self::KeyRunning { limit } => {
                write!(f, "the job's key has reached its max_running_per_key of {limit}, ")?;
                write!(f, "and the queue has no free place")
            }
            Self::Bytes { wanted, held, limit } => {
                write!(f, "{held} of {limit} bytes held (max_bytes), and the job declares {wanted}")
            }
            Self::BytesAwaited { limit } => {
                write!(f, "an earlier job is waiting for room within max_bytes of {limit}")
            }
            Self::Time { expected_wait, patience, is_default } => {
                let (expected_wait, patience) = (duration(expected_wait), duration(patience));
                write!(f, "the expected wait is {expected_wait:.1?}, ")?;
                write!(f, "and callers leave after {patience:.1?}")?;
                f.write_str(if is_default {
                    "; auto_shed(false) turns this off"
                } else {
                    " (auto_shed)"
                })
            }
            Self::Futures { limit } => {
                write!(f, "{limit} of {limit} futures unfinished (max_futures)")
            }
            Self::Threads => f.write_str("every thread is guaranteed to another lane"),
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { busy, max_threads, queued, capacity, permits, other_lanes } = *self;
        write!(f, "{busy} of {max_threads} threads busy, {queued} of {capacity} jobs queued")?;
        if permits > 0 {
            write!(f, ", {permits} slots held by permits")?;
        }
        if other_lanes > 0 {
            write!(f, ", {other_lanes} threads used by or kept for other lanes")?;
        }
        Ok(())
    }
}
