//! Sharing the pool's `max_threads` slots out among its groups.
//!
//! A group has a slot for each job that is running, for each that is promised a worker, and for
//! each permit that does not fit in its queue. Without keys, which job keeps a promise is decided
//! only when the worker comes, so that it takes the best job and not the one that it was woken for.

use std::ops::Bound;

use super::{GroupId, Payload, ROOT, State};

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Takes back the slots that group `id` no longer needs, and hands out all that are free.
    #[inline]
    pub(super) fn dispatch(&mut self, id: GroupId) {
        let group = &self.groups[id];
        let changes = self.threads.free_slots() | group.held | group.line.len() | self.lanes.count;
        if changes > 0 || group.promised > group.startable() || group.keys.are_in_use() {
            self.move_slots(id);
        }
    }

    fn move_slots(&mut self, id: GroupId) {
        // First, since choosing may find that a key is above a cap that has just been lowered.
        self.groups[id].choose_for_promises(self.now);
        while self.groups[id].promised > self.groups[id].startable() {
            self.revoke_promise(id);
        }
        if self.groups[id].held > 0 {
            self.review_held_slots(id);
        }
        if self.lanes.count == 0 {
            return self.fill(id);
        }
        self.share_among_lanes(id);
    }

    /// A lane has ended. Nobody falls idle by getting slots, so this needs no `finish_step`.
    pub(super) fn share_freed_guarantee(&mut self) {
        (0..self.groups.len()).for_each(|id| self.review_lane(id));
        self.share_among_lanes(ROOT);
        self.threads.wake_for_promises(&mut self.effects);
    }

    /// Gives the group all the slots that it may have and has a use for, and serves its line.
    #[inline]
    fn fill(&mut self, id: GroupId) {
        while self.grant(id) {}
        while self.serve_waiter(id) {}
    }

    fn fill_lane(&mut self, id: GroupId) {
        self.fill(id);
        self.review_lane(id);
    }

    fn share_among_lanes(&mut self, changed: GroupId) {
        let had_failed = self.threads.start_failed;
        self.review_lane(changed);
        if self.threads.busy() < self.threads.count && !self.lanes.behind_permits.is_empty() {
            for id in self.lanes.behind_permits.clone() {
                self.review_held_slots(id);
                self.review_lane(id);
            }
        }
        // Their queues have gained places. Serving their lines at once would take slots out of turn.
        let mut with_waiters = Vec::new();
        while self.threads.free_slots() > 0 {
            let Some(id) = self.next_lane().filter(|&id| self.spare_slots(id) > 0) else { break };
            if self.grant(id) {
                self.review_lane(id);
                with_waiters
                    .extend((id != changed && self.groups[id].line.len() > 0).then_some(id));
            } else if self.groups[id].backlog() > 0 {
                // No worker is free, and the pool does not grow for it.
                break;
            } else {
                // Its waiters lack something else, such as bytes.
                self.note_demand(id, false);
            }
        }
        with_waiters.into_iter().for_each(|id| self.fill_lane(id));
        if self.groups[changed].line.len() + self.threads.free_slots() > 0 {
            self.fill_lane(changed);
        }
        if self.threads.free_slots() > 0 {
            self.serve_overflowing();
        }
        if had_failed && !self.threads.start_failed {
            // A waiting job has moved up, so the pool tries for threads again, for every lane.
            self.share_among_lanes(changed);
        }
    }

    /// Offers the slots that are left to the lanes with full queues, whoever's turn it is: the pool
    /// grows for those, and a permit needs no thread.
    fn serve_overflowing(&mut self) {
        let mut from = Bound::Unbounded;
        while let Some(&(rank, id)) = self.lanes.overflowing.range((from, Bound::Unbounded)).next()
        {
            if self.spare_slots(id) == 0 {
                break;
            }
            self.fill_lane(id);
            if self.spare_slots(id) > 0 && self.groups[id].backlog() == 0 {
                self.note_demand(id, false);
            }
            from = Bound::Excluded((rank, id));
        }
    }

    /// How many more slots the group could have now.
    #[inline]
    pub(super) fn spare_slots(&self, id: GroupId) -> usize {
        let free = self.threads.free_slots();
        let open = if self.lanes.guaranteed == 0 { free } else { self.unguaranteed(id, free) };
        self.groups[id].slots_below_cap().min(open)
    }

    /// Gives the group one more slot, if it may have one and has a use for it.
    #[inline]
    fn grant(&mut self, id: GroupId) -> bool {
        self.spare_slots(id) > 0 && (self.take_slot(id) || self.serve_waiter(id))
    }

    /// Puts a spare slot to use, for a job if there is a worker for it, or else for a permit.
    #[inline]
    pub(super) fn take_slot(&mut self, id: GroupId) -> bool {
        if self.promise(id, false) {
            return true;
        }
        let group = &mut self.groups[id];
        let holds = group.excess_permits() > group.held;
        group.held += usize::from(holds);
        self.threads.held += usize::from(holds);
        holds
    }

    /// Promises a worker to one more job, if there is such a job and a worker can be had.
    /// If it is `urgent`, the pool grows for it whatever the growth order.
    #[inline]
    pub(super) fn promise(&mut self, id: GroupId, urgent: bool) -> bool {
        let group = &mut self.groups[id];
        let is_urgent = || urgent || group.overflows() || group.unused_guarantee() > 0;
        let promised = group.backlog() > 0 && self.threads.provide(is_urgent, &mut self.effects);
        if promised {
            group.promised += 1;
            self.threads.promises.push_back(id);
            group.choose_for_promises(self.now);
        }
        promised
    }

    /// A permit's slot never keeps a job of its own group from starting.
    #[cold]
    fn review_held_slots(&mut self, id: GroupId) {
        let held = std::mem::take(&mut self.groups[id].held);
        self.threads.held -= held;
        // The guarantees of other lanes do not take back what a permit already has.
        let room = self.groups[id].slots_below_cap().min(self.threads.free_slots());
        for _ in 0..held.min(room) {
            self.take_slot(id);
        }
    }

    fn revoke_promise(&mut self, id: GroupId) {
        let last = self.threads.promises.iter().rposition(|&promised| promised == id);
        self.threads.promises.remove(last.expect("each promise of a group is listed"));
        self.groups[id].promised -= 1;
    }

    /// After the pool has lost threads or slots, revokes the promises that it cannot keep.
    pub(super) fn revoke_unkept_promises(&mut self) {
        let workers = self.threads.count.min(self.threads.limits.max_threads);
        while let Some(&id) = self.threads.promises.back().filter(|_| self.threads.busy() > workers)
        {
            self.revoke_promise(id);
            self.groups[id].choose_for_promises(self.now);
        }
    }

    /// After a group's cap was lowered, revokes the promises that are above it.
    pub(super) fn revoke_promises_above_cap(&mut self, id: GroupId) {
        let group = &self.groups[id];
        let allowed = group.limits.max_threads.saturating_sub(group.running + group.guests);
        for _ in allowed..group.promised {
            self.revoke_promise(id);
        }
        self.groups[id].choose_for_promises(self.now);
    }
}
