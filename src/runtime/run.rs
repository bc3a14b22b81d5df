//! Running a job: on a worker, inside a join that waits for it, or on a caller.

use std::sync::Arc;
use std::task::Waker;

use super::{Pool, Queued, current};
use crate::base::clock::{NEVER, Tick};
use crate::base::parker::Parker;
use crate::model::Outcome;
use crate::sched::Inline;
use crate::task::{self, Job, RunContext, Scheduler, current_pool};

/// A job that yields may go back to a queue that has no thread left but the one that waits for it.
const LOOK_AGAIN_AFTER: Tick = 1_000_000;

impl Pool {
    /// The one way in which a job runs, until it ends or yields. Returns when that was.
    /// `due` is `None` for a job that did not come from the queue.
    #[inline]
    pub(super) fn run(
        &self,
        job: &dyn Job,
        (due, started): (Option<Tick>, Tick),
        top_level: bool,
    ) -> (Option<Outcome>, Tick) {
        let hooks = self.has_job_hooks.then(|| self.hooks());
        let hooks = hooks.as_ref().map(|hooks| &hooks.job);
        let (pool, due_at) = (self, due.unwrap_or(started));
        let outcome = job.run(&RunContext { pool, hooks, due: due_at, started, top_level });
        let ended = self.clock().now();
        #[cfg(feature = "metrics")]
        if let (Some(meters), Some(due)) = (&self.meters, due) {
            meters.job_ran(started.saturating_sub(due), ended.saturating_sub(started));
        }
        (outcome, ended)
    }

    /// Runs a job to its end inside whatever this thread is doing: it has nobody to yield to here.
    /// `host` is the pool whose `shutdown_now` reaches it.
    fn run_nested(
        &self,
        job: &Queued,
        (due, mut now): (Option<Tick>, Tick),
        host: Option<&Arc<dyn Scheduler>>,
    ) -> (Outcome, Tick) {
        let run_to_end = || loop {
            let outcome;
            (outcome, now) = self.run(&**job, (due, now), false);
            if let Some(outcome) = outcome {
                return (outcome, now);
            }
        };
        let frame = (Arc::clone(job), host.cloned());
        let end = task::current::as_nested(frame, || job.header().runtime.enter_for(run_to_end));
        host.inspect(|host| host.common().tokens.remove(job.header()));
        end
    }

    /// Runs a job that is in no queue. Inside a worker's job it holds that pool's thread, so that
    /// pool's dumps show it and its `shutdown_now` reaches it.
    pub(super) fn run_as_guest(&self, job: &Queued) {
        let host = task::current::innermost().and_then(|frame| frame.1);
        let seat = host.as_deref().map(|host| &Self::of(host).shared).zip(current::worker());
        seat.inspect(|(pool, (_, worker))| pool.locked.lock().running.begin(*worker, job, None));
        self.run_nested(job, (None, self.clock().now()), host.as_ref());
        seat.inspect(|(pool, (_, worker))| pool.locked.lock().running.end(*worker));
        job.publish().fire();
    }

    /// Blocks until the job is done. Returns false, at once, if that could deadlock the pool.
    pub(super) fn join(&self, job: &dyn Job) -> bool {
        if !current::serves(self) {
            self.park_until_done(job, NEVER);
            return true;
        }
        // Outside a job, a worker may already hold the very job that it is asked to wait for.
        let in_a_job = current::worker_index(&self.shared).zip(task::current::worker_job_ids());
        let Some((worker, own_jobs)) = in_a_job else { return false };
        let (registry, id) = (&self.shared.registry, job.header().id);
        // Recorded only while parked: a job that runs inline makes records of its own.
        loop {
            let retry_at = self.run_inline(worker, job);
            if job.header().is_done() {
                return true;
            }
            if !registry.begin_join(own_jobs.clone(), id) {
                return false;
            }
            self.park_until_done(job, retry_at);
            registry.end_join(id);
        }
    }

    fn park_until_done(&self, job: &dyn Job, deadline: Tick) {
        let parker = Arc::new(Parker::new());
        if !job.register(&Waker::from(Arc::clone(&parker))) {
            parker.park_until(self.clock(), deadline);
        }
    }

    /// Runs the job here if it is queued and due. Returns when to try again.
    fn run_inline(&self, worker: usize, job: &dyn Job) -> Tick {
        let (place, now) = (|| job.header().place(), self.clock().now());
        let start = self.shared.decide(|state| state.start_inline(self.group, place(), now));
        let (run, job) = match start {
            Inline::Run(run, job) => (run, job),
            Inline::NotDue(due) => return due,
            Inline::NotQueued if job.can_yield() => return now + LOOK_AGAIN_AFTER,
            Inline::NotQueued => return NEVER,
        };
        self.shared.locked.lock().running.begin(worker, &job, Some((self.group, now)));
        let (outcome, ended) =
            self.run_nested(&job, (Some(run.due), now), Some(&current_pool(&*job)));
        self.shared.step(|locked| {
            locked.running.end(worker);
            locked.state.finish_inline(run, outcome, ended);
        });
        job.publish().fire();
        NEVER
    }
}
