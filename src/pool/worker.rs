//! A worker thread's life.

use std::sync::Arc;

use super::desk::DeskRef;
use super::launch::{Launch, panic_as_error};
use super::stall::StallMeter;
use super::state::{Entry, Lap, Step, Visit, WORKER_SPIN};
use super::{Effects, Shared, current, worker_local};
use crate::clock::Tick;
use crate::contain::{catch, contain};
use crate::job::{Queued, Ran, Runtime, Turn};
use crate::observe::WorkerHooks;

/// A spinner keeps its CPU for this long, then offers it to other threads between looks.
const SPIN_WITHOUT_YIELDING: Tick = 3_000;

pub(super) fn main(launch: &Launch) {
    let (pool, desk) = (&launch.pool, &launch.desk);
    current::serve_for_life(pool);
    current::set_desk(Some(desk.clone()));
    let hooks = pool.worker_hooks();
    let started = hooks.thread_start.as_ref().map_or(Ok(()), |hook| catch(|| hook(desk.index)));
    let serves = started.is_ok();
    match started {
        Ok(()) => {
            pool.events.thread_started(&desk.name);
            let stalls = StallMeter::default();
            Worker { pool, desk, hooks: &hooks, now: pool.clock.now(), stalls }.serve();
        }
        Err(payload) => launch.fail_late(panic_as_error("the thread start hook", payload)),
    }
    current::set_desk(None);
    worker_local::drop_all();
    if serves {
        if let Some(hook) = &hooks.thread_stop {
            contain(|| hook(desk.index));
        }
        pool.events.thread_stopped(&desk.name);
    }
    drop(hooks);
    pool.registry.free_desk(desk);
    pool.decide(|state, effects| state.release_attendants(1, effects));
    pool.registry.exit(launch.key);
}

struct Worker<'a> {
    pool: &'a Arc<Shared>,
    desk: &'a DeskRef,
    hooks: &'a WorkerHooks,
    /// The time of the last visit. One job's end is the next one's start, which saves a clock read.
    now: Tick,
    stalls: StallMeter,
}

impl Worker<'_> {
    fn serve(&mut self) {
        let mut step = self.visit(Visit::Arrived, None);
        loop {
            step = match step {
                Step::Run(entry) => {
                    let runtime = entry.job.job.header().runtime.clone();
                    runtime.enter_for(|| self.serve_runtime(&runtime, entry))
                }
                Step::Sleep { idle_since, until, spin: true } => self.spin(idle_since, until),
                Step::Sleep { idle_since, until, spin: false } => self.sleep(idle_since, until),
                Step::ComeBack => {
                    self.now = self.pool.clock.now();
                    self.visit(Visit::Arrived, None)
                }
                Step::Exit => return,
            };
        }
    }

    /// Stays in one runtime's context for as long as its jobs keep coming: entering and leaving
    /// write to a reference count that all of that runtime's threads share.
    fn serve_runtime(&mut self, runtime: &Runtime, first: Entry<Queued>) -> Step<Queued> {
        let mut step = Step::Run(first);
        loop {
            step = match step {
                Step::Run(entry) if entry.job.job.header().runtime.is_same(runtime) => {
                    self.run(entry)
                }
                Step::Sleep { idle_since, until, spin: true } => self.spin(idle_since, until),
                other => return other,
            };
        }
    }

    #[inline]
    fn run(&mut self, entry: Entry<Queued>) -> Step<Queued> {
        let lap = Lap { label: entry.job.origin.label_row(), started: self.now };
        let (ran, ended) = self.pool.run_on_desk(self.desk, self.hooks, &entry, lap.started, true);
        self.now = ended;
        let step = match ran.fate() {
            Some(fate) => self.visit(Visit::Finished(lap, fate), Some(entry.job)),
            None => self.visit(Visit::Yielded(lap, entry), None),
        };
        // An absence that brought several jobs was worth it.
        if matches!(step, Step::Run(_)) {
            self.stalls.reset();
        }
        step
    }

    #[inline]
    fn visit(&mut self, visit: Visit<Queued>, finished: Option<Queued>) -> Step<Queued> {
        let mut effects = Effects::new();
        let step = self.pool.step(&mut effects, |locked, effects| {
            locked.state.visit(self.desk, visit, self.now, effects)
        });
        // Kept until the waiters for the job's slot have been woken too.
        let mut wakeup = finished.map(|finished| finished.job.publish());
        if let Some(wakeup) = &mut wakeup {
            wakeup.fire();
        }
        self.pool.apply(effects);
        step
    }

    /// Watches the parker for a while. The worker is already on the idle stack, so if nothing
    /// comes it goes on to sleep without another visit.
    fn spin(&mut self, idle_since: Tick, until: Tick) -> Step<Queued> {
        let began = self.now;
        let give_up_at = until.min(began.saturating_add(WORKER_SPIN));
        loop {
            let woken = self.desk.parker.take_unpark();
            let last_look = std::mem::replace(&mut self.now, self.pool.clock.now());
            if woken {
                let stall = self.stalls.record(self.now.saturating_sub(last_look));
                return self.visit(Visit::Woken { idle_since, stall }, None);
            }
            if self.now >= give_up_at {
                self.stalls.reset();
                return Step::Sleep { idle_since, until, spin: false };
            }
            if self.now.saturating_sub(began) < SPIN_WITHOUT_YIELDING {
                std::hint::spin_loop();
            } else {
                std::thread::yield_now();
            }
        }
    }

    fn sleep(&mut self, idle_since: Tick, until: Tick) -> Step<Queued> {
        let woken = self.desk.parker.park_until(&self.pool.clock, until);
        self.now = self.pool.clock.now();
        self.visit(
            if woken {
                Visit::Woken { idle_since, stall: None }
            } else {
                Visit::TimedOut { idle_since }
            },
            None,
        )
    }
}

impl Shared {
    /// Runs one turn of a job in view of dumps and of `shutdown_now`, and returns when it ended.
    #[inline]
    pub(super) fn run_on_desk(
        &self,
        desk: &DeskRef,
        hooks: &WorkerHooks,
        entry: &Entry<Queued>,
        started: Tick,
        top_level: bool,
    ) -> (Ran, Tick) {
        let Queued { job, origin } = &entry.job;
        desk.begin(&entry.job, started);

        let ran =
            job.run(&Turn { pool: self, hooks, origin, due: entry.since, started, top_level });
        desk.end();
        let ended = self.clock.now();
        #[cfg(feature = "metrics")]
        if let Some(meters) = &self.meters {
            meters.job_ran(started.saturating_sub(entry.since), ended.saturating_sub(started));
        }
        (ran, ended)
    }
}
