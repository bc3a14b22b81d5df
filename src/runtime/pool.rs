//! One group of jobs, as its handles see it.

use std::any::Any;
use std::sync::Arc;

use super::events::Events;
use super::hooks::{GroupHooks, OnRejection};
use super::shared::{GroupParts, Machine};
use super::{Hooks, RejectionHandler, Shared};
use crate::base::clock::Clock;
use crate::base::contain::Hook;
use crate::base::sync::{Mutex, Padded};
use crate::model::{
    BuildError, LabelTable, Limits, Outcome, PolicyKind, StaticSettings, cpu_count,
};
use crate::sched::{GroupId, ROOT};
use crate::task::{Common, Header, Job, Scheduler};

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
    #[cfg(feature = "metrics")]
    pub(super) meters: Option<Arc<super::metrics::Meters>>,
}

/// With one CPU, a spinner only keeps the thread that it waits for from running.
fn can_spin() -> bool {
    !cfg!(offlane_loom) && cpu_count() > 1
}

impl Pool {
    pub(crate) fn new(
        settings: &StaticSettings,
        mut limits: Limits,
        handler: Option<RejectionHandler>,
        hooks: Hooks,
    ) -> Arc<Self> {
        limits.spin &= can_spin();
        let shared = Shared::new(settings, limits, hooks.threads);
        let pool = Arc::new(Self {
            common: Common {
                name: settings.name.as_str().into(),
                clock: shared.clock.clone(),
                contexts: hooks.contexts,
                unawaited_panic: hooks.unawaited_panic,
                ..Common::default()
            },
            labels: LabelTable::new(settings.max_labels),
            shared,
            group: ROOT,
            events: Padded(Events::new(&settings.name)),
            has_job_hooks: hooks.group.job.before.is_some() || hooks.group.job.after.is_some(),
            hooks: Mutex::new(Arc::new(hooks.group)),
            on_rejection: hooks.rejection,
            #[cfg(feature = "metrics")]
            meters: super::metrics::Meters::register(&settings.name),
        });
        let parts = GroupParts {
            pool: Some(Arc::clone(&pool)),
            handler,
            #[cfg(feature = "metrics")]
            export: super::metrics::Export::to(pool.meters.clone()),
        };
        pool.events.configured(None, &limits);
        pool.shared.step(|locked| locked.groups.push(parts));
        pool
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
        look(&self.shared.locked.lock().state, self.group)
    }

    /// Replaces the limits with what `change` makes of them, and the handler if one is given or
    /// none is needed any more. `change` runs under the lock.
    pub(crate) fn reconfigure(
        &self,
        change: impl FnOnce(Limits) -> Limits,
        mut handler: Option<RejectionHandler>,
    ) -> Result<(), BuildError> {
        let (now, can_spin) = (self.clock().now(), can_spin());
        let (change, effects) = self.shared.step(|locked| {
            let old = *locked.state.limits(self.group);
            let mut new = change(old);
            new.spin &= can_spin;
            new.validate(&self.common.name)?;
            if handler.is_some() || new.policy != PolicyKind::Custom {
                std::mem::swap(&mut locked.groups[self.group].handler, &mut handler);
            }
            locked.state.reconfigure(self.group, new, now);
            Ok((old, new))
        });
        let (old, new) = change?;
        self.shared.apply(effects);
        self.events.configured(Some(&old), &new);
        Ok(())
    }
}

impl Scheduler for Pool {
    fn common(&self) -> &Common {
        &self.common
    }

    fn cancel(&self, header: &Header, outcome: Outcome) -> bool {
        self.shared.decide(|state| state.cancel(self.group, header.place(), outcome))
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
    use super::*;
    use crate::api::{Builder, ThreadPoolExecutor};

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
