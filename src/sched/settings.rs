//! Changing a group's limits, in steps that stay short however many jobs are queued.

use super::patience::Patience;
use super::{GroupId, Indexes, Payload, ROOT, State};
use crate::model::Limits;

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Does a part of the work that `set_limits` would do at once. Returns whether more is left.
    pub(crate) fn prepare_for(&mut self, id: GroupId, limits: &Limits) -> bool {
        self.groups[id].queue.prepare_for(limits)
    }

    /// Replaces a group's limits, which the caller has validated. The root's are the threads' too.
    /// `finish_step_for_all` ends the step, and `review_keys` follows it.
    ///
    /// Returns indexes that are no longer needed, which may take long to drop.
    pub(crate) fn set_limits(&mut self, id: GroupId, limits: Limits) -> Option<Indexes> {
        let group = &mut self.groups[id];
        self.lanes.guaranteed -= group.guarantee();
        let old = std::mem::replace(&mut group.limits, limits);
        self.lanes.guaranteed += group.guarantee();
        let unused = group.queue.reindex(&limits);
        if limits.auto_shed() != old.auto_shed() {
            group.patience = limits.auto_shed().then(|| Box::new(Patience::new()));
        }
        if id == ROOT {
            self.threads.reconfigure(limits, &mut self.effects);
        }
        self.threads.start_failed = false;
        self.revoke_unkept_promises();
        self.revoke_promises_above_cap(id);
        self.retime(id, &old);
        unused
    }

    /// Applies the limits to some of the group's keys. `end` is `usize::MAX`, and then what the last
    /// call returned.
    pub(crate) fn review_keys(&mut self, id: GroupId, end: usize) -> Option<usize> {
        let next = self.groups[id].review_keys(end, self.now);
        self.finish_step(id);
        next
    }
}
