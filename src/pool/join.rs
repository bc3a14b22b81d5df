//! Blocking until a job is done, without ever deadlocking the pool that runs it.

use std::sync::Arc;
use std::task::Waker;

use super::desk::DeskRef;
use super::state::{Entry, Inline, Lap};
use super::{Parker, Shared, current};
use crate::clock::{NEVER, Tick};
use crate::job::{Job, Queued};

/// A job that yields may go back to a queue that has no thread left but the one that waits for it.
const LOOK_AGAIN_AFTER: Tick = 1_000_000;

impl Shared {
    /// Returns false, at once, if the wait could be for this very thread.
    pub(crate) fn block_until_done(self: &Arc<Self>, job: &dyn Job) -> bool {
        if !current::serves(self) {
            self.park_until_done(job, NEVER);
            return true;
        }
        // Outside a job, a worker may already hold the very job that it is asked to wait for.
        let Some(desk) = current::desk_of(self).filter(|desk| desk.innermost_job().is_some())
        else {
            return false;
        };
        let id = job.header().id;
        // Recorded only while parked: a job that runs inline makes records of its own.
        loop {
            let retry_at = self.run_inline(&desk, job);
            if job.header().is_done() {
                return true;
            }
            if !self.registry.begin_join(desk.job_ids(), id) {
                return false;
            }
            self.park_until_done(job, retry_at);
            self.registry.end_join(id);
        }
    }

    fn park_until_done(&self, job: &dyn Job, deadline: Tick) {
        let parker = Arc::new(Parker::new());
        if !job.register(&Waker::from(Arc::clone(&parker))) {
            parker.park_until(&self.clock, deadline);
        }
    }

    /// Runs the job here if it is queued and due. Returns when to try again.
    fn run_inline(self: &Arc<Self>, desk: &DeskRef, job: &dyn Job) -> Tick {
        let (header, now) = (job.header(), self.clock.now());
        match self.decide(|state, effects| {
            state.start_inline(header.slot(), header.id.number(), now, effects)
        }) {
            Inline::Run(entry) => self.finish_inline(desk, &entry, now),
            Inline::NotDue(due) => return due,
            Inline::NotQueued if job.can_yield() => return now + LOOK_AGAIN_AFTER,
            Inline::NotQueued => {}
        }
        NEVER
    }

    fn finish_inline(self: &Arc<Self>, desk: &DeskRef, entry: &Entry<Queued>, started: Tick) {
        let (hooks, job) = (self.worker_hooks(), &entry.job.job);
        // A job that yields has nobody to yield to here.
        let mut now = started;
        let run_to_end = || loop {
            let ran;
            (ran, now) = self.run_on_desk(desk, &hooks, entry, now, false);
            if let Some(fate) = ran.fate() {
                return fate;
            }
        };
        let fate = job.header().runtime.enter_for(run_to_end);
        let lap = Lap { label: entry.job.origin.label_row(), started };
        self.decide(|state, _| state.finish_inline(lap, fate, now));
        job.publish().fire();
    }
}
