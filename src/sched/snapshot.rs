//! Read-only views of a group.

use super::{Entry, GroupId, Payload, Phase, STEP_LIMIT, State};
use crate::base::clock::{Tick, duration};
use crate::base::slab::Slot;
use crate::model::{Key, Ledger, Levels, Limits, NO_KEY, Stats};

/// How many jobs a key has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyLoad {
    pub(crate) key: Key,
    pub(crate) running: usize,
    pub(crate) queued: usize,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// A lane's `max_threads` may be above the pool's: see `thread_limit`.
    pub(crate) fn limits(&self, id: GroupId) -> &Limits {
        &self.groups[id].limits
    }

    /// The limits as users see them, with what a lane has from its pool filled in.
    pub(crate) fn limits_in_force(&self, id: GroupId) -> Limits {
        let (core_threads, max_threads) = (self.threads.limits.core_threads, self.thread_limit(id));
        Limits { core_threads, max_threads, ..self.groups[id].limits }
    }

    #[inline]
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
            reserved: group.line.permits(),
            waiters: group.line.len(),
            bytes: group.held_bytes(),
            keys: group.keys.count(),
        }
    }

    /// Everything but the pool's name and the labels' texts, which the caller adds.
    pub(crate) fn stats(&self, id: GroupId, now: Tick) -> Stats {
        let (group, waits) = (&self.groups[id], self.waits(id, now));
        let oldest = group.queue.oldest_since().filter(|_| group.queue.due() > group.promised);
        Stats {
            largest_threads: self.threads.largest.max(self.threads.count),
            oldest_queued_age: oldest.map(|since| duration(now.saturating_sub(since))),
            busy_time: group.ledger.busy_time(group.running + group.inline, now),
            elapsed: duration(now.saturating_sub(group.timing.created)),
            expected_wait: waits.map(|(expected, _)| duration(expected)),
            patience: waits.and_then(|(_, patience)| patience).map(duration),
            ..Stats::assemble(&self.limits_in_force(id), self.levels(id), self.ledger(id))
        }
    }

    pub(crate) fn unstarted(&self, id: GroupId) -> usize {
        self.groups[id].queue.due() + self.groups[id].queue.delayed()
    }

    /// Up to `limit` jobs that have not started, in the order in which they would.
    pub(crate) fn queue_head(&self, id: GroupId, limit: usize) -> impl Iterator<Item = &Entry<J>> {
        let group = &self.groups[id];
        let slots = group.service_order(limit).into_iter().chain(group.queue.delayed_order());
        slots.take(limit).map(|slot| group.queue.entry(slot))
    }

    /// Adds some keys to `loads`, maybe not for the first time. `end` is `usize::MAX`, and then
    /// what the last call returned.
    pub(crate) fn key_loads(
        &self,
        id: GroupId,
        end: usize,
        loads: &mut Vec<KeyLoad>,
    ) -> Option<usize> {
        let (some, next) = self.groups[id].keys.walk(end);
        let with_jobs =
            some.iter().filter(|it| it.key != NO_KEY && it.due + it.delayed + it.running > 0);
        loads.extend(with_jobs.map(|it| KeyLoad {
            key: it.key,
            running: it.running,
            queued: it.queued(),
        }));
        next
    }

    /// The key's job that starts next. Of delayed jobs, only the soonest are searched.
    pub(crate) fn next_of_key(&self, id: GroupId, key: Key) -> Option<&J> {
        let queue = &self.groups[id].queue;
        let is_own = |slot: &Slot| queue.entry(*slot).key == key;
        let due = queue.chosen_order().find(is_own).or_else(|| Some(queue.first_of(key)?.1));
        let slot = due.or_else(|| queue.delayed_order().take(STEP_LIMIT).find(is_own))?;
        Some(&queue.entry(slot).job)
    }
}
