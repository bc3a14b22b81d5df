//! Sharing the pool's `max_threads` slots out among its groups.
//!
//! A group has a slot for each job that is running, for each that is promised a worker, and for
//! each permit that does not fit in its queue. Which job keeps a promise is decided only when the
//! worker comes, so that it takes the best job and not the one that it was woken for.

use super::{GroupId, Payload, State};

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Takes back the slots that group `id` no longer needs, and hands out all that are free.
    #[inline]
    pub(super) fn dispatch(&mut self, id: GroupId) {
        let group = &self.groups[id];
        let changes = self.threads.free_slots() | group.held | group.line.len();
        if changes > 0 || group.promised > group.queue.due() {
            self.move_slots(id);
        }
    }

    fn move_slots(&mut self, id: GroupId) {
        while self.groups[id].promised > self.groups[id].queue.due() {
            self.revoke_promise(id);
        }
        if self.groups[id].held > 0 {
            self.review_held_slots(id);
        }
        while self.threads.free_slots() > 0 && (0..self.groups.len()).any(|id| self.grant(id)) {}
        while self.serve_waiter(id) {}
    }

    /// How many more slots the group could have now.
    #[inline]
    pub(super) fn spare_slots(&self, id: GroupId) -> usize {
        let group = &self.groups[id];
        group.limits.max_threads.saturating_sub(group.slots()).min(self.threads.free_slots())
    }

    /// Gives the group one more slot, if it may have one and has a use for it.
    #[inline]
    fn grant(&mut self, id: GroupId) -> bool {
        self.spare_slots(id) > 0 && (self.take_slot(id) || self.serve_waiter(id))
    }

    /// Puts a spare slot to use, for a job if there is a worker for it, or else for a permit.
    #[inline]
    pub(super) fn take_slot(&mut self, id: GroupId) -> bool {
        let group = &mut self.groups[id];
        if group.backlog() > 0 && self.threads.provide(group.overflows(), &mut self.effects) {
            group.promised += 1;
            self.threads.promises.push_back(id);
        } else if group.excess_permits() > group.held {
            group.held += 1;
            self.threads.held += 1;
        } else {
            return false;
        }
        true
    }

    /// A permit's slot never keeps a job of its own group from starting.
    #[cold]
    pub(super) fn review_held_slots(&mut self, id: GroupId) {
        let held = std::mem::take(&mut self.groups[id].held);
        self.threads.held -= held;
        for _ in 0..held.min(self.spare_slots(id)) {
            self.take_slot(id);
        }
    }

    pub(super) fn revoke_promise(&mut self, id: GroupId) {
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
        }
    }
}
