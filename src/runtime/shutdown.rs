//! Carrying out shutdown and termination. What is done to a pool is done to its lanes too.

use std::sync::Arc;

use super::shared::{Effects, Entry, Locked};
use super::submit::options_to_resubmit;
use super::{Pool, Watch, current};
use crate::base::clock::Tick;
use crate::base::contain::contain;
use crate::model::{Cause, JobId, JoinError};
use crate::sched::{GroupId, Phase, STEP_LIMIT, Until, sort_for_service};
use crate::task::PendingJob;

impl Pool {
    /// Itself, and its lanes that have not terminated.
    pub(crate) fn family(self: &Arc<Self>) -> Vec<Arc<Self>> {
        self.family_in(&self.shared.lock())
    }

    fn family_in(self: &Arc<Self>, locked: &Locked) -> Vec<Arc<Self>> {
        let lanes =
            locked.groups.values().skip(1).take(if self.is_lane() { 0 } else { usize::MAX });
        let lanes = lanes.filter_map(|parts| parts.pool.clone()).map(Self::owned);
        [Arc::clone(self)].into_iter().chain(lanes).collect()
    }

    /// Moves its family on to `phase`, in steps that stay short (invariant 13). Each member is given
    /// to `then` until that returns `None`, with the last result or else 0.
    fn advance(
        self: &Arc<Self>,
        phase: Phase,
        mut then: impl FnMut(&mut Locked, &Self, u32) -> Option<u32>,
    ) -> (Vec<Arc<Self>>, Vec<Effects>) {
        let (mut family, mut effects) = (Vec::new(), Vec::new());
        let (mut position, mut from) = (0, 0);
        while family.is_empty() || position < family.len() {
            let ((), more) = self.shared.step(|locked| {
                // In the step that closes the pool, so that no lane is added in between.
                if family.is_empty() {
                    family = self.family_in(locked);
                }
                for pool in family.iter().skip(position).take(STEP_LIMIT / 16) {
                    locked.state.advance(pool.group, phase);
                    let rest = then(locked, pool, from);
                    from = rest.unwrap_or(0);
                    if rest.is_some() {
                        break;
                    }
                    position += 1;
                }
            });
            effects.push(more);
        }
        (family, effects)
    }

    /// Returns its family.
    fn close(self: &Arc<Self>, phase: Phase) -> Vec<Arc<Self>> {
        let (family, effects) = self.advance(phase, |_, _, _| None);
        effects.into_iter().for_each(|effects| self.shared.apply(effects));
        family
    }

    /// Returns its family.
    pub(crate) fn shutdown(self: &Arc<Self>) -> Vec<Arc<Self>> {
        self.close_with_runtime();
        self.close(Phase::ShutDown)
    }

    pub(crate) fn shutdown_now(self: &Arc<Self>) -> Vec<PendingJob> {
        self.close_with_runtime();
        let mut by_group: Vec<(Vec<Entry>, Tick)> = Vec::new();
        // All stop first, or a lane would go on starting jobs while another's queue is emptied.
        let (family, stopping) = self.advance(Phase::Stopped, |_, _, _| None);
        let (_, effects) = self.advance(Phase::Stopped, |Locked { state, .. }, pool, from| {
            if from == 0 {
                by_group.push((Vec::new(), state.limits(pool.group).aging_step));
            }
            state.drain(pool.group, from, &mut by_group.last_mut()?.0)
        });
        // Only now, or a job that heeds its token would free its thread for a queued one.
        family.iter().for_each(|pool| pool.tokens.stop());
        let mut pending = Vec::new();
        for (mut entries, aging_step) in by_group {
            sort_for_service(&mut entries, aging_step, |entry| &entry.record);
            let hand_back = |entry: Entry| {
                PendingJob::new(options_to_resubmit(&entry), entry.job, Cause::ShutDown)
            };
            pending.extend(entries.into_iter().map(hand_back));
        }
        stopping.into_iter().chain(effects).for_each(|effects| self.shared.apply(effects));
        pending
    }

    /// Lets its jobs, and its lanes', submit to pools that are draining.
    pub(crate) fn join_drain(self: &Arc<Self>) {
        self.family().iter().for_each(|pool| pool.allow_submitting_to_draining_pools());
    }

    /// From now on it admits only what the jobs of pools that have joined the drain submit.
    /// Returns its family.
    pub(crate) fn begin_draining(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let family = self.close(Phase::Draining);
        // For a lane that was added since `join_drain`.
        family.iter().for_each(|pool| pool.allow_submitting_to_draining_pools());
        family
    }

    /// If shutdown would find no work to keep or cut short, a number that changes when a job is offered.
    pub(crate) fn idle_mark(&self) -> Option<u64> {
        self.shared.read(|locked| {
            locked.state.has_reached(self.group, Until::Drained).then(|| self.offered_in(locked))
        })
    }

    /// To it and to its lanes.
    pub(crate) fn jobs_offered(&self) -> u64 {
        self.shared.read(|locked| self.offered_in(locked))
    }

    fn offered_in(&self, Locked { state, groups, .. }: &Locked) -> u64 {
        let offered = |id: &GroupId| state.ledger(*id).submitted;
        if self.is_lane() { offered(&self.group) } else { groups.keys().map(offered).sum() }
    }

    pub(super) fn terminate(&self) {
        let hooks = self.take_hooks();
        let thread_hooks =
            (!self.is_lane()).then(|| std::mem::take(&mut *self.shared.hooks.lock()));
        if self.is_lane() {
            self.shared.registry.wait_for_publishers();
        }
        current::serve_during(self.shared.id, || {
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
        if self.needs_this_thread() {
            return Err(JoinError::new(JobId::next(), &self.common.name, Cause::WouldDeadlock));
        }
        let terminated = Watch::block(self, Until::Terminated, deadline);
        if terminated && !self.is_lane() {
            self.shared.registry.join_all();
        }
        Ok(terminated)
    }
}
