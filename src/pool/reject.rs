//! What becomes of a job that the pool will not run.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use super::Shared;
use super::state::{Entry, Removal};
use super::submit::Refused;
use crate::clock::Tick;
use crate::contain::contain;
use crate::job::{Cause, Job, Options, Origin, Queued, Start};
use crate::observe::Fate;
use crate::sync::per_thread;
use crate::{ErrorKind, JobId, JobInfo, PendingJob};

/// An evicted closure's destructor may submit, and so evict the next. Past this depth such drops
/// wait for the outer ones to return, so that a long queue cannot overflow the stack.
const MAX_NESTED_DROPS: usize = 8;

per_thread! {
    static NESTED_DROPS: Cell<usize> = Cell::new(0);
}
per_thread! {
    static DEFERRED_DROPS: RefCell<VecDeque<(Arc<dyn Job>, Cause)>> = RefCell::new(VecDeque::new());
}

impl Shared {
    pub(crate) fn report_rejection(
        &self,
        id: JobId,
        origin: &Origin,
        reason: ErrorKind,
        now: Tick,
    ) {
        self.events.job_rejected(id, origin, reason, now);
        if let Some(hook) = &self.caller_hooks.rejection {
            contain(|| hook(&JobInfo { id, origin: origin.clone() }, reason));
        }
    }

    pub(super) fn reject(&self, job: Queued, cause: Cause, now: Tick) {
        self.report_rejection(job.job.header().id, &job.origin, cause.kind(), now);
        job.job.discard(cause);
    }

    pub(super) fn apply_policy(&self, refused: Refused, options: &Options) {
        let Refused { job, fate, load, cause, at, handler } = refused;
        if !matches!(fate, Fate::CallerRan | Fate::Delegated) {
            return self.reject(job, cause, at);
        }
        self.report_rejection(job.job.header().id, &job.origin, cause.kind(), at);
        // A delay counts from now, however long the handler keeps the job.
        let start = Start::at_tick(options.start.due(&self.clock, self.clock.now()), &self.clock);
        let pending = PendingJob::new(job.job, Options { start, ..options.clone() }, load);
        match handler.map(|boxed| *boxed) {
            Some((handler, stats)) => handler.call(cause.kind(), &self.name_stats(stats), pending),
            None => pending.run(),
        }
    }

    pub(super) fn settle_removed(&self, removed: Vec<(Entry<Queued>, Removal)>) {
        for (entry, removal) in removed {
            let cause = match removal {
                Removal::Evicted(load) => Cause::Evicted(load),
                Removal::Expired => Cause::Expired(entry.deadline.saturating_sub(entry.since)),
                Removal::Shed(target) => Cause::Shed(target),
                Removal::ShutDown => Cause::ShutDown,
            };
            let id = entry.job.job.header().id;
            self.report_rejection(id, &entry.job.origin, cause.kind(), self.clock.now());
            discard_without_deep_nesting(entry.job.job, cause);
        }
    }
}

fn discard_without_deep_nesting(job: Arc<dyn Job>, cause: Cause) {
    let depth = NESTED_DROPS.with(Cell::get);
    let mut next = Some((job, cause));
    if depth >= MAX_NESTED_DROPS {
        // Fails only while the thread is ending. The job is then dropped here after all.
        let _ = DEFERRED_DROPS.try_with(|deferred| deferred.borrow_mut().extend(next.take()));
    }
    NESTED_DROPS.with(|nested| nested.set(depth + 1));
    while let Some((job, cause)) = next {
        job.discard(cause);
        next = DEFERRED_DROPS.try_with(|deferred| deferred.borrow_mut().pop_front()).ok().flatten();
    }
    NESTED_DROPS.with(|nested| nested.set(depth));
}
