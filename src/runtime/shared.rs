//! What a pool's groups and threads share: the lock around the state machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Waker;

use super::events::Events;
use super::hooks::ThreadHooks;
use super::inspect::RunningJobs;
use super::intake::SharedIntake;
use super::joins::Joins;
use super::registry::Registry;
use super::worker_slot::WorkerRef;
use super::{Pool, RejectionHandler, reject};
use crate::base::clock::{Clock, NEVER, Tick};
use crate::base::contain::contain;
use crate::base::parker::Parker;
use crate::base::slab::Slot;
use crate::base::sync::{Mutex, MutexGuard, Padded};
use crate::model::{JobId, Limits, Name, StaticSettings};
use crate::sched::{self, Credits, Payload, State, TimerOrder};
use crate::task::{Job, current_pool, deadline_of};

pub(super) type Machine = State<Queued, WorkerRef, Waker>;
pub(super) type Guard<'a> = MutexGuard<'a, Locked>;
pub(super) type Effects = sched::Effects<Queued, WorkerRef, Waker>;

/// A job as the queue holds it.
pub(super) type Queued = Arc<dyn Job>;

impl Payload for Queued {
    fn id(&self) -> u64 {
        self.header().id.number()
    }

    #[inline]
    fn set_slot(&self, slot: Slot) {
        self.header().set_slot(slot);
    }

    fn is_awaited(&self) -> bool {
        self.header().is_awaited()
    }

    fn deadline(&self) -> Tick {
        let on_its_clock = |moment| current_pool(&**self).common().clock.tick_at(moment);
        deadline_of(&**self).map_or(NEVER, on_its_clock)
    }
}

/// What changes together with a group's state, and is not the state machine's.
#[derive(Default)]
pub(super) struct GroupParts {
    /// Until it terminates.
    pub(super) pool: Option<Arc<Pool>>,
    pub(super) handler: Option<RejectionHandler>,
    #[cfg(feature = "metrics")]
    pub(super) export: super::metrics::Export,
}

#[repr(C)] // The state's busiest fields share a cache line with the lock.
pub(super) struct Locked {
    pub(super) state: Machine,
    pub(super) running: RunningJobs,
    /// By `GroupId`.
    pub(super) groups: Vec<GroupParts>,
}

pub(crate) struct Shared {
    pub(super) locked: Padded<Mutex<Locked>>,
    pub(super) intake: Padded<SharedIntake>,
    /// Unique in the process.
    pub(super) id: u64,
    pub(super) settings: StaticSettings,
    pub(super) clock: Clock,
    pub(super) events: Events,
    /// Empty once the pool has terminated.
    pub(super) hooks: Mutex<Arc<ThreadHooks>>,
    pub(super) registry: Arc<Registry>,
    /// It serves the default pool, and is no daemon.
    pub(super) is_default: AtomicBool,
    /// For the default pool, how many runtimes have used it and not ended.
    pub(super) runtimes: AtomicUsize,
    pub(super) joins: Joins,
    pub(super) timer_parker: Parker,
}

impl Shared {
    pub(super) fn new(settings: &StaticSettings, limits: Limits, hooks: ThreadHooks) -> Arc<Self> {
        let (state, running) = (State::new(limits), RunningJobs::default());
        Arc::new(Self {
            locked: Padded(Mutex::new(Locked { state, running, groups: Vec::new() })),
            intake: Padded(SharedIntake::new()),
            id: JobId::next().number(),
            settings: settings.clone(),
            clock: Clock::default(),
            events: Events::new(&Name::new(&settings.name, None)),
            hooks: Mutex::new(Arc::new(hooks)),
            registry: Arc::default(),
            is_default: AtomicBool::new(false),
            runtimes: AtomicUsize::new(0),
            joins: Joins::default(),
            timer_parker: Parker::new(),
        })
    }

    /// Takes one step under the lock, and wakes the workers that it calls for. `step` must run no
    /// user code and drop no job or waker (invariant 4). The caller passes the effects on to `apply`.
    pub(super) fn step<T>(&self, step: impl FnOnce(&mut Locked) -> T) -> (T, Option<Box<Effects>>) {
        self.step_at(self.clock.now(), Credits::RecallAll, step)
    }

    #[inline]
    pub(super) fn step_at<T>(
        &self,
        now: Tick,
        credits: Credits,
        step: impl FnOnce(&mut Locked) -> T,
    ) -> (T, Option<Box<Effects>>) {
        let mut locked = self.locked.lock();
        locked.state.set_time(now);
        self.intake.collect(&mut locked.state, credits);
        let value = step(&mut locked);
        self.intake.review(&mut locked.state);
        (value, Self::unlock_and(locked, || ()))
    }

    /// Takes the lock to look at the state, with every admitted job in it. A job that has taken a
    /// credit wakes nobody and starts nothing, so there are no effects to carry out.
    pub(super) fn lock_to_read(&self) -> Guard<'_> {
        let mut locked = self.locked.lock();
        self.intake.collect(&mut locked.state, Credits::Keep);
        locked
    }

    /// Unlocks, wakes the workers that the step calls for, and calls `then` before any user code.
    #[inline]
    pub(super) fn unlock_and(mut locked: Guard<'_>, then: impl FnOnce()) -> Option<Box<Effects>> {
        let unpark = locked.state.effects.unpark.take_if(|_| true);
        let effects = locked.state.effects.take();
        // Workers are woken before any user code, which could wait for what they are to run.
        Self::unlock_then(locked, || {
            unpark.inspect(|worker| worker.parker.unpark());
            effects
                .as_ref()
                .inspect(|more| more.unpark_more.iter().for_each(|one| one.parker.unpark()));
            then();
        });
        effects
    }

    /// Unlocks after a step, calls `first`, and then exports what the step changed.
    #[inline]
    pub(super) fn unlock_then(locked: Guard<'_>, first: impl FnOnce()) {
        #[cfg(feature = "metrics")]
        let changes = super::metrics::collect(&mut *{ locked });
        #[cfg(not(feature = "metrics"))]
        drop(locked);
        first();
        #[cfg(feature = "metrics")]
        changes.export();
    }

    /// A [`step`](Self::step), and all that follows from it.
    pub(super) fn decide<T>(self: &Arc<Self>, step: impl FnOnce(&mut Machine) -> T) -> T {
        let (value, effects) = self.step(|locked| step(&mut locked.state));
        self.apply(effects);
        value
    }

    #[inline]
    pub(super) fn apply(self: &Arc<Self>, effects: Option<Box<Effects>>) {
        if let Some(effects) = effects {
            self.carry_out(*effects);
        }
    }

    #[inline(never)]
    fn carry_out(self: &Arc<Self>, effects: Effects) {
        match effects.timer {
            Some(TimerOrder::Start) => self.start_timer(),
            Some(TimerOrder::Wake) => self.timer_parker.unpark(),
            None => {}
        }
        if effects.spawn > 0 {
            let _ = self.start_workers(effects.spawn, None);
        }
        for waker in effects.wake {
            contain(|| waker.wake());
        }
        effects.removed.into_iter().for_each(|(job, cause)| reject::resolve_removed(job, cause));
        for group in effects.terminate {
            let pool = self.locked.lock().groups[group].pool.take();
            pool.expect("a group terminates once").terminate();
        }
    }

    pub(super) fn release_termination_holds(self: &Arc<Self>, count: usize) {
        self.decide(|state| state.release_termination_holds(count));
    }
}
