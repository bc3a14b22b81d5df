//! Starting threads ahead of time, and failing to start them.

use std::io;
use std::sync::Arc;

use super::{Entry, GroupId, Payload, Phase, ROOT, Room, Standing, State};
use crate::base::slab::Slot;
use crate::model::Cause;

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
            for group in &mut self.groups {
                while let Some(slot) = group.queue.any_due() {
                    group.fail(slot, cause(), self.now, &mut self.effects);
                }
                // Each would move up, try for a thread and fail, one inside the other.
                for ticket in group.line.jobs(Room::Any) {
                    group.dismiss(ticket, cause(), self.now, &mut self.effects);
                }
            }
        } else if let Some((id, slot, job)) = triggering_job {
            // Live workers carry on, but the failure must not stretch the queue past its capacity.
            let group = &mut self.groups[id];
            let overfull = group.queued() > group.limits.queue_capacity;
            let must_go =
                |it: &Entry<J>| it.standing == Standing::Offer || (overfull && !it.is_pinned());
            if group.queue.holds(slot, job) && must_go(group.queue.entry(slot)) {
                group.fail(slot, cause(), self.now, &mut self.effects);
            }
        }
        self.finish_step_for_all();
    }
}
