//! What becomes of a job that the pool will not run.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use super::submit::Refused;
use super::{PendingJob, Pool, Queued};
use crate::base::contain::contain;
use crate::base::sync::per_thread;
use crate::model::{Cause, ErrorKind, JobId, JobInfo, Options, Origin, Outcome, Start};
use crate::sched::Refusal;
use crate::task::{Job, current_pool};

/// An evicted closure's destructor may submit, and so evict the next. Past this depth such drops
/// wait for the outer ones to return, so that a long queue cannot overflow the stack.
const MAX_NESTED_DROPS: usize = 8;

per_thread! {
    static NESTED_DROPS: Cell<usize> = Cell::new(0);
}
per_thread! {
    static DEFERRED_DROPS: RefCell<VecDeque<(Arc<dyn Job>, Cause)>> = RefCell::new(VecDeque::new());
}

impl Pool {
    pub(super) fn report_rejection(&self, id: JobId, origin: &Origin, reason: ErrorKind) {
        self.events.job_rejected(id, origin, reason, self.clock().now());
        if let Some(hook) = &self.on_rejection {
            contain(|| hook(&JobInfo { id, origin: origin.clone() }, reason));
        }
    }

    /// Carries out the policy for a job whose refusal has been reported.
    pub(super) fn apply_policy(&self, refused: Refused, options: &Options) {
        let Refusal { job, outcome, cause } = refused.refusal;
        if !matches!(outcome, Outcome::CallerRan | Outcome::Delegated) {
            return job.discard(cause);
        }
        // A delay counts from now, however long the handler keeps the job.
        let start =
            Start::at_tick(options.start.due(self.clock(), self.clock().now()), self.clock());
        let reason = cause.kind();
        let origin = job.header().origin.clone();
        let pending = PendingJob::new(job, Options { origin, start, ..options.clone() }, cause);
        match refused.handler.map(|boxed| *boxed) {
            Some((handler, stats)) => handler.call(reason, &self.name_stats(stats), pending),
            None => pending.run(),
        }
    }
}

/// Resolves a job that a step took out of the queue.
pub(super) fn resolve_removed(job: Queued, cause: Cause) {
    if cause.kind() != ErrorKind::Aborted {
        let pool = current_pool(&*job);
        Pool::of(&**pool).report_rejection(job.header().id, &job.header().origin, cause.kind());
    }
    discard_without_deep_nesting(job, cause);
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
