//! A worker thread's life.

use std::mem;
use std::sync::Arc;

use super::metrics::Differences;
use super::run::end_of;
use super::running::RunningJob;
use super::shared::{Guard, Locked, Queued};
use super::worker_slot::WorkerRef;
use super::{Pool, Shared, worker_local};
use crate::base::clock::Tick;
use crate::base::spin;
use crate::sched::{GroupId, Next, ROOT, Run, Visit, WORKER_SPIN};
use crate::task::{self, Ran, RuntimeId, current_pool, on_thread};

/// Runs jobs until the state machine retires this worker.
pub(super) fn serve(shared: &Arc<Shared>, slot: &WorkerRef) {
    let mut locked = shared.lock();
    locked.running.add_worker(slot);
    let root = locked.groups[&ROOT].pool.clone().expect("a pool outlasts its workers");
    drop(locked);
    Worker { shared, root: Pool::of(&*root), slot, now: shared.clock.now() }.serve();
}

struct Worker<'a> {
    shared: &'a Arc<Shared>,
    root: &'a Pool,
    slot: &'a WorkerRef,
    /// The time of the last visit. One job's end is the next one's start, which saves a clock read.
    now: Tick,
}

impl Worker<'_> {
    fn serve(&mut self) {
        let mut next = self.ask(Visit::Arrived);
        loop {
            next = match next {
                Next::Run(_, ref job) => {
                    let (runtime, id) = (job.runtime(), job.header().runtime);
                    self.shared.note_runtime(&runtime);
                    on_thread::scope(|| runtime.enter_for(|| self.serve_runtime(id, next)))
                }
                Next::Sleep { idle_since, until, spin: true } => self.spin(idle_since, until),
                Next::Sleep { idle_since, until, spin: false } => self.sleep(idle_since, until),
                Next::ComeBack => {
                    self.now = self.shared.clock.now();
                    self.ask(Visit::Arrived)
                }
                Next::Exit => return,
            };
        }
    }

    /// Stays in one runtime's context for as long as its jobs keep coming: entering and leaving
    /// write to a reference count that all of that runtime's threads share.
    fn serve_runtime(&mut self, runtime: RuntimeId, mut next: Next<Queued>) -> Next<Queued> {
        loop {
            next = match next {
                Next::Run(run, job) if job.header().runtime == runtime => {
                    self.run(run, job, runtime)
                }
                Next::Sleep { idle_since, until, spin: true } => self.spin(idle_since, until),
                other => return other,
            };
        }
    }

    /// Runs jobs from `runtime` for as long as each follows on from the last without a step.
    fn run(&mut self, mut run: Run, mut job: Queued, runtime: RuntimeId) -> Next<Queued> {
        loop {
            let ran;
            (job, ran) = self.run_one(&run, job);
            run.caller = job.header().caller();
            let mut locked = self.shared.lock();
            locked.running.end(self.slot.index);
            let next = match ran {
                Ran::Done(outcome) => locked.state.follow_on(&mut run, outcome, self.now),
                Ran::Yielded | Ran::Suspended => None,
            };
            let Some(next) = next else {
                let (group, (end, finished)) = (run.record.group(), end_of(ran, job));
                return self.visit(locked, Visit::Ran(run, end), finished.map(|job| (job, group)));
            };
            let header = next.header();
            let is_same_runtime = header.runtime == runtime;
            let (Locked { state, running, groups }, group) = (&mut *locked, run.record.group());
            running.begin(self.slot.index, RunningJob::new(header, &run.record, run.started));
            let mut differences = Differences::default();
            differences.note(state, group, || Some(&mut groups.get_mut(&group)?.export));
            drop(locked);
            differences.export();
            // The job goes first, so that its handle's thread is the one to free it.
            let wakeup = mem::replace(&mut job, next).publish();
            wakeup.fire();
            if !is_same_runtime {
                return Next::Run(run, job);
            }
        }
    }

    #[inline]
    fn run_one(&mut self, run: &Run, job: Queued) -> (Queued, Ran) {
        worker_local::drop_orphans();
        task::current::as_own(job, |job| {
            let lane = (run.record.group() != ROOT).then(|| current_pool(job));
            let pool = lane.as_ref().map_or(self.root, |lane| Pool::of(&***lane));
            let ran;
            (ran, self.now) = pool.run(job, (&run.record, run.started), true);
            pool.meters.job_ran(run, self.now);
            pool.tokens.remove(job.header());
            ran
        })
    }

    fn visit(
        &self,
        locked: Guard<'_>,
        visit: Visit<Queued>,
        finished: Option<(Queued, GroupId)>,
    ) -> Next<Queued> {
        let step = (locked, self.now, visit.credits());
        let (next, effects) = self.shared.step_and_publish(step, self.slot, finished, |locked| {
            let next = locked.state.visit(self.slot.index, visit);
            if let Next::Run(run, job) = &next {
                locked.running.begin(
                    self.slot.index,
                    RunningJob::new(job.header(), &run.record, run.started),
                );
            }
            next
        });
        self.shared.apply(effects);
        next
    }

    fn ask(&self, visit: Visit<Queued>) -> Next<Queued> {
        self.visit(self.shared.lock(), visit, None)
    }

    /// Watches the parker for a while. The worker is already on the idle stack, so if nothing
    /// comes it goes on to sleep without another visit.
    fn spin(&mut self, idle_since: Tick, until: Tick) -> Next<Queued> {
        let give_up_at = until.min(self.now.saturating_add(WORKER_SPIN));
        let is_woken = || self.slot.parker.take_unpark();
        match spin::until(&self.shared.clock, &mut self.now, give_up_at, is_woken) {
            Some(gap) => self.ask(Visit::Woken { idle_since, gap }),
            None => Next::Sleep { idle_since, until, spin: false },
        }
    }

    fn sleep(&mut self, idle_since: Tick, until: Tick) -> Next<Queued> {
        let is_woken = self.slot.parker.park_until(&self.shared.clock, until);
        self.now = self.shared.clock.now();
        self.ask(if is_woken {
            Visit::Woken { idle_since, gap: 0 }
        } else {
            Visit::TimedOut { idle_since }
        })
    }
}
