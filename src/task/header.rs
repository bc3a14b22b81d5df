//! The part of a job that does not depend on its closure's type.

use std::sync::Arc;

use super::{RuntimeId, Scheduler};
use crate::base::slab::Slot;
use crate::base::sync::atomic::{AtomicU32, Ordering};
use crate::model::{Cause, JobId, JoinError, Origin};

/// The result is in the cell, and the pool has counted the job (invariant 6).
pub(super) const DONE: u32 = 1;
/// The cell has held a waker or extras, so publishing must look in it.
pub(super) const WATCHED: u32 = 1 << 1;
/// The handle is gone, or has taken the result.
pub(super) const DETACHED: u32 = 1 << 2;
/// The job must not start.
pub(crate) const ABORTED: u32 = 1 << 3;
/// Its cancellation token is set.
pub(super) const INTERRUPTED: u32 = 1 << 4;
/// A `PendingJob` has it, and no queue does.
pub(crate) const HELD: u32 = 1 << 5;
/// Its handle should wait awake.
pub(super) const QUICK: u32 = 1 << 6;
/// It was handed to another pool, which its extras name.
pub(super) const MOVED: u32 = 1 << 7;
/// Its handle has spun once.
pub(super) const SPUN: u32 = 1 << 8;
/// It has asked for its cancellation token in this run.
pub(super) const TOKEN_TAKEN: u32 = 1 << 9;
/// Its extras hold a deadline.
pub(super) const HAS_DEADLINE: u32 = 1 << 10;
/// Its runtime's end does not wait for it.
pub(crate) const NO_HOLD: u32 = 1 << 11;
/// An abort leaves its closure for another thread to drop.
pub(crate) const DROPS_ELSEWHERE: u32 = 1 << 12;
/// A task has waited for it. A blocked thread does not count, since it cannot leave.
pub(super) const POLLED: u32 = 1 << 15;

pub(crate) struct Header {
    flags: AtomicU32,
    /// Where it was last queued. Written and read under that pool's lock.
    slot: AtomicU32,
    pub(crate) id: JobId,
    /// The pool that it was submitted to.
    pub(crate) pool: Arc<dyn Scheduler>,
    pub(crate) origin: Origin,
    pub(crate) runtime: RuntimeId,
}

impl Header {
    #[inline]
    pub(super) fn new(
        pool: Arc<dyn Scheduler>,
        origin: Origin,
        runtime: RuntimeId,
        flags: u32,
    ) -> Self {
        Self {
            flags: AtomicU32::new(flags),
            slot: AtomicU32::new(Slot::MAX),
            id: JobId::next(),
            pool,
            origin,
            runtime,
        }
    }

    #[inline]
    pub(crate) fn has(&self, flag: u32) -> bool {
        self.flags.load(Ordering::Acquire) & flag != 0
    }

    /// Sets `flags`, and says whether `probe` was set just before. Of two threads that each set
    /// their own flag and probe the other's, at least one sees the other.
    #[inline]
    pub(crate) fn set_and_probe(&self, flags: u32, probe: u32) -> bool {
        self.flags.fetch_or(flags, Ordering::AcqRel) & probe != 0
    }

    #[inline]
    pub(super) fn set(&self, flags: u32) {
        self.flags.fetch_or(flags, Ordering::AcqRel);
    }

    /// With no other thread to race, a plain store does.
    #[inline]
    pub(super) fn set_alone(&mut self, flags: u32) {
        self.flags.store(self.flags.load(Ordering::Relaxed) | flags, Ordering::Relaxed);
    }

    pub(crate) fn set_flag(&self, flag: u32, on: bool) {
        if on { self.set(flag) } else { self.clear(flag) }
    }

    pub(super) fn clear(&self, flags: u32) {
        self.flags.fetch_and(!flags, Ordering::AcqRel);
    }

    pub(crate) fn clear_and_probe(&self, flags: u32, probe: u32) -> bool {
        self.flags.fetch_and(!flags, Ordering::AcqRel) & probe != 0
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.has(DONE)
    }

    pub(crate) fn is_awaited(&self) -> bool {
        self.flags.load(Ordering::Relaxed) & (POLLED | DETACHED) == POLLED
    }

    /// Comes after a thread that will block has registered its waker.
    pub(crate) fn note_blocked_caller(&self) {
        self.clear(POLLED);
    }

    /// Whether it has been queued or has ended. Without the pool's lock, a no may be out of date.
    pub(crate) fn has_left_line(&self) -> bool {
        self.slot.load(Ordering::Relaxed) != Slot::MAX || self.is_done()
    }

    /// Its last slot, with the id that tells whether it is still there.
    pub(crate) fn place(&self) -> (Slot, u64) {
        (self.slot.load(Ordering::Relaxed), self.id.number())
    }

    #[inline]
    pub(crate) fn set_slot(&self, slot: Slot) {
        self.slot.store(slot, Ordering::Relaxed);
    }

    pub(crate) fn error(&self, cause: Cause) -> JoinError {
        JoinError::new(self.id, &self.pool.common().name, cause)
    }
}
