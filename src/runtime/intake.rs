//! The intake's lock. It is taken alone or inside the pool's lock, never the other way round.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::base::sync::Mutex;
use crate::sched::{Credits, Entry, Intake, Payload, State};

#[repr(C)] // One cache line has all that a submitter touches.
pub(super) struct SharedIntake<J> {
    /// Only a hint that there may be credits, which spares a pool at rest the lock.
    is_open: AtomicBool,
    intake: Mutex<Intake<J>>,
}

impl<J: Payload> SharedIntake<J> {
    pub(super) fn new() -> Self {
        Self { is_open: AtomicBool::new(false), intake: Mutex::new(Intake::new()) }
    }

    /// Gives the job back if it has to take the ordinary way.
    #[inline]
    pub(super) fn admit(&self, entry: Entry<J>) -> Result<(), Entry<J>> {
        if !self.is_open.load(Relaxed) || !entry.record.needs_only_a_place() {
            return Err(entry);
        }
        self.intake.lock().admit(entry)
    }

    pub(super) fn collect<W>(&self, state: &mut State<J, W>, credits: Credits) {
        let mut intake = self.intake.lock();
        state.collect(&mut intake, credits);
        self.is_open.store(state.has_lent(), Relaxed);
        drop(intake);
        state.queue_arrivals();
    }
}
