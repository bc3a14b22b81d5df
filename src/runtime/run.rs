//! Running a job: on a worker, inside a join that waits for it, or on a caller.

use std::sync::Arc;
use std::task::Waker;

use super::shared::Guard;
use super::worker_slot::WorkerRef;
use super::{Pool, Queued, Shared, current};
use crate::base::clock::{NEVER, Tick};
use crate::base::parker::Parker;
use crate::base::sync::atomic::Ordering;
use crate::model::{JobId, Outcome};
use crate::sched::{Credits, GroupId, Inline, ROOT, Run};
use crate::task::{self, Job, RunContext, Scheduler, current_pool, on_thread};

/// A job that yields, or that a cap holds back, may find no thread but the one that waits for it.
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
        let end = task::current::as_nested(frame, || job.runtime().enter_for(run_to_end));
        host.inspect(|host| host.common().tokens.remove(job.header()));
        end
    }

    /// Runs a job that is in no queue. Inside a worker's job it holds that pool's thread, so that
    /// pool's dumps show it and its `shutdown_now` reaches it.
    pub(super) fn run_as_guest(&self, job: &Queued) {
        let host = task::current::innermost().and_then(|frame| frame.1);
        let seat = host.as_deref().map(|host| &Self::of(host).shared).zip(current::worker());
        seat.inspect(|(pool, (_, worker))| pool.locked.lock().running.begin(*worker, job, None));
        on_thread::scope(|| {
            self.run_nested(job, (None, self.clock().now()), host.as_ref());
            seat.inspect(|(pool, (_, worker))| pool.locked.lock().running.end(*worker));
            job.publish().fire();
        });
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
        // Recorded only while parked: a job that runs inline makes records of its own.
        loop {
            let (retry_at, awaited) = self.run_inline(worker, job);
            if job.header().is_done() {
                return true;
            }
            if !self.shared.joins.begin(own_jobs.clone(), awaited) {
                return false;
            }
            self.park_until_done(job, retry_at);
            self.shared.joins.end(&own_jobs);
        }
    }

    fn park_until_done(&self, job: &dyn Job, deadline: Tick) {
        let parker = Arc::new(Parker::new());
        if !job.register(&Waker::from(Arc::clone(&parker))) {
            job.header().note_blocked_caller();
            parker.park_until(self.clock(), deadline);
        }
    }

    /// Runs the job here if it is queued and may start. Returns when to try again, and the running
    /// jobs of which one must end first.
    fn run_inline(&self, worker: usize, job: &dyn Job) -> (Tick, Vec<JobId>) {
        let (now, mut awaited) = (self.clock().now(), vec![job.header().id]);
        let ((start, guest), effects) = self.shared.step_at(now, Credits::RecallAll, |locked| {
            let guest = !locked.running.has_job_of(worker, self.group);
            let start = locked.state.start_inline(self.group, job.header().place(), guest, now);
            match &start {
                Inline::Run(run, job) => locked.running.begin(worker, job, Some(run)),
                Inline::Blocked(obstacle) => {
                    awaited = locked.running.causing(self.group, *obstacle)
                }
                _ => {}
            }
            (start, guest)
        });
        self.shared.apply(effects);
        let retry_at = match start {
            Inline::Run(run, job) => {
                on_thread::scope(|| self.finish_inline(worker, (run, guest), &job));
                return (now, Vec::new());
            }
            Inline::NotDue(due) => due,
            Inline::NotQueued if !job.can_yield() => NEVER,
            Inline::NotQueued | Inline::Blocked(_) => now + LOOK_AGAIN_AFTER,
        };
        (retry_at, awaited)
    }

    fn finish_inline(&self, worker: usize, (run, guest): (Run, bool), job: &Queued) {
        let host = current_pool(&**job);
        let (outcome, ended) = self.run_nested(job, (Some(run.due), run.started), Some(&host));
        let slot = self.shared.registry.slot(worker);
        let mut locked = self.shared.locked.lock();
        locked.running.end(worker);
        self.shared.intake.collect(&mut locked.state, Credits::RecallAll);
        locked.state.finish_inline(run, guest, outcome, ended);
        self.shared.unlock_and_publish(locked, Some((Arc::clone(job), run.group)), &slot);
    }
}

impl Shared {
    /// Ends a step in which `worker` reported the `finished` job of a group, if any.
    #[inline]
    pub(super) fn unlock_and_publish(
        self: &Arc<Self>,
        locked: Guard<'_>,
        finished: Option<(Queued, GroupId)>,
        worker: &WorkerRef,
    ) {
        let of_lane = finished.as_ref().is_some_and(|(_, group)| *group != ROOT);
        if of_lane {
            worker.publishing.store(true, Ordering::Relaxed);
        }
        // Kept until the waiters for the job's slot have been woken too.
        let mut wakeup = None;
        let effects = Self::unlock_and(locked, || {
            wakeup = finished.as_ref().map(|(job, _)| job.publish());
            if of_lane {
                worker.publishing.store(false, Ordering::Release);
            }
        });
        // The job goes first, so that its handle's thread is the one to free it.
        drop(finished);
        wakeup.iter_mut().for_each(|wakeup| wakeup.fire());
        self.apply(effects);
    }
}
