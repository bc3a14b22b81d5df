//! A worker thread's life.

use std::sync::Arc;

use super::launch::Launch;
use super::shared::Guard;
use super::worker_slot::WorkerRef;
use super::{Pool, Queued, Shared, current, worker_local};
use crate::base::clock::Tick;
use crate::base::contain::{catch, contain, panic_as_error};
use crate::base::spin;
use crate::sched::{GroupId, ROOT, Run, Step, Visit, WORKER_SPIN};
use crate::task::{self, RuntimeId, current_pool, on_thread};

pub(super) fn main(launch: &Launch) {
    let (shared, slot) = (&launch.pool, &launch.slot);
    current::serve_for_life(shared);
    current::set_worker(Some((shared.id, slot.index)));
    worker_local::keep_for(shared);
    let hooks = Arc::clone(&shared.hooks.lock());
    let started = hooks.start.as_ref().map_or(Ok(()), |hook| catch(|| hook(slot.index)));
    let serves = started.is_ok();
    match started {
        Ok(()) => {
            shared.events.thread_started(&slot.name);
            let root = shared.locked.lock().groups[ROOT].pool.clone();
            let root = root.as_deref().expect("a pool outlasts its workers");
            Worker { shared, root, slot, now: shared.clock.now() }.serve();
        }
        Err(payload) => launch.fail_late(panic_as_error("the thread start hook", payload)),
    }
    current::set_worker(None);
    worker_local::drop_all();
    if serves {
        if let Some(hook) = &hooks.stop {
            contain(|| hook(slot.index));
        }
        shared.events.thread_stopped(&slot.name);
    }
    drop(hooks);
    shared.registry.free_slot(slot);
    shared.release_termination_holds(1);
    shared.registry.exit(launch.key);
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
        let mut step = self.ask(Visit::Arrived);
        loop {
            step = match step {
                Step::Run(_, ref job) => {
                    let (runtime, id) = (job.runtime(), job.header().runtime);
                    self.shared.note_runtime(&runtime);
                    on_thread::scope(|| runtime.enter_for(|| self.serve_runtime(id, step)))
                }
                Step::Sleep { idle_since, until, spin: true } => self.spin(idle_since, until),
                Step::Sleep { idle_since, until, spin: false } => self.sleep(idle_since, until),
                Step::ComeBack => {
                    self.now = self.shared.clock.now();
                    self.ask(Visit::Arrived)
                }
                Step::Exit => return,
            };
        }
    }

    /// Stays in one runtime's context for as long as its jobs keep coming: entering and leaving
    /// write to a reference count that all of that runtime's threads share.
    fn serve_runtime(&mut self, runtime: RuntimeId, mut step: Step<Queued>) -> Step<Queued> {
        loop {
            step = match step {
                Step::Run(run, job) if job.header().runtime == runtime => {
                    self.run(run, job, runtime)
                }
                Step::Sleep { idle_since, until, spin: true } => self.spin(idle_since, until),
                other => return other,
            };
        }
    }

    /// Runs jobs for as long as they need nothing but the shortcut, and are from `runtime`.
    fn run(&mut self, mut run: Run, mut job: Queued, runtime: RuntimeId) -> Step<Queued> {
        let mut is_same_runtime = true;
        while is_same_runtime {
            worker_local::drop_orphans();
            let outcome;
            (job, (outcome, self.now)) = task::current::as_own(job, |job| {
                let lane = (run.group != ROOT).then(|| current_pool(job));
                let pool = lane.as_ref().map_or(self.root, |lane| Pool::of(&***lane));
                let end = pool.run(job, (Some(run.due), run.started), true);
                pool.common.tokens.remove(job.header());
                end
            });
            let mut locked = self.shared.locked.lock();
            let next =
                outcome.and_then(|outcome| locked.state.run_next(&mut run, outcome, self.now));
            let Some(next) = next else {
                locked.running.end(self.slot.index);
                return match outcome {
                    Some(outcome) => {
                        self.visit(locked, Visit::Finished(run, outcome), Some((job, run.group)))
                    }
                    None => self.visit(locked, Visit::Yielded(run, job), None),
                };
            };
            let header = next.header();
            locked.running.replace(self.slot.index, header, &run);
            is_same_runtime = header.runtime == runtime;
            Shared::unlock_then(locked, || ());
            // The job goes first, so that its handle's thread is the one to free it.
            let mut wakeup = std::mem::replace(&mut job, next).publish();
            wakeup.fire();
        }
        Step::Run(run, job)
    }

    fn visit(
        &self,
        mut locked: Guard<'_>,
        visit: Visit<Queued>,
        finished: Option<(Queued, GroupId)>,
    ) -> Step<Queued> {
        self.shared.intake.collect(&mut locked.state, visit.credits());
        let step = locked.state.visit(self.slot, visit, self.now);
        // A worker that has just lain down is woken again by this, if a job came in between.
        self.shared.intake.review(&mut locked.state);
        if let Step::Run(run, job) = &step {
            locked.running.begin(self.slot.index, job, Some(run));
        }
        self.shared.unlock_and_publish(locked, finished, self.slot);
        step
    }

    fn ask(&self, visit: Visit<Queued>) -> Step<Queued> {
        self.visit(self.shared.locked.lock(), visit, None)
    }

    /// Watches the parker for a while. The worker is already on the idle stack, so if nothing
    /// comes it goes on to sleep without another visit.
    fn spin(&mut self, idle_since: Tick, until: Tick) -> Step<Queued> {
        let give_up_at = until.min(self.now.saturating_add(WORKER_SPIN));
        let is_woken = || self.slot.parker.take_unpark();
        match spin::until(&self.shared.clock, &mut self.now, give_up_at, is_woken) {
            Some(gap) => self.ask(Visit::Woken { idle_since, gap }),
            None => Step::Sleep { idle_since, until, spin: false },
        }
    }

    fn sleep(&mut self, idle_since: Tick, until: Tick) -> Step<Queued> {
        let woken = self.slot.parker.park_until(&self.shared.clock, until);
        self.now = self.shared.clock.now();
        let woken = woken.then_some(Visit::Woken { idle_since, gap: 0 });
        self.ask(woken.unwrap_or(Visit::TimedOut { idle_since }))
    }
}
