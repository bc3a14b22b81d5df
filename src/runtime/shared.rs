//! What a pool's groups and threads share, and the one function that runs a step under their lock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Waker;

use super::RejectionHandler;
use super::deadlock::Joins;
use super::events::Events;
use super::hooks::ThreadHooks;
use super::intake::SharedIntake;
use super::metrics::{Differences, Export};
use super::registry::Registry;
use super::running::Running;
use crate::base::clock::{Clock, Tick};
use crate::base::parker::Parker;
use crate::base::sync::{Mutex, MutexGuard, Padded};
use crate::model::{JobId, Limits, Name, StaticSettings};
use crate::sched::{self, Credits, GroupId, State};
use crate::task::{Job, Scheduler};

pub(super) type Machine = State<Queued, Waker>;
pub(super) type Guard<'a> = MutexGuard<'a, Locked>;
pub(super) type Entry = sched::Entry<Queued>;
/// What a step has left to do, if anything.
pub(super) type Effects = Option<Box<sched::Effects<Queued, Waker>>>;
/// A job as the queue holds it.
pub(super) type Queued = Arc<dyn Job>;

/// What changes together with a group's state, and is not the state machine's.
pub(super) struct GroupParts {
    /// Until it terminates.
    pub(super) pool: Option<Arc<dyn Scheduler>>,
    pub(super) handler: Option<RejectionHandler>,
    pub(super) export: Export,
}

pub(super) struct Locked {
    /// Boxed, since each move of it takes kilobytes of stack while a pool is built.
    pub(super) state: Box<Machine>,
    pub(super) running: Running,
    pub(super) groups: BTreeMap<GroupId, GroupParts>,
}

pub(crate) struct Shared {
    locked: Padded<Mutex<Locked>>,
    pub(super) intake: Padded<SharedIntake<Queued>>,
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
        let clock = Clock::default();
        let state = Box::new(State::new(limits, clock.now()));
        let locked = Locked { state, running: Running::default(), groups: BTreeMap::new() };
        Arc::new(Self {
            locked: Padded(Mutex::new(locked)),
            intake: Padded(SharedIntake::new()),
            id: JobId::next().number(),
            settings: settings.clone(),
            clock,
            events: Events::new(&Name::new(&settings.name, None)),
            hooks: Mutex::new(Arc::new(hooks)),
            registry: Arc::default(),
            is_default: AtomicBool::new(false),
            runtimes: AtomicUsize::new(0),
            joins: Joins::default(),
            timer_parker: Parker::new(),
        })
    }

    /// Takes the lock. A change to the state machine must go through [`run_step`](Self::run_step).
    #[inline]
    pub(super) fn lock(&self) -> Guard<'_> {
        self.locked.lock()
    }

    /// Runs one step of the state machine, and unlocks. The caller passes the effects on to `apply`.
    ///
    /// `events` must run no user code, and drop no job or waker (invariant 4). `unlocked` comes
    /// next, before any user code.
    #[inline]
    pub(super) fn run_step<T>(
        &self,
        mut locked: Guard<'_>,
        (now, credits): (Tick, Credits),
        events: impl FnOnce(&mut Locked) -> T,
        unlocked: impl FnOnce(),
    ) -> (T, Effects) {
        locked.state.begin(now);
        if locked.state.has_lent() {
            self.intake.collect(&mut locked.state, credits);
        }
        let value = events(&mut locked);
        let mut differences = Differences::default();
        self.settle(&mut locked, &mut differences);
        let Locked { state, running, .. } = &mut *locked;
        let mut sleepers = state.effects().unpark.drain(..).map(|worker| running.slot(worker));
        // Most steps wake one at most, and then this allocates nothing.
        let (first, others) = (sleepers.next(), Vec::from_iter(sleepers));
        let effects = state.effects().take();
        drop(locked);
        // Workers are woken before any user code, which could wait for what they are to run.
        first.into_iter().chain(others).for_each(|worker| worker.parker.unpark());
        unlocked();
        differences.export();
        (value, effects)
    }

    fn settle(&self, Locked { state, groups, .. }: &mut Locked, differences: &mut Differences) {
        loop {
            state.settle(|state, id| {
                differences.note(state, id, || Some(&mut groups.get_mut(&id)?.export))
            });
            // Jobs may have taken credits while the step ran, and then it has to settle those too.
            let Some(credits) = state.take_credits_due() else { break };
            self.intake.collect(state, credits);
        }
    }

    /// A step that may change anything.
    pub(super) fn step<T>(&self, events: impl FnOnce(&mut Locked) -> T) -> (T, Effects) {
        let now = self.clock.now();
        self.run_step(self.lock(), (now, Credits::RecallAll), events, || ())
    }

    /// A step that only looks, with every admitted job in the queue. A job that has taken a credit
    /// wakes nobody and starts nothing, so there are no effects.
    pub(super) fn read<T>(&self, look: impl FnOnce(&Locked) -> T) -> T {
        let now = self.clock.now();
        let (value, effects) =
            self.run_step(self.lock(), (now, Credits::Keep), |it| look(it), || ());
        debug_assert!(effects.is_none());
        value
    }
}
