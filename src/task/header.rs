//! The part of a job that does not depend on its closure's type.

use std::panic::Location;

use super::RuntimeId;
use crate::base::slab::Slot;
use crate::base::sync::atomic::{AtomicU32, Ordering};
use crate::model::{JobId, Options, Origin};
use crate::sched::{Caller, Place};

/// The result is in the cell, and the pool has counted the job (invariant 6).
pub(super) const DONE: u32 = 1;
/// The cell has held a waker, so publishing must look in it.
pub(super) const WATCHED: u32 = 1 << 1;
/// The handle is gone, or has taken the result.
pub(super) const DETACHED: u32 = 1 << 2;
/// The job must not start, or start again.
pub(super) const ABORTED: u32 = 1 << 3;
/// Its cancellation token is set.
pub(super) const INTERRUPTED: u32 = 1 << 4;
/// A `PendingJob` has it, and no queue does.
pub(super) const PENDING: u32 = 1 << 5;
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
pub(super) const NO_HOLD: u32 = 1 << 11;
/// An abort leaves its closure for another thread to drop.
pub(super) const DROPS_ELSEWHERE: u32 = 1 << 12;
/// A task has waited for it. A blocked thread does not count, since it cannot leave.
pub(super) const POLLED: u32 = 1 << 13;
/// It has given its thread up until it is woken, so a wake-up has to resume it.
pub(super) const SUSPENDED: u32 = 1 << 14;
/// It has been woken since its latest run began.
pub(super) const WOKEN: u32 = 1 << 15;
/// It is suspended on a caller's thread, and in no queue.
pub(super) const ON_CALLER: u32 = 1 << 16;
/// Shedding may refuse it while its handle is polled.
pub(super) const REFUSABLE: u32 = 1 << 24;
/// Its pool is overloaded, so the next poll has to ask whether it is refused.
pub(super) const UNJUDGED: u32 = 1 << 25;
/// It has asked for its cancellation token in some run, and may have kept it.
pub(super) const HAS_TOKEN: u32 = 1 << 17;
/// It waits for whoever has its handle, so no caller may block on it.
pub(super) const NEEDS_READER: u32 = 1 << 18;

pub(crate) struct Header {
    flags: AtomicU32,
    /// Where it was last queued. Written and read under that pool's lock.
    slot: AtomicU32,
    pub(crate) id: JobId,
    pub(crate) location: &'static Location<'static>,
    pub(crate) runtime: RuntimeId,
}

impl Header {
    #[inline]
    pub(super) fn new(
        location: &'static Location<'static>,
        runtime: RuntimeId,
        flags: u32,
    ) -> Self {
        let (flags, slot) = (AtomicU32::new(flags), AtomicU32::new(Slot::MAX));
        Self { flags, slot, id: JobId::next(), location, runtime }
    }

    /// `options` are the job's own, which have its label.
    pub(crate) fn origin(&self, options: &Options) -> Origin {
        Origin { location: self.location, label: options.origin.label.clone() }
    }

    #[inline]
    pub(super) fn has(&self, flag: u32) -> bool {
        self.flags.load(Ordering::Acquire) & flag != 0
    }

    /// Sets `flags`, and says whether `probe` was set just before. Of two threads that each set
    /// their own flag and probe the other's, at least one sees the other.
    #[inline]
    pub(super) fn set_and_probe(&self, flags: u32, probe: u32) -> bool {
        self.set(flags) & probe != 0
    }

    /// Returns the flags from just before.
    #[inline]
    pub(super) fn set(&self, flags: u32) -> u32 {
        self.flags.fetch_or(flags, Ordering::AcqRel)
    }

    /// With no other thread to race, a plain store does.
    #[inline]
    pub(super) fn set_alone(&mut self, flags: u32) {
        self.flags.store(self.flags.load(Ordering::Relaxed) | flags, Ordering::Relaxed);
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

    #[inline]
    pub(crate) fn caller(&self) -> Caller {
        match self.flags.load(Ordering::Relaxed) & (POLLED | DETACHED) {
            POLLED => Caller::Waiting,
            flags if flags & POLLED != 0 => Caller::Left,
            _ => Caller::None,
        }
    }

    /// Returns false if shedding may not refuse it.
    pub(super) fn judge_at_next_poll(&self) -> bool {
        self.has(REFUSABLE) && !self.set_and_probe(UNJUDGED, DONE)
    }

    /// For a stream's job.
    pub(crate) fn note_need_of_reader(&self) {
        self.set(NEEDS_READER);
    }

    /// Whether it has been queued or has ended. Without the pool's lock, a no may be out of date.
    pub(crate) fn has_left_line(&self) -> bool {
        self.slot.load(Ordering::Relaxed) != Slot::MAX || self.is_done()
    }

    pub(crate) fn place(&self) -> Place {
        (self.slot.load(Ordering::Relaxed), self.id.number())
    }

    #[inline]
    pub(super) fn set_slot(&self, slot: Slot) {
        self.slot.store(slot, Ordering::Relaxed);
    }
}
