//! `blocking_join`: waiting for a job on a thread, which may be one that the job needs.

use std::sync::Arc;
use std::task::Waker;
use std::thread;

use super::run::end_of;
use super::running::RunningJob;
use super::shared::{Locked, Queued};
use super::{Pool, current, worker_local};
use crate::base::clock::{NEVER, Tick};
use crate::base::parker::Parker;
use crate::model::JobId;
use crate::sched::{Credits, Host, Inline, Run, WorkerId};
use crate::task::{self, Job, current_pool, on_thread};

/// A job that yields, or that a cap holds back, may find no thread but the one that waits for it.
const LOOK_AGAIN_AFTER: Tick = 1_000_000;

/// Jobs run inline on at most this much of a stack, or a quarter of a smaller one.
const MAX_STACK_USED: usize = 256 << 10;

impl Pool {
    /// Blocks until the job is done. Returns false, at once, if that could deadlock the pool.
    pub(super) fn join(&self, job: &Queued) -> bool {
        if !self.needs_this_thread() {
            // An overload wakes it early.
            while !job.header().is_done() {
                self.park_until_done(&**job, NEVER);
            }
            return true;
        }
        // Outside a job, a worker may already hold the very job that it is asked to wait for.
        let worker =
            current::worker_index(self.shared.id).filter(|_| task::current::host().is_some());
        let Some(worker) = worker else { return false };
        let stack_size = self.shared.settings.stack_size;
        if current::stack_used()
            < stack_size.map_or(usize::MAX, |size| size / 4).min(MAX_STACK_USED)
        {
            return self.join_as(worker, job);
        }
        // A chain of joins is as long as the user makes it, so it goes on on a new stack. The new
        // thread stands in for this worker, which is blocked meanwhile (invariants 3 and 13).
        let mut stand_in =
            thread::Builder::new().name(self.shared.registry.slot(worker).name.clone());
        if let Some(size) = stack_size {
            stand_in = stand_in.stack_size(size);
        }
        let join = || {
            current::become_worker(self.shared.id, worker);
            let is_done = self.join_as(worker, job);
            worker_local::drop_all();
            is_done
        };
        thread::scope(|scope| {
            stand_in.spawn_scoped(scope, join).is_ok_and(|it| it.join().unwrap_or(false))
        })
    }

    fn join_as(&self, worker: WorkerId, job: &Queued) -> bool {
        loop {
            let (retry_at, awaited) = self.try_inline(worker, job);
            if job.header().is_done() {
                return true;
            }
            if retry_at != 0 && job.can_yield() && self.run_awaited(worker, job) {
                continue;
            }
            // Recorded only while parked: a job that runs inline makes records of its own.
            let own =
                Vec::from_iter(self.shared.lock().running.on(worker).iter().map(|job| job.id));
            if !self.shared.joins.begin(own.clone(), awaited) {
                return false;
            }
            self.park_until_done(&**job, retry_at);
            self.shared.joins.end(&own);
        }
    }

    /// A joined future may await jobs that have no other thread either. Returns whether any ran here.
    fn run_awaited(&self, worker: WorkerId, future: &Queued) -> bool {
        let run = |job: &&Queued| {
            let pool = current_pool(&***job);
            let pool = Self::of(&**pool);
            pool.shared.id == self.shared.id && pool.try_inline(worker, job).0 == 0
        };
        task::awaited_by(future).iter().filter(run).count() > 0
    }

    fn park_until_done(&self, job: &dyn Job, deadline: Tick) {
        let parker = Arc::new(Parker::new());
        if !job.register(&Waker::from(Arc::clone(&parker)), false) {
            parker.park_until(self.clock(), deadline);
        }
    }

    /// Runs the job here if no other thread can take it. Returns when to try again, and the running
    /// jobs of which one must end first.
    fn try_inline(&self, worker: WorkerId, job: &Queued) -> (Tick, Vec<JobId>) {
        let mut awaited = vec![job.header().id];
        let (answer, effects) = self.shared.step(|Locked { state, running, .. }| {
            let is_own = running.on(worker).iter().rev().any(|job| job.group == self.group);
            let host = if is_own { Host::OwnGroup } else { Host::OtherGroup };
            let answer = state.start_inline(self.group, job.header().place(), host);
            match &answer {
                Inline::Run(run, job) => {
                    running.begin(worker, RunningJob::new(job.header(), &run.record, run.started))
                }
                Inline::Blocked(obstacle) => awaited = running.making_up(self.group, *obstacle),
                Inline::NotDue(_) | Inline::NotQueued => {}
            }
            answer
        });
        self.shared.apply(effects);
        match answer {
            Inline::Run(run, job) => {
                on_thread::scope(|| self.run_inline(worker, run, job));
                (0, Vec::new())
            }
            Inline::NotDue(due) => (due, awaited),
            Inline::NotQueued if !job.can_yield() => (NEVER, awaited),
            Inline::NotQueued | Inline::Blocked(_) => {
                (self.clock().now() + LOOK_AGAIN_AFTER, awaited)
            }
        }
    }

    fn run_inline(&self, worker: WorkerId, run: Run, job: Queued) {
        let host = current_pool(&*job).into_owned();
        let (ran, ended) = self.run_nested(&job, (&run.record, run.started), Some(&host));
        self.meters.job_ran(&run, ended);
        let (end, finished) = end_of(ran, job);
        let (shared, slot) = (&self.shared, self.shared.registry.slot(worker));
        let finished = finished.map(|job| (job, self.group));
        let ((), effects) = shared.step_and_publish(
            (shared.lock(), ended, Credits::RecallAll),
            &slot,
            finished,
            |locked| {
                locked.running.end(worker);
                locked.state.end_run(run, end);
            },
        );
        shared.apply(effects);
    }
}
