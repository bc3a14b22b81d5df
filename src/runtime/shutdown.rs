//! Carrying out shutdown and termination.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::shared::{Locked, Machine};
use super::{PendingJob, Pool, Queued, Watch, current};
use crate::base::clock::{NEVER, Tick};
use crate::base::contain::contain;
use crate::model::{Cause, JobId, JoinError, Options, Start};
use crate::sched::{Entry, Expiry, Phase, Standing, Until};
use crate::task;

impl Pool {
    pub(crate) fn shutdown(&self) {
        self.close_with_runtime();
        let now = self.clock().now();
        self.shared.decide(|state| state.shutdown(self.group, now));
    }

    pub(crate) fn shutdown_now(&self) -> Vec<PendingJob> {
        self.close_with_runtime();
        let ((unstarted, family), effects) = self.shared.step(|locked| {
            (locked.state.shutdown_now(self.group), Vec::from_iter(self.family(locked).cloned()))
        });
        family.iter().for_each(|pool| pool.common.tokens.stop());
        let pending = unstarted.into_iter().map(|entry| self.hand_back(entry)).collect();
        self.shared.apply(effects);
        pending
    }

    /// Itself and its lanes, until each terminates.
    fn family<'a>(&self, locked: &'a Locked) -> impl Iterator<Item = &'a Arc<Self>> + use<'a> {
        locked.groups[locked.state.family(self.group)]
            .iter()
            .filter_map(|parts| parts.pool.as_ref())
    }

    fn hand_back(&self, entry: Entry<Queued>) -> PendingJob {
        let max_wait = match (entry.expiry, entry.deadline) {
            (Expiry::PoolWait | Expiry::Deadline, _) => None,
            // It can never end the wait, but still replaces the next pool's limit.
            (Expiry::DeadlineBeforeOwnWait, _) | (Expiry::OwnWait, NEVER) => Some(NEVER),
            (Expiry::OwnWait, deadline) => Some(deadline.saturating_sub(entry.since)),
        };
        let options = Options {
            origin: entry.job.header().origin.clone(),
            priority: entry.priority,
            start: Start::at_tick(entry.since, self.clock()),
            max_wait,
            deadline: task::deadline_of(&*entry.job),
            key: entry.key,
            bytes: entry.bytes,
            holds_runtime: !entry.job.header().has(task::NO_HOLD),
            forced: entry.standing == Standing::Forced,
            ..Options::new()
        };
        PendingJob::new(entry.job, options, Cause::ShutDown)
    }

    /// Lets its jobs, and its lanes', submit to pools that are draining.
    pub(crate) fn join_drain(&self) {
        let locked = self.shared.locked.lock();
        self.family(&locked).for_each(|pool| pool.drains_together.store(true, SeqCst));
    }

    /// From now on it admits only what the jobs of pools that have joined the drain submit.
    pub(crate) fn begin_draining(&self) {
        self.shared.decide(|state| state.begin_draining(self.group));
        // For a lane that was added in between.
        self.join_drain();
    }

    #[inline]
    pub(super) fn is_called_from_inside(&self, state: &Machine) -> bool {
        let host = || task::current::innermost()?.1;
        state.phase(self.group) == Phase::Draining
            && host().is_some_and(|host| Self::of(&*host).drains_together.load(SeqCst))
    }

    pub(super) fn admits_caller(&self) -> bool {
        self.read(|state, id| {
            state.phase(id) == Phase::Running || self.is_called_from_inside(state)
        })
    }

    /// If shutdown would find no work to keep or cut short, a number that changes when a job is offered.
    pub(crate) fn idle_mark(&self) -> Option<u64> {
        self.read(|state, id| {
            let offered = || state.family(id).map(|id| state.ledger(id).submitted).sum();
            state.has_reached(id, Until::Drained).then(offered)
        })
    }

    /// The jobs that have a thread, by group, each with a number that is unique in the process.
    pub(crate) fn running_by_group(&self) -> Vec<((u64, usize), usize)> {
        self.read(|state, id| {
            state.family(id).map(|id| ((self.shared.id, id), state.levels(id).running)).collect()
        })
    }

    pub(super) fn terminate(&self) {
        let hooks = std::mem::take(&mut *self.hooks.lock());
        let thread_hooks =
            (!self.is_lane()).then(|| std::mem::take(&mut *self.shared.hooks.lock()));
        if self.is_lane() {
            self.shared.registry.wait_for_publishers();
        }
        current::serve_during(&self.shared, || {
            if let Some(hook) = &hooks.termination {
                contain(&***hook);
            }
            drop((hooks, thread_hooks));
            self.events.terminated();
        });
        self.shared.decide(|state| state.finish_terminating(self.group));
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.read(|state, group| state.has_reached(group, Until::Terminated))
    }

    /// Joins the threads if the pool terminates by `deadline`.
    pub(crate) fn block_until_terminated(
        self: &Arc<Self>,
        deadline: Tick,
    ) -> Result<bool, JoinError> {
        if current::serves(self) {
            return Err(JoinError::new(JobId::next(), &self.common.name, Cause::WouldDeadlock));
        }
        let terminated = Watch::block(self, Until::Terminated, deadline);
        if terminated && !self.is_lane() {
            self.shared.registry.join_all();
        }
        Ok(terminated)
    }
}
