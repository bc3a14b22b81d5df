//! The part of a job that does not depend on its closure's type.

use std::sync::Arc;

use super::{Cause, JobId, JoinError, Runtime};
use crate::pool::Shared;
use crate::pool::state::Slot;
use crate::sync::atomic::{AtomicU32, Ordering};

/// The result is in the cell, and the pool has counted the job (invariant 6).
pub(super) const DONE: u32 = 1;
/// The cell has held a waker or extras, so publishing must look in it.
pub(super) const WATCHED: u32 = 1 << 1;
/// The handle is gone, or has taken the result.
pub(super) const DETACHED: u32 = 1 << 2;
/// The job must not start.
pub(super) const ABORTED: u32 = 1 << 3;
/// Its cancellation token is set.
pub(super) const INTERRUPTED: u32 = 1 << 4;
/// A `PendingJob` has it, and no queue does.
pub(super) const HELD: u32 = 1 << 5;
/// The first poll should spin.
pub(super) const IMMINENT: u32 = 1 << 6;
/// It was handed to another pool, which its extras name.
pub(super) const MOVED: u32 = 1 << 7;
/// Its task should stay runnable for a while.
pub(super) const NEAR: u32 = 1 << 8;

pub(crate) struct Header {
    flags: AtomicU32,
    /// Where it was last queued. Written and read under that pool's lock.
    slot: AtomicU32,
    pub(crate) id: JobId,
    /// The pool that it was submitted to.
    pub(crate) pool: Arc<Shared>,
    pub(crate) runtime: Runtime,
}

impl Header {
    #[inline]
    pub(super) fn new(pool: &Arc<Shared>) -> Self {
        Self {
            flags: AtomicU32::new(0),
            slot: AtomicU32::new(Slot::MAX),
            id: JobId::next(),
            pool: Arc::clone(pool),
            runtime: Runtime::current(),
        }
    }

    #[inline]
    pub(super) fn has(&self, flag: u32) -> bool {
        self.flags.load(Ordering::Acquire) & flag != 0
    }

    /// Sets `flags`, and says whether `probe` was set just before. Of two threads that each set
    /// their own flag and probe the other's, at least one sees the other.
    #[inline]
    pub(super) fn set_and_probe(&self, flags: u32, probe: u32) -> bool {
        self.flags.fetch_or(flags, Ordering::AcqRel) & probe != 0
    }

    #[inline]
    pub(super) fn set(&self, flags: u32) {
        self.flags.fetch_or(flags, Ordering::AcqRel);
    }

    pub(super) fn clear(&self, flags: u32) {
        self.flags.fetch_and(!flags, Ordering::AcqRel);
    }

    pub(super) fn clear_and_probe(&self, flags: u32, probe: u32) -> bool {
        self.flags.fetch_and(!flags, Ordering::AcqRel) & probe != 0
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.has(DONE)
    }

    pub(crate) fn slot(&self) -> Slot {
        self.slot.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn set_slot(&self, slot: Slot) {
        self.slot.store(slot, Ordering::Relaxed);
    }

    pub(crate) fn error(&self, cause: Cause) -> JoinError {
        JoinError::new(self.id, &self.pool.name, cause)
    }
}
