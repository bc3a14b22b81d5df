//! Read-only views of the state.

use super::{Entry, Payload, Room, State};
use crate::clock::{Tick, duration};
use crate::observe::{Ledger, Levels, Stats};

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    #[inline]
    pub(crate) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    #[inline]
    pub(crate) fn levels(&self) -> Levels {
        let busy_threads = self.running + self.promised();
        Levels {
            threads: self.threads,
            idle: self.threads - busy_threads,
            running: busy_threads + self.inline,
            queued: self.queued(),
            delayed: self.queue.delayed(),
            reserved: self.waiting.reserved(Room::Any) + self.waiting.reserved(Room::Queue),
            waiters: self.waiting.waiters(),
        }
    }

    /// Everything but the pool's name and the labels' texts, which the caller adds.
    pub(crate) fn stats(&self, now: Tick) -> Stats {
        let oldest = self.queue.oldest_since().filter(|_| self.backlog() > 0);
        Stats {
            largest_threads: self.largest.max(self.threads),
            oldest_queued_age: oldest.map(|since| duration(now.saturating_sub(since))),
            busy_time: self.ledger().busy_time(self.running + self.inline, now),
            elapsed: duration(now),
            ..Stats::assemble(&self.limits, self.levels(), self.ledger())
        }
    }

    pub(crate) fn unstarted(&self) -> usize {
        self.queue.due() + self.queue.delayed()
    }

    /// The jobs that have not started, in the order in which they would.
    pub(crate) fn queue_head(&self) -> impl Iterator<Item = &Entry<J>> {
        self.queue
            .service_order()
            .chain(self.queue.delayed_order())
            .map(|slot| self.queue.entry(slot))
    }
}
