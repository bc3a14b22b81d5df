//! Running a job: on a worker, inside a join that waits for it, or on a caller.

use std::sync::Arc;

use super::running::RunningJob;
use super::shared::{Effects, Guard, Locked, Queued};
use super::worker_slot::WorkerRef;
use super::{Pool, Shared, current};
use crate::base::clock::Tick;
use crate::base::sync::atomic::Ordering;
use crate::model::{Cause, Options};
use crate::sched::{Credits, End, GroupId, ROOT, Record};
use crate::task::{
    self, Job, Ran, RunContext, Scheduler, Wakeup, discard, on_thread, park_until_woken,
};

impl Pool {
    /// The one way in which a job runs, until it ends or gives its thread up. Returns when that was.
    #[inline]
    pub(super) fn run(
        &self,
        job: &dyn Job,
        (record, started): (&Record, Tick),
        top_level: bool,
    ) -> (Ran, Tick) {
        let hooks = self.hooks_for_jobs();
        let context = RunContext {
            clock: self.clock(),
            hooks: hooks.as_ref().map(|hooks| &hooks.job),
            report_panic: &|id, origin, panic| {
                self.events.job_panicked(id, origin, panic, self.clock().now())
            },
            options: record.options(),
            holds_runtime: !self.common.is_daemon,
            due: record.since(),
            started,
            top_level,
        };
        (job.run(&context), self.clock().now())
    }

    /// Runs a job inside whatever this thread is doing, where it has nobody to yield to. `host` is
    /// the pool whose `shutdown_now` reaches it.
    pub(super) fn run_nested(
        &self,
        job: &Queued,
        (record, mut now): (&Record, Tick),
        host: Option<&Arc<dyn Scheduler>>,
    ) -> (Ran, Tick) {
        let run = || loop {
            let ran;
            (ran, now) = self.run(&**job, (record, now), false);
            if ran != Ran::Yielded {
                return (ran, now);
            }
        };
        let end = task::current::as_nested((Arc::clone(job), host.cloned()), || {
            job.runtime().enter_for(run)
        });
        if let Some(host) = host {
            Self::of(&**host).tokens.remove(job.header());
        }
        end
    }

    /// Runs a job that is in no queue to its end. Inside a worker's job it holds that pool's thread,
    /// so that pool's dumps show it and its `shutdown_now` reaches it.
    pub(super) fn run_on_caller(&self, job: &Queued, options: &Options) {
        let host = task::current::host();
        let on_worker = host.as_deref().map(Self::of).zip(current::worker());
        let group = on_worker.map_or(ROOT, |(host, _)| host.group);
        let shown = Options { origin: options.origin.clone(), ..Options::new() };
        let record = Record::new(group, &shown, self.clock().now());
        if let Some((host, (_, worker))) = on_worker {
            let running = &mut host.shared.lock().running;
            let started = running.on(worker).last().map_or(record.since(), |outer| outer.started);
            running.begin(worker, RunningJob::new(job.header(), &record, started));
        }
        let leave = || {
            if let Some((host, (_, worker))) = on_worker {
                host.shared.lock().running.end(worker);
            }
        };
        // Its hold lasts until its handle has been woken, but not while it is suspended.
        let run_until_suspended = || {
            let (ran, _) = self.run_nested(job, (&record, self.clock().now()), host.as_ref());
            if ran != Ran::Suspended {
                leave();
                job.publish().fire();
            }
            ran == Ran::Suspended
        };
        let mut too_late = Cause::Deadline;
        while self.clock().now() < options.deadline {
            if !on_thread::scope(run_until_suspended) {
                return;
            }
            host.iter().for_each(|host| task::watch_token(job, &**host));
            let woken = park_until_woken(&**job, self.clock(), options.deadline);
            host.iter().for_each(|host| Self::of(&**host).tokens.remove(job.header()));
            if let Err(cause) = woken {
                too_late = cause.part_way();
                break;
            }
            too_late = too_late.part_way();
        }
        leave();
        discard(Arc::clone(job), too_late);
    }
}

/// What to tell the state machine of a job that has `ran`, and the job if it is to be published.
#[inline]
pub(super) fn end_of(ran: Ran, job: Queued) -> (End<Queued>, Option<Queued>) {
    match ran {
        Ran::Done(outcome) => (End::Done(outcome), Some(job)),
        Ran::Yielded => (End::Yield(job), None),
        Ran::Suspended => (End::Suspend(job), None),
    }
}

impl Shared {
    /// A step in which `worker` may report a `finished` job of a group. It publishes that job's
    /// result, which may come only now that the job is counted and its slot free (invariant 6).
    #[inline]
    pub(super) fn step_and_publish<T>(
        &self,
        (locked, now, credits): (Guard<'_>, Tick, Credits),
        worker: &WorkerRef,
        finished: Option<(Queued, GroupId)>,
        events: impl FnOnce(&mut Locked) -> T,
    ) -> (T, Effects) {
        let of_lane = finished.as_ref().is_some_and(|(_, group)| *group != ROOT);
        if of_lane {
            worker.publishing.store(true, Ordering::Relaxed);
        }
        let mut wakeup = Wakeup::default();
        let result = self.run_step(locked, (now, credits), events, || {
            if let Some((job, _)) = &finished {
                wakeup = job.publish();
            }
            if of_lane {
                worker.publishing.store(false, Ordering::Release);
            }
        });
        // The job goes first, so that its handle's thread is the one to free it.
        drop(finished);
        wakeup.fire();
        result
    }
}
