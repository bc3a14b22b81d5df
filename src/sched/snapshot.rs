//! Read-only views of a group.

use super::{Entry, GroupId, Payload, Phase, Room, State};
use crate::base::clock::{Tick, duration};
use crate::model::{Ledger, Levels, Limits, Stats};

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    pub(crate) fn limits(&self, id: GroupId) -> &Limits {
        &self.groups[id].limits
    }

    pub(crate) fn phase(&self, id: GroupId) -> Phase {
        self.groups[id].phase
    }

    pub(crate) fn ledger(&self, id: GroupId) -> &Ledger {
        &self.groups[id].ledger
    }

    pub(crate) fn levels(&self, id: GroupId) -> Levels {
        let group = &self.groups[id];
        Levels {
            threads: self.threads.count,
            idle: self.threads.count - self.threads.busy(),
            running: group.running + group.promised + group.inline,
            queued: group.queued(),
            delayed: group.queue.delayed(),
            reserved: group.line.reserved(Room::Any) + group.line.reserved(Room::Queue),
            waiters: group.line.len(),
        }
    }

    /// Everything but the pool's name and the labels' texts, which the caller adds.
    pub(crate) fn stats(&self, id: GroupId, now: Tick) -> Stats {
        let group = &self.groups[id];
        let oldest = group.queue.oldest_since().filter(|_| group.backlog() > 0);
        Stats {
            largest_threads: self.threads.largest.max(self.threads.count),
            oldest_queued_age: oldest.map(|since| duration(now.saturating_sub(since))),
            busy_time: group.ledger.busy_time(group.running + group.inline, now),
            elapsed: duration(now),
            ..Stats::assemble(&group.limits, self.levels(id), self.ledger(id))
        }
    }

    pub(crate) fn unstarted(&self, id: GroupId) -> usize {
        self.groups[id].queue.due() + self.groups[id].queue.delayed()
    }

    /// The jobs that have not started, in the order in which they would.
    pub(crate) fn queue_head(&self, id: GroupId) -> impl Iterator<Item = &Entry<J>> {
        let queue = &self.groups[id].queue;
        queue.service_order().chain(queue.delayed_order()).map(|slot| queue.entry(slot))
    }
}
