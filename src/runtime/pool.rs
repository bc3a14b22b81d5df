//! One group of jobs, a pool's own or a lane, as its handles see it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::events::Events;
use super::hooks::{GroupHooks, Hooks, OnRejection};
use super::metrics::Meters;
use super::shared::{Entry, GroupParts, Locked, Machine};
use super::{RejectionHandler, Shared, current};
use crate::base::clock::{Clock, Tick};
use crate::base::contain::{Hook, contain};
use crate::base::sync::{Mutex, Padded};
use crate::model::{
    BuildError, BuildErrorKind, ErrorKind, JobId, JobInfo, LabelTable, Limits, Name, Options,
    Origin, Outcome, StaticSettings,
};
use crate::sched::{GroupId, Phase, ROOT};
use crate::task::{self, Common, Header, Job, Scheduler, Tokens};

/// Users' handles are counted apart from this, so that dropping the last of those can shut it down.
pub(crate) struct Pool {
    pub(crate) common: Common,
    pub(crate) labels: LabelTable,
    pub(super) shared: Arc<Shared>,
    pub(super) group: GroupId,
    pub(super) events: Padded<Events>,
    pub(super) meters: Meters,
    pub(super) tokens: Tokens,
    /// Empty once it has terminated.
    hooks: Mutex<Arc<GroupHooks>>,
    /// Spares the jobs of a pool without any a visit to `hooks`.
    has_job_hooks: bool,
    on_rejection: Hook<OnRejection>,
    /// Its jobs may submit to pools that are draining.
    drains_together: AtomicBool,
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
            let (handler, lane) = parts.take_if(|_| locked.state.phase(ROOT) == Phase::Running)?;
            let group = locked.state.add_lane(limits);
            Some(lane.attach(locked, group, handler))
        });
        self.shared.apply(effects);
        let problem = "the pool is shut down; add lanes before that";
        lane.ok_or_else(|| BuildError::new(BuildErrorKind::ShutDown, &name, problem))
    }

    fn unattached(shared: &Arc<Shared>, plan: Blueprint) -> Self {
        let Blueprint { name, hooks, .. } = plan;
        Self {
            labels: LabelTable::new(plan.max_labels),
            shared: Arc::clone(shared),
            group: ROOT,
            events: Padded(Events::new(&name)),
            meters: Meters::register(&name),
            tokens: Tokens::default(),
            has_job_hooks: hooks.group.job.before.is_some() || hooks.group.job.after.is_some(),
            hooks: Mutex::new(Arc::new(hooks.group)),
            on_rejection: hooks.rejection,
            drains_together: AtomicBool::new(false),
            common: Common {
                name: Arc::new(name),
                clock: shared.clock.clone(),
                is_daemon: shared.settings.daemon,
                contexts: hooks.contexts,
                unawaited_panic: hooks.unawaited_panic,
                join_spin: Padded::default(),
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
        let pool = Arc::new(self);
        let parts = GroupParts {
            pool: Some(Arc::clone(&pool) as _),
            handler,
            export: pool.meters.export(),
        };
        locked.groups.insert(group, parts);
        pool
    }

    #[inline]
    pub(crate) fn of(scheduler: &dyn Scheduler) -> &Self {
        scheduler.as_any().downcast_ref().expect("every scheduler is a pool")
    }

    pub(super) fn owned(scheduler: Arc<dyn Scheduler>) -> Arc<Self> {
        scheduler.into_any().downcast().expect("every scheduler is a pool")
    }

    /// The pool that this thread's job was moved to from this one, if it was.
    pub(crate) fn moved_to(&self) -> Option<Arc<Self>> {
        let pool = Self::owned(task::current_pool(&*task::current::innermost()?.0).into_owned());
        Some(pool).filter(|pool| !std::ptr::eq(&**pool, self))
    }

    /// The same for a pool and its lanes, and for no other.
    pub(crate) fn family_id(&self) -> u64 {
        self.shared.id
    }

    pub(crate) fn is_lane(&self) -> bool {
        self.group != ROOT
    }

    /// Whether this is one of the pool's workers or, for a lane, one that is running the lane's job.
    pub(crate) fn is_current(&self) -> bool {
        let is_own = |pool: Arc<dyn Scheduler>| std::ptr::addr_eq(&*pool, self);
        current::worker_index(self.shared.id).is_some()
            && (!self.is_lane() || task::current::host().is_some_and(is_own))
    }

    /// Whether blocking on this pool could mean waiting for this very thread.
    pub(crate) fn needs_this_thread(&self) -> bool {
        current::serves(self.shared.id)
    }

    #[inline]
    pub(crate) fn clock(&self) -> &Clock {
        &self.shared.clock
    }

    pub(super) fn hooks(&self) -> Arc<GroupHooks> {
        Arc::clone(&self.hooks.lock())
    }

    #[inline]
    pub(super) fn hooks_for_jobs(&self) -> Option<Arc<GroupHooks>> {
        self.has_job_hooks.then(|| self.hooks())
    }

    pub(super) fn take_hooks(&self) -> Arc<GroupHooks> {
        std::mem::take(&mut *self.hooks.lock())
    }

    /// Looks at the group's state. `look` must run no user code (invariant 4).
    pub(crate) fn read<T>(&self, look: impl FnOnce(&Machine, GroupId) -> T) -> T {
        self.shared.read(|locked| look(&locked.state, self.group))
    }

    pub(crate) fn is_shut_down(&self) -> bool {
        self.read(|state, group| state.phase(group) != Phase::Running)
    }

    /// Lets its jobs submit to pools that are draining.
    pub(super) fn allow_submitting_to_draining_pools(&self) {
        self.drains_together.store(true, SeqCst);
    }

    /// Whether the group is draining, and the caller is a job of a pool that drains with it.
    #[inline]
    pub(super) fn is_called_from_inside(&self, state: &Machine) -> bool {
        state.phase(self.group) == Phase::Draining
            && task::current::host()
                .is_some_and(|host| Self::of(&*host).drains_together.load(SeqCst))
    }

    pub(super) fn report_rejection(
        &self,
        id: JobId,
        origin: &Origin,
        reason: ErrorKind,
        now: Tick,
    ) {
        self.events.job_rejected(id, origin, reason, now);
        if let Some(hook) = &self.on_rejection {
            contain(|| hook(&JobInfo { id, origin: origin.clone() }, reason));
        }
    }

    /// The same for a job that had been accepted.
    pub(super) fn report_dropped(&self, Entry { job, record }: &Entry, reason: ErrorKind) {
        let origin = job.header().origin(record.options());
        self.report_rejection(job.header().id, &origin, reason, self.clock().now());
    }
}

impl Hooks {
    /// For a new lane: takes each job hook that it lacks from its pool, and puts the pool's
    /// contexts outside its own. `termination` is left out, since the pool's is to run once.
    pub(crate) fn inherit(&mut self, pool: &Pool) {
        fn fill<F: ?Sized>(own: &mut Hook<F>, of_pool: &Hook<F>) {
            if own.is_none() {
                own.clone_from(of_pool);
            }
        }
        let of_pool = pool.hooks();
        fill(&mut self.group.job.before, &of_pool.job.before);
        fill(&mut self.group.job.after, &of_pool.job.after);
        fill(&mut self.group.slow_job, &of_pool.slow_job);
        fill(&mut self.rejection, &pool.on_rejection);
        fill(&mut self.unawaited_panic, &pool.common.unawaited_panic);
        self.contexts.splice(..0, pool.common.contexts.iter().cloned());
    }
}

/// The pool's own reference lasts until termination, so the lane has ended by now.
impl Drop for Pool {
    fn drop(&mut self) {
        if self.is_lane() {
            let (parts, effects) = self.shared.step(|locked| {
                locked.state.remove_lane(self.group);
                locked.groups.remove(&self.group)
            });
            drop(parts);
            self.shared.apply(effects);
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
        self.shared.decide(|state| state.cancel_waiting(self.group, header.id.number(), None));
    }

    fn resume(&self, header: &Header) {
        self.shared.decide(|state| state.resume(self.group, header.place()));
    }

    fn abandon(&self, header: &Header, aborts: bool) {
        self.caller_left(header, aborts);
    }

    fn judge(&self, header: &Header) {
        self.judge_queued(header);
    }

    fn block_until_done(&self, job: &Arc<dyn Job>) -> bool {
        self.join(job)
    }

    fn run_here(&self, job: &Arc<dyn Job>, options: &Options) {
        self.run_on_caller(job, options);
    }

    fn watch_token(&self, job: &Arc<dyn Job>) {
        self.tokens.add(job);
    }

    fn as_any(&self) -> &dyn Any {
        self
    }

    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync> {
        self
    }
}
