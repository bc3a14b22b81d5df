//! Starting threads ahead of time, failing to start them, and changing the limits.

use std::io;
use std::sync::Arc;

use super::{GroupId, Payload, Phase, ROOT, State, indexes};
use crate::base::clock::Tick;
use crate::base::slab::Slot;
use crate::model::{Cause, Limits};

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Starts one thread if the pool is below its core size.
    pub(crate) fn prestart(&mut self) {
        let below_core = self.threads.count < self.threads.limits.core_threads;
        if below_core && self.groups[ROOT].phase == Phase::Running {
            self.threads.start(&mut self.effects);
            self.finish_step(ROOT);
        }
    }

    /// Rolls back `count` threads that will never serve, and fails the jobs that depended on them.
    /// The caller gets a termination hold.
    ///
    /// `triggering_job` was admitted on the strength of those threads: its group, slot and id.
    pub(crate) fn spawn_failed(
        &mut self,
        count: usize,
        triggering_job: Option<(GroupId, Slot, u64)>,
        error: &Arc<io::Error>,
    ) {
        self.threads.count -= count;
        self.threads.termination_holds += 1;
        self.threads.start_failed = true;
        self.groups[ROOT].ledger.thread_spawn_failures += 1;
        self.revoke_unkept_promises();
        let cause = || Cause::SpawnFailed(Arc::clone(error));
        if self.threads.count == 0 {
            for id in 0..self.groups.len() {
                while let Some(slot) = self.groups[id].queue.best() {
                    self.groups[id].fail(slot, cause(), &mut self.effects);
                }
            }
        } else if let Some((id, slot, job)) = triggering_job {
            // Live workers carry on, but the failure must not stretch the queue past its capacity.
            let group = &mut self.groups[id];
            let overfull = group.queued() > group.limits.queue_capacity;
            if overfull && group.queue.holds(slot, job) && !group.queue.entry(slot).pinned {
                group.fail(slot, cause(), &mut self.effects);
            }
        }
        self.finish_step_for_all();
    }

    /// Replaces a group's limits, which the caller has validated. The root's are the threads' too.
    pub(crate) fn reconfigure(&mut self, id: GroupId, limits: Limits, now: Tick) {
        let group = &mut self.groups[id];
        let old = std::mem::replace(&mut group.limits, limits);
        if indexes::needs(&old) != indexes::needs(&limits) {
            group.queue.reindex(&limits);
        }
        if id == ROOT {
            self.threads.reconfigure(limits, &mut self.effects);
        }
        self.threads.start_failed = false;
        self.revoke_unkept_promises();
        self.retime(id, &old, now);
        self.finish_step_for_all();
    }

    pub(super) fn finish_step_for_all(&mut self) {
        for id in 0..self.groups.len() {
            self.finish_step(id);
            self.note_queued(id);
        }
    }
}
