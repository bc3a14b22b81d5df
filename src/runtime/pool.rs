//! One group of jobs, a pool's own or a lane, as its handles see it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::events::Events;
use super::hooks::{GroupHooks, OnRejection};
use super::shared::{GroupParts, Locked, Machine};
use super::{Hooks, RejectionHandler, Shared, current};
use crate::base::clock::Clock;
use crate::base::contain::Hook;
use crate::base::sync::{Mutex, Padded};
use crate::model::{BuildError, BuildErrorKind, LabelTable, Limits, Name, Outcome, StaticSettings};
use crate::sched::{GroupId, Phase, ROOT};
use crate::task::{self, Common, Header, Job, Scheduler};

/// Users' handles are counted apart from this, so that dropping the last of those can shut it down.
pub(crate) struct Pool {
    pub(crate) common: Common,
    pub(crate) labels: LabelTable,
    pub(super) shared: Arc<Shared>,
    pub(super) group: GroupId,
    pub(super) events: Padded<Events>,
    /// Empty once it has terminated.
    pub(super) hooks: Mutex<Arc<GroupHooks>>,
    /// Spares the jobs of a pool without any a visit to `hooks`.
    pub(super) has_job_hooks: bool,
    pub(super) on_rejection: Hook<OnRejection>,
    /// Spares the dropped handles of a pool without `auto_shed` a visit to the lock.
    pub(super) auto_shed: AtomicBool,
    /// Its jobs may submit to pools that are draining.
    pub(super) drains_together: AtomicBool,
    #[cfg(feature = "metrics")]
    pub(super) meters: Option<Arc<super::metrics::Meters>>,
}

/// All that a builder has gathered, but for what belongs to the threads.
pub(crate) struct Blueprint {
    pub(crate) name: Name,
    pub(crate) max_labels: usize,
    pub(crate) limits: Limits,
    pub(crate) handler: Option<RejectionHandler>,
    pub(crate) hooks: Hooks,
}

impl Pool {
    pub(crate) fn new(settings: &StaticSettings, mut plan: Blueprint) -> Arc<Self> {
        let shared = Shared::new(settings, plan.limits, std::mem::take(&mut plan.hooks.threads));
        let handler = plan.handler.take();
        let pool = Self::unattached(&shared, plan);
        shared.step(|locked| pool.attach(locked, ROOT, handler)).0
    }

    /// Adds a lane to this pool.
    pub(crate) fn new_lane(&self, mut plan: Blueprint) -> Result<Arc<Self>, BuildError> {
        let (limits, name) = (plan.limits, plan.name.clone());
        // Taken only on success, so that a refused lane's hooks are dropped outside the lock.
        let mut parts = Some((plan.handler.take(), Self::unattached(&self.shared, plan)));
        let (lane, effects) = self.shared.step(|locked| {
            if locked.state.phase(ROOT) != Phase::Running {
                let problem = "the pool is shut down; add lanes before that";
                return Err(BuildError::new(BuildErrorKind::ShutDown, &name, problem));
            }
            let (handler, lane) = parts.take().expect("only this takes the parts");
            let group = locked.state.add_lane(limits);
            Ok(lane.attach(locked, group, handler))
        });
        self.shared.apply(effects);
        lane
    }

    fn unattached(shared: &Arc<Shared>, plan: Blueprint) -> Self {
        let Blueprint { name, hooks, .. } = plan;
        Self {
            labels: LabelTable::new(plan.max_labels),
            shared: Arc::clone(shared),
            group: ROOT,
            events: Padded(Events::new(&name)),
            has_job_hooks: hooks.group.job.before.is_some() || hooks.group.job.after.is_some(),
            hooks: Mutex::new(Arc::new(hooks.group)),
            on_rejection: hooks.rejection,
            auto_shed: AtomicBool::new(plan.limits.auto_shed()),
            drains_together: AtomicBool::new(false),
            #[cfg(feature = "metrics")]
            meters: super::metrics::Meters::register(&name),
            common: Common {
                name: Arc::new(name),
                clock: shared.clock.clone(),
                contexts: hooks.contexts,
                unawaited_panic: hooks.unawaited_panic,
                ..Common::default()
            },
        }
    }

    fn attach(
        mut self,
        locked: &mut Locked,
        group: GroupId,
        handler: Option<RejectionHandler>,
    ) -> Arc<Self> {
        self.group = group;
        #[cfg(feature = "metrics")]
        locked.state.time_patience(group);
        let pool = Arc::new(self);
        locked.groups.resize_with(locked.groups.len().max(group + 1), GroupParts::default);
        locked.groups[group] = GroupParts {
            pool: Some(Arc::clone(&pool)),
            handler,
            #[cfg(feature = "metrics")]
            export: super::metrics::Export::to(pool.meters.clone()),
        };
        pool
    }

    pub(crate) fn is_lane(&self) -> bool {
        self.group != ROOT
    }

    /// Whether this is one of the pool's workers or, for a lane, one that is running the lane's job.
    pub(crate) fn is_current(&self) -> bool {
        let is_own = |pool: Arc<dyn Scheduler>| std::ptr::addr_eq(&*pool, self);
        current::worker_index(&self.shared).is_some()
            && (!self.is_lane()
                || task::current::innermost().and_then(|it| it.1).is_some_and(is_own))
    }

    #[inline]
    pub(super) fn of(scheduler: &dyn Scheduler) -> &Self {
        scheduler.as_any().downcast_ref().expect("every scheduler is a pool")
    }

    #[inline]
    pub(crate) fn clock(&self) -> &Clock {
        &self.shared.clock
    }

    pub(super) fn hooks(&self) -> Arc<GroupHooks> {
        Arc::clone(&self.hooks.lock())
    }

    /// Looks at the group's state. `look` must run no user code (invariant 4).
    pub(crate) fn read<T>(&self, look: impl FnOnce(&Machine, GroupId) -> T) -> T {
        look(&self.shared.lock_to_read().state, self.group)
    }
}

/// The pool's own reference lasts until termination, so the lane has ended by now.
impl Drop for Pool {
    fn drop(&mut self) {
        if self.is_lane() {
            let mut locked = self.shared.locked.lock();
            locked.state.remove_lane(self.group);
            let parts = std::mem::take(&mut locked.groups[self.group]);
            drop(locked);
            drop(parts);
        }
    }
}

impl Scheduler for Pool {
    fn common(&self) -> &Common {
        &self.common
    }

    fn cancel(&self, header: &Header, outcome: Outcome) -> bool {
        self.shared.decide(|state| state.cancel(self.group, header.place(), outcome))
    }

    fn retract(&self, header: &Header) {
        self.shared.decide(|state| state.retract(self.group, header.id.number()));
    }

    fn abandon(&self, header: &Header, aborts: bool) {
        if self.auto_shed.load(Relaxed) {
            let ((), effects) = self.shared.step(|locked| {
                if aborts {
                    locked.state.note_kept_job_left(self.group, header.place());
                }
                let running_since = locked.running.due_of(header.id);
                locked.state.abandon(self.group, header.place(), running_since);
            });
            self.shared.apply(effects);
        }
    }

    fn block_until_done(&self, job: &dyn Job) -> bool {
        self.join(job)
    }

    fn report_panic(&self, job: &Header, message: Option<&str>) {
        self.events.job_panicked(job.id, &job.origin, message, self.clock().now());
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use crate::api::{Builder, ThreadPoolExecutor};
    use crate::model::cpu_count;

    #[test]
    fn the_spin_setting_reaches_the_state_machine_unless_there_is_one_cpu() {
        let spins = |pool: &ThreadPoolExecutor| pool.pool().read(|state, id| state.limits(id).spin);
        assert_eq!(spins(&Builder::single().build().unwrap()), cpu_count() > 1);
        let pool = Builder::single().spin(false).build().unwrap();
        assert!(!spins(&pool));
        for enabled in [true, false] {
            pool.reconfigure(|change| change.spin(enabled)).unwrap();
            assert_eq!(spins(&pool), enabled && cpu_count() > 1);
        }
    }
}
