//! The intake's lock. It is taken alone or inside the pool's lock, never the other way round.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Queued;
use super::shared::Machine;
use crate::base::clock::Tick;
use crate::base::sync::Mutex;
use crate::sched::{Credits, GroupId, Intake, Request};

#[repr(C)] // One cache line has all that a submitter touches.
pub(super) struct SharedIntake {
    /// Only a hint that there may be credits, which spares a pool at rest the lock.
    is_open: AtomicBool,
    intake: Mutex<Intake<Queued>>,
}

impl SharedIntake {
    pub(super) fn new() -> Self {
        Self { is_open: AtomicBool::new(false), intake: Mutex::new(Intake::new()) }
    }

    /// Gives the job back if it has to take the ordinary way.
    #[inline(always)]
    pub(super) fn admit(
        &self,
        group: GroupId,
        job: Queued,
        request: &Request,
        now: Tick,
    ) -> Result<(), Queued> {
        if !self.is_open.load(Relaxed) || !request.is_plain(now) {
            return Err(job);
        }
        self.intake.lock().admit(group, job, request, now)
    }

    #[inline]
    pub(super) fn collect(&self, state: &mut Machine, credits: Credits) {
        if state.has_lent() {
            self.collect_lent(state, credits);
        }
    }

    #[inline(never)]
    fn collect_lent(&self, state: &mut Machine, credits: Credits) {
        state.collect(&mut self.intake.lock(), credits);
        if !state.has_lent() {
            self.is_open.store(false, Relaxed);
        }
        state.queue_collected();
    }

    pub(super) fn lend(&self, state: &mut Machine, group: GroupId) {
        state.lend(group, &mut self.intake.lock());
        self.is_open.store(true, Relaxed);
    }

    /// Ends a step that may have left credits out.
    #[inline]
    pub(super) fn review(&self, state: &mut Machine) {
        if state.must_recall() {
            self.collect_lent(state, Credits::RecallAll);
        }
    }
}
