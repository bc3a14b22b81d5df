//! The running pool: the lock around the state machine, and the threads that act on its decisions.

pub(crate) mod current;
mod desk;
mod inspect;
mod join;
mod launch;
mod parker;
mod permit;
mod registry;
mod reject;
mod shutdown;
mod stall;
pub(crate) mod state;
mod submit;
mod timer;
mod watch;
mod worker;
mod worker_local;

#[cfg(all(test, offlane_loom))]
mod loom_tests;

pub use launch::WorkerThread;
pub use permit::{Permit, Reserve};
pub use worker_local::WorkerLocal;

pub(crate) use parker::Parker;
pub(crate) use watch::Watch;

use std::sync::Arc;
use std::task::Waker;

use crate::clock::Clock;
use crate::config::{BuildError, Fixed, Limits, RejectionHandler, cpu_count};
use crate::contain::contain;
use crate::job::{JobId, JoinSpin, Queued};
use crate::observe::{CallerHooks, Events, LabelTable, WorkerHooks};
#[cfg(feature = "metrics")]
use crate::observe::{Meters, Reading};

use crate::sync::{Mutex, Padded};
use desk::DeskRef;
use registry::Registry;
use state::{State, TimerOrder};

type Machine = State<Queued, DeskRef, Waker>;
type Effects = state::Effects<Queued, DeskRef, Waker>;

#[repr(C)] // The state's busiest fields share a cache line with the lock.
struct Locked {
    state: Machine,
    /// Changes together with the policy in `state`.
    handler: Option<RejectionHandler>,
    #[cfg(feature = "metrics")]
    exported: Reading,
}

/// What workers, jobs and handles share. Users' handles are counted apart, so that dropping the
/// last of those can shut the pool down.
pub(crate) struct Shared {
    locked: Padded<Mutex<Locked>>,
    /// Unique in the process.
    id: u64,
    pub(crate) name: Arc<str>,
    pub(crate) fixed: Fixed,
    pub(crate) clock: Clock,
    pub(crate) caller_hooks: CallerHooks,
    pub(crate) labels: LabelTable,
    pub(crate) events: Padded<Events>,
    pub(crate) join_spin: Padded<JoinSpin>,
    #[cfg(feature = "metrics")]
    meters: Option<Meters>,
    worker_hooks: Mutex<Arc<WorkerHooks>>,
    registry: Registry,
    timer_parker: Parker,

    /// With one CPU, a spinner only keeps the thread that it waits for from running.
    can_spin: bool,
}

impl Shared {
    pub(crate) fn new(
        fixed: Fixed,
        mut limits: Limits,
        handler: Option<RejectionHandler>,
        worker_hooks: WorkerHooks,
        caller_hooks: CallerHooks,
    ) -> Arc<Self> {
        let can_spin = !cfg!(offlane_loom) && cpu_count() > 1;
        limits.spin &= can_spin;
        let shared = Arc::new(Self {
            locked: Padded(Mutex::new(Locked {
                state: State::new(limits),
                handler,
                #[cfg(feature = "metrics")]
                exported: Reading::default(),
            })),
            id: JobId::next().number(),
            name: fixed.name.as_str().into(),
            clock: Clock::new(),
            caller_hooks,
            labels: LabelTable::new(fixed.max_labels),
            events: Padded(Events::new(&fixed.name)),
            join_spin: Padded::default(),
            #[cfg(feature = "metrics")]
            meters: contain(|| Meters::register(&fixed.name)),
            worker_hooks: Mutex::new(Arc::new(worker_hooks)),
            registry: Registry::default(),
            timer_parker: Parker::new(),

            can_spin,
            fixed,
        });
        shared.events.configured(None, &limits);
        #[cfg(feature = "metrics")]
        shared.decide(|_, _| ());
        shared
    }

    /// Empty once the pool has terminated.
    pub(crate) fn worker_hooks(&self) -> Arc<WorkerHooks> {
        Arc::clone(&self.worker_hooks.lock())
    }

    /// Looks at the state. `look` must run no user code and drop no job or waker (invariant 4).
    pub(crate) fn read<T>(&self, look: impl FnOnce(&Machine) -> T) -> T {
        look(&self.locked.lock().state)
    }

    /// Takes one step under the lock, which `step` must treat as in [`read`](Self::read), and
    /// wakes the workers that it calls for. The caller passes `effects` on to [`apply`](Self::apply).
    #[inline]
    fn step<T>(
        &self,
        effects: &mut Effects,
        step: impl FnOnce(&mut Locked, &mut Effects) -> T,
    ) -> T {
        let mut locked = self.locked.lock();
        let value = step(&mut locked, effects);
        #[cfg(feature = "metrics")]
        let difference = {
            let state = &locked.state;
            let limits = (state.phase() < state::Phase::Tidying).then(|| state.limits());
            let reading = Reading::of(state.levels(), limits, state.ledger());
            locked.exported.advance_to(reading)
        };
        drop(locked);
        // Before any user code, which could wait for what these workers are to run.
        if let Some(worker) = effects.unpark.take() {
            worker.parker.unpark();
        }
        if !effects.unpark_more.is_empty() {
            std::mem::take(&mut effects.unpark_more)
                .iter()
                .for_each(|worker| worker.parker.unpark());
        }
        #[cfg(feature = "metrics")]
        if let Some(meters) = &self.meters {
            meters.add(&difference);
        }
        value
    }

    /// A [`step`](Self::step), and all that follows from it.
    fn decide<T>(self: &Arc<Self>, step: impl FnOnce(&mut Machine, &mut Effects) -> T) -> T {
        let mut effects = Effects::new();
        let value = self.step(&mut effects, |locked, effects| step(&mut locked.state, effects));
        self.apply(effects);
        value
    }

    #[inline]
    fn apply(self: &Arc<Self>, effects: Effects) {
        if effects.has_more() {
            self.apply_rest(effects);
        } else {
            // It owns no memory, and its destructor would check each of its lists again.
            std::mem::forget(effects);
        }
    }

    #[inline(never)]
    fn apply_rest(self: &Arc<Self>, effects: Effects) {
        match effects.timer {
            Some(TimerOrder::Start) => self.start_timer(),
            Some(TimerOrder::Wake) => self.timer_parker.unpark(),
            None => {}
        }
        if effects.spawn > 0 {
            self.start_workers(effects.spawn);
        }
        for waker in effects.wake {
            contain(|| waker.wake());
        }
        self.settle_removed(effects.removed);
        if effects.terminate {
            self.terminate();
        }
    }

    /// Replaces the limits with what `change` makes of them, and the handler if one is given or
    /// none is needed any more. `change` runs under the lock.
    pub(crate) fn reconfigure(
        self: &Arc<Self>,
        change: impl FnOnce(Limits) -> Limits,
        mut handler: Option<RejectionHandler>,
    ) -> Result<(), BuildError> {
        let now = self.clock.now();
        let mut effects = Effects::new();
        let (old, new) = self.step(&mut effects, |locked, effects| {
            let old = *locked.state.limits();
            let mut new = change(old);
            new.spin &= self.can_spin;
            new.validate(&self.name)?;
            if handler.is_some() || new.policy != crate::config::PolicyKind::Custom {
                std::mem::swap(&mut locked.handler, &mut handler);
            }
            locked.state.reconfigure(new, now, effects);
            Ok((old, new))
        })?;
        self.apply(effects);
        self.events.configured(Some(&old), &new);
        Ok(())
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use super::*;
    use crate::{Builder, ThreadPoolExecutor};

    #[test]
    fn the_spin_setting_reaches_the_state_machine_unless_there_is_one_cpu() {
        let spins = |pool: &ThreadPoolExecutor| pool.shared().read(|state| state.limits().spin);
        assert_eq!(spins(&Builder::single().build().unwrap()), cpu_count() > 1);
        let pool = Builder::single().spin(false).build().unwrap();
        assert!(!spins(&pool));
        for enabled in [true, false] {
            pool.reconfigure(|change| change.spin(enabled)).unwrap();
            assert_eq!(spins(&pool), enabled && cpu_count() > 1);
        }
    }
}
