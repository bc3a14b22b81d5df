//! What becomes of a job that the pool will not run.

use super::submit::Refused;
use super::{PendingJob, Pool, Queued};
use crate::base::contain::contain;
use crate::model::{Cause, ErrorKind, JobId, JobInfo, Options, Origin, Outcome, Start};
use crate::sched::Refusal;
use crate::task::{current_pool, discard};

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
            return discard(job, cause);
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
    discard(job, cause);
}
