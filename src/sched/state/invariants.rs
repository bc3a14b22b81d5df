//! What holds after every step. Debug builds check it for each group that the step has changed.

use super::State;
use crate::sched::entry::{GroupId, Payload, ROOT};

impl<J: Payload, W> State<J, W> {
    pub(super) fn check_invariants(&self, id: GroupId) {
        let (group, workers, levels) = (self.groups.get(id), &self.workers, self.levels(id));
        let unfinished = (levels.running + levels.queued + levels.suspended) as u64;
        let finished: u64 = group.ledger().outcomes.iter().sum();
        assert_eq!(group.ledger().submitted, unfinished + finished, "invariant 8");
        assert_eq!(levels.waiters, group.line().len());

        assert!(workers.busy() <= workers.count(), "each starting job has a thread");
        let is_starting = !workers.starting().is_empty();
        assert!(!(is_starting && self.idle.needs_waking()), "invariant 5");
        if id == ROOT && self.lane_count == 0 {
            assert_eq!(group.capacity().on_workers(), workers.busy());
        }

        if !self.groups.any_is_behind() {
            let could_start = self.spare_slots(id) > 0 && self.has_worker_for(id, false);
            assert!(!(could_start && group.has_job_to_start()), "invariant 12, in the queue");
            let has_room = || group.room(self.supply(id)).for_waiter().is_some();
            assert!(!(group.serves_line() && has_room()), "invariant 12, in the line");
        }
    }
}
