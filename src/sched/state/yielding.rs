//! When a running job that could give its thread up should do so.

use super::State;
use crate::base::clock::NEVER;
use crate::base::slab::Slot;
use crate::model::{Key, Room};
use crate::sched::entry::{GroupId, Need, Payload, UNKEYED};

/// Jobs that share one piece of work, and so have no reason to make way for each other.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Siblings {
    pub(crate) priority: i32,
    pub(crate) key: Key,
    /// How many of them have yielded, and are in the queue.
    pub(crate) queued: usize,
}

/// What one of them that is running should do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Advice {
    /// Go on, and offer another sibling: a thread is free for it.
    Grow,
    GoOn,
    /// End if the others can do the work. If not, yield, provided that the queue `has_place`.
    Shrink {
        has_place: bool,
    },
    /// Yield, so that the lanes' weights decide.
    TakeTurns,
}

impl<J: Payload, W> State<J, W> {
    pub(crate) fn advise(&self, id: GroupId, siblings: Siblings) -> Advice {
        let group = self.groups.get(id);
        let (room, slots) = (group.own_room(), group.capacity().slots());
        let (key, key_cap) = (group.queue().counts_of(siblings.key), room.cap_of(siblings.key));
        let is_over_a_limit = slots > self.thread_limit(id)
            || self.workers.busy() > self.workers.max()
            || key.running > key_cap;
        let other_lanes_wait = self.lanes.weight_besides(self.groups.member(id)) > 0
            && slots > group.guarantee()
            && self.workers.free_slots() == 0;
        let (job_waits, has_place) = (self.job_waits_for(id, siblings), room.free_places() > 0);
        if is_over_a_limit || job_waits || self.waiter_waits_for(id, siblings) {
            // The job that takes the thread leaves its place in the queue.
            let frees_place = job_waits && !is_over_a_limit && !other_lanes_wait;
            Advice::Shrink { has_place: has_place || frees_place }
        } else if other_lanes_wait && has_place {
            Advice::TakeTurns
        } else if other_lanes_wait {
            Advice::Shrink { has_place: false }
        } else if key.is_below(key_cap) && self.has_spare_thread(id) {
            Advice::Grow
        } else {
            Advice::GoOn
        }
    }

    /// Whether a queued job that does not rank lower could start if they had one thread less.
    fn job_waits_for(&self, id: GroupId, siblings: Siblings) -> bool {
        let (group, queue) = (self.groups.get(id), self.groups.get(id).queue());
        let gap = |slot: Slot| {
            i64::from(siblings.priority) - i64::from(queue.entry(slot).record.options().priority)
        };
        let has_aged_past = |slot: Slot| {
            let (waited, step) = (
                self.now.saturating_sub(queue.entry(slot).record.since()),
                group.limits().aging_step,
            );
            gap(slot) > 0 && step != NEVER && waited / step >= gap(slot).unsigned_abs()
        };
        if queue.counts_of(siblings.key).running >= group.own_room().cap_of(siblings.key) {
            let own =
                queue.keys().slot_of(siblings.key).into_iter().flat_map(|key| queue.jobs_of(key));
            let mut due = own.take(siblings.queued + 1).enumerate();
            if due
                .any(|(at, slot)| has_aged_past(slot) || (at == siblings.queued && gap(slot) <= 0))
            {
                return true;
            }
        }
        let best = || queue.jobs_of(queue.keys().longest_aged().unwrap_or(UNKEYED)).next();
        queue.backlog() > siblings.queued
            && (queue.ahead_of(siblings.priority) > siblings.queued
                || best().is_some_and(has_aged_past))
    }

    /// Whether a waiter in the line lacks only a thread, or its key's turn, that they have.
    fn waiter_waits_for(&self, id: GroupId, siblings: Siblings) -> bool {
        let (group, room) = (self.groups.get(id), self.groups.get(id).own_room());
        let could_start = |need: Need| {
            let is_below_cap = group.queue().counts_of(need.key).is_below(room.cap_of(need.key));
            need.room == Room::Any
                && room.bytes_over_limit(need, true).or(room.futures_lack(need)).is_none()
                && (is_below_cap || need.key == siblings.key)
        };
        group.queue().backlog() <= siblings.queued
            && group.line().has_priority(siblings.priority)
            && group.line().firsts().any(|first| could_start(first.1))
    }
}
